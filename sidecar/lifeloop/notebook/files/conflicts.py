"""A merge that git left unfinished in a Markdown file.

Both sides are read. A write is refused, since it could land on the side that is then thrown away.
"""

from collections.abc import Iterable

from lifeloop.formats.markdown_lines import CONFLICT_MARKER
from lifeloop.notebook.files.folder import NotebookFolder
from lifeloop.storage.files import unusable

_PROBLEM = "A git merge is unfinished here"


class Conflict:
    """Looks through numbered lines, and warns of the first conflict among them."""

    def __init__(
        self, notebook: NotebookFolder, name: str, lines: Iterable[tuple[int, str]]
    ) -> None:
        self._notebook = notebook
        self._name = name
        self._line = next((number for number, line in lines if CONFLICT_MARKER.match(line)), None)
        if self._line:
            notebook.warn("merge_conflict", _PROBLEM, name, self._line)

    def refuse_write(self) -> None:
        if self._line:
            raise unusable(self._notebook.path(self._name), _PROBLEM, self._line)
