"""Ties to a session what happens outside its hooks: its calls to our tools, and its leases.

A hook sees a tool call just before the MCP server does, and notes a digest of it, by which the
server finds the session. A lease is kept alive for as long as the hooks see its session at work.
"""

import hashlib
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from lifeloop.core.context import Context
from lifeloop.hosts.hook_contract import OurToolCall
from lifeloop.journal.sessions import (
    MAX_REMEMBERED,
    HeldLease,
    Seen,
    Session,
    editing_session,
    latest_sessions,
)
from lifeloop.project.locate import Project
from lifeloop_protocol.errors import GoalClosed, LeaseLost, LifeloopError, NotFound, WrongAuthority

if TYPE_CHECKING:
    from lifeloop_protocol.work.todos import Leased

# A renewal is a commit, so most events must do without one.
RENEW_EVERY_S = 60
MIN_RENEWALS_PER_LEASE = 4
# A tool call may wait this long for its user's approval.
MAX_APPROVAL_S = 3600


def announce(context: Context, project: Project, call: OurToolCall, session_id: str) -> None:
    now_s = context.clock()
    with editing_session(context, session_id) as session:
        waiting = [each for each in session.announced if now_s - each.at_s < MAX_APPROVAL_S]
        session.announced = [*waiting, Seen(_digest(project, call), now_s)][-MAX_REMEMBERED:]


def announced_session(context: Context, project: Project, call: OurToolCall) -> str | None:
    """The session that last announced this call. One that was denied never arrives."""
    digest, since_s = _digest(project, call), context.clock() - MAX_APPROVAL_S
    found = [
        (seen, session.session_id)
        for session in latest_sessions(context, since_s)
        for seen in session.announced
        if seen.digest == digest and seen.at_s > since_s
    ]
    for seen, session_id in sorted(found, key=lambda each: each[0].at_s, reverse=True):
        with editing_session(context, session_id) as session:
            if seen in session.announced:  # Another session's server may have been quicker.
                session.announced.remove(seen)
                return session_id
    return None


def _digest(project: Project, call: OurToolCall) -> str:
    encoded = msgspec.json.encode([ascii(project.repository), call], order="sorted")
    return hashlib.sha256(encoded).hexdigest()[:16]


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
    with suppress(LifeloopError, OSError), editing_session(context, session_id) as session:
        others = [
            each
            for each in session.leases
            if (each.goal_id, each.todo_id) != (goal_id, held.todo_id)
        ]
        session.leases = [*others, held][-MAX_REMEMBERED:]
        session.agent_id = leased.agent_id


def take_due_leases(session: Session, now_s: float) -> list[HeldLease]:
    """Those that it is time to renew. No other hook will be given them."""
    due = [each for each in session.leases if now_s - each.renewed_at_s >= each.renew_every_s]
    for each in due:
        each.renewed_at_s = now_s
    return due


def renew_leases(context: Context, session_id: str, due: list[HeldLease]) -> None:
    """Renew each, and forget those that are over. One that has expired is never taken back."""
    from lifeloop.work.watching import keep_alive  # It loads all of work, which most events spare.

    for held in due:
        try:
            keep_alive(context, held)
        except (LeaseLost, NotFound, GoalClosed, WrongAuthority):
            with editing_session(context, session_id) as session:
                session.leases = [each for each in session.leases if each.token != held.token]
