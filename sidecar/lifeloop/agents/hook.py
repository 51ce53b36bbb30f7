"""Answers one hook event. The host's own words end at its dialect: here there are only moments."""

import os
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from msgspec import Struct
from msgspec.structs import replace

from lifeloop.agents.actions import ACTIONS, brief_for
from lifeloop.agents.firings import note_firing
from lifeloop.agents.occasion import Occasion
from lifeloop.agents.scratch import editing
from lifeloop.agents.session_notes import HeldLease, SessionNotes
from lifeloop.agents.whereabouts import locate_session
from lifeloop.core.context import Context
from lifeloop.evidence.known_transcripts import remember_transcript
from lifeloop.hosts.catalog import DEFAULT_HOST, hooks_of
from lifeloop.hosts.hook_contract import HookDialect
from lifeloop.hosts.identify import host_of_payload
from lifeloop.system.paths import abspath, expanduser, join_path
from lifeloop.system.shell import safe_from_the_shell
from lifeloop_protocol.errors import LifeloopError

# Set by `doctor`, whose trial event must leave no trace.
TRIAL_VARIABLE = "LIFELOOP_TRIAL"
# A host may give the end of a session as little as 1.5 s in all.
END_DEADLINE_S = 1.2
# A handoff or a renewal can be made next time, but what the journal misses is lost.
HANDOFF_WAIT_S = RENEWAL_WAIT_S = 0.4
JOURNAL_WAIT_S = 4
# Hooks of release 0.1.0 name no host, and were given this much.
_UNKNOWN_HOST_CHARS, _UNKNOWN_HOST_BYTES = 9000, 10_000


class Installed(Struct, frozen=True, kw_only=True):
    """What the hook's own command line says."""

    host: str | None
    spec: str
    # Whether it is the user's hook, and not the project's.
    is_users: bool


def answer_event(
    context: Context,
    installed: Installed,
    encoded: bytes,
    shorten_deadline: Callable[[float], None],
) -> object:
    """The JSON value to print, or None if there is nothing to say."""
    # PowerShell may put a BOM before what it pipes.
    reply = _reply_to(context, installed, encoded.removeprefix(BOM_UTF8), shorten_deadline)
    return safe_from_the_shell(reply) if reply else None


def _reply_to(
    context: Context,
    installed: Installed,
    encoded: bytes,
    shorten_deadline: Callable[[float], None],
) -> object:
    host = installed.host or host_of_payload(encoded)
    dialect = hooks_of(host) if host else _dialect_of_unknown_host()
    event = dialect.read_event(encoded)
    if event is None:
        return None
    if event.moment == "session_end":
        shorten_deadline(END_DEADLINE_S)
    is_handoff = event.moment in ("before_compaction", "session_end")
    context.patience_s = HANDOFF_WAIT_S if is_handoff else JOURNAL_WAIT_S
    is_trial = bool(os.environ.get(TRIAL_VARIABLE))
    whereabouts = locate_session(context, event, remember=not is_trial)
    occasion = Occasion(
        context=context,
        dialect=dialect,
        event=event,
        spec=installed.spec,
        project=whereabouts.now_in,
        started_in=whereabouts.started_in,
        started_at_epoch_s=whereabouts.started_at_epoch_s,
    )
    if is_trial:
        return dialect.add_context(event, brief_for(occasion).text)
    with _at_best():
        note_firing(context, occasion.project, host or DEFAULT_HOST, event.name)
    with _at_best():
        _note_transcript(occasion)
    return _act_once(occasion, encoded, by_user_hook=installed.is_users)


def _act_once(occasion: Occasion, encoded: bytes, *, by_user_hook: bool) -> object:
    context, event = occasion.context, occasion.event
    is_due_a_brief = event.wants_brief != "no"
    due_leases: list[HeldLease] = []
    if event.session_id:
        with _at_best(), editing(context, SessionNotes, event.session_id) as notes:
            if notes.is_echo(encoded, by_user_hook=by_user_hook, now_s=context.clock()):
                return None
            previous_cwd = notes.move_shell(event)
            occasion = replace(occasion, previous_cwd=previous_cwd, agent_id=notes.agent_id)
            is_due_a_brief = notes.is_due_a_brief(event)
            if is_due_a_brief:
                notes.briefed_under = event.context_mark
            if event.moment != "session_end":
                due_leases = notes.take_due_leases(context.clock())
    try:
        return _act(occasion, is_due_a_brief=is_due_a_brief)
    finally:  # Last, so that a busy goal cannot cost the journal an entry.
        if event.session_id and due_leases:
            from lifeloop.agents.held_leases import renew_leases

            context.patience_s = RENEWAL_WAIT_S
            with _at_best():
                renew_leases(context, event.session_id, due_leases)


def _act(occasion: Occasion, *, is_due_a_brief: bool) -> object:
    event = occasion.event
    action = ACTIONS.get(event.moment)
    if not is_due_a_brief:
        return action(occasion) if action else None
    try:
        # Before the action, so that a session's first prompt does not hide the session before it.
        return occasion.dialect.add_context(event, brief_for(occasion).text)
    finally:
        with _at_best():
            if action:
                action(occasion)


@contextmanager
def _at_best() -> Iterator[None]:
    """For what may fail without costing the agent its brief, as on a read-only state folder."""
    with suppress(LifeloopError, OSError, ValueError):
        yield


def _dialect_of_unknown_host() -> HookDialect:
    return replace(
        hooks_of(DEFAULT_HOST),
        max_context_chars=_UNKNOWN_HOST_CHARS,
        max_context_bytes=_UNKNOWN_HOST_BYTES,
    )


def _note_transcript(occasion: Occasion) -> None:
    event, project = occasion.event, occasion.project
    if event.session_id and event.transcript:
        path = join_path(event.cwd or project.checkout, expanduser(event.transcript))
        remember_transcript(occasion.context, project, event.session_id, abspath(path))
