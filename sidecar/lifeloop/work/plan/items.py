"""What every format is read as: a plan, its items, and the remarks on its lines."""

import re
from collections import defaultdict
from typing import Literal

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
MAX_LISTED = 100
MAX_QUOTED_CHARS = 80


class Remarks:
    """What a load has to say about a file's lines: mistakes, which stop it, and warnings.

    They are collected, so that a person learns of every mistake from one attempt.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        self.mistakes: set[tuple[int, str]] = set()
        # Whether the file is in our own syntax, in which what is unclear is a mistake.
        self.is_strict = True
        # Each with the line that it is listed by.
        self._warnings: list[tuple[int, Diagnostic]] = []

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
            same = f"The same goes for line{'s' * (len(rest) > 1)} {numbers}{more}"
            last_quoted = max(line for line, _ in lines[:most])
            self._warnings.append((last_quoted, warning(name, same, self.path)))

    def mistake(self, line: int, message: str) -> None:
        self.mistakes.add((line, printable(message)))

    def warn(self, name: str, line: int | None, message: str) -> None:
        place = f"Line {line}: " if line else ""
        self._warnings.append((line or 0, warning(name, place + message, self.path, line)))

    def warnings(self) -> list[Diagnostic]:
        """The first warnings in the order of their lines, and one that counts the rest."""
        listed = [each for _, each in sorted(self._warnings[:MAX_LISTED], key=lambda at: at[0])]
        if more := len(self._warnings) - len(listed):
            listed.append(warning("more_warnings", f"There are {more} more warnings", self.path))
        return listed

    def refuse_mistakes(self) -> None:
        """Refuse the file if it has any mistake, and list them by line."""
        if listed := sorted(self.mistakes)[:MAX_LISTED]:
            first_line, first = listed[0]
            others = f" (the first of {len(self.mistakes)} mistakes)" if listed[1:] else ""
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


class Heading(Struct, eq=False):
    level: int
    text: str
    # The word before its number, as "task", or "t" for T001. None if it has no number.
    word: str | None = None
    number: str = ""
    # The headings that it stands under, from the outermost, without the title.
    above: "tuple[Heading, ...]" = ()
    is_title: bool = False


class Line(Struct, eq=False):
    """A line of the file, and the item that it is under."""

    number: int
    text: str
    item: Item | None = None
    heading: Heading | None = None
    # Whether it is in a code fence or a comment.
    is_code: bool = False
    is_front_matter: bool = False
    # Whether it has been taken as a detail or an offered check.
    is_read: bool = False


class Plan(Struct, kw_only=True):
    """A file as it is read. Its format's reader fills it in."""

    format: PlanFormat = "checklist"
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

    def prose(self) -> list[Line]:
        return [line for line in self.lines if not (line.is_code or line.is_front_matter)]

    def bodies(self) -> dict[Item | None, list[Line]]:
        """The lines of each item, and under None those of none."""
        bodies = defaultdict(list)
        for line in self.lines:
            bodies[line.item].append(line)
        return bodies


def wording(text: str) -> str:
    """A text without what people vary freely: letter case, spacing, emphasis and a full stop."""
    return " ".join(re.sub("[*`]", "", text).casefold().split()).rstrip(".").strip("_") or text
