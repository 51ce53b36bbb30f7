"""A plan's item, and how its first line and its details are written."""

import re
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from markdown_it import MarkdownIt
from msgspec import Struct

from lifeloop.storage.files import unusable, warning
from lifeloop.work.rules.claiming import leaves_project
from lifeloop_protocol.errors import printable
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.work.todos import Priority

# The limits of any todo.
MAX_TEXT_CHARS = 4000
MAX_COMMANDS = 20
MAX_SCOPES = 50
MAX_SCOPE_CHARS = 255

# The mark may be a wrong one. A bracket that starts a link, or holds a number, is no checkbox.
# Formatters escape the brackets, and people emphasise them.
CHECKBOX = re.compile(
    r"(?P<emphasis>[*_]{0,3})\\?\[\s*+"
    r"(?P<mark>[^\]\s\d\\]?|(?i:open|todo|done|claimed|proven|blocked|in.{1,2}progress))"
    r"\s*+\\?\](?!\(|\[(?![Pp]\d))(?P=emphasis)"
)
_PRIORITY = re.compile(
    r"^[*_]{0,2}\\?\[(P\d+)\\?\](?!\()[*_]{0,2}:?|(?<= )\\?\[(P\d+)\\?\]$", re.IGNORECASE
)
_DETAIL = re.compile(r"(?P<bold>\*\*|__|)(?P<key>[a-z][a-z -]{1,11}?)(?P=bold) ?:", re.I)
_BOLD_DETAIL = re.compile(r"(\*\*|__)(?P<key>[a-z][a-z -]{1,11}?) ?:\1", re.IGNORECASE)
_KEYS = ("after", "check", "files", "id")
# What people write for a key. Taken for a note, it would lose an order or a criterion in silence.
_MEANT_AS = {"depends": "after", "depends on": "after", "blocked by": "after", "verify": "check"}
# Other words for a check. With nothing after the colon, one merely heads a list.
_CHECK_WORDS = (
    *("test", "tests", "run", "command", "commands", "cmd"),
    *("validate", "validation", "verification", "lint", "proof"),
)
# Ordinary words that merely look like a mistyped key.
_NOT_KEYS = ("later", "fixes")
_SCOPE = re.compile(r"`([^`]+)`|((?:\{[^{}\s]*\}|[^,;\s])+)")
_INLINE = MarkdownIt("zero").enable("backticks")
MAX_LISTED = 100
MAX_QUOTED_CHARS = 80


# What a load has to say about a file's lines: mistakes, which stop it, and warnings.


class Remarks:
    """Collects them, so that a person learns of every mistake from one attempt."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.mistakes: list[tuple[int, str]] = []
        self._warnings: list[Diagnostic] = []

    def mistake(self, line: int, message: str) -> None:
        self.mistakes.append((line, printable(message)))

    def warn(self, name: str, line: int | None, message: str) -> None:
        place = f"Line {line}: " if line else ""
        self._warnings.append(warning(name, place + message, self.path, line))

    def warnings(self) -> list[Diagnostic]:
        """The first warnings, and one that counts the rest."""
        listed = self._warnings[:MAX_LISTED]
        if more := len(self._warnings) - len(listed):
            listed.append(warning("more_warnings", f"There are {more} more warnings", self.path))
        return listed

    def refuse_mistakes(self) -> None:
        """Refuse the file if it has any mistake, and list them by line."""
        if not self.mistakes:
            return
        mistakes = sorted(set(self.mistakes))
        listed = mistakes[:MAX_LISTED]
        first_line, first = listed[0]
        others = f" (the first of {len(mistakes)} mistakes)" if len(mistakes) > 1 else ""
        error = unusable(self.path, first + others, first_line)
        error.fields["mistakes"] = [{"line": line, "message": text} for line, text in listed]
        raise error


def quoted(text: str) -> str:
    """A user's words as part of a message."""
    return f"'{text}'" if len(text) <= MAX_QUOTED_CHARS else f"'{text[:MAX_QUOTED_CHARS]}…'"


class Item(Struct, kw_only=True, eq=False):
    """A list item with a checkbox, and all that is written under it."""

    line: int
    text: str
    is_ticked: bool
    priority: Priority | None
    # The headings and the list items that it stands under, from the outermost.
    under: tuple[str, ...]
    parent: "Item | None"
    # The name that `id:` gives it.
    label: str | None = None
    # What each `after:` names, and on which line.
    after: list[tuple[str, int]] = []
    commands: list[str] = []
    write_scopes: list[str] = []
    notes: list[str] = []

    @property
    def note(self) -> str | None:
        """Where it stands in the plan, below the title, and the prose under it."""
        place = [f"Part of: {' > '.join(self.under[1:])}"] if self.under[1:] else []
        return "\n".join(place + self.notes) or None


def wording(text: str) -> str:
    """A text without what people vary freely: letter case, spacing, emphasis and a full stop."""
    return " ".join(re.sub("[*`]", "", text).casefold().split()).rstrip(".").strip("_") or text


def read_item(
    written: str, line: int, under: tuple[str, ...], parent: Item | None, remarks: Remarks
) -> Item:
    """The item whose words, from the checkbox on, are `written`."""
    checkbox = CHECKBOX.match(written)
    assert checkbox
    mark = checkbox["mark"].lower()
    if mark not in ("", "x"):
        remarks.mistake(line, f"A checkbox is [ ] or [x], and not [{checkbox['mark']}]")
    text = " ".join(written[checkbox.end() :].split())
    priority: Any = parent.priority if parent else None
    if stated := _PRIORITY.search(text):
        priority = (stated[1] or stated[2]).upper()
        text = (text[: stated.start()] + text[stated.end() :]).strip()
        if not re.fullmatch("P[0-4]", priority):
            remarks.mistake(line, f"A priority is [P0] to [P4], and not {quoted(priority)}")
            priority = None
    if not text:
        remarks.mistake(line, "This item has no text")
    return Item(
        line=line, text=text, is_ticked=mark == "x", priority=priority, under=under, parent=parent
    )


def detail_in(written: str) -> tuple[str, str] | None:
    """The key and the value, if a line is a detail or seems to be meant as one."""
    found = _BOLD_DETAIL.match(written) or _DETAIL.match(written)
    if not found:
        return None
    key, value = found["key"].lower(), written[found.end() :].strip()
    if key in _CHECK_WORDS and not value:
        return None
    return (key, value) if _key_meant(key) else None


@lru_cache(maxsize=1024)
def _key_meant(key: str) -> str | None:
    if key in _KEYS:
        return key
    if key in _CHECK_WORDS:
        return "check"
    if key in _NOT_KEYS:
        return None
    return _MEANT_AS.get(key) or next(iter(get_close_matches(key, _KEYS, 1, 0.8)), None)


def add_detail(item: Item, key: str, value: str, line: int, remarks: Remarks) -> None:
    if key not in _KEYS:
        remarks.mistake(line, f"There is no detail '{key}:'; write '{_key_meant(key)}:'")
    elif not value.strip("` "):
        remarks.mistake(line, f"'{key}:' needs its value on the same line")
    elif len(value) > MAX_TEXT_CHARS:
        remarks.mistake(line, f"'{key}:' is over {MAX_TEXT_CHARS} characters; write several")
    elif key == "after":
        item.after.append((value, line))
    elif key == "check":
        item.commands += _commands(value, line, remarks)
    elif key == "files":
        item.write_scopes += _scopes(value, line, remarks)
    elif item.label or not re.fullmatch(r"`?[\w.-]{1,64}`?", value):
        remarks.mistake(line, "An item has one 'id:', a single word of up to 64 characters")
    else:
        item.label = value.strip("`")


def _commands(value: str, line: int, remarks: Remarks) -> list[str]:
    """Each code span is a command. Without any, the whole value is one, exactly as typed."""
    if "`" not in value:
        return [value]
    parts = _INLINE.parseInline(value)[0].children or []
    commands = [part.content.strip() for part in parts if part.type == "code_inline"]
    beside = " ".join(part.content for part in parts if part.type != "code_inline")
    if not all(commands) or not set(re.findall(r"[^\s,;.]+", beside)) <= {"and"}:
        remarks.mistake(line, "Put each whole command in backticks, with no other words beside it")
    return commands


def _scopes(value: str, line: int, remarks: Remarks) -> list[str]:
    scopes = [in_ticks or bare for in_ticks, bare in _SCOPE.findall(value)]
    for scope in scopes:
        if leaves_project(scope):
            remarks.mistake(line, f"Give {quoted(scope)} relative to the project")
        elif len(scope) > MAX_SCOPE_CHARS:
            remarks.mistake(line, f"{quoted(scope)} is over {MAX_SCOPE_CHARS} characters")
    return scopes


def finish_item(item: Item, remarks: Remarks) -> None:
    """Drop what is said twice, and hold the item to the limits of a todo."""
    item.commands = list(dict.fromkeys(item.commands))
    item.write_scopes = list(dict.fromkeys(item.write_scopes))
    for amount, most, what in (
        (len(item.text), MAX_TEXT_CHARS, "characters of text"),
        (len(item.note or ""), MAX_TEXT_CHARS, "characters of notes"),
        (len(item.commands), MAX_COMMANDS, "checks"),
        (len(item.write_scopes), MAX_SCOPES, "files"),
    ):
        if amount > most:
            remarks.mistake(item.line, f"This item has {amount} {what}; the most is {most}")
