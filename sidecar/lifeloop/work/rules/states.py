"""How a todo's status may change: an unfinished todo can take any, and there is one way back.

Who may make a move, and when, is for the rule that asks for it to decide.
"""

from collections.abc import Iterable

from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.stored import StoredTodo
from lifeloop_protocol.errors import PreconditionFailed
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.work.todos import TodoStatus, TodoWritten

FINISHED = ("done", "superseded")


def is_finished(todo: StoredTodo) -> bool:
    """Whether its status is final, unless someone reopens it."""
    return todo.status in FINISHED


def require_unfinished(todo: StoredTodo) -> None:
    if is_finished(todo):
        raise PreconditionFailed(f"{todo.todo_id} is {todo.status_word}", field="todo_id")


def set_status(goal: GoalTx, todo: StoredTodo, status: TodoStatus) -> None:
    """Move a todo to a status, with all that follows from it. The caller saves `todo`."""
    require_unfinished(todo)
    todo.status = status
    if status != "open":
        todo.lease = None
    if is_finished(todo):
        todo.assigned_to = None
        todo.stop_awaiting_sign_off()
    if status == "done":
        goal.unblock_dependents(todo.todo_id)


def open_again(goal: GoalTx, todo: StoredTodo) -> None:
    """Make a todo open whatever it was, and count it as unfinished again. The caller saves it."""
    if todo.status == "done":
        for dependent in map(goal.todo, goal.dependent_ids(todo.todo_id)):
            dependent.waiting += 1
            goal.save_todo(dependent, changed=False)
    todo.status = "open"
    todo.is_cancelled = False
    todo.finished_by = None
    todo.finished_commit = todo.landed_commit = None
    todo.changes = todo.accepted_by = None
    todo.counts_as_landed = False


def save_and_reply(
    goal: GoalTx, todo: StoredTodo, warnings: Iterable[Diagnostic] = (), ids: Iterable[str] = ()
) -> TodoWritten:
    """Save the todo, and give the reply that says so. `ids` are those of its new evidence."""
    goal.save_todo(todo)
    return TodoWritten(
        revision=goal.revision,
        warnings=list(warnings),
        todo_id=todo.todo_id,
        status=todo.status,
        evidence_ids=list(ids),
    )
