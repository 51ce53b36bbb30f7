"""A goal's direction and policy, and opening it again."""

from lifeloop.work.rules.members import check_operator
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop_protocol.errors import InvalidParams, NotPermitted
from lifeloop_protocol.work import goals as wire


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


def reopen_goal(goal: GoalTx, request: wire.ReopenGoal) -> wire.GoalWritten:
    goal.stored.status = "open"
    goal.stored.proofs = ()
    goal.stored.waived_by = None
    return goal_written(goal)


def goal_written(goal: GoalTx) -> wire.GoalWritten:
    """The reply to a write that changed the goal itself."""
    return wire.GoalWritten(goal_id=goal.id, revision=goal.revision)
