"""`requirements-archive.md`: the requirements that the ledger in `focus.md` had no room for."""

import re
from collections.abc import Iterator

from msgspec import Struct

from lifeloop.notebook.files.folder import Conflicts, NotebookFolder
from lifeloop.notebook.files.ledger import Ledger, RequirementLine

NAME = "requirements-archive.md"
# A line, and those indented under it.
_ITEM = r".*(?:\n[ \t]+\S.*)*"
# The number of an id that begins a line, whether or not the rest can be read.
_LEADING_NUMBER = r"(?ai)\n[^a-wyz\n]*+REQ\W?(\d{1,9})"


def read_archive(notebook: NotebookFolder) -> list[RequirementLine]:
    """Every archived requirement, with a warning for each line that cannot be read."""
    text = notebook.read(NAME) or ""
    Conflicts(notebook, NAME, text)
    return Ledger(notebook, NAME, list(enumerate(text.split("\n"), 1))).requirements


def only_archived(
    archived: list[RequirementLine], in_ledger: list[RequirementLine]
) -> list[RequirementLine]:
    """The requirements that only the archive holds.

    A crash in the middle of an eviction leaves one in both files. Then the later copy counts.
    """
    by_words = {(line.requirement_id, line.text): line for line in archived}
    for line in in_ledger:
        by_words.pop((line.requirement_id, line.text), None)
    return list(by_words.values())


class _Passage(Struct):
    """A stretch of the archive's text, parsed."""

    start: int
    end: int
    ledger: Ledger


class ArchiveFile:
    """The archive, read in order to change one requirement.

    It grows for ever, so only the lines that mention that one's id are parsed.
    """

    def __init__(self, notebook: NotebookFolder, requirement_id: str | None) -> None:
        self._notebook = notebook
        self._text = notebook.read(NAME) or ""
        self._conflicts = Conflicts(notebook, NAME, self._text)
        self._passages = list(self._mentioning(requirement_id)) if requirement_id else []
        self._appended: list[RequirementLine] = []

    def _mentioning(self, requirement_id: str) -> Iterator[_Passage]:
        text, end, line_number = self._text, 0, 1
        # Without the letters, which may be in either case.
        mention = re.compile(rf"{requirement_id.removeprefix('REQ')}\b{_ITEM}")
        for found in mention.finditer(text):
            start = text.rfind("\n", 0, found.start()) + 1
            line_number += text.count("\n", end, start)
            end = found.end()
            lines = list(enumerate(text[start:end].split("\n"), line_number))
            line_number = lines[-1][0]
            ledger = Ledger(self._notebook, NAME, lines)
            if ledger.requirements:
                yield _Passage(start, end, ledger)

    @property
    def candidates(self) -> list[RequirementLine]:
        """The requirements with that id, and perhaps a few others. A change to one is written."""
        return [line for passage in self._passages for line in passage.ledger.requirements]

    def last_taken(self, known: int) -> int:
        """A number from `known` on whose successor no id here has, even in an unreadable line."""
        if known and str(known + 1) not in self._text:
            return known
        return max([known, *map(int, re.findall(_LEADING_NUMBER, f"\n{self._text}"))])

    def append(self, requirement: RequirementLine) -> None:
        self._appended.append(requirement)

    def texts(self) -> dict[str, str]:
        """The file to save, by name, or nothing if it has not changed. Refused during a merge."""
        self._conflicts.refuse_write()
        parts, end = [], 0
        for passage in self._passages:
            parts += [self._text[end : passage.start], passage.ledger.text()]
            end = passage.end
        text = "".join(parts) + self._text[end:]
        if self._appended:
            text = "\n".join([text.rstrip("\n"), *map(str, self._appended), ""]).lstrip("\n")
        return {} if text == self._text else {NAME: text}
