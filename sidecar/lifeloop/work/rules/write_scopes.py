"""Whether two write scopes could name one file. When in doubt, they could."""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

_WILDCARD = re.compile(r"[*?\[\]]")


def overlap(first: Iterable[str], second: Iterable[str]) -> bool:
    """Whether any scope of one todo could name the same file as any of another's."""
    return any(_paths_meet(_parts(one), _parts(other)) for one in first for other in second)


def _parts(scope: str) -> list[str]:
    return [part for part in posixpath.normpath(scope).split("/") if part not in ("", ".")]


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
    if not (_WILDCARD.search(one) and _WILDCARD.search(other)):
        return fnmatchcase(one, other) or fnmatchcase(other, one)
    my_start, *_, my_end = _WILDCARD.split(one)
    their_start, *_, their_end = _WILDCARD.split(other)
    starts_agree = my_start.startswith(their_start) or their_start.startswith(my_start)
    ends_agree = my_end.endswith(their_end) or their_end.endswith(my_end)
    return starts_agree and ends_agree
