"""Goals, their agents and operators, and their receipts."""

import os

from msgspec.structs import asdict, replace

from lifeloop.core.context import Context
from lifeloop.core.paging import page_of
from lifeloop.project.locate import find_project
from lifeloop.work.access import locate as authority
from lifeloop.work.access.commit import commit
from lifeloop.work.store.goal_tx import Goal
from lifeloop.work.store.schema import Head
from lifeloop_protocol import errors
from lifeloop_protocol.work import goals as wire

_SETTINGS = ("objective", "vision", "lease_ttl_s", "quota_slots", "operator_ids")


def create_goal(context: Context, request: wire.CreateGoal) -> wire.GoalWritten:
    new = Head(goal_id=request.goal_id, origin=os.urandom(16).hex(), objective="", project="")

    def create(goal: Goal, request: wire.CreateGoal) -> wire.GoalWritten:
        if goal.head is not new:
            raise errors.AlreadyExists(f"Goal {goal.id} exists", field="goal_id")
        goal.head.project = project_of(request.project)
        if request.markdown:
            from lifeloop.work.loopx.document import read_document

            goal.head.workbench = read_document(_absolute(request.markdown, "markdown")).path
            goal.head.is_markdown = True
        return _configure(goal, request)

    return commit(context, wire.CREATE_GOAL, request, create, "status", new)


def update_goal(goal: Goal, request: wire.UpdateGoal) -> wire.GoalWritten:
    if request.project:
        goal.head.project = project_of(request.project)
    return _configure(goal, request)


def project_of(folder: str | None) -> str:
    return _absolute(find_project(folder).checkout, "project")


def _absolute(path: str, field: str) -> str:
    path = os.path.abspath(os.path.expanduser(path))
    if errors.printable(path) != path:
        raise errors.InvalidParams(f"{field} must be a path of printable UTF-8", field=field)
    return path


def _configure(goal: Goal, request: wire.CreateGoal | wire.UpdateGoal) -> wire.GoalWritten:
    head = goal.head
    direction = head.objective, head.vision
    for name in _SETTINGS:
        if (value := getattr(request, name)) is not None:
            setattr(head, name, value)
    if direction != (head.objective, head.vision):
        head.redirected_revision = goal.revision
    for operator_id in request.operator_ids or ():
        check_operator(goal, operator_id)
    if request.workbench:
        if head.is_markdown:
            raise errors.InvalidParams("A Markdown goal is its own workbench", field="workbench")
        head.workbench = _absolute(request.workbench, "workbench")
    return wire.GoalWritten(goal_id=goal.id, revision=goal.revision)


def close_goal(goal: Goal, request: wire.CloseGoal) -> wire.GoalWritten:
    goal.head.status = "closed"
    return wire.GoalWritten(goal_id=goal.id, revision=goal.revision)


def reopen_goal(goal: Goal, request: wire.ReopenGoal) -> wire.GoalWritten:
    goal.head.status = "open"
    return wire.GoalWritten(goal_id=goal.id, revision=goal.revision)


def register_agent(goal: Goal, request: wire.RegisterAgent) -> wire.AgentWritten:
    if request.agent_id in goal.head.operator_ids:
        raise errors.NotPermitted(f"{request.agent_id} is an operator", field="agent_id")
    agent = goal.find(wire.Agent, request.agent_id)
    if agent and request.if_absent:
        raise errors.PreconditionFailed(f"{agent.agent_id} is registered", field="if_absent")
    if agent is None:
        count = len(goal.records(wire.Agent)) + 1
        errors.check_limit("max_agents", count, wire.MAX_AGENTS, "The number of agents")
        agent = wire.Agent(agent_id=request.agent_id)
    goal.put(replace(agent, route=request.route or agent.route), agent.agent_id)
    return wire.AgentWritten(agent_id=agent.agent_id, revision=goal.revision)


def check_operator(goal: Goal, operator_id: str) -> None:
    if goal.find(wire.Agent, operator_id):
        raise errors.NotPermitted(
            f"{operator_id} is an agent, and no operator", field="operator_id"
        )
    if goal.head.operator_ids and operator_id not in goal.head.operator_ids:
        raise errors.NotPermitted(f"{operator_id} is not in operator_ids", field="operator_id")


def _summary(context: Context, goal: Goal) -> wire.GoalSummary:
    return wire.GoalSummary(
        goal_id=goal.id,
        objective=goal.head.objective,
        status=goal.head.status,
        project=goal.head.project,
        authority=goal.authority,
        usable=authority.is_usable(context, goal),
    )


def get_goal(context: Context, request: wire.GetGoal) -> wire.Goal:
    with authority.registered(context, request.goal_id) as goal:
        head = goal.head
        return wire.Goal(
            **asdict(_summary(context, goal)),
            revision=head.revision,
            vision=head.vision,
            workbench=head.workbench,
            lease_ttl_s=head.lease_ttl_s,
            quota_slots=head.quota_slots,
            operator_ids=head.operator_ids,
            agents=goal.records(wire.Agent),
        )


def list_goals(context: Context, request: wire.ListGoals) -> wire.GoalPage:
    project = find_project(request.project) if request.project else None
    goals = (
        goal
        for goal in authority.every_goal(context)
        if project is None or project.owns(goal.head.project)
    )
    page, cursor = page_of(goals, request, lambda goal: goal.id)
    return wire.GoalPage(goals=[_summary(context, goal) for goal in page], next_cursor=cursor)


def get_receipt(context: Context, request: wire.GetReceipt) -> wire.Receipt:
    with authority.registered(context, request.goal_id) as goal:
        receipt = goal.receipt(request.operation_id)
    if receipt is None:
        raise errors.NotFound(
            f"Operation {request.operation_id} was never committed", field="operation_id"
        )
    receipt.result.pop("lease", None)  # Reading grants no right to write.
    return wire.Receipt(
        operation_id=request.operation_id, revision=receipt.result["revision"], **asdict(receipt)
    )
