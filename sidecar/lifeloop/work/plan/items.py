"""What every format is read as: a plan, its items, and the remarks on its lines."""

import re
from typing import Any, Literal

from msgspec import Struct

from lifeloop.storage.files import unusable, warning
from lifeloop_protocol.errors import printable
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.work.plans import PlanFormat
from lifeloop_protocol.work.todos import Priority

# The limits of any todo.
MAX_TEXT_CHARS = 4000
MAX_COMMANDS = 20
MAX_SCOPES = 50
# A task's whole body is its note, code and all.
MAX_NOTE_CHARS = 100_000
MAX_ITEMS = 20_000
MAX_DEPTH = 16
# How much of a heading or an outer item is kept to say where an item stands.
MAX_UNDER_CHARS = 100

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
_OPTIONAL = re.compile(r"\\?\*(?=\s)")
_IN_PROGRESS = ("-", "~", "/", ">")
MAX_LISTED = 100
MAX_QUOTED_CHARS = 80


# What a load has to say about a file's lines: mistakes, which stop it, and warnings.


class Remarks:
    """Collects them, so that a person learns of every mistake from one attempt."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.mistakes: list[tuple[int, str]] = []
        # Whether the file is in our own syntax, in which what is unclear is a mistake.
        self.is_strict = True
        self._warnings: list[Diagnostic] = []

    def doubt(self, line: int, message: str) -> None:
        """Say that a line cannot be read as it is written."""
        if self.is_strict:
            self.mistake(line, message)
        else:
            self.warn("unclear", line, message)

    def warn_of_lines(
        self, name: str, lines: list[tuple[int, str]], what: str, most: int = 8
    ) -> None:
        """Quote the first lines and number the rest, so that one kind does not bury the others."""
        for line, text in lines[:most]:
            self.warn(name, line, f"{quoted(text.strip().lstrip('-# '))} {what}")
        if rest := sorted({line for line, _ in lines[most:]}):
            numbers = ", ".join(map(str, rest[:MAX_LISTED]))
            more = f" and {len(rest) - MAX_LISTED} more" if rest[MAX_LISTED:] else ""
            self.warn(name, None, f"The same goes for line{'s' * (len(rest) > 1)} {numbers}{more}")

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
    """One piece of work in a plan, and all that is written under it."""

    line: int
    text: str
    is_ticked: bool = False
    # What a tracker says of it, if it is neither open nor done.
    status: Literal["blocked", "deferred", "cancelled"] | None = None
    priority: Priority | None = None
    # The title, the headings and the list items that it stands under, from the outermost.
    under: tuple[str, ...] = ()
    parent: "Item | None" = None
    # The name that `id:` or a tracker gives it, which lasts.
    label: str | None = None
    # Its id in the file, such as T001 or 1.2, which an inserted item may take over.
    number: str | None = None
    is_parallel: bool = False
    is_optional: bool = False
    # What each `after:` names, and on which line.
    after: list[tuple[str, int]] = []
    # The same in other words. One that cannot be followed is a warning, and no mistake.
    mentions: list[tuple[str, int]] = []
    # What it waits for because of where it stands.
    follows: "list[Item]" = []
    commands: list[str] = []
    # The commands that `--take-checks` would add.
    offered: list[str] = []
    write_scopes: list[str] = []
    # What its note says of its id and its parent.
    context: str | None = None
    notes: list[str] = []
    # The sections that bear on it and are in no note, each by its heading and line.
    see_also: list[str] = []

    @property
    def note(self) -> str | None:
        """Where it stands in the plan, below the title, and the prose under it."""
        place = f"Part of: {' > '.join(self.under[1:])}" if self.under[1:] else None
        optional = "Optional: nothing waits for it." if self.is_optional else None
        return "\n".join([*filter(None, (place, self.context, optional)), *self.notes]) or None

    def and_around(self) -> "list[Item]":
        """Itself, and the items that it is in, as far as one past the limit."""
        items = [self]
        while items[-1].parent and len(items) <= 2 * MAX_DEPTH:
            items.append(items[-1].parent)
        return items


class Line(Struct):
    """A line of the file, and the item that it is under."""

    number: int
    text: str
    item: Item | None = None
    is_code: bool = False
    # Whether it has been taken as a detail or an offered check.
    is_read: bool = False


class Plan(Struct, kw_only=True):
    format: PlanFormat
    remarks: Remarks
    title: str | None = None
    # Which of a Taskmaster file's lists this is, unless it is the usual one.
    tag: str | None = None
    # The goal's own checks.
    commands: list[str] = []
    items: list[Item] = []
    lines: list[Line] = []

    def add(self, item: Item) -> Item:
        if len(self.items) == MAX_ITEMS:
            raise unusable(self.remarks.path, f"A plan has at most {MAX_ITEMS} items", item.line)
        self.items.append(item)
        return item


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
    if mark not in ("", "x") and (remarks.is_strict or mark not in _IN_PROGRESS):
        remarks.doubt(line, f"A checkbox is [ ] or [x], and not [{checkbox['mark']}]")
    optional = _OPTIONAL.match(written, checkbox.end())
    text = " ".join(written[(optional or checkbox).end() :].split())
    priority: Any = parent.priority if parent else None
    if stated := _PRIORITY.search(text):
        priority = (stated[1] or stated[2]).upper()
        text = (text[: stated.start()] + text[stated.end() :]).strip()
        if not re.fullmatch("P[0-4]", priority):
            remarks.doubt(line, f"A priority is [P0] to [P4], and not {quoted(priority)}")
            priority = None
    if not text:
        remarks.mistake(line, "This item has no text")
    item = Item(line=line, text=text, priority=priority, under=under, parent=parent)
    item.is_ticked, item.is_optional = mark in ("x", "done", "✓", "✔", "✅"), bool(optional)
    return item


def finish_items(listed: list[Item], remarks: Remarks) -> None:
    """Drop what is said twice, and hold the items to the limits of a todo."""
    first_lines: dict[object, int] = {}
    for item in listed:
        item.commands = list(dict.fromkeys(item.commands))
        item.offered = [each for each in dict.fromkeys(item.offered) if each not in item.commands]
        item.write_scopes = list(dict.fromkeys(item.write_scopes))
        for amount, most, what in (
            (len(item.text), MAX_TEXT_CHARS, "characters of text"),
            (len(item.note or ""), MAX_NOTE_CHARS, "characters of notes"),
            (len(item.commands), MAX_COMMANDS, "checks"),
            (len(item.write_scopes), MAX_SCOPES, "files"),
        ):
            if amount > most:
                remarks.doubt(item.line, f"This item has {amount} {what}; the most is {most}")
        if len(item.text) > MAX_TEXT_CHARS:
            item.text, item.notes = item.text[:MAX_TEXT_CHARS], [item.text, *item.notes]
        del item.commands[MAX_COMMANDS:], item.write_scopes[MAX_SCOPES:]
        # A later load could not tell two such items apart.
        key = item.label.casefold() if item.label else (item.under, wording(item.text))
        first_line = first_lines.setdefault(key, item.line)
        if first_line != item.line and item.text:
            what = "has the id of" if item.label else "repeats"
            remarks.doubt(item.line, f"This item {what} the one on line {first_line}")
