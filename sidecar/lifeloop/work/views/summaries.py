"""Summaries of a goal, each of bounded size. None holds an intent, checkpoint or private field."""

from collections.abc import Iterable
from itertools import filterfalse, islice
from typing import Any

import msgspec
from msgspec.structs import replace

from lifeloop.core.clock import iso_time
from lifeloop.work.rules import applying
from lifeloop.work.rules.applying import Facts
from lifeloop.work.rules.claiming import VanishedUnder, claimable, in_claiming_order
from lifeloop.work.rules.dependencies import answers_for
from lifeloop.work.rules.members import agent_or_newcomer
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.stored import StoredTodo
from lifeloop.work.views.listings import describe_run, describe_todo, holder_of
from lifeloop_protocol.work import views as wire
from lifeloop_protocol.work.journal import Run

# With ids of 64 characters, these keep a status under 16 KB.
_STATUS_CARDS = 8
_CARD_TEXT_BYTES = 160
_OBJECTIVE_BYTES = 1000
_MAX_DIAGNOSTICS = 3

_VIEW_CARDS = 20
_REVIEW_RUNS = 20


def status(goal: GoalTx, request: wire.GetStatus, vanished_under: VanishedUnder) -> wire.GoalStatus:
    return wire.GoalStatus(
        **projection_fields(goal),
        objective=_shortened(goal.stored.objective, _OBJECTIVE_BYTES),
        status=goal.stored.status,
        counts=goal.counts(),
        ready=cards(goal, filterfalse(vanished_under, claimable(goal, None)), _STATUS_CARDS),
        leased=cards(goal, goal.leased(_STATUS_CARDS), _STATUS_CARDS),
        gates=cards(goal, goal.in_state("gate"), _STATUS_CARDS),
    )


def agent_view(
    goal: GoalTx, request: wire.GetAgentView, vanished_under: VanishedUnder
) -> wire.AgentView:
    agent = agent_or_newcomer(goal, request.agent_id)
    free = filterfalse(vanished_under, in_claiming_order(goal, agent.agent_id))
    # One card too many tells whether a list was cut.
    leased = cards(goal, goal.leased_to(agent.agent_id), _VIEW_CARDS + 1)
    ready = cards(goal, free, _VIEW_CARDS + 1)
    return wire.AgentView(
        **projection_fields(goal),
        agent_id=agent.agent_id,
        turn_id=agent.turn_id,
        leased=leased[:_VIEW_CARDS],
        ready=ready[:_VIEW_CARDS],
        truncated=max(len(leased), len(ready)) > _VIEW_CARDS,
    )


def review(goal: GoalTx, todo: StoredTodo, facts: Facts) -> wire.Review:
    """All that a reviewer needs to judge one todo."""
    checks = applying.check_all(goal, todo, facts)
    runs = goal.records(Run, about=todo.todo_id, limit=_REVIEW_RUNS + 1, newest_first=True)
    work = goal.work_of(todo) or facts.work
    excuse = todo.changes.no_change_reason if todo.changes else None
    return wire.Review(
        **projection_fields(goal),
        todo=describe_todo(goal, todo),
        unmet_commands=list(applying.unmet_commands(todo, checks, facts)),
        unmet_sign_offs=applying.unmet_sign_offs(todo, facts),
        evidence=checks,
        runs=[describe_run(goal, run) for run in runs[:_REVIEW_RUNS]],
        truncated=len(runs) > _REVIEW_RUNS,
        answers=answers_for(goal, todo),
        changes=replace(work.changes, no_change_reason=excuse) if work else None,
    )


def projection_fields(goal: GoalTx) -> dict[str, Any]:
    """The fields in which every projection says what it was made from."""
    diagnostics = [
        replace(diagnostic, message=_shortened(diagnostic.message, _CARD_TEXT_BYTES), path=None)
        for diagnostic in goal.diagnostics[:_MAX_DIAGNOSTICS]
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
            text=_shortened(todo.text, _CARD_TEXT_BYTES),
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
