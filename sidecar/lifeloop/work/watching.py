"""What an agent's hooks and tools need of work, beyond what the methods offer."""

from lifeloop.core.context import Context
from lifeloop.work.access.locate import choose_goal_id, reading
from lifeloop.work.handlers.binding import write_route
from lifeloop.work.rules import leases
from lifeloop_protocol.work.journal import Turn
from lifeloop_protocol.work.todos import RENEW

# Renews the lease of an agent that was seen at work. It is in no table, so only hooks reach it.
KEEP_ALIVE = write_route(RENEW, leases.keep_alive)


def turns_on(context: Context, goal_id: str, todo_id: str) -> list[Turn]:
    """Every agent's turns on the todo, oldest first."""
    with reading(context, goal_id) as goal:
        return goal.records(Turn, about=todo_id)


def chosen_goal_id(context: Context, goal_id: str | None) -> str:
    """The goal that a request with this `goal_id` is about."""
    return choose_goal_id(context, goal_id)
