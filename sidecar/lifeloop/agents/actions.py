"""What the hook does at each moment of a session. An action gives the JSON to reply with, if any.

The host waits for each event, so the journal's writer and the notebook's readers load on first use.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from lifeloop.agents.session_ties import announce
from lifeloop.core.context import Context
from lifeloop.hosts.catalog import hooks_of
from lifeloop.hosts.hook_contract import HookDialect, HookEvent, HookRequest, Moment
from lifeloop.journal.sessions import MAX_REMEMBERED, editing_session
from lifeloop.notebook.watching import has_notebook, plans_awaiting
from lifeloop.project.locate import Project
from lifeloop.routing import call_method
from lifeloop.shell.call import Call
from lifeloop_protocol.errors import LifeloopError
from lifeloop_protocol.notebook.common import InNotebook
from lifeloop_protocol.notebook.views import HANDOFF, WriteHandoff
from lifeloop_protocol.resume import RESUME, Brief, Kind, Resume

if TYPE_CHECKING:
    from lifeloop.journal.recording import Recorder

MAX_CLAIMS_NAMED = 10
_changes_folder = re.compile(r"(?i)\b(?:cd|chdir|pushd|popd|sl|(?:set|push|pop)-location)\b").search


class SessionEvent(Struct, frozen=True, kw_only=True):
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
    # The name under which the session works on the project's goals, if it does.
    agent_id: str | None = None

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
        if self.context.settings.keeps_journal and self.event.session_id:
            from lifeloop.journal.recording import Recorder

            return Recorder(
                self.context,
                self.project,
                self.event.session_id,
                is_scripted=self.event.is_scripted,
            )
        return None

    def notebook_in(self, checkout: Project) -> InNotebook:
        return InNotebook(project=checkout.checkout, spec=self.request.spec)


def brief_for(at: SessionEvent, kinds: tuple[Kind, ...] | None = None) -> Brief:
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
    brief = brief_for(at)
    notice = f"Lifeloop gave the agent a brief of {len(brief.text):,} characters."
    notice += " `lifeloop memory` shows what it remembers."
    return at.dialect.add_context(at.event, brief.text, notice if brief.items else "")


def _record_said(at: SessionEvent) -> None:
    said = [each for each in at.event.said if each.text.strip()]
    if at.event.sub_agent_id:  # Its words are no part of the user's conversation.
        said = [each for each in said if each.kind == "edit"]
    if said and (recorder := at.recorder):
        entries = (recorder.said(each, at.request.at_epoch_s) for each in said)
        recorder.record(*entries, rewound_to=at.event.rewound_to)


def _announce_call(at: SessionEvent) -> None:
    if at.event.session_id and at.event.our_tool_call:
        announce(at.context, at.project, at.event.our_tool_call, at.event.session_id)


def _record_tool(at: SessionEvent) -> None:
    event = at.event
    _record_said(at)
    recorder = at.recorder if event.plan or event.shell_call else None
    # A sub-agent's list is not the session's plan.
    if recorder and event.plan and not event.sub_agent_id:
        recorder.change_plan(event.plan, at.request.at_epoch_s)
    if event.session_id and event.shell_call:
        call = _with_its_folder(at, event.shell_call)
        try:
            if recorder:
                recorder.record(recorder.call(call))
        finally:  # A damaged journal need not cost a proof.
            if call.outcome != "failed":
                _prove_steps(at, call)


def _with_its_folder(at: SessionEvent, call: Call) -> Call:
    """The event says where the shell is now. If the line moved it, it began where it was before."""
    if call.cwd:
        return call
    if _changes_folder(call.command):
        return replace(call, cwd=at.previous_cwd or at.project.checkout)
    return replace(call, cwd=at.event.cwd or at.request.folder)


def _prove_steps(at: SessionEvent, call: Call) -> None:
    for checkout in at.checkouts:
        if plan_ids := plans_awaiting(checkout, at.request.spec, call.command):
            from lifeloop.notebook.unasked import prove_steps

            prove_steps(at.context, at.notebook_in(checkout), plan_ids, call, at.project)


def _brief_sub_agent(at: SessionEvent) -> object:
    brief = brief_for(at, kinds=("pin", "requirement", "prompt"))
    return at.dialect.add_context(at.event, brief.text, "") if brief.items else None


def _end_turn(at: SessionEvent) -> object:
    with suppress(LifeloopError, OSError):  # A damaged journal need not cost the reminder.
        _record_said(at)
        if at.event.turn_began_with and (recorder := at.recorder):
            recorder.retract_stop_reason(at.event.turn_began_with)
    return _send_back_if_unproven(at)


def _send_back_if_unproven(at: SessionEvent) -> object:
    """Refuse a stop, once for each step that this session has claimed and not proven."""
    context, event = at.context, at.event
    if event.was_sent_back or event.sub_agent_id or not context.settings.sends_back:
        return None
    plans = {each: plans_awaiting(each, at.request.spec) for each in at.checkouts}
    if not (event.session_id and any(plans.values())):
        return None
    from lifeloop.notebook.unasked import claims_in

    claims = [
        claim
        for checkout, plan_ids in plans.items()
        for claim in claims_in(context, at.notebook_in(checkout), plan_ids)
        if claim.may_be_of(event.session_id, since_epoch_s=at.started_at_epoch_s)
    ]
    if not claims:
        return None
    with editing_session(context, event.session_id) as session:
        claims = [claim for claim in claims if claim.key not in session.reminded_of]
        session.reminded_of += [claim.key for claim in claims]
        del session.reminded_of[: -max(MAX_REMEMBERED, len(claims))]
    if not claims:
        return None
    lines = [
        "Lifeloop: this is claimed as done, but its command has not passed since.",
        *(f"- {claim.describe()}" for claim in claims[:MAX_CLAIMS_NAMED]),
        "Run each command on its own; a pass proves its step. If one cannot pass, set the step back"
        " to in_progress and tell the user.",
    ]
    return at.dialect.send_back(event, "\n".join(lines))


def _write_handoff(at: SessionEvent) -> None:
    for checkout in at.checkouts:
        if has_notebook(checkout, at.request.spec):
            request = WriteHandoff(
                project=checkout.checkout, spec=at.request.spec, last_session_id=at.event.session_id
            )
            call_method(at.context, HANDOFF, request)


ACTIONS: dict[Moment, Callable[[SessionEvent], object]] = {
    "prompt": _record_said,
    "before_our_tool": _announce_call,
    "after_tool": _record_tool,
    "sub_agent_start": _brief_sub_agent,
    "stop": _end_turn,
    "before_compaction": _write_handoff,
    "after_compaction": _record_said,
    "session_end": _write_handoff,
}
