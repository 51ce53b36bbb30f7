"""Notes the truth about a shell call as it ends: what ran, how it went, and on which files."""

import re

from msgspec.structs import replace

from lifeloop.agents.actions import SessionEvent
from lifeloop.core.binding import Named
from lifeloop.journal.recording import Recorder
from lifeloop.notebook.watching import may_prove_a_step, plans_awaiting
from lifeloop.shell.call import Call
from lifeloop.shell.checks import verdict_of
from lifeloop.shell.programs import could_run

_changes_folder = re.compile(r"(?i)\b(?:cd|chdir|pushd|popd|sl|(?:set|push|pop)-location)\b").search
# Most calls are no check, and do without these.
_with_its_files = Named("lifeloop.proof.runs.with_its_files")
_prove_steps = Named("lifeloop.notebook.unasked.prove_steps")


def note_call(at: SessionEvent, call: Call) -> None:
    call, checkout = replace(_with_its_folder(at, call), was_seen=True), at.project
    needed_in = [
        each for each in at.checkouts if may_prove_a_step(each, at.request.spec, call.command)
    ]
    if at.context.settings.keeps_journal and (needed_in or _is_a_check(at, call)):
        call, checkout = _with_its_files(at.context, at.project, call)
    try:
        if at.context.settings.keeps_journal:
            recorder = Recorder(
                at.context, checkout, call.session_id, is_scripted=at.event.is_scripted
            )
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
    if _changes_folder(call.command):
        return replace(call, cwd=at.previous_cwd or at.project.checkout)
    return replace(call, cwd=at.event.cwd or at.request.folder)


def _is_a_check(at: SessionEvent, call: Call) -> bool:
    """Whether it runs tests or a linter, or may be what a held todo requires."""
    return (
        any(could_run(call.command, command) for held in at.leases for command in held.commands)
        or verdict_of(call, call.command, call.cwd or at.project.checkout) is not None
    )
