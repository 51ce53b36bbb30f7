"""Finds a session's log, and walks it with its sub-agents' logs."""

import os
from collections import deque
from collections.abc import Iterator

from msgspec import Raw, Struct

from lifeloop.core.context import Context
from lifeloop.evidence.claude import ClaudeLog
from lifeloop.evidence.codex import CodexLog
from lifeloop.evidence.crewhaus import CrewhausLog
from lifeloop.evidence.events import ABSENT, Log
from lifeloop.evidence.known_transcripts import remembered_transcript
from lifeloop.formats.jsonl import first_record
from lifeloop.formats.session_ids import is_native_id
from lifeloop.project.locate import Project
from lifeloop.storage.files import fenced
from lifeloop_protocol.errors import NotFound, printable

MAX_DEPTH = 8


class _Shape(Struct):
    kind: Raw = ABSENT
    payload: Raw = ABSENT


class Sessions(Struct):
    """Where one project's logs are. `root` holds `sessions/`, and for a tenant every log."""

    context: Context
    project: Project
    root: str
    is_tenant: bool = False
    default_session_id: str | None = None

    def fence(self, path: str) -> str:
        return fenced(self.root if self.is_tenant else "/", path)

    def open(self, session_id: str | None, transcript: str | None) -> Log:
        if not transcript:
            session_id = session_id or self.default_session_id
            transcript = self._locate(session_id)
        path = self.fence(os.path.expanduser(transcript))
        if not os.path.isfile(path):
            raise NotFound(f"There is no session log at {transcript}", field="transcript")
        session_id = session_id or printable(os.path.basename(path).removesuffix(".jsonl"))
        shape = first_record(path, _Shape) or _Shape()
        if shape.payload:
            return CrewhausLog(path, session_id) if shape.kind else CodexLog(path)
        return ClaudeLog(path, session_id)

    def _locate(self, session_id: str | None) -> str:
        if session_id is None:
            raise NotFound("Name the session: give session_id or transcript", field="session_id")
        if is_native_id(session_id):
            return f"{self.root}/sessions/{session_id}.jsonl"
        if transcript := remembered_transcript(self.context, self.project, session_id):
            return transcript
        reason = (
            f"No log is known for session {session_id} in this project. Check the id, or give"
            " its transcript to the lifeloop command"
        )
        raise NotFound(reason, field="session_id")

    def walk(self, root: Log) -> Iterator[tuple[Log, tuple[str, ...]]]:
        """Each log once, breadth first, with the ids of the sessions from the root down to it."""
        queue: deque[tuple[Log, tuple[str, ...]]] = deque([(root, (root.session_id,))])
        seen = {root.path}
        while queue:
            log, lineage = queue.popleft()
            yield log, lineage
            for child in log.children(self.fence) if len(lineage) <= MAX_DEPTH else ():
                if child.path not in seen and os.path.isfile(child.path):
                    seen.add(child.path)
                    queue.append((child, (*lineage, child.session_id)))
