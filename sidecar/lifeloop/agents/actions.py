"""What the hook does at each moment of a session. An action gives the JSON to reply with, if any.

The host waits for each event, so the journal's writer and the notebook's readers load on first use.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from lifeloop.agents.session_ties import Caller, announce
from lifeloop.core.binding import Named
from lifeloop.core.context import Context
from lifeloop.formats.markdown import code_span
from lifeloop.hosts.catalog import hooks_of
from lifeloop.hosts.hook_contract import HookDialect, HookEvent, HookRequest, Moment
from lifeloop.journal.sessions import MAX_REMEMBERED, HeldLease, editing_session
from lifeloop.notebook.watching import has_notebook, may_prove_a_step, plans_awaiting
from lifeloop.project.locate import Project
from lifeloop.routing import call_method
from lifeloop.shell.call import Call
from lifeloop.shell.programs import could_run
from lifeloop_protocol.errors import LifeloopError
from lifeloop_protocol.notebook.common import InNotebook
from lifeloop_protocol.resume import RESUME, Brief, Kind, Resume

if TYPE_CHECKING:
    from lifeloop.journal.recording import Recorder

_MAX_CLAIMS_NAMED = 10
_CHANGES_FOLDER = r"(?i)\b(?:cd|chdir|pushd|popd|sl|(?:set|push|pop)-location)\b"
_verdict_of = Named("lifeloop.shell.checks.verdict_of")
_with_its_files = Named("lifeloop.proof.runs.with_its_files")
_prove_steps = Named("lifeloop.notebook.unasked.prove_steps")
_claims_in = Named("lifeloop.notebook.unasked.claims_in")
_still_held = Named("lifeloop.work.watching.still_held")
_note_session_end = Named("lifeloop.work.watching.note_session_end")


class SessionEvent(Struct, kw_only=True):
    """One hook event, with all that is known of its session."""

    context: Context
    request: HookRequest
    host: str
    event: HookEvent
    # The checkout that the session is in now, and the one that it began in.
    project: Project
    started_in: Project
    started_at_epoch_s: float
    # Where the shell was before this event, if that is known.
    previous_cwd: str | None = None
    # Whether it is being answered again, since the first reply was lost.
    is_repeat: bool = False
    # The name under which the session works on the project's goals, if it does.
    agent_id: str | None = None
    # The leases that it and its sub-agents have taken. Some may be over.
    leases: tuple[HeldLease, ...] = ()
    # What the host need not wait for.
    afterwards: list[Callable[[], None]] = []

    @property
    def dialect(self) -> HookDialect:
        return hooks_of(self.host)

    @property
    def checkouts(self) -> list[Project]:
        """Those whose notebooks may hold the session's plans."""
        return list(dict.fromkeys([self.project, self.started_in]))

    @property
    def recorder(self) -> "Recorder | None":
        """None if the journal is off, or the event names no session."""
        session_id = self.event.session_id
        if not (self.context.settings.keeps_journal and session_id):
            return None
        from lifeloop.journal.recording import Recorder

        return Recorder(self.context, self.project, session_id, is_scripted=self.event.is_scripted)

    def notebook_in(self, checkout: Project) -> InNotebook:
        return InNotebook(project=checkout.checkout, spec=self.request.spec)


def _brief_for(at: SessionEvent, kinds: tuple[Kind, ...] | None = None) -> Brief:
    request = Resume(
        project=at.project.checkout,
        spec=at.request.spec,
        session_id=at.event.session_id,
        agent_id=at.agent_id,
        kinds=kinds,
        max_chars=at.dialect.max_context_chars,
        max_bytes=at.dialect.max_context_bytes,
    )
    return call_method(at.context, RESUME, request)


def give_brief(at: SessionEvent) -> object:
    """The reply that opens a context. The person is told, since the model's context is theirs."""
    brief = _brief_for(at)
    notice = f"Lifeloop gave the agent a brief of {len(brief.text):,} characters."
    notice += " `lifeloop memory` shows what it remembers."
    return at.dialect.add_context(at.event, brief.text, notice if brief.items else "")


def _record_said(at: SessionEvent) -> None:
    said = [each for each in at.event.said if each.text.strip()]
    if at.event.sub_agent_id:  # Its words are no part of the user's conversation.
        said = [each for each in said if each.kind == "edit"]
    if said and (recorder := at.recorder):
        for number, each in enumerate(said):
            each.key = each.key or each.log_id or f"{at.request.event_id} {number}"
        entries = (recorder.said(each, at.request.at_epoch_s) for each in said)
        recorder.record(*entries, rewound_to=at.event.rewound_to)


def _announce_call(at: SessionEvent) -> None:
    if at.event.session_id and at.event.our_tool_call:
        caller = Caller(at.event.session_id, at.host, at.event.sub_agent_id, at.project.checkout)
        announce(at.context, at.project, at.event.our_tool_call, caller, at.request.at_epoch_s)


def _record_tool(at: SessionEvent) -> None:
    event = at.event
    _record_said(at)
    # A sub-agent's list is not the session's plan.
    if event.plan and not event.sub_agent_id and (recorder := at.recorder):
        recorder.change_plan(event.plan, at.request.at_epoch_s)
    if event.session_id and event.shell_call:
        _note_call(at, event.shell_call)


def _note_call(at: SessionEvent, call: Call) -> None:
    """Note the truth about a shell call as it ends: what ran, how it went, and on which files."""
    call, checkout = replace(_with_its_folder(at, call), was_seen=True), at.project
    needed_in = [
        each for each in at.checkouts if may_prove_a_step(each, at.request.spec, call.command)
    ]
    if at.context.settings.keeps_journal and (needed_in or _is_a_check(at, call)):
        call, checkout = _with_its_files(at.context, at.project, call)
    try:
        if recorder := replace(at, project=checkout).recorder:
            recorder.record(recorder.call(call))
    finally:  # A damaged journal need not cost a proof.
        if not call.went_wrong:
            for each in needed_in:
                if plan_ids := plans_awaiting(each, at.request.spec, call.command):
                    _prove_steps(at.context, at.notebook_in(each), plan_ids, call, at.project)


def _with_its_folder(at: SessionEvent, call: Call) -> Call:
    """The event says where the shell is now. If the line moved it, it began where it was before."""
    if call.cwd:
        return call
    if re.search(_CHANGES_FOLDER, call.command):
        return replace(call, cwd=at.previous_cwd or at.project.checkout)
    return replace(call, cwd=at.event.cwd or at.request.folder)


def _is_a_check(at: SessionEvent, call: Call) -> bool:
    """Whether it runs tests or a linter, or may be what a held todo requires."""
    return (
        any(could_run(call.command, command) for held in at.leases for command in held.commands)
        or _verdict_of(call, call.command, call.cwd or at.project.checkout) is not None
    )


def _brief_sub_agent(at: SessionEvent) -> object:
    brief = _brief_for(at, kinds=("pin", "requirement", "prompt"))
    return at.dialect.add_context(at.event, brief.text, "") if brief.items else None


def _end_turn(at: SessionEvent) -> object:
    with suppress(LifeloopError, OSError):  # A damaged journal need not cost the reminder.
        _record_said(at)
        if at.event.turn_began_with and (recorder := at.recorder):
            recorder.retract_stop_reason(at.event.turn_began_with)
    event = at.event
    if event.was_sent_back or event.sub_agent_id or not at.context.settings.sends_back:
        return None
    reasons = [*_unproven_steps(at), *_held_todos(at)] if event.session_id else []
    return at.dialect.send_back("\n".join(reasons)) if reasons else None


def _unproven_steps(at: SessionEvent) -> list[str]:
    """The lines that send an agent back for the steps which it has claimed and not proven."""
    claims = {
        claim.key: claim
        for checkout in at.checkouts
        if (plan_ids := plans_awaiting(checkout, at.request.spec))
        for claim in _claims_in(at.context, at.notebook_in(checkout), plan_ids)
        if claim.may_be_of(at.event.session_id, since_epoch_s=at.started_at_epoch_s)
    }
    if not (keys := _not_yet_reminded_of(at, list(claims))):
        return []
    return [
        "Lifeloop: this is claimed as done, but its command has not passed since.",
        *(f"- {claims[key].describe()}" for key in keys[:_MAX_CLAIMS_NAMED]),
        "Run each command on its own; a pass proves its step. If one cannot pass, set the step back"
        " to in_progress and tell the user.",
    ]


def _held_todos(at: SessionEvent) -> list[str]:
    """The same for the todos that it holds. A sub-agent may still be at work on its own."""
    lines = {}
    for held in at.leases:
        if held.is_sub_agents or (held.was_sent_back and not at.is_repeat):
            continue
        with suppress(LifeloopError, OSError):
            if (text := _still_held(at.context, held)) is not None:
                lines[held.token] = f"- {held.todo_id} of {held.goal_id}: {code_span(text)}"
    if not lines:
        return []
    with editing_session(at.context, at.event.session_id or "") as session:
        for held in session.leases:
            held.was_sent_back |= held.token in lines
    return [
        "Lifeloop: you still hold this todo, and nobody else can take it.",
        *list(lines.values())[:_MAX_CLAIMS_NAMED],
        "Finish and complete it; or release it with a note of where you got to; or, if you need"
        " a person, ask with todo_ask.",
    ]


def _not_yet_reminded_of(at: SessionEvent, keys: list[str]) -> list[str]:
    """An agent is sent back once for each thing."""
    if keys and not at.is_repeat:
        with editing_session(at.context, at.event.session_id or "") as session:
            keys = [key for key in keys if key not in session.reminded_of]
            session.reminded_of += keys
            del session.reminded_of[: -max(MAX_REMEMBERED, len(keys))]
    return keys


def _write_handoff(at: SessionEvent) -> None:
    from lifeloop_protocol.notebook.views import HANDOFF, WriteHandoff

    for checkout in at.checkouts:
        if has_notebook(checkout, at.request.spec):
            request = WriteHandoff(
                project=checkout.checkout, spec=at.request.spec, last_session_id=at.event.session_id
            )
            call_method(at.context, HANDOFF, request)


def _end_session(at: SessionEvent) -> None:
    with suppress(LifeloopError, OSError):  # A busy goal need not cost the handoff.
        for held in at.leases:
            _note_session_end(at.context, held)
    _write_handoff(at)


ACTIONS: dict[Moment, Callable[[SessionEvent], object]] = {
    "prompt": _record_said,
    "before_our_tool": _announce_call,
    "after_tool": _record_tool,
    "sub_agent_start": _brief_sub_agent,
    "stop": _end_turn,
    "before_compaction": _write_handoff,
    "after_compaction": _record_said,
    "session_end": _end_session,
}
