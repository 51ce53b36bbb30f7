"""The plain layout of YAML in which notebooks are written, read and written without a library.

    version: 1
    goals:
      # Comments and blank lines may stand anywhere.
      - id: "goal-0001"
        title: Bare, or in quotes  # But on one line.

That is mappings and lists of mappings, indented by two. Loading a library takes longer than a hook
may, and the one that keeps comments is a hundred times slower than this.

Invariant: a text is read exactly as the libraries read it, or not at all. Nothing here reports an
error: any other YAML, good or bad, is left to them.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from lifeloop.formats.javascript import well_formed

NULLS = frozenset(("", "~", "null", "Null", "NULL"))

_ESCAPED = dict(zip('0abtnvfre"\\NLP', '\0\a\b\t\n\v\f\r\x1b"\\\x85\u2028\u2029', strict=True))
_ESCAPE_OF = {character: letter for letter, character in _ESCAPED.items()}
_ESCAPE = r'\\(?:[0abtnvfre"\\NLP]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4})'
# What is written as an escape, besides the line end, the quote and the backslash.
_UNPRINTABLE = r"\x00-\t\v-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff"
_COMMENT_LINES = r"(?:\n|[ ]*+\#.*+\n)*+"
_HEADER = re.compile(_COMMENT_LINES)
# One key and its value. The last branch takes whatever is left of any other text, and has no key.
_MEMBER = re.compile(
    rf"""
    (?P<lead> [ ]{{0,16}}+ (?:-[ ])?+ )
    (?P<key> \w[\w-]{{0,63}}+ | "\w{{1,64}}+" ) :
    (?: [ ] (?P<scalar>
        " [^"\\\n]*+ (?: {_ESCAPE} [^"\\\n]*+ )*+ "
      | ' (?: [^'\n]++ | '' )*+ '
      | (?: [^-?:,\[\]{{}}\#&*!|>'"%@`\s] | -\d ) (?: [^ :\n]++ | :(?![ \n]) | [ ]++(?![\#\n]) )*+
    ) )?+
    (?P<comments> (?:[ ]++\#.*+)?+ \n {_COMMENT_LINES} )
    | [\s\S]+
    """,
    re.VERBOSE | re.ASCII,
)
_INDENT = "  "
_ITEM = "- "


class _Key(str):
    """A key that remembers how its line was written. A dict keeps it when the value is replaced."""

    # The key and the scalar as they were spelt, and the text from there to the next key's line.
    spelling: tuple[str, str, str]
    value: str | None


def read_plain(text: str) -> dict[str, Any] | None:
    """The text as dicts, lists, text and None; or None if it is not in the plain layout."""
    return _nest(_members(text), remember_spelling=False)


def load_plain(text: str) -> dict[str, Any] | None:
    """As `read_plain`, in order to change the result and give it to `dump_plain`."""
    return _nest(_members(text), remember_spelling=True)


def header_of(text: str) -> str:
    """The comments and blank lines above the first key, which `load_plain` leaves out."""
    found = _HEADER.match(text)
    return found[0] if found else ""


def _members(text: str) -> list[tuple[str, str, str, str]]:
    # The first test spares most texts the pattern, which is slow to compile.
    if not text.replace("\n", "").isprintable() and re.search(f"[{_UNPRINTABLE}]", text):
        return []
    return _MEMBER.findall(text.removesuffix("\n") + "\n", len(header_of(text)))


def _nest(
    members: Iterable[tuple[str, str, str, str]], *, remember_spelling: bool
) -> dict[str, Any] | None:
    """Put each member in the mapping that its indentation says."""
    root: dict[str, Any] = {}
    # The mapping being filled, the column of its keys, and the list that it is an item of.
    mapping, column = root, 0
    siblings: list[Any] | None = None
    outer: list[tuple[dict[str, Any], int, list[Any] | None]] = []
    # The key on the line before, if no scalar follows it, so that deeper lines are its value.
    opener = None
    for lead, spelt_key, scalar, comments in members:
        if len(lead) > column:
            if opener is None or lead.removesuffix(_ITEM) != " " * column + _INDENT:
                return None
            outer.append((mapping, column, siblings))
            inner: dict[str, Any] = {}
            siblings = [] if _ITEM in lead else None
            mapping[opener] = inner if siblings is None else siblings
            mapping, column = inner, len(lead)
        while len(lead) < column:
            mapping, column, siblings = outer.pop()
        if _ITEM in lead:
            if siblings is None:
                return None
            mapping = {}
            siblings.append(mapping)
        key = spelt_key.strip('"')
        if len(lead) != column or not key or key in mapping or spelt_key in NULLS:
            return None
        value = _read_scalar(scalar)
        if remember_spelling:
            key = _Key(key)
            key.spelling, key.value = (spelt_key, scalar, comments), value
        mapping[key] = value
        opener = None if scalar else key
    return root or None


def _read_scalar(spelt: str) -> str | None:
    if spelt in NULLS:
        return None
    if spelt[0] == '"':
        text = spelt[1:-1]
        return well_formed(re.sub(_ESCAPE, _unescape, text)) if "\\" in text else text
    if spelt[0] == "'":
        return spelt[1:-1].replace("''", "'")
    return spelt


def _unescape(escape: re.Match[str]) -> str:
    letter, digits = escape[0][1], escape[0][2:]
    return chr(int(digits, 16)) if digits else _ESCAPED[letter]


def dump_plain(mapping: dict[str, Any]) -> str:
    """Write what was loaded as it was spelt, and new text in double quotes."""
    return "".join(_lines(mapping, "", ""))


def _lines(mapping: dict[str, Any], lead: str, indent: str) -> Iterator[str]:
    """`lead` begins the mapping's first line, and `indent` each other."""
    for key, value in mapping.items():
        yield _line(lead, key, value)
        lead = indent
        if isinstance(value, dict):
            yield from _lines(value, indent + _INDENT, indent + _INDENT)
        elif isinstance(value, list):
            for item in value:
                yield from _lines(item, indent + _INDENT + _ITEM, indent + 2 * _INDENT)


def _line(lead: str, key: str, value: object) -> str:
    if not isinstance(key, _Key):
        # Bare, a step's number would not be text to other readers.
        return _joined(lead, f'"{key}"' if key.isdigit() else key, _spell(value)) + "\n"
    spelt_key, scalar, comments = key.spelling
    line = _joined(lead, spelt_key, scalar)
    if value is key.value:
        return line + comments
    changed = _joined(lead, spelt_key, _spell(value))
    if comments[0] == "\n":
        return changed + comments
    # A comment on the same line keeps its column, if there is room.
    column = len(line) + comments.index("#")
    return f"{changed:<{column - 1}} {comments.lstrip(' ')}"


def _joined(lead: str, key: str, scalar: str) -> str:
    return f"{lead}{key}: {scalar}" if scalar else f"{lead}{key}:"


def _spell(value: object) -> str:
    """What follows a new value's key on its line."""
    if isinstance(value, str):
        return '"' + re.sub(rf'[{_UNPRINTABLE}\n"\\]', _escape, value) + '"'
    if isinstance(value, dict | list) and value:
        return ""
    return repr(value)  # A number, `[]` or `{}`.


def _escape(found: re.Match[str]) -> str:
    if letter := _ESCAPE_OF.get(found[0]):
        return f"\\{letter}"
    code = ord(found[0])
    return f"\\x{code:02X}" if code <= 0xFF else f"\\u{code:04X}"
