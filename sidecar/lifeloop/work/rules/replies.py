"""The last step of every rule that changes one todo."""

from collections.abc import Iterable

from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.schema import StoredTodo
from lifeloop_protocol.work.todos import TodoWritten


def save_and_reply(goal: GoalTx, todo: StoredTodo, evidence_ids: Iterable[str] = ()) -> TodoWritten:
    """Save the todo, and give the reply that says so."""
    goal.save_todo(todo)
    return TodoWritten(
        revision=goal.revision,
        todo_id=todo.todo_id,
        status=todo.status,
        evidence_ids=list(evidence_ids),
    )
