"""Ties to a session what happens outside its hooks: its calls to our tools, and its leases.

A hook sees a tool call just before the MCP server does, and notes a digest of it, by which the
server finds the session. A lease is kept alive for as long as the hooks see its session at work.
"""

import hashlib
import os
from contextlib import suppress
from glob import escape, glob
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from lifeloop.core.context import Context
from lifeloop.hosts.hook_contract import OurToolCall
from lifeloop.journal.sessions import (
    MAX_REMEMBERED,
    HeldLease,
    Seen,
    Session,
    editing_session,
    latest_sessions,
    read_session,
)
from lifeloop.project.locate import Project
from lifeloop_protocol.errors import GoalClosed, LeaseLost, LifeloopError, NotFound, WrongAuthority

if TYPE_CHECKING:
    from lifeloop_protocol.work.todos import Leased

# A renewal is a commit, so most events must do without one.
_RENEW_EVERY_S = 60
_MIN_RENEWALS_PER_LEASE = 4
# A tool call may wait this long for its user's approval.
_MAX_APPROVAL_S = 3600


class Caller(Struct, frozen=True):
    """Who is calling one of our tools or commands, as far as the host shows."""

    session_id: str
    host: str | None = None
    sub_agent_id: str | None = None
    # Where its shell is, which may be a worktree of its own.
    checkout: str | None = None

    @property
    def name(self) -> str:
        """A digest, since the ids of sessions that start together may begin alike."""
        whose = " ".join(filter(None, [self.session_id, self.sub_agent_id]))
        return f"agent-{hashlib.sha256(whose.encode()).hexdigest()[:8]}"


def announce(
    context: Context, project: Project, call: OurToolCall, caller: Caller, at_s: float
) -> None:
    seen = Seen(_digest(project, call), at_s, caller.sub_agent_id, caller.checkout or "")
    with editing_session(context, caller.session_id) as session:
        waiting = [each for each in session.announced if at_s - each.at_s < _MAX_APPROVAL_S]
        session.announced = [*dict.fromkeys([*waiting, seen])][-MAX_REMEMBERED:]


def announced_caller(context: Context, project: Project, call: OurToolCall) -> Caller | None:
    """Whoever last announced this call. One that was denied never arrives."""
    digest, since_s = _digest(project, call), context.clock() - _MAX_APPROVAL_S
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
                return Caller(session_id, session.host, seen.sub_agent_id, seen.checkout or None)
    return None


def _digest(project: Project, call: OurToolCall) -> str:
    encoded = msgspec.json.encode([ascii(project.repository), call], order="sorted")
    return hashlib.sha256(encoded).hexdigest()[:16]


def note_lease(
    context: Context, caller: Caller, goal_id: str, leased: "Leased", ttl_s: int | None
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
        renew_every_s=min(_RENEW_EVERY_S, lasts_s / _MIN_RENEWALS_PER_LEASE),
        renewed_at_s=now_s,
        commands=tuple(leased.commands),
        is_sub_agents=bool(caller.sub_agent_id),
    )
    with suppress(LifeloopError, OSError), editing_session(context, caller.session_id) as session:
        others = [e for e in session.leases if (e.goal_id, e.todo_id) != (goal_id, held.todo_id)]
        session.leases = [*others, held][-MAX_REMEMBERED:]
        session.agent_id = session.agent_id if caller.sub_agent_id else leased.agent_id


def take_due_leases(session: Session, now_s: float) -> list[HeldLease]:
    """Those that it is time to renew. No other hook will be given them."""
    due = [each for each in session.leases if now_s - each.renewed_at_s >= each.renew_every_s]
    for each in due:
        each.renewed_at_s = now_s
    return due


def renew_if_at_work(context: Context, project: Project, session_id: str) -> None:
    """For the MCP server. No hook tells of reading or thinking, but the session's log grows."""
    session = read_session(context, session_id)
    log = session.transcripts.get(project.repository, "")
    # A database holds every session, and so shows nothing of this one.
    if session.leases and not session.has_ended and log.endswith((".jsonl", ".json")):
        children = f"{escape(log.rpartition('.')[0])}/subagents/*.jsonl"
        active_s = max(map(os.path.getmtime, [log, *glob(children)]))
        with editing_session(context, session_id) as session:
            due = take_due_leases(session, min(active_s, context.clock()))
        renew_leases(context, session_id, due)


def renew_leases(context: Context, session_id: str, due: list[HeldLease]) -> None:
    """Renew each, and forget those that are over. One that has expired is never taken back."""
    from lifeloop.work.watching import keep_alive  # It loads all of work, which most events spare.

    for held in due:
        try:
            keep_alive(context, held)
        except (LeaseLost, NotFound, GoalClosed, WrongAuthority):
            with editing_session(context, session_id) as session:
                session.leases = [each for each in session.leases if each.token != held.token]
