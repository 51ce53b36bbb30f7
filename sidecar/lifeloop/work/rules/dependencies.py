"""The graph of what waits for what. A gate is a blocker like any other, but cannot be let go of.

Invariant: the graph has no cycle, and a todo's `waiting` is the number of its unfinished blockers.
"""

from collections.abc import Iterable

from lifeloop.work.store.goal_tx import Goal
from lifeloop.work.store.schema import StoredTodo
from lifeloop_protocol.errors import DependencyCycle, Gated, NotReady, PreconditionFailed

MAX_LISTED = 20


def add_blockers(
    goal: Goal, todo: StoredTodo, blockers: list[StoredTodo], *, is_new: bool = False
) -> None:
    """The caller saves `todo`."""
    if not is_new:
        present = set(goal.blocker_ids(todo.todo_id))
        blockers = [each for each in blockers if each.todo_id not in present]
        _refuse_cycle(goal, todo.todo_id, {each.todo_id for each in blockers})
    for blocker in blockers:
        if blocker.status == "superseded":
            reason = f"{blocker.todo_id} was superseded by {blocker.superseded_by}; depend on that"
            raise PreconditionFailed(reason, field="depends_on")
    goal.link(todo.todo_id, (each.todo_id for each in blockers))
    todo.waiting += sum(each.status != "done" for each in blockers)


def remove_blocker(goal: Goal, todo: StoredTodo, blocker: StoredTodo) -> None:
    goal.unlink(todo.todo_id, blocker.todo_id)
    todo.waiting -= blocker.status != "done"


def named(goal: Goal, todo_ids: Iterable[str], field: str = "depends_on") -> list[StoredTodo]:
    return [goal.todo(todo_id, field) for todo_id in dict.fromkeys(todo_ids)]


def _refuse_cycle(goal: Goal, todo_id: str, blocker_ids: set[str]) -> None:
    """Searches up from the blockers and down from the todo in turn, to stop with the shorter."""
    sides = [
        ({todo_id}, [todo_id], goal.dependent_ids),
        (set(blocker_ids), [*blocker_ids], goal.blocker_ids),
    ]
    met = blocker_ids & {todo_id}
    while not met and all(queue for _, queue, _ in sides):
        seen, queue, neighbours = sides[0]
        found = set(neighbours(queue.pop())) - seen
        seen |= found
        queue += found
        met = found & sides[1][0]
        sides.reverse()
    if met:
        raise DependencyCycle(
            f"{todo_id} would wait on itself, through {min(met)}", todo_id=todo_id
        )


def require_unblocked(goal: Goal, todo: StoredTodo) -> None:
    if not todo.waiting:
        return
    unmet = [each for each in named(goal, goal.blocker_ids(todo.todo_id)) if each.status != "done"]
    if gates := [each.todo_id for each in unmet if each.is_gate][:MAX_LISTED]:
        raise Gated(f"{todo.todo_id} waits for an operator", gate_ids=gates)
    waits_on = [each.todo_id for each in unmet[:MAX_LISTED]]
    raise NotReady(f"{todo.todo_id} waits for {len(unmet)} other todo(s)", waits_on=waits_on)
