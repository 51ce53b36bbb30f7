"""The one path by which a request changes a goal.

Theory of operation

A write is one transaction, which holds the goal's lock from before its first read. So writes to a
goal happen one after another, and a rule never has to think about a race. The steps are:

1. Find the goal, and refuse it if its truth is in another database.
2. Look for a receipt. If this operation was committed before, return its stored result and do
   nothing else. This comes before every other check, because a retry carries a revision and a lease
   that its own commit made stale, and the goal may have been closed since.
3. Refuse what the goal does not allow now: it is closed, or its todos are in Markdown.
4. Raise the revision by one, and run the rule, which reads and writes through `GoalTx`.
5. Judge `expected_revision`. A rule that concerns one todo has judged it by that todo already;
   otherwise it is judged here, by the whole goal.
6. Save the goal, one event, and the receipt if the request has an operation id.

Whatever raises rolls all of it back. So a rule may write first and refuse later, a refusal leaves
no receipt, and a change never exists without its receipt or its event. A caller that lost its reply
sends the request again, and it takes effect exactly once. The one thing that outlives a refusal is
an offer of finished work (`rules/acceptance.py`), through `note_aside`.

What follows a commit, such as rendering the workbench, is in `handlers/binding.py`. How a rule
learns what is in git or a log is in `handlers/outside.py`.
"""

from collections.abc import Callable, Iterator
from typing import Literal, TypeVar

import msgspec

from lifeloop.core.context import Context
from lifeloop.storage.sql.transaction import Query, Tx
from lifeloop.work.access.locate import choose_goal_id, find_goal, require_goal
from lifeloop.work.store import lanes, queries
from lifeloop.work.store.goal_tx import GoalTx, find_archived, receipts_of
from lifeloop.work.store.schema import databases
from lifeloop.work.store.stored import StoredGoal, StoredReceipt
from lifeloop_protocol import errors
from lifeloop_protocol.method import Method
from lifeloop_protocol.work.acceptance import Complete, Evidence
from lifeloop_protocol.work.common import Committed, Write
from lifeloop_protocol.work.goals import Agent
from lifeloop_protocol.work.journal import Turn
from lifeloop_protocol.work.todos import Claim

W = TypeVar("W", bound=Write)
C = TypeVar("C", bound=Committed)
Rule = Callable[[GoalTx, W], C]
# What a write changes. The settings and the members can change even while the todos are in
# Markdown, and the status even while the goal is closed.
Changes = Literal["todos", "settings", "status"]

# The fields of a request or a result that its event keeps.
_EVENT_IDS = ("todo_id", "gate_id", "agent_id", "operator_id", "turn_id", "run_id", "evidence_id")


def commit(
    context: Context,
    method: Method[W, C],
    request: W,
    rule: Rule[W, C],
    changes: Changes,
    if_missing: StoredGoal | None = None,
) -> tuple[C, StoredGoal]:
    """Run a rule as one transaction. Gives its result, and the goal's row as it then stands.

    If there is no such goal, the rule is given `if_missing` to fill in.
    """
    goal_id = request.goal_id or _goal_id_of_retry(context, method, request)
    goal_id = choose_goal_id(context, goal_id)
    database = databases(context).current
    with database.write(goal_id) as tx:
        tx.read_ahead(_first_reads(tx, goal_id, request))
        found = find_goal(context, tx, goal_id)
        if found is None and if_missing:
            _refuse_retired_id(context, tx, goal_id)
            found = GoalTx(tx, if_missing, database.kind)
        goal = require_goal(found, goal_id)
        result = replay(goal, method, request)
        if result is None:
            _require_writable(goal, changes)
            result = make_revision(goal, method, request, rule)
    return result, goal.stored


def note_aside(context: Context, goal_id: str, note: Callable[[GoalTx], None]) -> None:
    """Save what a refusal brought to light. That makes no revision, event or receipt."""
    with databases(context).current.write(goal_id) as tx:
        goal = require_goal(find_goal(context, tx, goal_id), goal_id)
        note(goal)
        goal.save_goal()


def replay(goal: GoalTx, method: Method[W, C], request: W) -> C | None:
    """The stored result, if this request was committed before. A reused operation id is refused."""
    receipt = goal.receipt(request.operation_id) if request.operation_id else None
    if receipt is None:
        return None
    if not _is_receipt_for(receipt, method, request):
        reason = f"Operation {request.operation_id} was another {receipt.method} request"
        raise errors.OperationMismatch(reason)
    return msgspec.convert(receipt.result | {"replayed": True}, method.result)


def make_revision(goal: GoalTx, method: Method[W, C], request: W, rule: Rule[W, C]) -> C:
    """Run a rule as the goal's next revision, and save its event and receipt: steps 4 to 6."""
    goal.stored.revision += 1
    goal.expected_revision = request.expected_revision
    result = rule(goal, request)
    goal.judge_goal_revision()
    goal.save_goal()
    goal.append_event(method.name.removeprefix("work."), _ids_in(result) | _ids_in(request))
    if request.operation_id:
        receipt = StoredReceipt(method.name, _digest(request), msgspec.to_builtins(result))
        goal.save_receipt(request.operation_id, receipt)
    return result


def _first_reads(tx: Tx, goal_id: str, request: Write) -> Iterator[Query]:
    """What a write is about to read, so that a server is asked for it all in one round trip.

    It is only a forecast: a query that is missing here costs a round trip, and changes no result.
    """
    yield queries.goal(goal_id)
    if request.operation_id:
        yield queries.receipt(goal_id, request.operation_id)
    if todo_id := getattr(request, "todo_id", None):
        yield queries.todo(goal_id, todo_id)
    if isinstance(request, Complete):
        yield queries.records(goal_id, Turn, request.todo_id)
        yield queries.records(goal_id, Evidence, request.todo_id)
        yield queries.dependents(tx, goal_id, request.todo_id)
    if isinstance(request, Claim):
        yield queries.record(goal_id, Agent, request.agent_id)
        yield queries.lapsed(goal_id, tx.now)
        if not todo_id:
            yield queries.in_lane(goal_id, lanes.assigned_to(request.agent_id), 0, 1)
            yield queries.in_state(goal_id, "ready", 0, 1)


def _refuse_retired_id(context: Context, tx: Tx, goal_id: str) -> None:
    """Raise if a goal of this id was archived from the database in use, or the state folder's."""
    stores = databases(context)
    archived = find_archived(tx, goal_id)
    if not archived and stores.current is not stores.local and stores.local.exists():
        with stores.local.read() as local_tx:
            archived = find_archived(local_tx, goal_id)
    if archived:
        raise archived.refusal()


def _goal_id_of_retry(context: Context, method: Method[W, C], request: W) -> str | None:
    """The goal that holds this request's receipt, if one does.

    A retry that names no goal must reach the same one, whatever has opened or closed since.
    """
    if not request.operation_id:
        return None
    with databases(context).current.read() as tx:
        for goal_id, receipt in receipts_of(tx, request.operation_id).items():
            if _is_receipt_for(receipt, method, request):
                return goal_id
    return None


def _is_receipt_for(receipt: StoredReceipt, method: Method[W, C], request: W) -> bool:
    return receipt.method == method.name and receipt.request_sha256 == _digest(request)


def _digest(request: Write) -> str:
    """A digest of what the request asks, which tells a retry from a reused operation id.

    Defaults are left out, so a field that a later version adds changes no digest.
    """
    import hashlib  # It is slow to load, and most one-shot commands have no operation id.

    fields = msgspec.to_builtins(request)
    del fields["operation_id"]
    fields.pop("goal_id", None)
    return hashlib.sha256(msgspec.json.encode(fields, order="sorted")).hexdigest()


def _ids_in(message: Write | Committed) -> dict[str, str]:
    """The ids that a request or a result names, for its event."""
    ids = {name: getattr(message, name) for name in message.__struct_fields__ if name in _EVENT_IDS}
    return {name: value for name, value in ids.items() if value}


def _require_writable(goal: GoalTx, changes: Changes) -> None:
    if goal.stored.status == "closed" and changes != "status":
        raise errors.GoalClosed(f"Goal {goal.id} is closed")
    if goal.stored.is_markdown and changes == "todos":
        reason = f"The todos of {goal.id} are in {goal.stored.workbench}, which we only read"
        raise errors.WrongAuthority(reason, authority="markdown")
