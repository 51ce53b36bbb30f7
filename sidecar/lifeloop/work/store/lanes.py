"""Lanes, by which a search for a free todo passes over thousands that are not free in one step.

A ready todo's lane names what could keep it from an agent: an assignment, its write scopes, or the
agents that it excludes. The lanes are indexed in order, so all that begin alike, such as those of
the files in one folder, are one range to leave out.

A leased todo's lane is the folder that holds all its write scopes. So the leases that a scope could
overlap are those in the lanes above it and below it.
"""

import posixpath
import re
from collections.abc import Iterable

from lifeloop.work.store.stored import StoredTodo

# Cutting a lane short is safe: it is then left out less often.
_MAX_LANE_CHARS = 300
_PATTERN = re.compile(r"[*?\[\]{]")
# No byte of UTF-8 is as large.
_PAST_ALL = b"\xff"


def lane_of(todo: StoredTodo, state: str) -> str:
    """Empty if it has none."""
    if state == "leased":
        return under(_folder_holding(todo.write_scopes)) if todo.write_scopes else ""
    if todo.assigned_to:
        return assigned_to(todo.assigned_to)
    if todo.write_scopes:
        return writing(todo.write_scopes)[:_MAX_LANE_CHARS]
    if todo.excluded_agent_ids:
        return excluding(todo.excluded_agent_ids)[:_MAX_LANE_CHARS]
    return ""


def assigned_to(agent_id: str) -> str:
    return f"for {agent_id}/"


def excluding(agent_ids: Iterable[str]) -> str:
    return "not " + "".join(f"{agent_id}/" for agent_id in agent_ids)


def writing(scopes: Iterable[str]) -> str:
    """The lane of these scopes. Each ends in `.`, which is no part of a normal path."""
    return under(part for scope in scopes for part in (*path_parts(scope), "."))


def under(folder: Iterable[str]) -> str:
    """How the lanes begin whose first scope is in the folder that has these parts."""
    return "in " + "".join(f"{part}/" for part in folder)


def path_parts(scope: str) -> list[str]:
    """As the least particular machine reads them, since several kinds may share a goal."""
    path = posixpath.normpath(scope.replace("\\", "/").lower())
    return [part for part in path.split("/") if part not in ("", ".")]


def _folder_holding(scopes: Iterable[str]) -> list[str]:
    """The parts with which all these scopes begin, as far as they are plain names."""
    folder: list[str] = []
    for part, *others in zip(*map(path_parts, scopes), strict=False):
        is_shared = all(other == part for other in others)
        if not is_shared or _PATTERN.search(part) or len(under([*folder, part])) > _MAX_LANE_CHARS:
            break
        folder.append(part)
    return folder


def keys_near(scope: str) -> tuple[list[bytes], tuple[bytes, bytes]]:
    """Where a lease that overlaps a scope is: the lanes above its folder, and the range within."""
    folder = _folder_holding([scope])
    above = [under(folder[:depth]).encode() for depth in range(len(folder))]
    start = under(folder).encode()
    return above, (start, start + _PAST_ALL)


def ranges_outside(lane_starts: Iterable[str]) -> list[tuple[bytes, bytes]]:
    """The ranges that hold every lane which is not empty, and begins with none of these."""
    ranges = []
    low = b"\0"
    for start in sorted(each.encode() for each in lane_starts):
        if start >= low:  # Or it lies within the one before.
            ranges.append((low, start))
            low = start + _PAST_ALL
    return [*ranges, (low, _PAST_ALL)]
