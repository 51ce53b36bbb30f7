"""Summaries of a goal, each of bounded size. None holds an intent, checkpoint or private field."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import msgspec
from msgspec.structs import replace

from lifeloop.core.clock import iso_time
from lifeloop.work.rules.claiming import claimable, in_claiming_order
from lifeloop.work.rules.members import agent_or_newcomer
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.schema import StoredTodo
from lifeloop.work.views.listings import holder_of
from lifeloop_protocol.work import views as wire

# With ids of 64 characters, these keep a status under 16 KB.
STATUS_CARDS = 8
CARD_TEXT_BYTES = 160
OBJECTIVE_BYTES = 1000
MAX_DIAGNOSTICS = 3

VIEW_CARDS = 20


def status(goal: GoalTx, request: wire.GetStatus) -> wire.GoalStatus:
    return wire.GoalStatus(
        **projection_fields(goal),
        objective=_shortened(goal.stored.objective, OBJECTIVE_BYTES),
        status=goal.stored.status,
        counts=goal.counts(),
        ready=cards(goal, claimable(goal, None), STATUS_CARDS),
        leased=cards(goal, goal.first_leased(STATUS_CARDS), STATUS_CARDS),
        gates=cards(goal, goal.in_state("gate"), STATUS_CARDS),
    )


def agent_view(goal: GoalTx, request: wire.GetAgentView) -> wire.AgentView:
    agent = agent_or_newcomer(goal, request.agent_id)
    # One card too many tells whether a list was cut.
    leased = cards(goal, goal.leased_to(agent.agent_id), VIEW_CARDS + 1)
    ready = cards(goal, in_claiming_order(goal, agent.agent_id), VIEW_CARDS + 1)
    return wire.AgentView(
        **projection_fields(goal),
        agent_id=agent.agent_id,
        turn_id=agent.turn_id,
        leased=leased[:VIEW_CARDS],
        ready=ready[:VIEW_CARDS],
        truncated=max(len(leased), len(ready)) > VIEW_CARDS,
    )


def changes_since(goal: GoalTx, revision: int, limit: int) -> wire.Freshness:
    """How far behind the goal a projection of that revision is."""
    is_known = goal.stored.epoch_start <= revision <= goal.revision
    events = goal.events(revision, limit + 1) if is_known else []
    return wire.Freshness(
        behind=revision != goal.revision,
        revision=goal.revision,
        events=events[:limit],
        truncated=not is_known or len(events) > limit,
        expired_leases=len(goal.lapsed()),
    )


def projection_fields(goal: GoalTx) -> dict[str, Any]:
    """The fields in which every projection says what it was made from."""
    diagnostics = [
        replace(diagnostic, message=_shortened(diagnostic.message, CARD_TEXT_BYTES), path=None)
        for diagnostic in goal.diagnostics[:MAX_DIAGNOSTICS]
    ]
    return {
        "goal_id": goal.id,
        "revision": goal.revision,
        "source_of_truth": goal.authority,
        "warnings": diagnostics,
        "schema_version": wire.SCHEMA_VERSION,
        "generated_at": iso_time(goal.now),
    }


def cards(goal: GoalTx, todos: Iterable[StoredTodo], limit: int) -> list[wire.Card]:
    """The first `limit` of the todos, each in short."""
    return [
        wire.Card(
            todo_id=todo.todo_id,
            text=_shortened(todo.text, CARD_TEXT_BYTES),
            priority=todo.priority,
            state=todo.state(goal.now),
            holder=holder_of(goal, todo),
        )
        for todo in islice(todos, limit)
    ]


def _shortened(text: str, max_bytes: int) -> str:
    """The text, cut to a size in JSON, where one character can take six bytes."""
    kept = text[:max_bytes]
    while (excess := len(msgspec.json.encode(kept)) - max_bytes) > 0:
        kept = kept[: -max(1, excess // 6)]
    return text if kept == text else kept + "…"
