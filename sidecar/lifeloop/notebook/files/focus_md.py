"""`focus.md`: the focus, the active plan's id and the requirements ledger.

A marker comment opens each of the last two sections. People and formatters remove, misspell and
move those, so a section is also found by its heading, and below the focus a line is known by its
own shape. The focus is the one part that a write replaces. All other lines are kept.

Invariant: while both markers stand as we write them, no text in the focus can move a section or
stop a write. A focus cannot hold one of those, since `focus.set` refuses `MARKER_START`.
"""

import re

from lifeloop.formats.javascript import WHITESPACE
from lifeloop.formats.markdown import BULLET, quoted_lines
from lifeloop.notebook.files.bindings_json import NotebookOwnFile
from lifeloop.notebook.files.folder import IGNORED_LINE, NotebookFolder
from lifeloop.notebook.files.ledger import (
    BEGINS_WITH_ID,
    FROM_FOCUS,
    NONE,
    TELLTALE,
    Ledger,
    NumberedLines,
)

NAME = "focus.md"
MARKER_START = "<!-- crewhaus:"
MARKER = "<!-- crewhaus:focus -->"
_ACTIVE_PLAN_MARKER = "<!-- crewhaus:active-plan -->"
_LEDGER_MARKER = "<!-- crewhaus:requirements -->"
_HEADINGS = {_ACTIVE_PLAN_MARKER: "## Active plan", _LEDGER_MARKER: "## Requirements"}
_ANY_MARKER = re.compile(r"\s*+<!--\s*crewhaus:", re.IGNORECASE)
_PLAN_ID = re.compile(r"\W*(?P<plan_id>plan-[0-9]{4})\W*", re.IGNORECASE)
_FOCUS_HEADING = re.compile(r"\A\s*# Focus[ \t]*(\n|\Z)", re.IGNORECASE)
_TRAILING_SPACE = re.compile(r"(?<![ \t])[ \t]+$", re.MULTILINE)
_STRAY = "This looks like a requirement, but is in the focus: move it under ## Requirements"
# After an id, the start of a status in brackets.
_THEN_STATUS = r"\W{1,6}\w{1,12}\\?\]"
_LISTED_ID = rf"\s*+{BULLET}\s++\W*+REQ-\d{{3}}"


class FocusFile:
    """The file, parsed. Change the body, `active_plan_id` or `ledger`, and save `texts()`."""

    def __init__(self, notebook: NotebookFolder) -> None:
        self._notebook = notebook
        stored = notebook.read(NAME)
        text = stored or MARKER
        if not text.lstrip(WHITESPACE).startswith(MARKER):
            raise notebook.unusable(NAME, f"It does not begin with {MARKER}, so it is not ours", 1)
        lines = list(enumerate(text.replace(MARKER, "", 1).split("\n"), 1))
        exact = {line.strip(WHITESPACE): at for at, line in reversed(lines) if MARKER_START in line}
        self._is_intact = all(marker in exact for marker in _HEADINGS)
        sections = self._split_sections(lines, exact)
        self._raw_body = _FOCUS_HEADING.sub("", "\n".join(line for _, line in sections[MARKER]))
        self.active_plan_id: str | None = None
        self._active_plan_notes: list[str] = []
        self.ledger = Ledger(notebook, NAME, self._read_active_plan(sections))
        focus_end = max((at for at, _ in sections[MARKER]), default=0) if self._is_intact else 0
        self._refusal = notebook.unfinished_merge(NAME, text, below_line=focus_end)
        self._strays = self._find_strays(sections[MARKER])
        for number, _ in self._strays:
            warning = IGNORED_LINE if self._is_intact else "unreadable_line"
            notebook.warn(warning, _STRAY, NAME, number)
        # A file begun by hand may lack a ledger, but not one that has held requirements.
        lacks_ledger = stored and _LEDGER_MARKER not in sections and not self.ledger.requirements
        if lacks_ledger and NotebookOwnFile.read(notebook).last_requirement:
            problem = f"It ends without the ledger, which begins with {_LEDGER_MARKER}"
            raise notebook.unusable(NAME, problem, (self._strays or lines[-1:])[0][0])

    def _split_sections(
        self, lines: NumberedLines, exact: dict[str, int]
    ) -> dict[str, NumberedLines]:
        """The file's sections by the marker of each, without their markers and headings.

        `exact` has the line of each marker that is spelt as we write it.
        """
        openers = {exact.get(each) or self._stand_in(lines, each): each for each in _HEADINGS}
        current: NumberedLines = []
        sections = {MARKER: current}
        for number, line in lines:
            if number in openers:
                if _ANY_MARKER.match(line):
                    self._drop_heading_above(current, openers[number])
                current = sections[openers[number]] = []
                continue
            current.append((number, line))
            is_focus_text = self._is_intact and len(sections) == 1 and MARKER_START not in line
            if not is_focus_text and _ANY_MARKER.match(line):
                message = "This marker is misspelt or doubled: correct it, or delete it"
                self._notebook.warn("unreadable_line", message, NAME, number)
        return sections

    def _stand_in(self, lines: NumberedLines, marker: str) -> int:
        """The line that opens a section in its marker's place, or 0.

        The focus may quote a loose spelling or the heading, so the last of them counts.
        """
        squeezed = _squeezed(marker)
        loose = max((at for at, line in lines if _squeezed(line) == squeezed), default=0)
        heading = _last_heading(lines, _HEADINGS[marker])
        if heading > loose:
            message = f"The line {marker} is missing below this heading"
            self._notebook.warn("unreadable_line", message, NAME, heading)
        return max(loose, heading)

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
                if not self.active_plan_id and (found := _PLAN_ID.fullmatch(line)):
                    self.active_plan_id = found["plan_id"].lower()
                elif in_ledger or _has_trace_of_requirement(line):
                    in_ledger = True
                    ledger.append((number, line))
                elif line.strip(WHITESPACE).lower() != NONE:
                    self._active_plan_notes.append(line)
        return sorted(ledger)

    def _find_strays(self, body: NumberedLines) -> NumberedLines:
        """The lines of the focus that may be requirements which the ledger lacks."""
        if not self._is_intact:  # Then the focus may have swallowed any part of the ledger.
            return [(at, line) for at, line in body if _has_trace_of_requirement(line)]
        quoted = quoted_lines([line for _, line in body])
        prose = (each for at, each in enumerate(body) if at not in quoted)
        return [(number, line) for number, line in prose if self._is_stray(line)]

    def _is_stray(self, line: str) -> bool:
        """Whether the whole line is written as a requirement, and is no mention of a known one."""
        with_id = BEGINS_WITH_ID.match(line)
        if not with_id:
            return False
        number, rest = int(with_id["number"]), line[with_id.end() :].rstrip()
        if not re.match(_THEN_STATUS, rest):
            return number > self.ledger.highest_number and bool(re.match(_LISTED_ID, line))
        return not any(
            f'"{each.text}"' in rest or rest.endswith(f"] {each.text}") or str(each) in line
            for each in self.ledger.requirements
            if each.requirement_id in line
        )

    @property
    def body(self) -> str:
        """The focus as a reply gives it, without blank space around it or at its lines' ends."""
        return _TRAILING_SPACE.sub("", self._raw_body).strip(WHITESPACE)

    def replace_body(self, body: str) -> None:
        """Replace the focus. What may be a requirement in the old one moves below the ledger."""
        if self._strays and not self._is_intact:
            raise self._notebook.unusable(NAME, _STRAY, self._strays[0][0])
        staying = {line.strip() for line in body.split("\n")}
        for _, line in self._strays:
            saved = FROM_FOCUS + line.strip()
            if line.strip() not in staying and saved not in self.ledger.lines:
                self.ledger.lines += ["", saved]
                message = f"Kept below the ledger, since it may be a requirement: {line.strip()}"
                self._notebook.warn(IGNORED_LINE, message, NAME)
        warnings = self._notebook.warnings
        warnings[:] = [each for each in warnings if each.message != _STRAY]
        self._raw_body = body

    def texts(self) -> dict[str, str]:
        """The file to save. Refused during a merge, unless that lies wholly within the focus."""
        if self._refusal:
            raise self._refusal
        active_plan = "\n".join([self.active_plan_id or NONE, *self._active_plan_notes]).rstrip()
        text = (
            f"{MARKER}\n# Focus\n\n{self._raw_body.strip(WHITESPACE)}\n\n"
            f"{_HEADINGS[_ACTIVE_PLAN_MARKER]}\n{_ACTIVE_PLAN_MARKER}\n{active_plan}\n\n"
            f"{_HEADINGS[_LEDGER_MARKER]}\n{_LEDGER_MARKER}\n{self.ledger}\n"
        )
        return {NAME: text}


def _has_trace_of_requirement(line: str) -> bool:
    return bool(line and (BEGINS_WITH_ID.match(line) or re.search(TELLTALE, line)))


def _squeezed(line: str) -> str:
    return "".join(line.split()).strip(WHITESPACE).lower()


def _is_heading(line: str, heading: str) -> bool:
    return line.lstrip().startswith("#") and _squeezed(line).strip("#") == _squeezed(heading)[2:]


def _last_heading(lines: NumberedLines, heading: str) -> int:
    """The last line with this heading; 0 if there is none, or prose follows it, as in a focus."""
    number = next((at for at, line in reversed(lines) if _is_heading(line, heading)), 0)
    below = (line.strip() for _, line in lines[number:] if "<!--" not in line[:9])
    first = next(filter(None, below), NONE)
    is_ours = first == NONE or _PLAN_ID.fullmatch(first) or BEGINS_WITH_ID.match(first)
    return number if is_ours or "ledger truncated" in first else 0
