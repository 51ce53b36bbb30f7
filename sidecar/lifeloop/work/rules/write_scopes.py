"""Whether two write scopes could name one file. When in doubt, they could."""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

_WILD = re.compile(r"[*?\[\]]")


def overlap(first: Iterable[str], second: Iterable[str]) -> bool:
    return any(_paths_meet(_parts(one), _parts(other)) for one in first for other in second)


def _parts(scope: str) -> list[str]:
    return [part for part in posixpath.normpath(scope).split("/") if part not in ("", ".")]


def _paths_meet(one: list[str], other: list[str]) -> bool:
    # If one runs out first, it is a folder that holds the other.
    for mine, theirs in zip(one, other, strict=False):
        if any(anything in part for anything in ("**", "{") for part in (mine, theirs)):
            return True
        if not _names_meet(mine, theirs):
            return False
    return True


def _names_meet(one: str, other: str) -> bool:
    mine, theirs = _WILD.split(one), _WILD.split(other)
    if len(mine) == 1 or len(theirs) == 1:
        return fnmatchcase(one, other) or fnmatchcase(other, one)
    starts = mine[0].startswith(theirs[0]) or theirs[0].startswith(mine[0])
    return starts and (mine[-1].endswith(theirs[-1]) or theirs[-1].endswith(mine[-1]))
