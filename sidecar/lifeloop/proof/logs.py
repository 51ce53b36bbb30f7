"""Finds a session's log, walks it with its sub-agents' logs, and gives the calls in them."""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from lifeloop.core.context import Context
from lifeloop.formats.session_ids import is_native_id
from lifeloop.hosts.catalog import log_formats
from lifeloop.hosts.conversation import Time
from lifeloop.hosts.log_contract import ABSENT, Log, ToolEnd, ToolUse, logged_call
from lifeloop.journal.sessions import editing_session, transcript_of
from lifeloop.project.locate import Project
from lifeloop.shell.call import Call, InLog
from lifeloop.storage.files import resolve_inside, unusable
from lifeloop.system.paths import expanduser, realpath
from lifeloop_protocol.errors import NotFound, Refusal, printable
from lifeloop_protocol.evidence import RUNS_SESSION_ID

_MAX_SUB_AGENT_DEPTH = 8
_END_BYTES = 2**20


class Logs(Struct):
    """Where one project's logs are."""

    context: Context
    project: Project
    # The folder that holds `sessions/`. A tenant may read no log outside it.
    root: str
    is_tenant: bool = False
    default_session_id: str | None = None

    def open(self, session_id: str | None, transcript: str | None) -> Log:
        """The log at `transcript`, or else the one that is known for the session."""
        if not transcript:
            session_id = session_id or self.default_session_id
            transcript = self._locate(session_id)
        path = self._guard(expanduser(transcript))
        if not os.path.isfile(path):
            raise NotFound(f"There is no session log at {transcript}", field="transcript")
        session_id = session_id or printable(os.path.basename(path).removesuffix(".jsonl"))
        for log_format in log_formats():
            if log := log_format.open(path, session_id):
                return log
        if not os.path.getsize(path):
            raise NotFound(f"The session log at {transcript} is empty", field="transcript")
        problem = (
            "It is not the session log of any host that Lifeloop knows. Give the host's own file,"
            " uncompressed, and not what the host printed"
        )
        raise unusable(path, problem)

    def means_runs(self, session_id: str | None, transcript: str | None) -> bool:
        """Whether a reference is to the project's runs, and not to any session's log."""
        named = session_id or self.default_session_id or RUNS_SESSION_ID
        return named == RUNS_SESSION_ID and not (transcript or self.is_tenant)

    def remember(self, log: Log) -> None:
        """Note where a cited log is, so that a later failure in it can be noticed."""
        if self.is_tenant or is_native_id(log.session_id):
            return
        with suppress(Refusal, OSError, ValueError):  # The proof matters more.
            if not transcript_of(self.context, self.project, log.session_id):
                with editing_session(self.context, log.session_id) as session:
                    session.transcripts[self.project.repository] = log.path

    def walk(self, root: Log) -> Iterator[tuple[Log, tuple[str, ...]]]:
        """Each log once, breadth first, with the ids of the sessions from the root down to it."""
        queue: deque[tuple[Log, tuple[str, ...]]] = deque([(root, (root.session_id,))])
        seen = {root.path}
        while queue:
            log, lineage = queue.popleft()
            yield log, lineage
            if len(lineage) > _MAX_SUB_AGENT_DEPTH:
                continue
            for child in log.children(self._guard):
                if child.path not in seen and os.path.isfile(child.path):
                    seen.add(child.path)
                    queue.append((child, (*lineage, child.session_id)))

    def _guard(self, path: str) -> str:
        return resolve_inside(self.root, path) if self.is_tenant else realpath(path)

    def _locate(self, session_id: str | None) -> str:
        if session_id is None:
            raise NotFound("Name the session: give session_id or transcript", field="session_id")
        if is_native_id(session_id):
            return f"{self.root}/sessions/{session_id}.jsonl"
        if transcript := transcript_of(self.context, self.project, session_id):
            return transcript
        reason = (
            f"No log is known for session {session_id} in this project. Check the id, or give"
            " its transcript to the lifeloop command"
        )
        raise NotFound(reason, field="session_id")


def placed_call(
    use: ToolUse, end: ToolEnd | None, log: Log, lineage: tuple[str, ...], position: int
) -> Call:
    call = logged_call(use, end, log.session_id)
    call.in_log = InLog(
        tool_name=use.name,
        input=use.input,
        output=end.output if end else ABSENT,
        lineage=lineage,
        path=log.path,
        position=position,
        has_ended=end is not None,
    )
    return call


def last_calls(log: Log, count: int, *, only_its_end: bool = False) -> list[Call]:
    """The calls that were made last in a log, the latest first.

    One that has not ended is dated to the last end before it.
    """
    uses: dict[str, ToolUse] = {}
    ends: dict[str, ToolEnd] = {}
    last_end: Time = None
    for event in log.events(max(0, log.extent().size - _END_BYTES) if only_its_end else 0):
        if isinstance(event, ToolUse):
            event.at = uses[event.id].at if event.id in uses else last_end
            uses[event.id] = event
            if len(uses) > count:
                ends.pop(uses.pop(next(iter(uses))).id, None)
        elif isinstance(event, ToolEnd):
            last_end = event.at
            if event.id in uses:
                ends[event.id] = event
    placed = reversed(list(enumerate(uses.values())))
    return [placed_call(use, ends.get(use.id), log, (), at) for at, use in placed]
