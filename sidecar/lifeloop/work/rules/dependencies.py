"""The graph of what waits for what. A gate is a blocker like any other, but cannot be let go of.

Invariant: the graph has no cycle, and a todo's `waiting` is the number of its unfinished blockers.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.stored import StoredTodo
from lifeloop_protocol.errors import DependencyCycle, Gated, NotReady, PreconditionFailed
from lifeloop_protocol.work.todos import Answer

MAX_LISTED = 20
_MAX_ANSWERS = 20
_MAX_PASSED_ON = 10_000


def some_of(names: Sequence[str], limit: int = MAX_LISTED) -> str:
    """The first few names, and how many more there are, for a message."""
    shown, more = ", ".join(names[:limit]), len(names) - limit
    return f"{shown} and {more:,} more" if more > 0 else shown


def todos_named(
    goal: GoalTx, todo_ids: Iterable[str], field: str = "depends_on"
) -> list[StoredTodo]:
    """The todos with these ids, once each. An unknown id is blamed on the request's `field`."""
    return [goal.todo(todo_id, field) for todo_id in dict.fromkeys(todo_ids)]


def add_blockers(
    goal: GoalTx, todo: StoredTodo, blockers: list[StoredTodo], *, one_end_is_new: bool = False
) -> None:
    """Make a todo wait for others. The caller saves `todo`.

    If the todo or its blockers were only just created, no search for a repeat or a cycle is needed.
    """
    if not one_end_is_new:
        present = set(goal.blocker_ids(todo.todo_id))
        blockers = [blocker for blocker in blockers if blocker.todo_id not in present]
        _refuse_cycle(goal, todo.todo_id, {blocker.todo_id for blocker in blockers})
    for blocker in blockers:
        if blocker.is_cancelled:
            reason = f"{blocker.todo_id} was cancelled; reopen it to depend on it"
            raise PreconditionFailed(reason, field="depends_on")
        if blocker.status == "superseded":
            reason = f"{blocker.todo_id} was superseded by {blocker.superseded_by}; depend on that"
            raise PreconditionFailed(reason, field="depends_on")
    goal.link(todo.todo_id, (blocker.todo_id for blocker in blockers))
    todo.waiting += sum(1 for blocker in blockers if blocker.status != "done")


def remove_blocker(goal: GoalTx, todo: StoredTodo, blocker: StoredTodo) -> None:
    """Let a todo stop waiting for another. The caller saves `todo`."""
    goal.unlink(todo.todo_id, blocker.todo_id)
    if blocker.status != "done":
        todo.waiting -= 1


def pass_on_blockers(goal: GoalTx, todo: StoredTodo, heirs: list[StoredTodo]) -> None:
    """Have a cancelled todo's dependents wait for the work before it. The caller saves them."""
    blockers = goal.blockers_of(todo.todo_id)
    blockers = [each for each in blockers if not each.is_gate and each.status != "superseded"]
    open_heirs = [heir for heir in heirs if heir.status == "open"]
    if open_heirs and len(blockers) * len(heirs) > _MAX_PASSED_ON:
        # Too many to join each to each: as in a plan's wide phase, the rest wait for the first.
        first = min(open_heirs, key=lambda heir: heir.number)
        others, heirs = [heir for heir in heirs if heir is not first], [first]
        for heir in others:
            try:
                add_blockers(goal, heir, [first])
            except DependencyCycle:
                heirs.append(heir)
    for heir in heirs:
        # It waited for these at one remove, so there can be no cycle to search for.
        present = set(goal.blocker_ids(heir.todo_id))
        new = [each for each in blockers if each.todo_id not in present]
        add_blockers(goal, heir, new, one_end_is_new=True)


def require_unblocked(goal: GoalTx, todo: StoredTodo) -> None:
    """Refuse a todo that still waits, and say for what. Gates are named before other todos."""
    if not todo.waiting:
        return
    unmet = [blocker for blocker in goal.blockers_of(todo.todo_id) if blocker.status != "done"]
    gate_ids = [blocker.todo_id for blocker in unmet if blocker.is_gate]
    if gate_ids:
        raise Gated(f"{todo.todo_id} waits for an operator", gate_ids=gate_ids[:MAX_LISTED])
    waits_on = [blocker.todo_id for blocker in unmet[:MAX_LISTED]]
    raise NotReady(f"{todo.todo_id} waits for {len(unmet)} other todo(s)", waits_on=waits_on)


def answers_for(goal: GoalTx, todo: StoredTodo) -> list[Answer]:
    """The decisions of the todo's latest gates, oldest first."""
    answers = filter(None, map(answer_at, goal.gates_of(todo.todo_id)))
    return list(answers)[-_MAX_ANSWERS:]


def answer_at(gate: StoredTodo) -> Answer | None:
    """A gate's decision, if an operator has made one."""
    if not gate.finished_by or gate.status not in ("done", "blocked"):
        return None
    return Answer(
        gate_id=gate.todo_id,
        question=gate.text,
        decision="approve" if gate.status == "done" else "reject",
        note=gate.note,
        operator_id=gate.finished_by,
    )


def _walk(seen: set[str], neighbours: Callable[[str], list[str]]) -> Iterator[set[str]]:
    """Visit one todo at each step, and give the ids that this adds to `seen`."""
    yield seen
    unvisited = list(seen)
    while unvisited:
        found = set(neighbours(unvisited.pop())) - seen
        seen |= found
        unvisited += found
        yield found


def _refuse_cycle(goal: GoalTx, todo_id: str, blocker_ids: set[str]) -> None:
    """Refuse blockers that themselves wait for the todo.

    Two walks take turns, down from the todo and up from the blockers. They meet if there is a
    cycle, and otherwise the shorter one ends the work.
    """
    below, above = {todo_id}, set(blocker_ids)
    steps = zip(_walk(below, goal.dependent_ids), _walk(above, goal.blocker_ids), strict=False)
    for down, up in steps:
        if met := (down & above) | (up & below):
            reason = f"{todo_id} would wait on itself, through {min(met)}"
            raise DependencyCycle(reason, todo_id=todo_id)
