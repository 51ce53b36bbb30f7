"""Answers one hook event of Claude Code or Codex."""

import os
from contextlib import suppress

import msgspec
from msgspec import Struct

from lifeloop.core.context import Context
from lifeloop.evidence.known_transcripts import remember_transcript
from lifeloop.notebook.brief import has_notebook
from lifeloop.notebook.handlers.handoff import write_handoff
from lifeloop.project.locate import find_project
from lifeloop_protocol.errors import LifeloopError
from lifeloop_protocol.evidence import ForeignId
from lifeloop_protocol.method import Path, invalid_params
from lifeloop_protocol.notebook.views import WriteHandoff
from lifeloop_protocol.resume import Resume

# A host gives SessionEnd as little as 1.5 s in all.
LOCK_WAIT_S = 0.4
EVENTS = ("SessionStart", "PreCompact", "SessionEnd")


class _Event(Struct):
    hook_event_name: str
    cwd: Path | None = None
    session_id: ForeignId | None = None
    transcript_path: str | None = None


def answer_event(context: Context, encoded: bytes, spec: str) -> object:
    """What to print, if anything."""
    try:
        event = msgspec.json.decode(encoded, type=_Event)
    except (ValueError, RecursionError) as error:
        raise invalid_params(error) from None
    if event.hook_event_name not in EVENTS:
        return None
    context.patience_s = LOCK_WAIT_S
    project = find_project(event.cwd)
    if event.session_id and event.transcript_path:
        with suppress(LifeloopError, OSError, ValueError):  # The brief matters more.
            path = os.path.join(
                event.cwd or project.checkout, os.path.expanduser(event.transcript_path)
            )
            remember_transcript(context, project, event.session_id, os.path.abspath(path))
    if event.hook_event_name == "SessionStart":
        from lifeloop.resume.routes import resume

        brief = resume(
            context, Resume(project=project.checkout, spec=spec, session_id=event.session_id)
        )
        return {
            "hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": brief.text}
        }
    request = WriteHandoff(project=project.checkout, spec=spec, last_session_id=event.session_id)
    if has_notebook(context, project, spec):
        write_handoff(context, request)
    return None
