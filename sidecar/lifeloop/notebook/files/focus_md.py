"""`focus.md`: the focus, the active plan's id and the requirements ledger.

Lines that we do not understand stay where they are.
"""

import re
from typing import cast

from msgspec import Struct

from lifeloop.formats.javascript import WHITESPACE, well_formed
from lifeloop.notebook.files.folder import NotebookFolder
from lifeloop.storage.files import unusable
from lifeloop_protocol.notebook.focus import RequirementStatus

NAME = "focus.md"
MARKER = "<!-- crewhaus:focus -->"
TRUNCATED = "[ledger truncated]"
NONE = "_none_"
_ACTIVE_PLAN_MARKER = "<!-- crewhaus:active-plan -->"
_LEDGER_MARKER = "<!-- crewhaus:requirements -->"
_HEADINGS = {_ACTIVE_PLAN_MARKER: "## Active plan", _LEDGER_MARKER: "## Requirements"}
_REQUIREMENT = re.compile(
    r"[-*]\s+(?P<id>REQ-\d{3,9})\s+\[\s*(?P<status>open|confirmed|dropped)\s*\]"
    r'\s+(?P<quoted_text>"(?:[^"\\]|\\.)*+")'
    r"(?:\s+\(user,\s*(?P<session_id>\S+),\s*turn\s+(?P<turn>\d{1,15})\))?",
    re.IGNORECASE | re.ASCII,
)
_MEANT_AS_REQUIREMENT = re.compile(r"[-*]\s+REQ-(?P<number>\d{1,9})", re.IGNORECASE | re.ASCII)
_INDENTED = re.compile(r"[ \t]+\S")
_FOCUS_HEADING = re.compile(r"\A\s*# Focus[ \t]*(\n|\Z)", re.IGNORECASE)
_TRAILING_SPACE = re.compile(r"(?<![ \t])[ \t]+$", re.MULTILINE)
# The TypeScript package erases a requirement that has no session, so this stands for none.
NO_SESSION = "sess_" + "0" * 16


class RequirementLine(Struct):
    """One requirement in a ledger. `str` gives its line."""

    requirement_id: str
    status: RequirementStatus
    text: str
    session_id: str = NO_SESSION
    turn: int = 0

    def __str__(self) -> str:
        import json  # Not at the top: the brief does without it, and must start quickly.

        text = json.dumps(self.text, ensure_ascii=False)
        # JSON leaves these bare, but some readers take them for controls or line breaks.
        text = re.sub("[\x7f-\x9f\u2028\u2029]", lambda char: f"\\u{ord(char[0]):04x}", text)
        source = f"(user, {self.session_id}, turn {self.turn})"
        return f"- {self.requirement_id} [{self.status}] {text} {source}"


class Ledger:
    """Requirement lines among any others, as in the last section of `focus.md` or the archive."""

    def __init__(
        self, notebook: NotebookFolder, name: str, lines: list[str], first_line: int
    ) -> None:
        self.lines: list[RequirementLine | str] = []
        # Unreadable requirements count too, so that mending one never doubles an id.
        self.highest_number = 0
        for number, line in enumerate(lines, first_line):
            trimmed = line.strip(WHITESPACE)
            requirement = _read_requirement(trimmed)
            if meant := _MEANT_AS_REQUIREMENT.match(trimmed):
                self.highest_number = max(self.highest_number, int(meant["number"]))
                if requirement is None:
                    message = 'Not read as a requirement: write - REQ-001 [open] "text"'
                    notebook.warn("unreadable_line", message, name, number)
            if requirement:
                self.lines.append(requirement)
            elif trimmed == TRUNCATED:
                self.lines.append(TRUNCATED)
            elif trimmed != NONE:
                self.lines.append(line)

    @property
    def requirements(self) -> list[RequirementLine]:
        return [line for line in self.lines if isinstance(line, RequirementLine)]

    def append(self, requirement: RequirementLine) -> None:
        """Add a requirement after the last one, so that notes below the ledger stay below it."""
        ours = [
            at
            for at, line in enumerate(self.lines)
            if isinstance(line, RequirementLine) or line == TRUNCATED
        ]
        at = 0
        if ours:
            at = ours[-1] + 1
            while at < len(self.lines) and _INDENTED.match(str(self.lines[at])):
                at += 1  # Past the last requirement's own notes.
        self.lines.insert(at, requirement)

    def text(self) -> str:
        lines = self.lines if self.requirements else [NONE, *self.lines]
        return "\n".join(map(str, lines)).strip("\n")


def _unquoted(quoted: str) -> str:
    if "\\" not in quoted:
        return quoted[1:-1]
    import json  # Most briefs do without it, and they must start quickly.

    return str(json.loads(quoted, strict=False))


def _read_requirement(line: str) -> RequirementLine | None:
    found = _REQUIREMENT.fullmatch(line)
    if not found:
        return None
    try:
        text = well_formed(_unquoted(found["quoted_text"]))
    except ValueError:
        return None
    return RequirementLine(
        requirement_id=found["id"].upper(),
        status=cast(RequirementStatus, found["status"].lower()),
        text=text,
        session_id=found["session_id"] or NO_SESSION,
        turn=int(found["turn"] or 0),
    )


class FocusFile:
    """The file, parsed. Change `raw_body`, `active_plan_id` or `ledger`, and save `text()`."""

    def __init__(self, notebook: NotebookFolder) -> None:
        text = notebook.read(NAME) or MARKER
        if not text.lstrip(WHITESPACE).startswith(MARKER):
            problem = f"It does not begin with {MARKER}, so it is not ours"
            raise unusable(notebook.path(NAME), problem, 1)
        sections = _split_sections(text.replace(MARKER, "", 1).split("\n"))
        self.raw_body = _FOCUS_HEADING.sub("", "\n".join(sections[MARKER].lines))
        self.active_plan_id: str | None = None
        self._active_plan_notes = []
        for line in sections.get(_ACTIVE_PLAN_MARKER, _Section()).lines:
            trimmed = line.strip(WHITESPACE).lower()
            if re.fullmatch(r"plan-[0-9]{4}", trimmed) and not self.active_plan_id:
                self.active_plan_id = trimmed
            elif trimmed != NONE:
                self._active_plan_notes.append(line)
        ledger = sections.get(_LEDGER_MARKER, _Section())
        self.ledger = Ledger(notebook, NAME, ledger.lines, ledger.first_line)

    @property
    def body(self) -> str:
        """The focus as a reply gives it, without blank space around it or at its lines' ends."""
        return _TRAILING_SPACE.sub("", self.raw_body).strip(WHITESPACE)

    def text(self) -> str:
        active_plan = "\n".join([self.active_plan_id or NONE, *self._active_plan_notes]).rstrip()
        return (
            f"{MARKER}\n# Focus\n\n{self.raw_body.strip(WHITESPACE)}\n\n"
            f"{_HEADINGS[_ACTIVE_PLAN_MARKER]}\n{_ACTIVE_PLAN_MARKER}\n{active_plan}\n\n"
            f"{_HEADINGS[_LEDGER_MARKER]}\n{_LEDGER_MARKER}\n{self.ledger.text()}\n"
        )


class _Section(Struct):
    lines: list[str] = []
    first_line: int = 1


def _split_sections(lines: list[str]) -> dict[str, _Section]:
    """The file's sections by the marker that opens each, without their markers and headings."""
    current = _Section()
    sections = {MARKER: current}
    for number, line in enumerate(lines, 1):
        marker = line.strip(WHITESPACE)
        if marker in _HEADINGS and marker not in sections:
            # A heading stands above its marker, and so was taken for part of the section before.
            _drop_last_heading(current.lines, _HEADINGS[marker])
            current = sections[marker] = _Section(first_line=number + 1)
        else:
            current.lines.append(line)
    return sections


def _drop_last_heading(lines: list[str], heading: str) -> None:
    while lines and not lines[-1].strip():
        lines.pop()
    if lines and lines[-1].strip().lower() == heading.lower():
        lines.pop()
