"""Reads the ends of the hosts' logs, for what no event brings and what a hook has missed."""

import os
from itertools import islice

from lifeloop.agents.actions import SessionEvent
from lifeloop.core.binding import Named
from lifeloop.hosts.catalog import HOSTS, log_format_of
from lifeloop.hosts.log_contract import Log
from lifeloop.journal import writing
from lifeloop.journal.sessions import editing_session, latest_sessions, read_session
from lifeloop.project.locate import Project

# As a session starts, this many of those before it are caught up, in case their hosts were killed.
_MAX_EARLIER_SESSIONS = 3
_MAX_RECORDS_READ = 50
# As a session starts there is seldom anything to catch up on, and the host is waiting.
_catch_up = Named("lifeloop.journal.catching_up.catch_up")
_recorder = Named("lifeloop.journal.recording.Recorder")


def hear_own_log(at: SessionEvent) -> None:
    context, session_id = at.context, at.event.session_id
    session = read_session(context, session_id)
    log = _open(at.host, session.transcripts.get(at.project.repository), session.session_id)
    # What waits must be stored first, or the log's copy of it would be taken for news.
    if not (log and session_id) or at.event.sub_agent_id or writing.waiting(context):
        return
    if recorder := at.recorder:
        _catch_up(recorder, log, session)
        return
    # With the journal off the log is passed over, and so is not read once it is on again.
    with editing_session(context, session_id) as session:
        session.heard_to = session.off_until = {log.path: log.extent().size}


def hear_earlier_logs(at: SessionEvent) -> None:
    context, repository = at.context, at.project.repository
    if not context.settings.keeps_journal or writing.waiting(context):
        return
    earlier = (
        each
        for each in islice(latest_sessions(context), _MAX_RECORDS_READ)
        if each.repository == repository and each.session_id != at.event.session_id
    )
    for found in list(islice(earlier, _MAX_EARLIER_SESSIONS)):
        log = _open(found.host, found.transcripts.get(repository), found.session_id)
        if log is None or found.heard_to.get(log.path, 0) == log.extent().size:
            continue
        project, is_scripted = Project(found.last_in, repository), log.opening().is_scripted
        recorder = _recorder.function(
            context, project, found.session_id, is_scripted=is_scripted, is_past=True
        )
        _catch_up(recorder, log, found)


def _open(host: str, path: str | None, session_id: str) -> Log | None:
    if host in HOSTS and path and os.path.isfile(path):
        return log_format_of(host).open(path, session_id)
    return None
