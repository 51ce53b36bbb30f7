"""LoopX's Markdown todos as ours: for reading a Markdown goal, and for its cutover."""

import shlex
from collections import defaultdict
from collections.abc import Iterator

import msgspec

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
_NOTED_KEYS = (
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


class _Load:
    """Makes a document's todos, with all that they wait for."""

    def __init__(self, goal: GoalTx, document: Document) -> None:
        self._goal = goal
        self._warn = document.warn
        self._archived_lines = {source.line for source in document.archived}
        self._sources: dict[str, MarkdownTodo] = {}
        for source in document.todos + document.archived:
            self._sources.setdefault(
                source.todo_id, source
            )  # Of two with one id, the first counts.
        self.todos: dict[str, StoredTodo] = {}
        # The open gates, by the name of the decision that each offers. An approval removes the
        # requirement from a todo, so a finished gate that leaves it was rejected.
        self._gate_ids = defaultdict(list)
        for number, source in enumerate(self._sources.values(), 1):
            todo = self.todos[source.todo_id] = _stored_todo(source, number)
            if todo.is_gate and source.status != "done":
                self._gate_ids[source.metadata.get("decision_scope", "")].append(todo.todo_id)
            if source.status == "open" and source.line in self._archived_lines:
                self._warn(
                    "archived_open", "It is archived but open, so it is deferred", source.line
                )
                set_status(goal, todo, "deferred")
            self._take_validator(source, todo)

    def link_all(self, *, wake_deferred: bool) -> None:
        """Add every dependency, from the three ways in which LoopX can state one."""
        for source in self._sources.values():
            if source.unblocks_todo_id:
                self._link(source.unblocks_todo_id, source.todo_id, source.line)
            if (blocker_id := self._awaited(source)) is not None:
                self._link(source.todo_id, blocker_id, source.line)
            for scope in listed(source.metadata, "required_decision_scopes"):
                for gate_id in self._gate_ids[scope]:
                    self._link(source.todo_id, gate_id, source.line)
        for source in self._sources.values():
            todo = self.todos[source.todo_id]
            if source.status in ("open", "blocked"):
                self._block_if_undecidable(source, todo)
            elif wake_deferred and self._only_awaits_another(source, todo):
                set_status(self._goal, todo, "open")
                self._block_if_undecidable(source, todo)

    def _only_awaits_another(self, source: MarkdownTodo, todo: StoredTodo) -> bool:
        is_live = not todo.is_gate and source.line not in self._archived_lines
        return is_live and todo.status == "deferred" and self._awaited(source) in self._sources

    def _block_if_undecidable(self, source: MarkdownTodo, todo: StoredTodo) -> None:
        for scope in listed(source.metadata, "required_decision_scopes"):
            if not self._gate_ids[scope]:
                message = f"No open gate decides {scope}, so it is blocked"
                self._warn("unknown_dependency", message, source.line)
                set_status(self._goal, todo, "blocked")

    def _take_validator(self, source: MarkdownTodo, todo: StoredTodo) -> None:
        command = _validator_of(source)
        if command is None or todo.role == "user":
            return
        if 0 < len(command) <= MAX_COMMAND_CHARS:
            todo.commands = (command,)
        elif todo.status != "done":
            message = (
                f"A validator is a line or a JSON list, of up to {MAX_COMMAND_CHARS} characters"
            )
            self._warn("unreadable_line", message, source.line)

    def _awaited(self, source: MarkdownTodo) -> str | None:
        """The todo that its `resume_when` names, or the one that has taken over from that."""
        todo_id, seen = _awaited_id(source), set()
        while todo_id in self.todos and todo_id not in seen and self.todos[todo_id].superseded_by:
            seen.add(todo_id)
            todo_id = self.todos[todo_id].superseded_by
        return todo_id

    def _link(self, todo_id: str, blocker_id: str, line: int) -> None:
        """Add a dependency to the goal, or warn of why it cannot be added."""
        if unknown := [each for each in (todo_id, blocker_id) if each not in self.todos]:
            self._warn("unknown_dependency", f"There is no {unknown[0]}", line)
            return
        todo, blocker = self.todos[todo_id], self.todos[blocker_id]
        if todo.status == "done" or todo.is_gate:
            return
        try:
            dependencies.add_blockers(self._goal, todo, [blocker])
        except DependencyCycle as cycle:
            self._warn("dependency_cycle", cycle.reason, line)
        # LoopX marks a gated todo blocked, and reopens it on approval. Here the gate holds it.
        if blocker.is_gate and blocker.status != "done" and todo.status == "blocked":
            set_status(self._goal, todo, "open")


def load_todos(goal: GoalTx, document: Document, *, wake_deferred: bool = False) -> None:
    """Save a document's todos into a goal that has none. What is amiss becomes a diagnostic.

    `wake_deferred` opens each that was deferred only until another is done. Its dependency holds it
    from now on, and lets it go with nobody having to notice. This is for a cutover alone: while the
    file is the authority, a todo is deferred for as long as it says so.
    """
    load = _Load(goal, document)
    load.link_all(wake_deferred=wake_deferred)
    for todo in load.todos.values():
        goal.save_todo(todo)
    goal.stored.todo_count = len(load.todos)
    goal.diagnostics = document.diagnostics


def _awaited_id(source: MarkdownTodo) -> str | None:
    """The todo that its `resume_when` names, if that is the kind of condition it has."""
    condition, _, todo_id = (source.resume_when or "").partition(":")
    return todo_id if condition == "todo_done" else None


def _validator_of(source: MarkdownTodo) -> str | None:
    """Its validation command as a shell line. It is empty if it is there but cannot be read."""
    if line := source.metadata.get("validation_command", "").strip():
        return line
    if not (arguments := source.metadata.get("validation_command_argv")):
        return None
    try:
        return shlex.join(msgspec.json.decode(arguments, type=list[str]))
    except msgspec.DecodeError:
        return ""


def _stored_todo(source: MarkdownTodo, number: int) -> StoredTodo:
    metadata = source.metadata
    is_gate = source.task_class == "user_gate"
    was_rejected = is_gate and metadata.get("decision_outcome", "approve") != "approve"
    note = "; ".join(f"{key}: {metadata[key]}" for key in _NOTED_KEYS if key in metadata)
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


# What a cutover cannot carry from LoopX's Markdown, for its preview to list.

MAX_LISTED = 200
_MAX_KEYS_NAMED = 50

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
    keys = {key for todo in todos for key in todo.metadata} - _CARRIED_KEYS - set(_NOTED_KEYS)
    if keys:
        message = f"Only the backup keeps: {', '.join(sorted(keys)[:_MAX_KEYS_NAMED])}"
        listed.append(warning("not_carried", message, document.path))
    return listed


def _lost_rules(todo: MarkdownTodo) -> Iterator[str]:
    for key, consequence in _NO_LONGER_STEERS.items():
        if key in todo.metadata:
            yield f"{key}={todo.metadata[key]}: {consequence}"
    if todo.resume_when and not _awaited_id(todo):
        yield f"resume_when={todo.resume_when}: nothing watches for that, so reopen it yourself"
    if todo.task_class not in _CARRIED_CLASSES:
        yield f"task_class={todo.task_class}: it becomes an ordinary todo"
    if (todo.role == "user" or todo.task_class == "user_gate") and (command := _validator_of(todo)):
        yield f"its validation command, {command}: a person's todo has no criteria"
