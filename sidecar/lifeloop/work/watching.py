"""What an agent's hooks and tools need of work, beyond what the methods offer."""

from lifeloop.core.context import Context
from lifeloop.journal.sessions import HeldLease
from lifeloop.work.access.locate import choose_goal_id, reading
from lifeloop.work.handlers.binding import write
from lifeloop.work.rules import leases
from lifeloop_protocol.work.journal import Turn
from lifeloop_protocol.work.todos import RENEW, Renew

__all__ = ["choose_goal_id", "keep_alive", "turns_on"]


def keep_alive(context: Context, held: HeldLease) -> None:
    """Renew the lease of an agent that was seen at work."""
    request = Renew(
        goal_id=held.goal_id,
        todo_id=held.todo_id,
        agent_id=held.agent_id,
        lease=held.token,
        ttl_s=held.ttl_s,
    )
    write(context, RENEW, request, leases.keep_alive)


def turns_on(context: Context, goal_id: str, todo_id: str) -> list[Turn]:
    """Every agent's turns on the todo, oldest first."""
    with reading(context, goal_id) as goal:
        return goal.records(Turn, about=todo_id)
