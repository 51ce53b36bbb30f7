"""Keeping a todo for one agent. An assignment lasts until that agent claims the todo."""

from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.schema import Assignment, StoredTodo


def keep_for(goal: GoalTx, todo: StoredTodo, agent_id: str | None) -> None:
    """Let only this agent claim the todo, or with None any agent. The caller saves `todo`."""
    if todo.assigned_to:
        goal.delete(Assignment, todo.todo_id)
    if agent_id:
        goal.put(Assignment(todo.todo_id), todo.todo_id, about=agent_id)
    todo.assigned_to = agent_id


def ready_for(goal: GoalTx, agent_id: str) -> list[StoredTodo]:
    """The ready todos that are assigned to an agent, best first."""
    assigned = (goal.todo(each.todo_id) for each in goal.records(Assignment, about=agent_id))
    ready = (todo for todo in assigned if todo.state(goal.now) == "ready")
    return sorted(ready, key=lambda todo: todo.rank)
