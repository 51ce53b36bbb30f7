"""The lines that hold requirements, in `focus.md` and in its archive.

Invariant: a line that looks like a requirement is read or warned of, and every line is kept.
"""

import re
from collections import Counter
from typing import cast, get_args

import msgspec
from msgspec import Struct

from lifeloop.formats.javascript import WHITESPACE, well_formed
from lifeloop.formats.markdown import BOX, BULLET, HEADING
from lifeloop.notebook.files.folder import IGNORED_LINE, NotebookFolder
from lifeloop_protocol.notebook.focus import RequirementStatus

TRUNCATED = "[ledger truncated]"
NONE = "_none_"
# Begins a line that was saved from a focus as that was replaced. It is never read as a requirement.
FROM_FOCUS = "Was in the focus: "
# The TypeScript package erases a requirement that has no session, so this stands for none.
NO_SESSION = "sess_" + "0" * 16
_STATUSES = get_args(RequirementStatus)
_REQUIREMENT = re.compile(
    rf"{BULLET}\s+(?P<id>REQ-\d{{3,9}})\s+{BOX}"
    r'\s+(?P<quoted_text>"(?:[^"\\]|\\.)*+")'
    r"(?:\s+\(user,\s*(?P<session_id>\S+),\s*turn\s+(?P<turn>\d{1,15})\))?",
    re.IGNORECASE | re.ASCII,
)
# Begins with an id, after nothing but bullets, boxes and other marks.
BEGINS_WITH_ID = re.compile(r"[\W\d_x]*+REQ\W?(?P<number>\d{1,9})", re.IGNORECASE | re.ASCII)
# Parts of a requirement's line that prose does not have.
TELLTALE = r'(?i)REQ-\d+\W{1,6}\w{1,12}\\?\]\W{1,4}["“]|\(user, \S{1,255}, turn \d'
_LIST_ITEM = re.compile(rf"{BULLET}\s")
_INDENTED = re.compile(r"[ \t]+\S")
_ENDS_WITH_TURN = re.compile(r"\d\)\s*$")

NumberedLines = list[tuple[int, str]]


class RequirementLine(Struct):
    """One requirement in a ledger. `str` gives its line."""

    requirement_id: str
    status: RequirementStatus
    text: str
    session_id: str = NO_SESSION
    turn: int = 0
    # Where it was read, as a file's name and a line's number.
    place: tuple[str, int] = ("", 0)

    def __str__(self) -> str:
        text = msgspec.json.encode(self.text).decode()
        # JSON leaves these bare, but some readers take them for controls or line breaks.
        text = re.sub("[\x7f-\x9f\u2028\u2029]", lambda char: f"\\u{ord(char[0]):04x}", text)
        source = f"(user, {self.session_id}, turn {self.turn})"
        return f"- {self.requirement_id} [{self.status}] {text} {source}"


class Ledger:
    """Requirement lines among any others, as in the last section of `focus.md` or the archive."""

    def __init__(self, notebook: NotebookFolder, name: str, lines: NumberedLines) -> None:
        self.lines: list[RequirementLine | str] = []
        # Unreadable requirements count too, so that mending one never doubles an id.
        self.highest_number = 0
        in_notes = False  # Under a heading of someone's own, a list is just a list.
        for number, line in _unwrapped(lines):
            trimmed = line.strip(WHITESPACE)
            in_notes = in_notes or bool(HEADING.match(line))
            if with_id := BEGINS_WITH_ID.match(trimmed):
                self.highest_number = max(self.highest_number, int(with_id["number"]))
            if requirement := _read_requirement(trimmed):
                requirement.place = name, number
                self.lines.append(requirement)
            elif trimmed.replace("\\", "") == TRUNCATED:
                self.lines.append(TRUNCATED)
            elif trimmed != NONE:
                self.lines.append(line)
                if warning := _warning_for(line, in_notes=in_notes):
                    message = 'Not read as a requirement: write - REQ-001 [open] "text"'
                    notebook.warn(warning, message, name, number)

    @property
    def requirements(self) -> list[RequirementLine]:
        return [line for line in self.lines if isinstance(line, RequirementLine)]

    def append(self, requirement: RequirementLine) -> None:
        """Add a requirement after the last one, so that notes below the ledger stay below it."""
        end = 0
        for at, line in enumerate(self.lines):
            is_ours = not isinstance(line, str) or line == TRUNCATED
            if is_ours or (0 < end == at and _INDENTED.match(str(line))):  # Or one's own notes.
                end = at + 1
        self.lines.insert(end, requirement)

    def __str__(self) -> str:
        lines = self.lines if self.requirements else [NONE, *self.lines]
        return "\n".join(map(str, lines)).strip("\n")


def texts_in(lines: list[str]) -> Counter[str]:
    """The words of each requirement among any lines."""
    trimmed = (line.strip(WHITESPACE) for _, line in _unwrapped([*enumerate(lines)]))
    return Counter(each.text for each in map(_read_requirement, trimmed) if each)


def _warning_for(line: str, *, in_notes: bool) -> str | None:
    """How to warn of a line that is not a requirement, if it could have been meant as one."""
    trimmed = line.strip(WHITESPACE)
    if not trimmed:
        return None
    if trimmed.startswith(FROM_FOCUS):
        return IGNORED_LINE
    is_note = _INDENTED.match(line) and not _LIST_ITEM.match(trimmed)
    if (BEGINS_WITH_ID.match(trimmed) and not is_note) or re.search(TELLTALE, line):
        return "unreadable_line"
    return IGNORED_LINE if _LIST_ITEM.match(line) and not in_notes else None


def _unquoted(quoted: str) -> str:
    if "\\" not in quoted:
        return quoted[1:-1]
    import json  # Most briefs do without it, and they must start quickly.

    return str(json.loads(quoted, strict=False))


def _read_requirement(line: str) -> RequirementLine | None:
    found = _REQUIREMENT.fullmatch(line)
    status = found["mark"].strip().lower() if found else None
    if not found or status not in _STATUSES:
        return None
    try:
        text = well_formed(_unquoted(found["quoted_text"]))
    except ValueError:
        return None
    source = found["session_id"] or NO_SESSION, int(found["turn"] or 0)
    return RequirementLine(found["id"].upper(), cast(RequirementStatus, status), text, *source)


def _unwrapped(lines: NumberedLines) -> NumberedLines:
    """The lines, with each requirement that a formatter has wrapped made one line again."""
    result: NumberedLines = []
    start = None  # Where in `result` the item begins that an indented line would continue.
    for number, line in lines:
        result.append((number, line))
        if start is None or not _INDENTED.match(line):
            start = len(result) - 1 if _LIST_ITEM.match(line) else None
        if start is not None and _ENDS_WITH_TURN.search(line):
            parts = result[start:]
            joined = " ".join(part.strip() for _, part in parts)
            if len(parts) > 1 and _read_requirement(joined):
                result[start:] = [(parts[0][0], joined)]
            start = None
    return result
