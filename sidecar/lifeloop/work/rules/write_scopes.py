"""Whether two write scopes could name one file. When in doubt, they could."""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from itertools import takewhile

from lifeloop.work.store.lanes import path_parts

_WILDCARD = re.compile(r"[*?\[\]]")


def overlap(first: Iterable[str], second: Iterable[str]) -> bool:
    """Whether any scope of one todo could name the same file as any of another's."""
    return any(_paths_meet(path_parts(one), path_parts(other)) for one in first for other in second)


def leaves_project(scope: str) -> bool:
    """Whether it would, on any platform, name something outside the project."""
    first_part = posixpath.normpath(scope.replace("\\", "/")).split("/")[0]
    return first_part in ("", "..", "~") or bool(re.fullmatch("[A-Za-z]:", first_part))


def folder_within(scope: str, taken: str) -> list[str] | None:
    """The parts of the outermost folder around `scope` in which every scope overlaps `taken`."""
    whole = list(takewhile(lambda part: not _may_span_folders(part), path_parts(taken)))
    while whole[-1:] == ["*"]:
        whole.pop()
    folder = path_parts(scope)[: len(whole)]
    return folder if len(folder) == len(whole) and _paths_meet(folder, whole) else None


def _paths_meet(one: list[str], other: list[str]) -> bool:
    # If one runs out first, it is a folder that holds the other.
    for mine, theirs in zip(one, other, strict=False):
        if _may_span_folders(mine) or _may_span_folders(theirs):
            return True
        if not _names_meet(mine, theirs):
            return False
    return True


def _may_span_folders(part: str) -> bool:
    return "**" in part or "{" in part


def _names_meet(one: str, other: str) -> bool:
    """Whether one file name could match both. Two patterns are compared only by their ends."""
    if "[!" in one or "[!" in other:  # It may have allowed a letter's other case, which is lost.
        one, other = (re.sub(r"\[!.[^\]]*\]", "?", name) for name in (one, other))
    # A plain name is never used as a pattern, since compiling one is slow.
    if not _WILDCARD.search(other):
        return fnmatchcase(other, one) if _WILDCARD.search(one) else one == other
    if not _WILDCARD.search(one):
        return fnmatchcase(one, other)
    my_start, *_, my_end = _WILDCARD.split(one)
    their_start, *_, their_end = _WILDCARD.split(other)
    starts_agree = my_start.startswith(their_start) or their_start.startswith(my_start)
    ends_agree = my_end.endswith(their_end) or their_end.endswith(my_end)
    return starts_agree and ends_agree
