"""What a cutover cannot carry from LoopX's Markdown, for its preview to list."""

from collections.abc import Iterator

from lifeloop.storage.files import warning
from lifeloop.work.loopx.as_todos import NOTED_KEYS, awaited_id, validator_of
from lifeloop.work.loopx.document import Document
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.work.views import MarkdownTodo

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
