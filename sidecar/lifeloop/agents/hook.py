"""Answers one hook event. The host's own words end at its dialect: here there are only moments."""

import os
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct

from lifeloop.agents.firings import note_firing
from lifeloop.agents.whereabouts import locate_session
from lifeloop.core.context import Context
from lifeloop.evidence.known_transcripts import remember_transcript
from lifeloop.hosts.catalog import hooks_of
from lifeloop.hosts.hook_contract import HookEvent, Moment
from lifeloop.project.locate import Project
from lifeloop.routing.invoke import call_method
from lifeloop_protocol.errors import LifeloopError

# A host may give the end of a session as little as 1.5 s in all.
LOCK_WAIT_S = 0.4


class _Occasion(Struct, frozen=True):
    """An event, and where it happened."""

    context: Context
    event: HookEvent
    project: Project
    started_in: Project
    spec: str


def answer_event(context: Context, host: str, encoded: bytes, spec: str) -> object:
    """The JSON value to print, or None if there is nothing to say."""
    dialect = hooks_of(host)
    event = dialect.read_event(encoded)
    if event is None:
        return None
    context.patience_s = LOCK_WAIT_S
    whereabouts = locate_session(context, event)
    occasion = _Occasion(context, event, whereabouts.now_in, whereabouts.started_in, spec)
    with suppress(LifeloopError, OSError, ValueError):  # The brief matters more.
        _note_transcript(occasion)
        note_firing(context, occasion.project, host, event.name)
    text = _ACTIONS[event.moment](occasion) if event.moment in _ACTIONS else None
    return None if text is None else dialect.add_context(event, text)


def _note_transcript(occasion: _Occasion) -> None:
    event, project = occasion.event, occasion.project
    if event.session_id and event.transcript:
        path = os.path.join(event.cwd or project.checkout, os.path.expanduser(event.transcript))
        remember_transcript(occasion.context, project, event.session_id, os.path.abspath(path))


def _give_brief(occasion: _Occasion) -> str:
    from lifeloop_protocol.resume import RESUME, Resume

    request = Resume(
        project=occasion.project.checkout, spec=occasion.spec, session_id=occasion.event.session_id
    )
    return call_method(occasion.context, RESUME, request).text


def _write_handoff(occasion: _Occasion) -> None:
    from lifeloop.notebook.brief import has_notebook
    from lifeloop_protocol.notebook.views import HANDOFF, WriteHandoff

    for project in {occasion.project, occasion.started_in}:
        if has_notebook(occasion.context, project, occasion.spec):
            request = WriteHandoff(
                project=project.checkout,
                spec=occasion.spec,
                last_session_id=occasion.event.session_id,
            )
            call_method(occasion.context, HANDOFF, request)


# What to do at each moment. An action gives the text to add to the model's context, if any.
_ACTIONS: dict[Moment, Callable[[_Occasion], str | None]] = {
    "session_start": _give_brief,
    "before_compaction": _write_handoff,
    "session_end": _write_handoff,
}
