"""A merge that git left unfinished in a Markdown file.

Both sides are read. A write is refused, since it could land on the side that is then thrown away.
"""

from collections.abc import Iterator

from lifeloop.formats.markdown_lines import CONFLICT_MARKER, quoted_lines
from lifeloop.notebook.files.folder import NotebookFolder
from lifeloop.storage.files import unusable

_PROBLEM = "A git merge is unfinished here"


class Conflicts:
    """Looks through a file's text, and warns of the first conflict in it."""

    def __init__(self, notebook: NotebookFolder, name: str, text: str) -> None:
        self._notebook = notebook
        self._name = name
        self._spans = list(_spans(text.split("\n"))) if "<<<<<<<" in text else []
        if self._spans:
            notebook.warn("merge_conflict", _PROBLEM, name, self._spans[0][0])

    def refuse_write(self, *, below_line: int = 0) -> None:
        """Refuse if a conflict reaches below that line."""
        for first, last in self._spans:
            if last > below_line:
                raise unusable(self._notebook.path(self._name), _PROBLEM, first)


def _spans(lines: list[str]) -> Iterator[tuple[int, int]]:
    """Each conflict's first and last line number. It has all three markers, and is not quoted."""
    quoted = quoted_lines(lines)
    opened_at, is_divided = None, False
    for at, line in enumerate(lines):
        if line.rstrip() == "=======":
            is_divided = True
        elif line.startswith("<") and CONFLICT_MARKER.match(line):
            opened_at, is_divided = at, False
        elif opened_at is not None and is_divided and CONFLICT_MARKER.match(line):
            if not {opened_at, at} <= quoted:
                yield opened_at + 1, at + 1
            opened_at = None
