"""A goal in a few sentences: what should happen next, and how far it has come."""

from lifeloop.core.clock import iso_time
from lifeloop.work.rules.claiming import claimable
from lifeloop.work.rules.states import is_finished
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop_protocol.work.journal import Run

RECENT_RUNS = 5


def next_actions(goal: GoalTx) -> list[str]:
    """What the last run said should follow, and the first thing for a person and for an agent."""
    if goal.stored.status == "closed":
        return ["None: the goal is closed."]
    actions = []
    for run in goal.records(Run, limit=1, newest_first=True):
        is_overtaken = run.todo_id and _was_finished_since(goal, run.todo_id, run.revision)
        if run.next_action and not is_overtaken:
            actions.append(f"From {run.agent_id}'s last run: {run.next_action}")
    if gate := next(goal.in_state("gate"), None):
        actions.append(f"Decide {gate.todo_id}: {gate.text}")
    elif todo := next(goal.in_state("user"), None):
        verb = "Sign off" if todo.awaits_sign_off else "A person does"
        actions.append(f"{verb} {todo.todo_id}: {todo.text}")
    if todo := next(claimable(goal, None), None):
        actions.append(f"Claim {todo.todo_id}: {todo.text}")
    return actions or [_when_nothing_is_ready(goal)]


def _was_finished_since(goal: GoalTx, todo_id: str, revision: int) -> bool:
    todo = goal.todo(todo_id)
    return is_finished(todo) and todo.revision > revision


def _when_nothing_is_ready(goal: GoalTx) -> str:
    states = goal.counts().keys()
    if not states:
        return "Add a todo."
    if "leased" in states:
        return "Wait for the agents that are at work."
    if states - {"done", "superseded"}:
        return "Nothing can be claimed. Reopen or cancel what is blocked or deferred."
    return "Everything is finished. Close the goal."


def progress(goal: GoalTx) -> list[str]:
    """How much is done, what the goal itself must pass, and the latest runs, newest first."""
    counts = goal.counts()
    counts.pop("superseded", None)
    total, done = sum(counts.values()), counts.pop("done", 0)
    rest = ", ".join(f"{count} {state}" for state, count in counts.items())
    lines = [f"{done} of {total} done" + (f"; {rest}." if rest else ".")]
    lines += (f"The goal must pass: {command}" for command in goal.stored.commands)
    for run in goal.records(Run, limit=RECENT_RUNS, newest_first=True):
        when = iso_time(run.recorded_at_epoch_s)
        lines.append(f"{when}, {run.agent_id} ({run.outcome}): {run.summary}")
    return lines
