"""`focus.md`: the focus, the active plan's id and the requirements ledger.

A marker comment opens each of the last two sections. People and formatters remove, misspell and
move those, so a section is also found by its heading, and below the focus a line is known by its
own shape. The focus is the one part that a write replaces. All other lines are kept.
"""

import re

from lifeloop.formats.javascript import WHITESPACE
from lifeloop.formats.markdown_lines import CONFLICT_MARKER
from lifeloop.notebook.files.bindings_json import NotebookOwnFile
from lifeloop.notebook.files.conflicts import Conflict
from lifeloop.notebook.files.folder import NotebookFolder
from lifeloop.notebook.files.ledger import BEGINS_WITH_ID, NONE, TELLTALE, Ledger, NumberedLines
from lifeloop.storage.files import unusable

NAME = "focus.md"
MARKER = "<!-- crewhaus:focus -->"
_ACTIVE_PLAN_MARKER = "<!-- crewhaus:active-plan -->"
_LEDGER_MARKER = "<!-- crewhaus:requirements -->"
_HEADINGS = {_ACTIVE_PLAN_MARKER: "## Active plan", _LEDGER_MARKER: "## Requirements"}
_ANY_MARKER = re.compile(r"\s*+<!--\s*crewhaus:", re.IGNORECASE)
_PLAN_ID = re.compile(r"\W*(?P<plan_id>plan-[0-9]{4})\W*", re.IGNORECASE)
_FOCUS_HEADING = re.compile(r"\A\s*# Focus[ \t]*(\n|\Z)", re.IGNORECASE)
_TRAILING_SPACE = re.compile(r"(?<![ \t])[ \t]+$", re.MULTILINE)
_STRAY = "This looks like a requirement, but is in the focus: move it under ## Requirements"


def lookalikes(body: str) -> list[str]:
    """The lines of a focus that could be taken for a misplaced requirement or for a conflict."""
    return [line.strip() for line in body.split("\n") if _is_lookalike(line)]


def _is_lookalike(line: str) -> bool:
    return bool(TELLTALE.search(line) or CONFLICT_MARKER.match(line))


class FocusFile:
    """The file, parsed. Change the body, `active_plan_id` or `ledger`, and save `text()`."""

    def __init__(self, notebook: NotebookFolder) -> None:
        self._notebook = notebook
        stored = notebook.read(NAME)
        text = stored or MARKER
        if not text.lstrip(WHITESPACE).startswith(MARKER):
            problem = f"It does not begin with {MARKER}, so it is not ours"
            raise unusable(notebook.path(NAME), problem, 1)
        lines = list(enumerate(text.replace(MARKER, "", 1).split("\n"), 1))
        sections = self._split_sections(lines)
        self._raw_body = _FOCUS_HEADING.sub("", "\n".join(line for _, line in sections[MARKER]))
        self.active_plan_id: str | None = None
        self._active_plan_notes: list[str] = []
        self.ledger = Ledger(notebook, NAME, self._read_active_plan(sections))
        suspects = self._unexplained_lookalikes(sections[MARKER])
        self._conflict = Conflict(notebook, NAME, suspects + sections.get(_ACTIVE_PLAN_MARKER, []))
        self._stray_lines = [number for number, line in suspects if TELLTALE.search(line)]
        for number in self._stray_lines:
            notebook.warn("unreadable_line", _STRAY, NAME, number)
        if stored and _LEDGER_MARKER not in sections and not self.ledger.requirements:
            self._refuse_if_cut_short(self._stray_lines[0] if self._stray_lines else len(lines))

    def _split_sections(self, lines: NumberedLines) -> dict[str, NumberedLines]:
        """The file's sections by the marker of each, without their markers and headings."""
        openers = {}
        for marker in _HEADINGS:
            squeezed = _squeezed(marker)
            if number := next((at for at, line in lines if _squeezed(line) == squeezed), None):
                openers[number] = marker
            elif number := _last_heading(lines, _HEADINGS[marker]):
                openers[number] = marker
                message = f"The line {marker} is missing below this heading"
                self._notebook.warn("unreadable_line", message, NAME, number)
        current: NumberedLines = []
        sections = {MARKER: current}
        for number, line in lines:
            if number in openers:
                if _ANY_MARKER.match(line):
                    self._drop_heading_above(current, openers[number])
                current = sections[openers[number]] = []
                continue
            current.append((number, line))
            if _ANY_MARKER.match(line):
                message = "This marker is misspelt or doubled: correct it, or delete it"
                self._notebook.warn("unreadable_line", message, NAME, number)
        return sections

    def _drop_heading_above(self, lines: NumberedLines, marker: str) -> None:
        """A heading stands above its marker, and so was taken for part of the section before."""
        while lines and not lines[-1][1].strip():
            lines.pop()
        if lines and any(_is_heading(lines[-1][1], each) for each in _HEADINGS.values()):
            number, heading = lines.pop()
            if not _is_heading(heading, _HEADINGS[marker]):
                message = f"The marker below this heading belongs under {_HEADINGS[marker]}"
                self._notebook.warn("unreadable_line", message, NAME, number)

    def _read_active_plan(self, sections: dict[str, NumberedLines]) -> NumberedLines:
        """Take the active plan's id and its notes, and give the lines that are the ledger's."""
        ledger = []
        for marker in _HEADINGS:
            in_ledger = marker == _LEDGER_MARKER
            for number, line in sections.get(marker, []):
                in_ledger = in_ledger or bool(BEGINS_WITH_ID.match(line) or TELLTALE.search(line))
                if not self.active_plan_id and (found := _PLAN_ID.fullmatch(line)):
                    self.active_plan_id = found["plan_id"].lower()
                elif in_ledger:
                    ledger.append((number, line))
                elif line.strip(WHITESPACE).lower() != NONE:
                    self._active_plan_notes.append(line)
        return sorted(ledger)

    def _unexplained_lookalikes(self, body: NumberedLines) -> NumberedLines:
        """Those that were not set as part of the focus, and are not copies of a ledger's line."""
        found = [(number, line) for number, line in body if _is_lookalike(line)]
        if not found:
            return []
        explained = set(map(str, self.ledger.requirements))
        with self._notebook.tolerating_damage():
            explained.update(NotebookOwnFile.read(self._notebook).focus_lookalikes)
        return [(number, line) for number, line in found if line.strip() not in explained]

    def _refuse_if_cut_short(self, line: int) -> None:
        """A file begun by hand may lack a ledger, but not one that has held requirements."""
        if NotebookOwnFile.read(self._notebook).last_requirement:
            problem = f"It ends without the ledger, which begins with {_LEDGER_MARKER}"
            raise unusable(self._notebook.path(NAME), problem, line)

    @property
    def body(self) -> str:
        """The focus as a reply gives it, without blank space around it or at its lines' ends."""
        return _TRAILING_SPACE.sub("", self._raw_body).strip(WHITESPACE)

    def replace_body(self, body: str) -> None:
        """Refused if a requirement that has strayed into the old focus would go with it."""
        if self._stray_lines:
            raise unusable(self._notebook.path(NAME), _STRAY, self._stray_lines[0])
        self._raw_body = body

    def text(self) -> str:
        """What to write. Refused during a merge."""
        self._conflict.refuse_write()
        active_plan = "\n".join([self.active_plan_id or NONE, *self._active_plan_notes]).rstrip()
        return (
            f"{MARKER}\n# Focus\n\n{self._raw_body.strip(WHITESPACE)}\n\n"
            f"{_HEADINGS[_ACTIVE_PLAN_MARKER]}\n{_ACTIVE_PLAN_MARKER}\n{active_plan}\n\n"
            f"{_HEADINGS[_LEDGER_MARKER]}\n{_LEDGER_MARKER}\n{self.ledger.text()}\n"
        )


def _squeezed(line: str) -> str:
    return "".join(line.split()).strip(WHITESPACE).lower()


def _is_heading(line: str, heading: str) -> bool:
    return line.lstrip().startswith("#") and _squeezed(line).strip("#") == _squeezed(heading)[2:]


def _last_heading(lines: NumberedLines, heading: str) -> int | None:
    """The number of the last line with this heading, unless prose follows it, as in a focus."""
    number = next((at for at, line in reversed(lines) if _is_heading(line, heading)), None)
    if number is None:
        return None
    below = (line.strip() for _, line in lines[number:] if "<!--" not in line[:9])
    first = next(filter(None, below), NONE)
    is_ours = first == NONE or _PLAN_ID.fullmatch(first) or BEGINS_WITH_ID.match(first)
    return number if is_ours or "ledger truncated" in first else None
