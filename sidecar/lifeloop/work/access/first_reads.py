"""What a write is about to read, so that a server is asked for it all in one round trip.

It is only a forecast: a query that is missing here costs a round trip, and changes no result.
"""

from collections.abc import Iterator

from lifeloop.storage.sql.transaction import Query, Tx
from lifeloop.work.store import lanes, queries
from lifeloop_protocol.work.acceptance import Complete
from lifeloop_protocol.work.common import Write
from lifeloop_protocol.work.goals import Agent
from lifeloop_protocol.work.journal import Turn
from lifeloop_protocol.work.todos import Claim


def first_reads(tx: Tx, goal_id: str, request: Write) -> Iterator[Query]:
    yield queries.goal(goal_id)
    if request.operation_id:
        yield queries.receipt(goal_id, request.operation_id)
    if todo_id := getattr(request, "todo_id", None):
        yield queries.todo(goal_id, todo_id)
    if isinstance(request, Complete):
        yield queries.records(goal_id, Turn, request.todo_id)
        yield queries.dependents(tx, goal_id, request.todo_id)
    if isinstance(request, Claim):
        yield queries.record(goal_id, Agent, request.agent_id)
        yield queries.lapsed(goal_id, tx.now)
        if not todo_id:
            yield queries.in_lane(goal_id, lanes.assigned_to(request.agent_id), 0, 1)
            yield queries.in_state(goal_id, "ready", 0, 1)
