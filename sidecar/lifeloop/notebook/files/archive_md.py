"""`requirements-archive.md`: the requirements that the ledger in `focus.md` had no room for."""

from lifeloop.notebook.files.folder import NotebookFolder
from lifeloop.notebook.files.ledger import Ledger, RequirementLine

NAME = "requirements-archive.md"


def read_archive(notebook: NotebookFolder) -> Ledger:
    lines = (notebook.read(NAME) or "").split("\n")
    return Ledger(notebook, NAME, list(enumerate(lines, 1)))


def only_archived(archive: Ledger, in_ledger: list[RequirementLine]) -> list[RequirementLine]:
    """The requirements that only the archive holds.

    A crash in the middle of an eviction leaves one in both files. Then the later copy counts.
    """
    archived = {(line.requirement_id, line.text): line for line in archive.requirements}
    for line in in_ledger:
        archived.pop((line.requirement_id, line.text), None)
    return list(archived.values())
