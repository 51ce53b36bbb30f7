"""Closing a goal: its own commands must be met, and what is left undone is only warned of."""

from collections.abc import Sequence

from lifeloop.work.rules.facts import Facts
from lifeloop.work.rules.members import check_operator
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop_protocol.errors import CriteriaUnmet, printable
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.work import goals as wire

MAX_LEASES_NAMED = 10


def close(goal: GoalTx, request: wire.CloseGoal, warnings: list[Diagnostic]) -> wire.GoalWritten:
    if request.operator_id:
        check_operator(goal, request.operator_id)
    goal.stored.status = "closed"
    return wire.GoalWritten(
        goal_id=goal.id, revision=goal.revision, warnings=[*warnings, *loose_ends(goal)]
    )


def accept(goal: GoalTx, request: wire.CloseGoal, facts: Facts) -> list[Diagnostic]:
    """Keep the proofs of the goal's commands. Refuse if one has none and no operator waives it."""
    stored = goal.stored
    cited = facts.cited(facts.callers_checkout(goal) or stored.project, stored.commands)
    stored.proofs = tuple(proof for proof in cited.proofs if proof)
    unmet = [
        command
        for command in stored.commands
        if not any(proof.proves(command) for proof in stored.proofs)
    ]
    if not unmet:
        return cited.warnings
    if not request.operator_id:
        sentences = [what_is_needed(unmet), *(warning.message for warning in cited.warnings)]
        ran = [proof.command for proof in stored.proofs if proof.command]
        raise CriteriaUnmet(". ".join(sentences), commands=unmet, sign_offs=[], ran=ran)
    stored.waived_by = request.operator_id
    message = printable(f"{request.operator_id} closed it with no proof of: {'; '.join(unmet)}")
    return [*cited.warnings, Diagnostic(warning="commands_waived", message=message)]


def what_is_needed(commands: Sequence[str]) -> str:
    return (
        f"The goal needs a proof of: {'; '.join(commands)}."
        " Run each with `lifeloop run`, or give operator_id to close it without"
    )


def loose_ends(goal: GoalTx) -> list[Diagnostic]:
    """Warnings of the agents that are still at work, and of the todos that are not finished."""
    warnings = []
    held = [f"{todo.lease.agent_id} on {todo.todo_id}" for todo in goal.leased() if todo.lease]
    if held:
        more = ", …" if len(held) > MAX_LEASES_NAMED else ""
        message = f"Still at work, and refused from now on: {', '.join(held[:MAX_LEASES_NAMED])}"
        warnings.append(Diagnostic(warning="live_leases", message=message + more))
    left = [
        f"{count} {state}"
        for state, count in goal.counts().items()
        if state not in ("done", "superseded")
    ]
    if left:
        undo = f"`lifeloop work goal reopen {goal.id}` opens the goal again"
        message = f"Unfinished todos: {', '.join(left)}. {undo}"
        warnings.append(Diagnostic(warning="unfinished_todos", message=message))
    return warnings
