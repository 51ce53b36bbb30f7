"""LoopX's Markdown todos as ours: for reading a Markdown goal, and for its cutover."""

from collections import defaultdict
from collections.abc import Iterator

from lifeloop.work.loopx.document import Document, listed
from lifeloop.work.rules import dependencies
from lifeloop.work.store.goal_tx import Goal
from lifeloop.work.store.schema import StoredTodo
from lifeloop_protocol.errors import DependencyCycle
from lifeloop_protocol.work.views import MarkdownTodo

# What has no field of its own here is kept in the todo's note.
_NOTED = ("note", "reason", "evidence", "claimed_by", "resume_when", "blocks_agent", "bound_agent")


def load_todos(goal: Goal, document: Document) -> None:
    sources: dict[str, MarkdownTodo] = {}
    for source in document.todos + document.archived:
        sources.setdefault(source.todo_id, source)
    todos = {each.todo_id: _todo(each, number) for number, each in enumerate(sources.values(), 1)}
    for source in document.archived:
        if source.status == "open" and sources[source.todo_id] is source:
            document.warn(
                "archived_open", "It is archived but open, so it is deferred", source.line
            )
            todos[source.todo_id].status = "deferred"
    for source, todo_id, blocker_id in _edges(sources):
        todo, blocker = todos.get(todo_id), todos.get(blocker_id)
        if todo is None or blocker is None:
            document.warn(
                "unknown_dependency", f"There is no {blocker_id if todo else todo_id}", source.line
            )
        elif todo.status != "done" and not todo.is_gate:
            try:
                dependencies.add_blockers(goal, todo, [blocker])
            except DependencyCycle as cycle:
                document.warn("dependency_cycle", cycle.reason, source.line)
            # LoopX reopens it on approval. Here the gate itself does the holding.
            if blocker.is_gate and blocker.status != "done" and todo.status == "blocked":
                todo.status = "open"
    for todo_id in _undecidable(document, sources):
        todos[todo_id].status = "blocked"
    for todo in todos.values():
        goal.save(todo)
    goal.head.todo_count = len(todos)
    goal.diagnostics = document.diagnostics


def _todo(source: MarkdownTodo, number: int) -> StoredTodo:
    metadata, is_gate = source.metadata, source.task_class == "user_gate"
    refused = is_gate and metadata.get("decision_outcome", "approve") != "approve"
    return StoredTodo(
        todo_id=source.todo_id,
        number=number,
        text=source.text,
        role="user" if is_gate else source.role,
        is_gate=is_gate,
        priority=source.priority,
        status="blocked" if refused else source.status,
        write_scopes=tuple(source.required_write_scopes),
        excluded_agent_ids=tuple(source.excluded_agents),
        note="; ".join(f"{key}: {metadata[key]}" for key in _NOTED if key in metadata) or None,
        superseded_by=source.superseded_by,
        finished_by=metadata.get("last_actor_agent_id") if source.status == "done" else None,
    )


def _gates_by_scope(sources: dict[str, MarkdownTodo]) -> dict[str, list[MarkdownTodo]]:
    gates = defaultdict(list)
    for source in sources.values():
        if source.task_class == "user_gate":
            gates[source.metadata.get("decision_scope", "")].append(source)
    return gates


def _edges(sources: dict[str, MarkdownTodo]) -> Iterator[tuple[MarkdownTodo, str, str]]:
    """The item that says so, the todo that waits, and what it waits for."""
    gates = _gates_by_scope(sources)
    for source in sources.values():
        if source.unblocks_todo_id:
            yield source, source.unblocks_todo_id, source.todo_id
        condition, _, target = (source.resume_when or "").partition(":")
        if condition == "todo_done":
            replacement = sources[target].superseded_by if target in sources else None
            yield source, source.todo_id, replacement or target
        for scope in listed(source.metadata, "required_decision_scopes"):
            # An approval removes the requirement, so a finished gate that leaves it was refused.
            for gate in gates[scope]:
                if gate.status != "done":
                    yield source, source.todo_id, gate.todo_id


def _undecidable(document: Document, sources: dict[str, MarkdownTodo]) -> Iterator[str]:
    """Open or blocked todos that need a decision which no open gate offers."""
    gates = _gates_by_scope(sources)
    for source in sources.values():
        for scope in listed(source.metadata, "required_decision_scopes"):
            if source.status in ("open", "blocked") and all(
                gate.status == "done" for gate in gates[scope]
            ):
                document.warn(
                    "unknown_dependency",
                    f"No open gate decides {scope}, so it is blocked",
                    source.line,
                )
                yield source.todo_id
