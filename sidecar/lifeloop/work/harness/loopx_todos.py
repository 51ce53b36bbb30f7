"""LoopX's Markdown todos as ours: for reading a Markdown goal, and for its cutover."""

import shlex
from collections import defaultdict
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from lifeloop.storage.files import warning
from lifeloop.work.harness.loopx_document import Document, listed
from lifeloop.work.rules import dependencies
from lifeloop.work.rules.states import set_status
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.stored import StoredTodo
from lifeloop_protocol.errors import DependencyCycle
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.work.views import MarkdownTodo

# What has no field of its own here is kept in the todo's note.
NOTED_KEYS = (
    "note",
    "reason",
    "evidence",
    "claimed_by",
    "resume_when",
    "blocks_agent",
    "bound_agent",
    "validation_label",
    "validation_timeout_seconds",
)
MAX_COMMAND_CHARS = 4096


class _Dependency(Struct):
    """One todo waits for another, as a line of the file says."""

    todo_id: str
    blocker_id: str
    line: int


def load_todos(goal: GoalTx, document: Document) -> None:
    """Save a document's todos into a goal that has none. What is amiss becomes a diagnostic."""
    sources = _by_id(document)
    todos = {
        source.todo_id: _stored_todo(source, number)
        for number, source in enumerate(sources.values(), 1)
    }
    for source in document.archived:
        if source.status == "open" and sources[source.todo_id] is source:
            message = "It is archived but open, so it is deferred"
            document.warn("archived_open", message, source.line)
            set_status(goal, todos[source.todo_id], "deferred")
    for source in sources.values():
        _take_validator(document, source, todos[source.todo_id])
    for dependency in _dependencies(sources):
        _link(goal, document, todos, dependency)
    for source, scope in _undecidable(sources):
        message = f"No open gate decides {scope}, so it is blocked"
        document.warn("unknown_dependency", message, source.line)
        set_status(goal, todos[source.todo_id], "blocked")
    for todo in todos.values():
        goal.save_todo(todo)
    goal.stored.todo_count = len(todos)
    goal.diagnostics = document.diagnostics


def wake_deferred(goal: GoalTx, document: Document) -> None:
    """Open each loaded todo that was deferred only until another is done.

    Its dependency holds it from now on, and lets it go with nobody having to notice. This is for a
    cutover alone: while the file is the authority, a todo is deferred for as long as it says so.
    """
    sources = _by_id(document)
    open_gates = _open_gates_by_scope(sources)
    for source in document.todos:
        if source.status == "deferred" and _last_successor(sources, awaited_id(source)) in sources:
            todo = goal.todo(source.todo_id)
            if todo.status == "deferred" and not todo.is_gate:
                scopes = listed(source.metadata, "required_decision_scopes")
                is_decidable = all(open_gates[scope] for scope in scopes)
                if not is_decidable:
                    message = "No open gate decides what it requires, so it is blocked"
                    document.warn("unknown_dependency", message, source.line)
                set_status(goal, todo, "open" if is_decidable else "blocked")
                goal.save_todo(todo)


def awaited_id(source: MarkdownTodo) -> str | None:
    """The todo that its `resume_when` names, if that is the kind of condition it has."""
    condition, _, todo_id = (source.resume_when or "").partition(":")
    return todo_id if condition == "todo_done" else None


def validator_of(source: MarkdownTodo) -> str | None:
    """Its validation command as a shell line. It is empty if it is there but cannot be read."""
    if line := source.metadata.get("validation_command", "").strip():
        return line
    if not (arguments := source.metadata.get("validation_command_argv")):
        return None
    try:
        return shlex.join(msgspec.json.decode(arguments, type=list[str]))
    except msgspec.DecodeError:
        return ""


def _take_validator(document: Document, source: MarkdownTodo, todo: StoredTodo) -> None:
    command = validator_of(source)
    if command is None or todo.role == "user":
        return
    if 0 < len(command) <= MAX_COMMAND_CHARS:
        todo.commands = (command,)
    elif todo.status != "done":
        message = f"A validator is a line or a JSON list, of up to {MAX_COMMAND_CHARS} characters"
        document.warn("unreadable_line", message, source.line)


def _by_id(document: Document) -> dict[str, MarkdownTodo]:
    sources: dict[str, MarkdownTodo] = {}
    for source in document.todos + document.archived:
        sources.setdefault(source.todo_id, source)  # Of two with one id, the first counts.
    return sources


def _last_successor(sources: dict[str, MarkdownTodo], todo_id: str | None) -> str | None:
    """The todo that has taken over from this one, or else itself."""
    seen = set()
    while todo_id in sources and todo_id not in seen and sources[todo_id].superseded_by:
        seen.add(todo_id)
        todo_id = sources[todo_id].superseded_by
    return todo_id


def _stored_todo(source: MarkdownTodo, number: int) -> StoredTodo:
    metadata = source.metadata
    is_gate = source.task_class == "user_gate"
    was_rejected = is_gate and metadata.get("decision_outcome", "approve") != "approve"
    note = "; ".join(f"{key}: {metadata[key]}" for key in NOTED_KEYS if key in metadata)
    return StoredTodo(
        todo_id=source.todo_id,
        number=number,
        text=source.text,
        role="user" if is_gate else source.role,
        is_gate=is_gate,
        priority=source.priority,
        status="blocked" if was_rejected else source.status,
        write_scopes=tuple(source.required_write_scopes),
        excluded_agent_ids=tuple(source.excluded_agents),
        note=note or None,
        superseded_by=source.superseded_by,
        finished_by=metadata.get("last_actor_agent_id") if source.status == "done" else None,
    )


def _link(
    goal: GoalTx, document: Document, todos: dict[str, StoredTodo], dependency: _Dependency
) -> None:
    """Add a dependency to the goal, or warn of why it cannot be added."""
    for todo_id in (dependency.todo_id, dependency.blocker_id):
        if todo_id not in todos:
            document.warn("unknown_dependency", f"There is no {todo_id}", dependency.line)
            return
    todo = todos[dependency.todo_id]
    blocker = todos[dependency.blocker_id]
    if todo.status == "done" or todo.is_gate:
        return
    try:
        dependencies.add_blockers(goal, todo, [blocker])
    except DependencyCycle as cycle:
        document.warn("dependency_cycle", cycle.reason, dependency.line)
    # LoopX marks a gated todo blocked, and reopens it on approval. Here the gate does the holding.
    if blocker.is_gate and blocker.status != "done" and todo.status == "blocked":
        set_status(goal, todo, "open")


def _open_gates_by_scope(sources: dict[str, MarkdownTodo]) -> dict[str, list[MarkdownTodo]]:
    """The gates that are still to be decided, by the name of the decision that each offers.

    An approval removes the requirement from a todo, so a finished gate that leaves it was rejected.
    """
    gates = defaultdict(list)
    for source in sources.values():
        if source.task_class == "user_gate" and source.status != "done":
            gates[source.metadata.get("decision_scope", "")].append(source)
    return gates


def _dependencies(sources: dict[str, MarkdownTodo]) -> Iterator[_Dependency]:
    """Every dependency, from the three ways in which LoopX can state one."""
    open_gates = _open_gates_by_scope(sources)
    for source in sources.values():
        if source.unblocks_todo_id:
            yield _Dependency(source.unblocks_todo_id, source.todo_id, source.line)
        if (blocker_id := _last_successor(sources, awaited_id(source))) is not None:
            yield _Dependency(source.todo_id, blocker_id, source.line)
        for scope in listed(source.metadata, "required_decision_scopes"):
            for gate in open_gates[scope]:
                yield _Dependency(source.todo_id, gate.todo_id, source.line)


def _undecidable(sources: dict[str, MarkdownTodo]) -> Iterator[tuple[MarkdownTodo, str]]:
    """Each open or blocked todo that needs a decision which no open gate offers, and its scope."""
    open_gates = _open_gates_by_scope(sources)
    for source in sources.values():
        if source.status in ("open", "blocked"):
            for scope in listed(source.metadata, "required_decision_scopes"):
                if not open_gates[scope]:
                    yield source, scope


# What a cutover cannot carry from LoopX's Markdown, for its preview to list.

MAX_LISTED = 200
MAX_KEYS_NAMED = 50

# The metadata that becomes a field, a dependency or a criterion.
_CARRIED_KEYS = {
    "todo_id",
    "status",
    "role",
    "task_class",
    "superseded_by",
    "unblocks_todo_id",
    "excluded_agents",
    "required_write_scopes",
    "required_decision_scopes",
    "decision_scope",
    "decision_outcome",
    "last_actor_agent_id",
    "validation_command",
    "validation_command_argv",
}
_CARRIED_CLASSES = ("advancement_task", "user_action", "user_gate")
# What steered an unfinished todo there and is only a note here, and what follows from that.
_NO_LONGER_STEERS = {
    "claimed_by": "it must be claimed again",
    "bound_agent": "it is kept for no agent",
    "blocks_agent": "a gate holds todos, and never an agent",
    "validation_timeout_seconds": "its command may take any time",
}


def losses(document: Document) -> list[Diagnostic]:
    """Each rule that is lost from an unfinished todo, and then the keys that go altogether."""
    todos = document.todos + document.archived
    found = [
        warning("not_carried", f"{todo.todo_id} loses {loss}", document.path, todo.line)
        for todo in todos
        if todo.status != "done"
        for loss in _lost_rules(todo)
    ]
    listed = found[:MAX_LISTED]
    if more := len(found) - len(listed):
        listed.append(warning("not_carried", f"There are {more} more such losses", document.path))
    keys = {key for todo in todos for key in todo.metadata} - _CARRIED_KEYS - set(NOTED_KEYS)
    if keys:
        message = f"Only the backup keeps: {', '.join(sorted(keys)[:MAX_KEYS_NAMED])}"
        listed.append(warning("not_carried", message, document.path))
    return listed


def _lost_rules(todo: MarkdownTodo) -> Iterator[str]:
    for key, consequence in _NO_LONGER_STEERS.items():
        if key in todo.metadata:
            yield f"{key}={todo.metadata[key]}: {consequence}"
    if todo.resume_when and not awaited_id(todo):
        yield f"resume_when={todo.resume_when}: nothing watches for that, so reopen it yourself"
    if todo.task_class not in _CARRIED_CLASSES:
        yield f"task_class={todo.task_class}: it becomes an ordinary todo"
    if (todo.role == "user" or todo.task_class == "user_gate") and (command := validator_of(todo)):
        yield f"its validation command, {command}: a person's todo has no criteria"
