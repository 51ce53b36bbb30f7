"""A list of files in the form in which git prints its index: a line a file, sorted by path.

A line is an entry (`TAG MODE ID STAGE`), a tab, and a path. Lines are kept whole and found by
bisection, since taking each one apart would cost a large checkout more than git does.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping


class Listing:
    def __init__(self, lines: list[bytes]) -> None:
        self.lines = lines

    def paths(self, holding: bytes = b"") -> list[bytes]:
        """Every path, or at least those that hold some text."""
        lines = [line for line in self.lines if holding in line] if holding else self.lines
        return [line.partition(b"\t")[2] for line in lines]

    def entry(self, path: bytes) -> bytes:
        """What is said of a path, or nothing if it is not listed."""
        lines = self.lines[self._lines_of(path)]
        return lines[-1].partition(b"\t")[0] if lines else b""

    def updated(self, entries: Mapping[bytes, bytes | None]) -> "Listing":
        """A copy with these entries put in. None takes a path out."""
        if not entries:
            return self
        lines: list[bytes] = []
        copied = 0
        for path, entry in sorted(entries.items()):
            replaced = self._lines_of(path)
            lines += self.lines[copied : replaced.start]
            if entry:
                lines.append(b"%b\t%b" % (entry, path))
            copied = replaced.stop
        return Listing(lines + self.lines[copied:])

    def paths_differing_from(self, other: "Listing") -> set[bytes]:
        return set(map(_path_of, set(self.lines).symmetric_difference(other.lines)))

    def _lines_of(self, path: bytes) -> slice:
        """Where a path's lines are, or would be. One with a merge conflict has several."""
        start = bisect_left(self.lines, path, key=_path_of)
        return slice(start, bisect_right(self.lines, path, start, key=_path_of))


def _path_of(line: bytes) -> bytes:
    return line.partition(b"\t")[2]
