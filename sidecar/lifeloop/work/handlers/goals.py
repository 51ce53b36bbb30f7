"""Creating, updating and looking up goals, and reading their receipts.

A request's paths are resolved inside its commit, which a retry never reaches, so that a retry
succeeds even after the folder or the file has gone.
"""

import os

from msgspec.structs import asdict

from lifeloop.core.context import Context
from lifeloop.core.paging import page_of
from lifeloop.project.locate import find_project
from lifeloop.work.access.locate import every_goal, reading_database, storable_path
from lifeloop.work.handlers.binding import write
from lifeloop.work.rules.goals import configure, goal_written
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.schema import databases
from lifeloop.work.store.stored import StoredGoal
from lifeloop_protocol.errors import AlreadyExists, NotFound
from lifeloop_protocol.work import goals as wire


def create_goal(context: Context, request: wire.CreateGoal) -> wire.GoalWritten:
    origin = os.urandom(16).hex()
    blank = StoredGoal(goal_id=request.goal_id, origin=origin, objective="", project="")

    def create(goal: GoalTx, request: wire.CreateGoal) -> wire.GoalWritten:
        if goal.stored is not blank:
            reason = (
                f"Goal {goal.id} exists, in the project {goal.stored.project}."
                " Goal ids are shared by all projects, so choose another"
            )
            raise AlreadyExists(reason, field="goal_id")
        goal.stored.project = storable_path(find_project(request.project).repository, "project")
        if request.markdown:
            from lifeloop.work.harness.loopx_document import read_document

            goal.stored.workbench = read_document(storable_path(request.markdown, "markdown")).path
            goal.stored.is_markdown = True
        return _take_settings(goal, request)

    # As a change of status, so that a closed goal of this id is refused as one that exists.
    return write(context, wire.CREATE_GOAL, request, create, "status", if_missing=blank)


def update_goal(goal: GoalTx, request: wire.UpdateGoal) -> wire.GoalWritten:
    if request.project:
        goal.stored.project = storable_path(find_project(request.project).repository, "project")
    return _take_settings(goal, request)


def _take_settings(goal: GoalTx, request: wire.CreateGoal | wire.UpdateGoal) -> wire.GoalWritten:
    configure(goal, request)
    if request.workbench:
        goal.stored.workbench = storable_path(request.workbench, "workbench")
    return goal_written(goal)


def get_goal(context: Context, request: wire.GetGoal) -> wire.Goal:
    with reading_database(context, request.goal_id) as goal:
        stored = goal.stored
        return wire.Goal(
            **asdict(_summary(context, goal)),
            revision=stored.revision,
            vision=stored.vision,
            workbench=stored.workbench,
            lease_ttl_s=stored.lease_ttl_s,
            quota_slots=stored.quota_slots,
            operator_ids=stored.operator_ids,
            agents=goal.records(wire.Agent),
            commands=stored.commands,
            proofs=stored.proofs,
            waived_by=stored.waived_by,
        )


def list_goals(context: Context, request: wire.ListGoals) -> wire.GoalPage:
    goals = every_goal(context)
    if request.project:
        owned = find_project(request.project).owned_paths()
        goals = [goal for goal in goals if goal.stored.project in owned]
    page, cursor = page_of(goals, request, lambda goal: goal.id)
    return wire.GoalPage(goals=[_summary(context, goal) for goal in page], next_cursor=cursor)


def _summary(context: Context, goal: GoalTx) -> wire.GoalSummary:
    stored = goal.stored
    return wire.GoalSummary(
        goal_id=stored.goal_id,
        objective=stored.objective,
        status=stored.status,
        project=stored.project,
        authority=goal.authority,
        usable=goal.database_kind == databases(context).current.kind and not stored.moved,
    )


def get_receipt(context: Context, request: wire.GetReceipt) -> wire.Receipt:
    with reading_database(context, request.goal_id) as goal:
        receipt = goal.receipt(request.operation_id)
    if receipt is None:
        reason = f"Operation {request.operation_id} was never committed"
        raise NotFound(reason, field="operation_id")
    receipt.result.pop("lease", None)  # Reading grants no right to write.
    return wire.Receipt(
        operation_id=request.operation_id, revision=receipt.result["revision"], **asdict(receipt)
    )
