"""What an agent's hooks and tools need to know, beyond what the methods tell."""

from lifeloop.core.context import Context
from lifeloop.work.access.locate import choose_goal_id, reading
from lifeloop_protocol.work.journal import Turn


def turns_on(context: Context, goal_id: str, todo_id: str) -> list[Turn]:
    """Every agent's turns on the todo, oldest first."""
    with reading(context, goal_id) as goal:
        return goal.records(Turn, about=todo_id)


def chosen_goal_id(context: Context, goal_id: str | None) -> str:
    """The goal that a request with this `goal_id` is about."""
    return choose_goal_id(context, goal_id)
