"""`requirements-archive.md`: the requirements that the ledger in `focus.md` had no room for."""

import re
from collections.abc import Iterator

from lifeloop.notebook.files.folder import NotebookFolder
from lifeloop.notebook.files.ledger import Ledger, RequirementLine

NAME = "requirements-archive.md"
# A line, and those indented under it.
_ITEM = r".*(?:\n[ \t]+\S.*)*"
# The number of an id that begins a line, whether or not the rest can be read.
_LEADING_NUMBER = r"(?ai)\n[^a-wyz\n]*+REQ\W?(\d{1,9})"


def read_archive(notebook: NotebookFolder) -> list[RequirementLine]:
    """Every archived requirement, with a warning for each line that cannot be read."""
    text = notebook.read(NAME) or ""
    notebook.unfinished_merge(NAME, text)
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


def _mentions(text: str, requirement_id: str | None) -> Iterator[re.Match[str]]:
    if requirement_id:  # Without the letters, which may be in either case.
        yield from re.finditer(rf"{requirement_id.removeprefix('REQ')}\b{_ITEM}", text)


class ArchiveFile:
    """The archive, read in order to change one requirement.

    It grows for ever, so only the lines that mention that one's id are parsed.
    """

    def __init__(self, notebook: NotebookFolder, requirement_id: str | None) -> None:
        text = self._text = notebook.read(NAME) or ""
        self._refusal = notebook.unfinished_merge(NAME, text)
        # The text in order: what was parsed, between what was not.
        self._pieces: list[Ledger | str] = []
        # The requirements with that id, and perhaps a few others. A change to one is written.
        self.candidates: list[RequirementLine] = []
        self.appended: list[RequirementLine] = []
        end = 0
        for found in _mentions(text, requirement_id):
            start = text.rfind("\n", 0, found.start()) + 1
            lines = enumerate(text[start : found.end()].split("\n"), text.count("\n", 0, start) + 1)
            ledger = Ledger(notebook, NAME, list(lines))
            if ledger.requirements:
                self._pieces += text[end:start], ledger
                self.candidates += ledger.requirements
                end = found.end()
        self._pieces.append(text[end:])

    def last_taken(self, known: int) -> int:
        """A number from `known` on whose successor no id here has, even in an unreadable line."""
        if known and str(known + 1) not in self._text:
            return known
        return max([known, *map(int, re.findall(_LEADING_NUMBER, f"\n{self._text}"))])

    def texts(self) -> dict[str, str]:
        """The file to save, by name, or nothing if it has not changed. Refused during a merge."""
        if self._refusal:
            raise self._refusal
        text = "".join(map(str, self._pieces))
        if self.appended:
            text = "\n".join([text.rstrip("\n"), *map(str, self.appended), ""]).lstrip("\n")
        return {} if text == self._text else {NAME: text}
