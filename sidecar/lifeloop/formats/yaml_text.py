"""YAML that people edit: read it, or change it and keep its comments.

Every scalar is read as text, so that a title such as `no`, `12:30` or `1e3` stays what it says.
The library is imported on first use, since loading it takes longer than most commands do.
"""

import io
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from lifeloop.formats.javascript import well_formed
from lifeloop.storage.files import unusable

MAX_DEPTH = 32
_NULLS = ("", "~", "null", "Null", "NULL")

# The library takes these for line breaks, as YAML 1.1 did. They travel as private characters.
_HIDE = str.maketrans("\x85\u2028\u2029", "\U0010fff0\U0010fff1\U0010fff2")
_UNHIDE = {hidden: original for original, hidden in _HIDE.items()}
_COMMENT = re.compile(r"^[ \t]*+(#.*\S)", re.MULTILINE)
# Comments and the `---` at the top of a file, which ruamel.yaml does not write back.
_PREAMBLE = re.compile(r"(?:[ \t]*(?:#.*)?\n)*+---[ \t]*\n")
# A proof just as we write it. The editor would take 3 ms for each, and none is ever changed. So one
# word stands in for it there, which can still be moved or dropped.
_FROZEN_ITEM = (
    r'(?m)^(?P<indent> +)- toolUseId: ".*"\n(?:\1  \w+: ".*"\n)*\1  lifeloop: "bound"$'
    r"(?!\n(?:[ \t]*(?:#.*)?\n)*+\1 )"
)
_STAND_IN = r"(?m)^(?P<indent> *)- lifeloop-set-aside-(?P<index>\d+)$"


def read_yaml(text: str, path: str, first_line: int = 1) -> Any:
    """Parse YAML into dicts, lists, text and None.

    `path` and `first_line` say where the text stands, for the error if it is bad.
    """
    if not text:
        return None
    yaml, text = _library(), text.translate(_HIDE)
    try:
        try:
            return _build(iter(yaml.cyaml.CParser(text).get_event, None))
        except yaml.YAMLError:
            # The parser in C refuses an escaped half of a surrogate pair, which JavaScript writes.
            return _build(yaml.YAML(typ="base", pure=True).parse(text))
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise _explain(error, path, first_line) from None


def _library() -> Any:
    import ruamel.yaml.cyaml

    return ruamel.yaml


def _build(events: Iterable[Any]) -> Any:
    """Build the one document's value from the parser's events.

    The library's own builder recurses, and overflows the C stack on deep nesting.
    """
    yaml = _library()
    documents: list[Any] = []
    # For each collection that is still open, its members so far and the event that opened it.
    members = [documents]
    openings: list[Any] = []
    anchors: dict[str, Any] = {}
    for event in events:
        value: Any
        if isinstance(event, yaml.CollectionStartEvent):
            if len(members) > MAX_DEPTH:
                raise _problem(f"nested deeper than {MAX_DEPTH} levels", event)
            members.append([])
            openings.append(event)
            continue
        if isinstance(event, yaml.ScalarEvent):
            is_null = not event.style and event.value in _NULLS
            value = None if is_null else event.value
            if value and not value.isascii():
                value = well_formed(value).translate(_UNHIDE)
        elif isinstance(event, yaml.CollectionEndEvent):
            value = members.pop()
            event = openings.pop()  # It bears the collection's kind and anchor.
            if isinstance(event, yaml.MappingStartEvent):
                value = _as_mapping(value, event)
        elif isinstance(event, yaml.AliasEvent):
            value = anchors.get(event.anchor or "")
        else:
            continue
        if event.anchor:
            anchors[event.anchor] = value
        members[-1].append(value)
        if len(documents) > 1 and documents[-1] is not None:
            raise _problem("a --- line above this begins a second document", event)
    return documents[0] if documents else None


def _as_mapping(members: list[Any], opening: Any) -> dict[str | int, Any]:
    """Pair up a mapping's members, which are its keys and values in turn."""
    # A key that is not text may be unhashable. Nobody looks one up, so its identity will do.
    keys = [key if isinstance(key, str) else id(key) for key in members[::2]]
    if len(set(keys)) < len(keys):
        raise _problem("this mapping has a key twice", opening)
    return dict(zip(keys, members[1::2], strict=True))


def _problem(problem: str, event: Any) -> Any:
    return _library().error.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


def _explain(error: Exception, path: str, first_line: int) -> Exception:
    """The library's error as ours, with its line in the file."""
    mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
    problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
    return unusable(path, f"Bad YAML: {problem}", first_line + (mark.line if mark else 0))


class YamlDocument:
    """A text to change, with its comments kept: change `data`, and then take `text()`."""

    def __init__(self, text: str, path: str, first_line: int = 1) -> None:
        self._comments = _COMMENT.findall(text)
        self._editor = _round_trip_editor()
        found = _PREAMBLE.match(text)
        self._preamble = found[0] if found else ""
        self._set_aside: list[list[str]] = []
        if not re.search(_STAND_IN, text):
            text = re.sub(_FROZEN_ITEM, self._stand_in, text)
        try:
            self.data: Any = self._editor.load(text.translate(_HIDE))
        except Exception as error:  # Odd tags and numbers escape the library as any type at all.
            raise _explain(error, path, first_line) from None

    def _stand_in(self, item: re.Match[str]) -> str:
        self._set_aside.append([line.lstrip(" -") for line in item[0].split("\n")])
        return f"{item['indent']}- lifeloop-set-aside-{len(self._set_aside) - 1}"

    def _written_out(self, stand_in: re.Match[str]) -> str:
        if not self._set_aside:
            return stand_in[0]
        indent, lines = stand_in["indent"], self._set_aside[int(stand_in["index"])]
        return f"{indent}- " + f"\n{indent}  ".join(lines)

    def quoted(self, value: Any) -> Any:
        """A new value with its strings in double quotes, so that none is taken for a number."""
        if isinstance(value, dict):
            return {key: self.quoted(member) for key, member in value.items()}
        in_quotes = _library().scalarstring.DoubleQuotedScalarString
        return in_quotes(value) if isinstance(value, str) else value

    def text(self) -> str:
        stream = io.StringIO()
        self._editor.dump(self.data, stream)
        text = self._preamble + stream.getvalue().translate(_UNHIDE)
        text = re.sub(_STAND_IN, self._written_out, text)
        # A comment hangs on the value before it, and is dropped when that value goes.
        lost = Counter(self._comments) - Counter(_COMMENT.findall(text))
        return text + "".join(f"{comment}\n" for comment in lost.elements())


def _round_trip_editor() -> Any:
    """The library, set up to write as the TypeScript package does, and to change little."""
    yaml = _library()

    class Verbatim(str):
        """A bare time, which the library would otherwise rewrite in its own way."""

    # Subclasses, because the library keeps what is added below on the class itself.
    constructor: Any = type("Constructor", (yaml.RoundTripConstructor,), {})
    representer: Any = type("Representer", (yaml.RoundTripRepresenter,), {})
    tag = "tag:yaml.org,2002:timestamp"
    constructor.add_constructor(tag, lambda _, node: Verbatim(node.value))
    representer.add_representer(Verbatim, lambda _, value: yaml.ScalarNode(tag, str(value)))
    editor = yaml.YAML()
    editor.Constructor = constructor
    editor.Representer = representer
    editor.preserve_quotes = True
    editor.width = 10**6
    editor.indent(mapping=2, sequence=4, offset=2)
    return editor
