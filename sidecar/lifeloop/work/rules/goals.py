"""A goal's direction and policy, and closing it. What is left undone then is only warned of."""

from msgspec.structs import asdict

from lifeloop.work.rules.applying import FactsFor, Needs
from lifeloop.work.rules.dependencies import some_of
from lifeloop.work.rules.members import check_operator
from lifeloop.work.rules.states import FINISHED
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop_protocol.errors import CriteriaUnmet, InvalidParams, NotPermitted, printable
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.work import goals as wire
from lifeloop_protocol.work.acceptance import Finding


def configure(goal: GoalTx, request: wire.CreateGoal | wire.UpdateGoal) -> None:
    """Take on the settings that the request gives. Its paths are for the handler to resolve."""
    stored = goal.stored
    # Evidence that was recorded for another objective or vision no longer applies.
    if request.objective is not None and request.objective != stored.objective:
        stored.objective = request.objective
        stored.redirected_revision = goal.revision
    if request.vision is not None and request.vision != stored.vision:
        stored.vision = request.vision
        stored.redirected_revision = goal.revision
    if request.lease_ttl_s is not None:
        stored.lease_ttl_s = request.lease_ttl_s
    if request.quota_slots is not None:
        stored.quota_slots = request.quota_slots
    if request.commands is not None:  # Before the operators change, so that the old ones judge it.
        operator_id = request.operator_id if isinstance(request, wire.UpdateGoal) else None
        _set_commands(goal, request.commands, operator_id)
    if request.operator_ids is not None:
        stored.operator_ids = request.operator_ids
        for operator_id in request.operator_ids:
            check_operator(goal, operator_id)
    if request.workbench and stored.is_markdown:
        raise InvalidParams("A Markdown goal is its own workbench", field="workbench")


def _set_commands(goal: GoalTx, commands: tuple[str, ...], operator_id: str | None) -> None:
    """As with a todo's criteria, only an operator can drop one."""
    wanted = tuple(dict.fromkeys(command.strip() for command in commands))
    if operator_id:
        check_operator(goal, operator_id)
    elif dropped := [command for command in goal.stored.commands if command not in wanted]:
        reason = f"Only an operator may drop the command {dropped[0]!r}"
        raise NotPermitted(reason, field="operator_id")
    goal.stored.commands = wanted


def close(goal: GoalTx, request: wire.CloseGoal, facts_for: FactsFor) -> wire.GoalWritten:
    """Close a goal, once its own commands are proven by the rules that hold for a todo's."""
    warnings = _accept(goal, request, facts_for) if goal.stored.commands else []
    if request.operator_id:
        check_operator(goal, request.operator_id)
    goal.stored.status = "closed"
    return goal_written(goal, *warnings, *loose_ends(goal))


def _accept(goal: GoalTx, request: wire.CloseGoal, facts_for: FactsFor) -> list[Diagnostic]:
    """Keep the proofs of the goal's commands. Refuse if one has none and no operator waives it."""
    stored = goal.stored
    # The calls that are cited; or else, short of a waiver, the latest of each command.
    cited = tuple(Finding(**asdict(reference)) for reference in request.evidence)
    to_try = () if cited or request.operator_id else stored.commands
    needs = Needs(project=stored.project, commands=stored.commands, findings=cited, to_try=to_try)
    facts = facts_for(needs)
    proofs = stored.proofs = tuple(proof for proof in facts.proofs if proof)
    passes = {each: [proof for proof in proofs if proof.proves(each)] for each in stored.commands}
    unmet = [
        each
        for each in passes
        if all((each, proof) in facts.failed_since for proof in passes[each])
    ]
    if not unmet:
        return facts.warnings
    if not request.operator_id:
        says = [
            f"The goal needs a proof of: {'; '.join(unmet)}",
            *(f"`{each}` passed, but has failed since" for each in unmet if passes[each]),
            "Run each with `lifeloop run`. Only a person may close it without",
            *(warning.message for warning in facts.warnings),
        ]
        ran = [proof.command for proof in proofs if proof.command]
        raise CriteriaUnmet(". ".join(says), commands=unmet, sign_offs=[], ran=ran)
    stored.waived_by = request.operator_id
    message = printable(f"{request.operator_id} closed it with no proof of: {'; '.join(unmet)}")
    return [*facts.warnings, Diagnostic(warning="commands_waived", message=message)]


def loose_ends(goal: GoalTx) -> list[Diagnostic]:
    """Warnings of the agents that are still at work, and of the todos that are not finished."""
    warnings = []
    held = [f"{todo.lease.agent_id} on {todo.todo_id}" for todo in goal.leased() if todo.lease]
    if held:
        message = f"Still at work, and refused from now on: {some_of(held)}"
        warnings.append(Diagnostic(warning="live_leases", message=message))
    counts = goal.counts().items()
    if left := [f"{count} {state}" for state, count in counts if state not in FINISHED]:
        undo = f"`lifeloop work goal reopen {goal.id}` opens the goal again"
        message = f"Unfinished todos: {', '.join(left)}. {undo}"
        warnings.append(Diagnostic(warning="unfinished_todos", message=message))
    return warnings


def reopen_goal(goal: GoalTx, request: wire.ReopenGoal) -> wire.GoalWritten:
    goal.stored.status = "open"
    goal.stored.proofs = ()
    goal.stored.waived_by = None
    return goal_written(goal)


def goal_written(goal: GoalTx, *warnings: Diagnostic) -> wire.GoalWritten:
    """The reply to a write that changed the goal itself."""
    return wire.GoalWritten(goal_id=goal.id, revision=goal.revision, warnings=list(warnings))
