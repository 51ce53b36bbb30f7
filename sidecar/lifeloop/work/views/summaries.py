"""Summaries of a goal. None holds a lease, an intent, a checkpoint or a private field."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Any

from msgspec.structs import replace

from lifeloop.work.rules import acceptance, leases, todos
from lifeloop.work.rules import runs as history
from lifeloop.work.store.goal_tx import Goal, encode
from lifeloop.work.store.schema import StoredTodo
from lifeloop_protocol.work import views as wire
from lifeloop_protocol.work.goals import Agent
from lifeloop_protocol.work.journal import Run
from lifeloop_protocol.work.todos import State

# With ids of 64 characters, these keep a status under 16 KB.
STATUS_CARDS = 8
CARD_TEXT_BYTES = 160
OBJECTIVE_BYTES = 1000
MAX_DIAGNOSTICS = 3

VIEW_CARDS = 20
REVIEW_RUNS = 20
MAX_EDGES = 10_000
BY_URGENCY: tuple[State, ...] = (
    "gate",
    "leased",
    "ready",
    "waiting",
    "user",
    "blocked",
    "deferred",
    "done",
    "superseded",
)


def _shortened(text: str, max_bytes: int) -> str:
    """By its size in JSON, where one character can take six bytes."""
    cut = text[:max_bytes]
    while (excess := len(encode(cut)) - max_bytes) > 0:
        cut = cut[: -max(1, excess // 6)]
    return text if cut == text else cut + "…"


def contract(goal: Goal) -> dict[str, Any]:
    diagnostics = [
        replace(each, message=_shortened(each.message, CARD_TEXT_BYTES), path=None)
        for each in goal.diagnostics[:MAX_DIAGNOSTICS]
    ]
    return {
        "goal_id": goal.id,
        "revision": goal.revision,
        "source_of_truth": goal.authority,
        "warnings": diagnostics,
    }


def _cards(goal: Goal, listed: Iterable[StoredTodo], most: int) -> list[wire.Card]:
    return [
        wire.Card(
            todo_id=todo.todo_id,
            text=_shortened(todo.text, CARD_TEXT_BYTES),
            priority=todo.priority,
            state=todo.state(goal.now),
            holder=leases.holder(goal, todo),
        )
        for todo in islice(listed, most)
    ]


def status(goal: Goal, request: wire.GetStatus) -> wire.GoalStatus:
    return wire.GoalStatus(
        **contract(goal),
        objective=_shortened(goal.head.objective, OBJECTIVE_BYTES),
        status=goal.head.status,
        counts=goal.counts(),
        ready=_cards(goal, leases.claimable(goal, None), STATUS_CARDS),
        leased=_cards(goal, goal.leased(), STATUS_CARDS),
        gates=_cards(goal, goal.in_state("gate"), STATUS_CARDS),
    )


def agent_view(goal: Goal, request: wire.GetAgentView) -> wire.AgentView:
    agent = goal.get(Agent, request.agent_id)
    mine = (todo for todo in goal.leased() if todo.lease and todo.lease.agent_id == agent.agent_id)
    leased = _cards(goal, mine, VIEW_CARDS + 1)
    ready = _cards(goal, leases.claimable(goal, agent.agent_id), VIEW_CARDS + 1)
    return wire.AgentView(
        **contract(goal),
        agent_id=agent.agent_id,
        turn_id=agent.turn_id,
        leased=leased[:VIEW_CARDS],
        ready=ready[:VIEW_CARDS],
        truncated=max(len(leased), len(ready)) > VIEW_CARDS,
    )


def review(goal: Goal, request: wire.GetReview) -> wire.Review:
    todo = goal.todo(request.todo_id)
    checks = acceptance.check_all(goal, todo)
    runs = goal.records(Run, todo.todo_id, limit=REVIEW_RUNS + 1, newest_first=True)
    return wire.Review(
        **contract(goal),
        todo=todos.shown(goal, todo),
        unmet_commands=acceptance.unmet_commands(goal, todo, checks),
        evidence=checks,
        runs=[history.shown(goal, run) for run in runs[:REVIEW_RUNS]],
        truncated=len(runs) > REVIEW_RUNS,
    )


def graph(goal: Goal, request: wire.GetGraph) -> wire.Graph:
    every = (todo for state in BY_URGENCY for todo in goal.in_state(state))
    drawn = sorted(islice(every, request.limit), key=lambda todo: todo.number)
    ids = {todo.todo_id for todo in drawn}
    edges: list[wire.Edge] = []
    for todo in drawn:
        others: list[tuple[Any, Any]] = [
            ("depends_on", each) for each in goal.blocker_ids(todo.todo_id)
        ]
        others.append(("superseded_by", todo.superseded_by))
        for kind, other in others:
            if other in ids and len(edges) <= MAX_EDGES:
                edges.append(wire.Edge(todo_id=todo.todo_id, kind=kind, other_todo_id=other))
    nodes = _cards(goal, drawn, request.limit)
    return wire.Graph(
        **contract(goal),
        nodes=nodes,
        edges=edges[:MAX_EDGES],
        mermaid=_mermaid(goal, nodes, edges[:MAX_EDGES]),
        truncated=next(every, None) is not None or len(edges) > MAX_EDGES,
    )


def _mermaid(goal: Goal, nodes: list[wire.Card], edges: list[wire.Edge]) -> str:
    names = {node.todo_id: f"n{number}" for number, node in enumerate(nodes)}
    lines = ["flowchart TD", f"  %% Revision {goal.revision}. A projection: not writable."]
    for node in nodes:
        label = " ".join(f"{node.todo_id} ({node.state}) {node.text}".split())
        # Anything but plain words becomes an entity, so that no text is taken for syntax.
        label = re.sub(r"[^\w ().,-]", lambda char: f"#{ord(char[0])};", label)
        lines.append(f'  {names[node.todo_id]}["{label}"]')
    for edge in edges:
        own, other = names[edge.todo_id], names[edge.other_todo_id]
        lines.append(
            f"  {other} --> {own}"
            if edge.kind == "depends_on"
            else f"  {own} -. superseded by .-> {other}"
        )
    return "\n".join(lines) + "\n"


def freshness(goal: Goal, request: wire.GetFreshness) -> wire.Freshness:
    revision = request.revision
    if revision is None:
        from lifeloop.work.handlers.workbench import rendered_revision

        revision = rendered_revision(goal)
    known = goal.head.epoch_start <= revision <= goal.revision
    events = goal.events(revision, request.limit + 1) if known else []
    return wire.Freshness(
        behind=revision != goal.revision,
        revision=goal.revision,
        events=events[: request.limit],
        truncated=not known or len(events) > request.limit,
        expired_leases=len(goal.lapsed()),
    )
