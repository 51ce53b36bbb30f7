"""Keeps a session's leases alive for as long as its hooks see it at work."""

import hashlib
from contextlib import suppress
from typing import TYPE_CHECKING

from lifeloop.agents.scratch import editing
from lifeloop.agents.session_notes import MAX_REMEMBERED, HeldLease, SessionNotes
from lifeloop.core.context import Context
from lifeloop.routing.invoke import invoke
from lifeloop_protocol.errors import GoalClosed, LeaseLost, LifeloopError, NotFound, WrongAuthority

if TYPE_CHECKING:
    from lifeloop_protocol.work.todos import Leased

# A renewal is a commit, so most events must do without one.
RENEW_EVERY_S = 60
MIN_RENEWALS_PER_LEASE = 4


def agent_name(session_id: str) -> str:
    """A digest, since the ids of sessions that start together may begin alike."""
    return f"agent-{hashlib.sha256(session_id.encode()).hexdigest()[:8]}"


def note_lease(
    context: Context, session_id: str, goal_id: str, leased: "Leased", ttl_s: int | None
) -> None:
    """Remember that the session holds it. The claim stands even if this cannot be noted."""
    now_s = context.clock()
    lasts_s = leased.expires_at_epoch_s - now_s
    held = HeldLease(
        goal_id=goal_id,
        todo_id=leased.todo_id,
        agent_id=leased.agent_id,
        token=leased.lease,
        ttl_s=ttl_s,
        renew_every_s=min(RENEW_EVERY_S, lasts_s / MIN_RENEWALS_PER_LEASE),
        renewed_at_s=now_s,
    )
    with suppress(LifeloopError, OSError), editing(context, SessionNotes, session_id) as notes:
        others = [
            each for each in notes.leases if (each.goal_id, each.todo_id) != (goal_id, held.todo_id)
        ]
        notes.leases = [*others, held][-MAX_REMEMBERED:]
        notes.agent_id = leased.agent_id


def renew_leases(context: Context, session_id: str, due: list[HeldLease]) -> None:
    """Renew each, and forget those that are over. One that has expired is never taken back."""
    from lifeloop.work.watching import KEEP_ALIVE
    from lifeloop_protocol.work.todos import Renew

    for held in due:
        request = Renew(
            goal_id=held.goal_id,
            todo_id=held.todo_id,
            agent_id=held.agent_id,
            lease=held.token,
            ttl_s=held.ttl_s,
        )
        try:
            invoke(context, KEEP_ALIVE, request)
        except (LeaseLost, NotFound, GoalClosed, WrongAuthority):
            with editing(context, SessionNotes, session_id) as notes:
                notes.leases = [each for each in notes.leases if each.token != held.token]
