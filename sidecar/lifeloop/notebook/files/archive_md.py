"""`requirements-archive.md`: the requirements that the ledger in `focus.md` had no room for."""

from lifeloop.notebook.files.focus_md import Ledger, RequirementLine
from lifeloop.notebook.files.folder import NotebookFolder

NAME = "requirements-archive.md"


def read_archive(notebook: NotebookFolder) -> Ledger:
    lines = (notebook.read(NAME) or "").split("\n")
    return Ledger(notebook, NAME, lines, first_line=1)


def read_evicted(notebook: NotebookFolder, ids_in_ledger: set[str]) -> list[RequirementLine]:
    """The requirements that only the archive holds.

    A crash in the middle of an eviction leaves one in both files. Then the ledger's copy counts.
    """
    archived = {line.requirement_id: line for line in read_archive(notebook).requirements}
    return [line for line in archived.values() if line.requirement_id not in ids_in_ledger]
