"""What the hook does at each moment of a session.

An action gives the JSON value to reply with, if any. Each imports what it needs only when it is
sure to need it, because the host waits for every prompt and every command.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from lifeloop.agents.occasion import Occasion
from lifeloop.agents.scratch import editing
from lifeloop.agents.session_notes import MAX_REMEMBERED, SessionNotes
from lifeloop.hosts.hook_contract import Moment, ShellCall
from lifeloop.notebook import watching
from lifeloop.routing.invoke import call_method
from lifeloop.system.paths import abspath
from lifeloop_protocol.errors import LifeloopError

if TYPE_CHECKING:
    from lifeloop_protocol.resume import Brief, Kind

MAX_CLAIMS_NAMED = 10
_changes_folder = re.compile(r"(?i)\b(?:cd|chdir|pushd|popd|sl|(?:set|push|pop)-location)\b").search


def brief_for(occasion: Occasion, kinds: "tuple[Kind, ...] | None" = None) -> "Brief":
    from lifeloop_protocol.resume import RESUME, Resume

    request = Resume(
        project=occasion.project.checkout,
        spec=occasion.spec,
        session_id=occasion.event.session_id,
        agent_id=occasion.agent_id,
        kinds=kinds,
        max_chars=occasion.dialect.max_context_chars,
        max_bytes=occasion.dialect.max_context_bytes,
    )
    return call_method(occasion.context, RESUME, request)


def _record_prompt(occasion: Occasion) -> None:
    event = occasion.event
    if event.session_id and event.prompt:
        from lifeloop.journal.recording import record_prompt

        record_prompt(occasion.context, occasion.project, event.session_id, event.prompt)


def _announce_call(occasion: Occasion) -> None:
    event = occasion.event
    if event.session_id and event.our_tool_call:
        from lifeloop.agents.announcements import announce

        announce(occasion.context, occasion.project, event.our_tool_call, event.session_id)


def _record_tool(occasion: Occasion) -> None:
    context, event = occasion.context, occasion.event
    if not (event.session_id and (event.plan or event.shell_call)):
        return
    from lifeloop.journal.recording import record_command, record_plan

    if event.plan and not event.sub_agent_id:  # A sub-agent's list is not the session's plan.
        record_plan(context, occasion.project, event.session_id, event.plan)
    if event.shell_call:
        call = _with_its_folder(occasion, event.shell_call)
        try:
            record_command(context, occasion.project, event.session_id, call)
        finally:  # A damaged journal need not cost a proof.
            _prove_steps(occasion, event.session_id, call)


def _with_its_folder(occasion: Occasion, call: ShellCall) -> ShellCall:
    """The event says where the shell is now. If the line moved it, it began where it was before."""
    if call.cwd:
        return call
    if _changes_folder(call.command):
        return replace(call, cwd=occasion.previous_cwd or occasion.project.checkout)
    return replace(call, cwd=abspath(occasion.event.cwd or "."))


def _prove_steps(occasion: Occasion, session_id: str, call: ShellCall) -> None:
    if call.outcome == "failed":
        return
    for keeper in occasion.checkouts:
        if plan_ids := watching.plans_awaiting(keeper, occasion.spec, call.command):
            from lifeloop.routing.neighbours import NEIGHBOURS

            seen = watching.SeenCall(call, session_id, worked_in=occasion.project)
            watching.prove_by(NEIGHBOURS, occasion.context, keeper, occasion.spec, plan_ids, seen)


def _brief_sub_agent(occasion: Occasion) -> object:
    brief = brief_for(occasion, kinds=("requirement", "prompt"))
    return occasion.dialect.add_context(occasion.event, brief.text) if brief.items else None


def _end_turn(occasion: Occasion) -> object:
    event = occasion.event
    if event.session_id and event.turn_began_with:
        from lifeloop.journal.recording import retract_stop_reason

        with suppress(LifeloopError, OSError):  # A damaged journal need not cost the reminder.
            retract_stop_reason(
                occasion.context, occasion.project, event.session_id, event.turn_began_with
            )
    return _send_back_if_unproven(occasion)


def _send_back_if_unproven(occasion: Occasion) -> object:
    """Refuse a stop, once for each step that this session has claimed and not proven."""
    context, event = occasion.context, occasion.event
    if event.was_sent_back or event.sub_agent_id or not context.settings.sends_back:
        return None
    if not event.session_id:
        return None
    claims = [
        claim
        for keeper in occasion.checkouts
        for claim in watching.unproven_claims(context, keeper, occasion.spec)
        if claim.may_be_of(event.session_id, since_epoch_s=occasion.started_at_epoch_s)
    ]
    if not claims:
        return None
    with editing(context, SessionNotes, event.session_id) as notes:
        claims = [claim for claim in claims if claim.key not in notes.reminded_of]
        notes.reminded_of += [claim.key for claim in claims]
        del notes.reminded_of[: -max(MAX_REMEMBERED, len(claims))]
    if not claims:
        return None
    lines = [
        "Lifeloop: this is claimed as done, but its command has not passed since.",
        *(f"- {claim.describe()}" for claim in claims[:MAX_CLAIMS_NAMED]),
        "Run each command on its own; a pass proves its step. If one cannot pass, set the step back"
        " to in_progress and tell the user.",
    ]
    return occasion.dialect.send_back(event, "\n".join(lines))


def _write_handoff(occasion: Occasion) -> None:
    for project in occasion.checkouts:
        if watching.has_notebook(project, occasion.spec):
            from lifeloop_protocol.notebook.views import HANDOFF, WriteHandoff

            request = WriteHandoff(
                project=project.checkout,
                spec=occasion.spec,
                last_session_id=occasion.event.session_id,
            )
            call_method(occasion.context, HANDOFF, request)


ACTIONS: dict[Moment, Callable[[Occasion], object]] = {
    "prompt": _record_prompt,
    "before_our_tool": _announce_call,
    "after_tool": _record_tool,
    "sub_agent_start": _brief_sub_agent,
    "stop": _end_turn,
    "before_compaction": _write_handoff,
    "session_end": _write_handoff,
}
