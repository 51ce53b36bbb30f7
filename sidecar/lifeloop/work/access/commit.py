"""Every write goes through here: receipt, authority, rule, revision, event, and then the workbench.

Invariant: a rule that raises has changed nothing, since the whole transaction rolls back.
"""

import hashlib
from collections.abc import Callable
from typing import Literal, TypeVar

import msgspec
from msgspec.structs import replace

from lifeloop.core.binding import Route
from lifeloop.core.context import Context
from lifeloop.core.failures import describe
from lifeloop.work.access import locate as authority
from lifeloop.work.store.goal_tx import Goal, receipts_of
from lifeloop.work.store.schema import Head, StoredReceipt, databases
from lifeloop_protocol import errors
from lifeloop_protocol.method import Diagnostic, Method
from lifeloop_protocol.work.common import Committed, Write

W = TypeVar("W", bound=Write)
C = TypeVar("C", bound=Committed)
# What a write changes. The registry entry can change even while the todos are in Markdown, and
# the status even while the goal is closed.
Scope = Literal["todos", "registry", "status"]

_JOIN_KEYS = ("todo_id", "gate_id", "agent_id", "operator_id", "turn_id", "run_id", "evidence_id")


def commit(
    context: Context,
    method: Method[W, C],
    request: W,
    rule: Callable[[Goal, W], C],
    scope: Scope = "todos",
    new: Head | None = None,
) -> C:
    goal_id = authority.choose(
        context, request.goal_id or _first_committed_to(context, method, request)
    )
    database = databases(context).current
    with database.write(goal_id) as tx:
        found = authority.find(context, tx, goal_id)
        goal = (
            Goal(tx, new, database.kind) if new and not found else authority.require(found, goal_id)
        )
        # Receipt first: a retry carries a revision and a lease that its own commit made stale.
        result = replay(goal, method, request)
        if result is None:
            _check_writable(goal, scope)
            result = apply(goal, method, request, rule)
    if goal.head.workbench and not goal.head.is_markdown:
        return replace(result, warnings=_render(context, goal.head))
    return result


def _first_committed_to(context: Context, method: Method[W, C], request: W) -> str | None:
    """A retry that names no goal must reach the same one, whatever has opened or closed since."""
    if request.operation_id:
        with databases(context).current.read() as tx:
            for goal_id, receipt in receipts_of(tx, request.operation_id):
                if (receipt.method, receipt.request_sha256) == (method.name, _digest(request)):
                    return goal_id
    return None


def replay(goal: Goal, method: Method[W, C], request: W) -> C | None:
    receipt = goal.receipt(request.operation_id) if request.operation_id else None
    if receipt is None:
        return None
    if (receipt.method, receipt.request_sha256) != (method.name, _digest(request)):
        reason = f"Operation {request.operation_id} was another {receipt.method} request"
        raise errors.OperationMismatch(reason)
    return msgspec.convert(receipt.result | {"replayed": True}, method.result)


def apply(goal: Goal, method: Method[W, C], request: W, rule: Callable[[Goal, W], C]) -> C:
    goal.head.revision += 1
    goal.expected_revision = request.expected_revision
    result = rule(goal, request)
    goal.judge_revision(goal.revision - 1, f"Goal {goal.id}")
    ids = {
        key: value
        for source in (result, request)
        for key in source.__struct_fields__
        if key in _JOIN_KEYS and (value := getattr(source, key))
    }
    with goal.tx.together():
        goal.save_head()
        goal.append_event(method.name.removeprefix("work."), ids)
        if request.operation_id:
            receipt = StoredReceipt(method.name, _digest(request), msgspec.to_builtins(result))
            goal.save_receipt(request.operation_id, receipt)
    return result


def _digest(request: Write) -> str:
    """Defaults are left out, so a field that a later version adds changes no digest."""
    fields = msgspec.to_builtins(request)
    del fields["operation_id"]
    fields.pop("goal_id", None)
    return hashlib.sha256(msgspec.json.encode(fields, order="sorted")).hexdigest()


def _check_writable(goal: Goal, scope: Scope) -> None:
    if goal.head.status == "closed" and scope != "status":
        raise errors.GoalClosed(f"Goal {goal.id} is closed")
    if goal.head.is_markdown and scope == "todos":
        reason = f"The todos of {goal.id} are in {goal.head.workbench}, which we only read"
        raise errors.WrongAuthority(reason, authority="markdown")


def _render(context: Context, head: Head) -> list[Diagnostic]:
    from lifeloop.work.handlers.workbench import render

    try:
        render(context, head.goal_id)
        return []
    except (errors.LifeloopError, OSError) as error:
        cause = describe(error) if isinstance(error, OSError) else error.reason
    message = f"Committed, but the workbench is behind ({cause}). Repair it with work.workbench"
    path = errors.printable(head.workbench or "")
    return [Diagnostic(warning="render_failed", message=errors.printable(message), path=path)]


def write_route(
    method: Method[W, C], rule: Callable[[Goal, W], C], scope: Scope = "todos"
) -> Route[W, C]:
    def handler(context: Context, request: W) -> C:
        return commit(context, method, request, rule, scope)

    return Route(method, handler, authority.subject)
