"""Which ready todos an agent could claim, and in what order.

None whose write scopes could name the same file as a leased todo's. When in doubt, they could.
"""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import islice, product, takewhile

from lifeloop.work.store import lanes
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.lanes import path_parts
from lifeloop.work.store.stored import StoredTodo

# Each makes the query longer. Past this, todos that are not free are passed over one by one.
_MAX_UNWANTED_LANES = 100
_MAX_CHOICES_IN_BRACES = 64
_WILDCARD = re.compile(r"[*?\[\]]")
# Gives the ids of a todo's dependencies whose work is gone. Only git knows, and they hold it back.
VanishedUnder = Callable[[StoredTodo], list[str]]


def claimable(goal: GoalTx, agent_id: str | None, after_rank: int = 0) -> Iterator[StoredTodo]:
    """The todos that this agent, or with None some agent, could claim now. The best is first."""
    unwanted_lanes: set[str] = set()
    return _free_among(goal.ready(after_rank, unwanted_lanes), goal, agent_id, unwanted_lanes)


def in_claiming_order(goal: GoalTx, agent_id: str | None) -> Iterator[StoredTodo]:
    """The same todos in the order that claims take them: first those assigned to the agent."""
    if agent_id:
        yield from _free_among(goal.ready_assigned_to(agent_id), goal, agent_id, set())
    yield from (todo for todo in claimable(goal, agent_id) if not (agent_id and todo.assigned_to))


def _free_among(
    ready: Iterable[StoredTodo], goal: GoalTx, agent_id: str | None, unwanted_lanes: set[str]
) -> Iterator[StoredTodo]:
    """Judge ready todos for one agent, and note for each obstacle which lanes share it."""
    if goal.stored.status != "open":
        return
    rivals: dict[str, str | None] = {}  # Many todos share their scopes.

    def obstacle(todo: StoredTodo) -> str | None:
        """None if the todo is free. Else how the lanes begin whose todos meet the same obstacle."""
        if agent_id and todo.assigned_to and todo.assigned_to != agent_id:
            return lanes.assigned_to(todo.assigned_to)
        if agent_id in (excluded := todo.excluded_agent_ids):
            return lanes.excluding(excluded[: excluded.index(agent_id) + 1])
        for scope in todo.write_scopes:
            if scope not in rivals:
                near = (each for other in goal.leased_near(scope) for each in other.write_scopes)
                rivals[scope] = next((each for each in near if overlap([scope], [each])), None)
            if (taken := rivals[scope]) is not None:
                folder = _folder_within(todo.write_scopes[0], taken)
                return lanes.writing(todo.write_scopes) if folder is None else lanes.under(folder)
        return None

    for todo in ready:
        if (lane_start := obstacle(todo)) is None:
            yield todo
        elif len(unwanted_lanes) < _MAX_UNWANTED_LANES:
            unwanted_lanes.add(lane_start)


def overlap(first: Iterable[str], second: Iterable[str]) -> bool:
    """Whether any scope of one todo could name the same file as any of another's."""
    return any(_paths_meet(path_parts(one), path_parts(other)) for one in first for other in second)


def covers(scopes: Iterable[str], path: str) -> bool:
    """Whether a file is one that any of these scopes names, or lies in a folder that it names."""
    return any(_names_file(path_parts(each), path_parts(path)) for each in _unbraced(scopes))


def _unbraced(scopes: Iterable[str]) -> Iterator[str]:
    """The scopes, with the first few of what each `{a,b}` stands for."""
    for scope in scopes:
        pieces = re.split(r"\{([^{}]*,[^{}]*)\}", scope)
        choices = [each.split(",") if at % 2 else [each] for at, each in enumerate(pieces)]
        yield from map("".join, islice(product(*choices), _MAX_CHOICES_IN_BRACES))


def _names_file(scope: list[str], path: list[str]) -> bool:
    taken = {0}  # How many of the path's parts the scope so far can stand for.
    for part in scope:
        if "**" in part and taken:
            taken = set(range(min(taken), len(path) + 1))
        if part != "**":
            left = (at for at in taken if at < len(path))
            taken = {at + 1 for at in left if path[at] == part or fnmatchcase(path[at], part)}
    return bool(taken)


def leaves_project(scope: str) -> bool:
    """Whether it would, on any platform, name something outside the project."""
    first_part = posixpath.normpath(scope.replace("\\", "/")).split("/")[0]
    return first_part in ("", "..", "~") or bool(re.fullmatch("[A-Za-z]:", first_part))


def _folder_within(scope: str, taken: str) -> list[str] | None:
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
