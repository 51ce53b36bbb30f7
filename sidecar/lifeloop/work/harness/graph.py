"""The task graph, as data and as a Mermaid diagram."""

import re
from collections.abc import Iterator
from itertools import islice

from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.stored import StoredTodo
from lifeloop.work.views.summaries import cards, projection_fields
from lifeloop_protocol.work import views as wire
from lifeloop_protocol.work.todos import State

_MAX_EDGES = 10_000
# If not every todo fits, those in the earlier states are drawn.
_BY_URGENCY: tuple[State, ...] = (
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


def graph(goal: GoalTx, request: wire.GetGraph) -> wire.Graph:
    todos = (todo for state in _BY_URGENCY for todo in goal.in_state(state))
    drawn = sorted(islice(todos, request.limit), key=lambda todo: todo.number)
    nodes = cards(goal, drawn, request.limit)
    all_edges = _edges_among(goal, drawn)
    edges = list(islice(all_edges, _MAX_EDGES))
    return wire.Graph(
        **projection_fields(goal),
        nodes=nodes,
        edges=edges,
        mermaid=_mermaid(goal, nodes, edges),
        truncated=next(todos, None) is not None or next(all_edges, None) is not None,
    )


def _edges_among(goal: GoalTx, todos: list[StoredTodo]) -> Iterator[wire.Edge]:
    """The edges that have both their ends among these todos."""
    todo_ids = {todo.todo_id for todo in todos}
    for todo in todos:
        for blocker_id in goal.blocker_ids(todo.todo_id):
            if blocker_id in todo_ids:
                yield wire.Edge(todo_id=todo.todo_id, kind="depends_on", other_todo_id=blocker_id)
        if (later_id := todo.superseded_by) in todo_ids:
            yield wire.Edge(todo_id=todo.todo_id, kind="superseded_by", other_todo_id=later_id)


def _mermaid(goal: GoalTx, nodes: list[wire.Card], edges: list[wire.Edge]) -> str:
    names = {node.todo_id: f"n{number}" for number, node in enumerate(nodes)}
    lines = ["flowchart TD", f"  %% Revision {goal.revision}. A projection: not writable."]
    for node in nodes:
        label = " ".join(f"{node.todo_id} ({node.state}) {node.text}".split())
        # Anything but plain words becomes an entity, so that no text is taken for syntax.
        label = re.sub(r"[^\w ().,-]", lambda found: f"#{ord(found.group())};", label)
        lines.append(f'  {names[node.todo_id]}["{label}"]')
    for edge in edges:
        own, other = names[edge.todo_id], names[edge.other_todo_id]
        if edge.kind == "depends_on":
            lines.append(f"  {other} --> {own}")
        else:
            lines.append(f"  {own} -. superseded by .-> {other}")
    return "\n".join(lines) + "\n"
