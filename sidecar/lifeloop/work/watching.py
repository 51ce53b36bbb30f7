"""What an agent's hooks and tools need of work, beyond what the methods offer."""

from lifeloop.core.context import Context
from lifeloop.work.access.locate import choose_goal_id, reading
from lifeloop.work.handlers.binding import write_route
from lifeloop.work.rules import leases
from lifeloop_protocol.work.journal import Turn
from lifeloop_protocol.work.todos import RENEW

__all__ = ["KEEP_ALIVE", "choose_goal_id", "turns_on"]

# Renews the lease of an agent that was seen at work. It is in no table, so only hooks reach it.
KEEP_ALIVE = write_route(RENEW, leases.keep_alive)


def turns_on(context: Context, goal_id: str, todo_id: str) -> list[Turn]:
    """Every agent's turns on the todo, oldest first."""
    with reading(context, goal_id) as goal:
        return goal.records(Turn, about=todo_id)
