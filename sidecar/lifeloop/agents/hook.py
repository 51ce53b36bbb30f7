"""The method that answers a hook event. It is in no table, so only the hook's door reaches it.

Invariants: the event's time, folder and variables come with the request, and none is read from
this process; and the host's own words end at its dialect, so that here there are only moments.
"""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from lifeloop.agents.actions import ACTIONS, SessionEvent, give_brief
from lifeloop.agents.session_ties import renew_leases, take_due_leases
from lifeloop.core.binding import Named, Route
from lifeloop.core.context import Context
from lifeloop.hosts.catalog import hooks_of, host_of_event
from lifeloop.hosts.hook_contract import TRIAL_VARIABLE, HookEvent, HookRequest, NotOurs
from lifeloop.journal.sessions import (
    MAX_REMEMBERED,
    STRANGER,
    Answered,
    HeldLease,
    Session,
    cleared_since_s,
    editing_session,
    read_session,
)
from lifeloop.project.git_layout import superproject_of
from lifeloop.project.locate import Project, find_project
from lifeloop.system.shell import safe_from_the_shell
from lifeloop.upkeep.following import follow
from lifeloop_protocol.errors import LifeloopError, NotFound
from lifeloop_protocol.method import Method, Result

# A host may give the end of a session as little as 1.5 s in all.
_END_DEADLINE_S = 1.2
# A handoff or a renewal can be made next time. A write to the journal waits in a file after this.
_HANDOFF_WAIT_S = _RENEWAL_WAIT_S = 0.4
_JOURNAL_WAIT_S = 3
# Two hooks that a host runs for one event start within this time of each other.
_SAME_EVENT_S = 15
_MAX_ANSWERED = 64

# For what may fail without costing the agent its brief, as on a read-only state folder.
_best_effort = partial(suppress, LifeloopError, OSError, ValueError)
# These are too frequent for the log to be read at each.
_MID_TURN = ("before_our_tool", "after_tool", "sub_agent_start")
_hear_own_log = Named("lifeloop.agents.listening.hear_own_log")
_hear_earlier_logs = Named("lifeloop.agents.listening.hear_earlier_logs")


class HookReply(Result, frozen=True, kw_only=True):
    # The JSON value for the host, or None if there is nothing to say.
    value: object = None
    # Why nothing was done with the event, if someone may wonder.
    ignored: str = ""
    # To be done once the host has the reply.
    afterwards: list[Callable[[], None]] = []


def _answer_event(context: Context, request: HookRequest) -> HookReply:
    host = request.host or host_of_event(request.event)
    try:
        event = hooks_of(host).read_event(request)
    except NotOurs as stranger:
        if stranger.program:
            _note_stranger(context, request, stranger.program)
        return HookReply(ignored=str(stranger))
    if event is None:
        return HookReply()
    if event.moment == "session_end":
        context.shorten_deadline(_END_DEADLINE_S)
    is_handoff = event.moment in ("before_compaction", "session_end")
    context.patience_s = _HANDOFF_WAIT_S if is_handoff else _JOURNAL_WAIT_S
    at = _locate(context, request, host, event)
    reply = _reply_to(at)
    return HookReply(value=safe_from_the_shell(reply) if reply else None, afterwards=at.afterwards)


HOOK = Route(Method("hook", HookRequest, HookReply, "write"), _answer_event)


def _note_stranger(context: Context, request: HookRequest, program: str) -> None:
    """For `doctor`, which says who has called. Nothing of the event itself is kept."""
    with _best_effort():
        project = find_project(request.folder)
        with editing_session(context, "") as session:
            fired = session.fired.setdefault(project.repository, {})
            fired[f"{STRANGER} {program}"] = request.at_epoch_s


def _reply_to(at: SessionEvent) -> object:
    context, request, event = at.context, at.request, at.event
    if request.variables.get(TRIAL_VARIABLE):
        return give_brief(at)
    follow(context, at.project.checkout, may_write=True)
    is_due_a_brief = event.wants_brief != "no"
    due_leases: list[HeldLease] = []
    with _best_effort(), editing_session(context, event.session_id or "") as session:
        fired = session.fired.setdefault(at.project.repository, {})
        fired[f"{at.host} {event.name}"] = request.at_epoch_s
        if event.session_id:
            _note_place(session, at)
            before = next((e for e in session.answered if e.event_id == request.event_id), None)
            answered = before or _take(session, request, event)
            if answered.is_echo:
                return None
            is_due_a_brief = answered.is_due_a_brief
            at.previous_cwd, at.is_repeat = answered.previous_cwd, bool(before)
            at.agent_id, at.leases = session.agent_id, tuple(session.leases)
            session.has_ended = event.moment == "session_end"
            if event.moment != "session_end":
                due_leases = take_due_leases(session, context.clock())
    try:
        return _act(at, is_due_a_brief=is_due_a_brief)
    finally:  # Last, so that a busy goal cannot cost the journal an entry.
        if event.session_id and due_leases:
            context.patience_s = _RENEWAL_WAIT_S
            with _best_effort():
                renew_leases(context, event.session_id, due_leases)


def _act(at: SessionEvent, *, is_due_a_brief: bool) -> object:
    action, moment = ACTIONS.get(at.event.moment), at.event.moment
    if moment == "session_start":
        with _best_effort():
            _hear_earlier_logs(at)
    if not is_due_a_brief:
        try:
            return action(at) if action else None
        finally:
            if moment in ("prompt", "stop"):
                at.afterwards.append(partial(_catch_up, at))
            elif moment not in _MID_TURN:  # What follows may need it, or end this process.
                _catch_up(at)
    if moment != "prompt":
        _catch_up(at)
    try:
        # Before the action, so that a session's first prompt does not hide the session before it.
        return give_brief(at)
    finally:
        with _best_effort():
            if action:
                action(at)


def _catch_up(at: SessionEvent) -> None:
    """What this misses is read again by the next."""
    if at.event.transcript:
        with _best_effort():
            _hear_own_log(at)


def _locate(context: Context, request: HookRequest, host: str, event: HookEvent) -> SessionEvent:
    """Find the event's project.

    A session keeps the one that it began in, wherever its shell wanders: into a submodule, another
    repository, or a folder that has since been removed. It does follow a move into another checkout
    of that project.
    """
    known = read_session(context, None if event.is_new else event.session_id)
    first, last = _project_at(known.started_in), _project_at(known.last_in)
    cwd = event.cwd or request.folder
    home = _project_at(event.start_folder) or first or last or _guess_home(cwd)

    def within_home(project: Project | None) -> Project | None:
        return project if project and project.repository == home.repository else None

    return SessionEvent(
        context=context,
        request=request,
        host=host,
        event=event,
        project=within_home(_project_at(cwd)) or within_home(last) or home,
        started_in=within_home(first) or home,
        started_at_epoch_s=known.started_at_epoch_s or request.at_epoch_s,
    )


def _project_at(folder: str | None) -> Project | None:
    with suppress(NotFound):
        return find_project(folder) if folder else None
    return None


def _guess_home(cwd: str) -> Project:
    """For a session first seen here. A submodule without notes gives way to a parent with some."""
    here = project = find_project(cwd)
    while not os.path.isdir(project.main.notebooks_root):
        outer = superproject_of(project.checkout)
        if outer is None:
            return here
        project = find_project(outer)
    return project


def _note_place(session: Session, at: SessionEvent) -> None:
    if at.event.follows_clear and not session.started_at_epoch_s:
        session.cleared_since_s = cleared_since_s(at.context, at.project.checkout)
    session.repository = at.project.repository
    session.started_in, session.last_in = at.started_in.checkout, at.project.checkout
    session.started_at_epoch_s = at.started_at_epoch_s
    session.host = at.host if at.context.settings.keeps_journal else ""
    if at.event.transcript:
        session.transcripts[session.repository] = at.event.transcript


def _take(session: Session, request: HookRequest, event: HookEvent) -> Answered:
    """Make the changes to the session's record that must be made only once for an event."""
    digest = hashlib.sha256(request.event).hexdigest()[:16]
    taken = Answered(digest, request.at_epoch_s, request.event_id, request.is_users)
    recent = [each for each in session.answered if taken.at_s - each.at_s < _SAME_EVENT_S]
    session.answered = [*recent[-_MAX_ANSWERED:], taken]
    for each in recent:
        is_its_twin = each.digest == digest and each.by_user_hook != taken.by_user_hook
        if is_its_twin and not (each.has_echo or each.is_echo):
            each.has_echo = taken.is_echo = True
            return taken
    taken.previous_cwd = _move_shell(session, event)
    taken.is_due_a_brief = event.wants_brief == "always" or (
        event.wants_brief == "once" and session.briefed_under != event.context_mark
    )
    if taken.is_due_a_brief:
        session.briefed_under = event.context_mark
    return taken


def _move_shell(session: Session, event: HookEvent) -> str | None:
    """Note where the shell is now, and give where it was before."""
    agent = event.sub_agent_id or ""
    before = session.folders.pop(agent, None) or session.folders.get("")
    if event.cwd:
        session.folders[agent] = event.cwd
    session.folders = dict(list(session.folders.items())[-MAX_REMEMBERED:])
    return before
