"""`focus.md`: the focus, the active plan's id and the requirements ledger.

Lines that we do not understand stay where they are.
"""

import json
import re
from typing import cast

from msgspec import Struct

from lifeloop.formats.javascript import WHITESPACE, well_formed
from lifeloop.notebook.files.folder import Store
from lifeloop.storage.files import unusable
from lifeloop_protocol.notebook.focus import RequirementStatus

NAME = "focus.md"
MARKER = "<!-- crewhaus:focus -->"
TRUNCATED = "[ledger truncated]"
NONE = "_none_"
_POINTER, _LEDGER = "<!-- crewhaus:active-plan -->", "<!-- crewhaus:requirements -->"
_HEADINGS = {_POINTER: "## Active plan", _LEDGER: "## Requirements"}
_ENTRY = re.compile(
    r'[-*]\s+(REQ-\d{3,9})\s+\[\s*(open|confirmed|dropped)\s*\]\s+("(?:[^"\\]|\\.)*+")'
    r"(?:\s+\(user,\s*(\S+),\s*turn\s+(\d{1,15})\))?",
    re.IGNORECASE | re.ASCII,
)
_MEANT_AS_ENTRY = re.compile(r"[-*]\s+REQ-(\d{1,9})", re.IGNORECASE | re.ASCII)
# The TypeScript package erases an entry that has no session, so this stands for none.
NO_SESSION = "sess_" + "0" * 16


class Entry(Struct):
    requirement_id: str
    status: RequirementStatus
    text: str
    session_id: str = NO_SESSION
    turn: int = 0

    def __str__(self) -> str:
        text = json.dumps(self.text, ensure_ascii=False)
        text = re.sub("[\x7f-\x9f\u2028\u2029]", lambda char: f"\\u{ord(char[0]):04x}", text)
        source = f"(user, {self.session_id}, turn {self.turn})"
        return f"- {self.requirement_id} [{self.status}] {text} {source}"


class Ledger:
    """Requirement lines among any others."""

    def __init__(self, store: Store, name: str, lines: list[str], first_line: int) -> None:
        self.lines: list[Entry | str] = []
        self.highest_number = 0
        for number, line in enumerate(lines, first_line):
            trimmed = line.strip(WHITESPACE)
            entry = _read_entry(trimmed)
            if meant := _MEANT_AS_ENTRY.match(trimmed):
                self.highest_number = max(self.highest_number, int(meant[1]))
                if entry is None:
                    message = 'Not read as a requirement: write - REQ-001 [open] "text"'
                    store.warn("unreadable_line", message, name, number)
            if trimmed != NONE:
                self.lines.append(entry or (TRUNCATED if trimmed == TRUNCATED else line))

    @property
    def entries(self) -> list[Entry]:
        return [line for line in self.lines if isinstance(line, Entry)]

    def append(self, entry: Entry) -> None:
        """After the last entry, so that notes below the ledger stay below it."""
        ours = [
            at for at, line in enumerate(self.lines) if line == TRUNCATED or type(line) is Entry
        ]
        at = ours[-1] + 1 if ours else 0
        while ours and at < len(self.lines) and re.match(r"[ \t]+\S", str(self.lines[at])):
            at += 1  # Past the last entry's own indented notes.
        self.lines.insert(at, entry)

    def text(self) -> str:
        return "\n".join(map(str, self.lines if self.entries else [NONE, *self.lines])).strip("\n")


def _read_entry(line: str) -> Entry | None:
    found = _ENTRY.fullmatch(line)
    if not found:
        return None
    try:
        text = well_formed(json.loads(found[3], strict=False))
    except ValueError:
        return None
    status = cast(RequirementStatus, found[2].lower())
    return Entry(found[1].upper(), status, text, found[4] or NO_SESSION, int(found[5] or 0))


class FocusFile:
    def __init__(self, store: Store) -> None:
        text = store.read(NAME) or ""
        if not text.strip(WHITESPACE):
            text = MARKER
        elif not text.lstrip(WHITESPACE).startswith(MARKER):
            raise unusable(
                store.path(NAME), f"It does not begin with {MARKER}, so it is not ours", 1
            )
        sections, starts = _split(text.replace(MARKER, "", 1).split("\n"))
        self.raw_body = re.sub(r"(?i)\A\s*# Focus[ \t]*(\n|\Z)", "", "\n".join(sections[MARKER]))
        self.active_plan_id: str | None = None
        self._pointer_notes = []
        for line in sections.get(_POINTER, []):
            trimmed = line.strip(WHITESPACE).lower()
            if re.fullmatch(r"plan-[0-9]{4}", trimmed) and not self.active_plan_id:
                self.active_plan_id = trimmed
            elif trimmed != NONE:
                self._pointer_notes.append(line)
        self.ledger = Ledger(store, NAME, sections.get(_LEDGER, []), starts.get(_LEDGER, 0))

    @property
    def body(self) -> str:
        return re.sub(r"(?m)(?<![ \t])[ \t]+$", "", self.raw_body).strip(WHITESPACE)

    def text(self) -> str:
        pointer = "\n".join([self.active_plan_id or NONE, *self._pointer_notes]).rstrip()
        return (
            f"{MARKER}\n# Focus\n\n{self.raw_body.strip(WHITESPACE)}\n\n"
            f"{_HEADINGS[_POINTER]}\n{_POINTER}\n{pointer}\n\n"
            f"{_HEADINGS[_LEDGER]}\n{_LEDGER}\n{self.ledger.text()}\n"
        )


def _split(lines: list[str]) -> tuple[dict[str, list[str]], dict[str, int]]:
    """Each section's lines, without its heading, and the number of its first line."""
    current: list[str] = []
    sections, starts = {MARKER: current}, {}
    for number, line in enumerate(lines, 1):
        marker = line.strip(WHITESPACE)
        if marker not in _HEADINGS or marker in sections:
            current.append(line)
            continue
        while current and not current[-1].strip():
            current.pop()
        if current and current[-1].strip().lower() == _HEADINGS[marker].lower():
            current.pop()
        current = sections[marker] = []
        starts[marker] = number + 1
    return sections, starts
