"""Which ready todos an agent could claim, and in what order."""

from collections.abc import Iterable, Iterator

from lifeloop.work.rules.write_scopes import folder_within, overlap
from lifeloop.work.store import lanes
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.schema import StoredTodo

# Each makes the query longer. Past this, todos that are not free are passed over one by one.
MAX_UNWANTED_LANES = 100


def claimable(goal: GoalTx, agent_id: str | None, after_rank: int = 0) -> Iterator[StoredTodo]:
    """The todos that this agent, or with None some agent, could claim now. The best is first."""
    search = _Search(goal, agent_id)
    return search.free_among(goal.ready(after_rank, search.unwanted_lanes))


def in_claiming_order(goal: GoalTx, agent_id: str | None) -> Iterator[StoredTodo]:
    """The same todos in the order that claims take them: first those assigned to the agent."""
    if agent_id:
        yield from _Search(goal, agent_id).free_among(goal.ready_assigned_to(agent_id))
    yield from (todo for todo in claimable(goal, agent_id) if not (agent_id and todo.assigned_to))


class _Search:
    """Judges ready todos for one agent, and learns from each obstacle which lanes share it."""

    def __init__(self, goal: GoalTx, agent_id: str | None) -> None:
        self._goal = goal
        self._agent_id = agent_id
        self.unwanted_lanes: set[str] = set()
        self._rivals: dict[str, str | None] = {}  # Many todos share their scopes.

    def free_among(self, ready: Iterable[StoredTodo]) -> Iterator[StoredTodo]:
        if self._goal.stored.status != "open":
            return
        for todo in ready:
            lane_start = self._obstacle(todo)
            if lane_start is None:
                yield todo
            elif len(self.unwanted_lanes) < MAX_UNWANTED_LANES:
                self.unwanted_lanes.add(lane_start)

    def _obstacle(self, todo: StoredTodo) -> str | None:
        """None if the todo is free. Else how the lanes begin whose todos meet the same obstacle."""
        if self._agent_id and todo.assigned_to and todo.assigned_to != self._agent_id:
            return lanes.assigned_to(todo.assigned_to)
        if self._agent_id in todo.excluded_agent_ids:
            place = todo.excluded_agent_ids.index(self._agent_id)
            return lanes.excluding(todo.excluded_agent_ids[: place + 1])
        for scope in todo.write_scopes:
            if (taken := self._taken_scope_meeting(scope)) is not None:
                folder = folder_within(todo.write_scopes[0], taken)
                return lanes.writing(todo.write_scopes) if folder is None else lanes.under(folder)
        return None

    def _taken_scope_meeting(self, scope: str) -> str | None:
        if scope not in self._rivals:
            near = (each for todo in self._goal.leased_near(scope) for each in todo.write_scopes)
            self._rivals[scope] = next((each for each in near if overlap([scope], [each])), None)
        return self._rivals[scope]
