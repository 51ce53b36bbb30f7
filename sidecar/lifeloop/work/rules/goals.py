"""A goal's direction and policy, and whether it is open."""

from lifeloop.work.rules.members import check_operator
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop_protocol.errors import InvalidParams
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
    if request.operator_ids is not None:
        stored.operator_ids = request.operator_ids
        for operator_id in request.operator_ids:
            check_operator(goal, operator_id)
    if request.workbench and stored.is_markdown:
        raise InvalidParams("A Markdown goal is its own workbench", field="workbench")


def close_goal(goal: GoalTx, request: wire.CloseGoal) -> wire.GoalWritten:
    goal.stored.status = "closed"
    return goal_written(goal)


def reopen_goal(goal: GoalTx, request: wire.ReopenGoal) -> wire.GoalWritten:
    goal.stored.status = "open"
    return goal_written(goal)


def goal_written(goal: GoalTx) -> wire.GoalWritten:
    """The reply to a write that changed the goal itself."""
    return wire.GoalWritten(goal_id=goal.id, revision=goal.revision)
