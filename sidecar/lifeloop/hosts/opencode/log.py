"""OpenCode's sessions, which all lie in one SQLite database. It is only ever opened to read."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec import Raw, Struct

from lifeloop.formats.jsonl import Gap, without_half_pairs
from lifeloop.hosts.log_contract import (
    ABSENT,
    Extent,
    Log,
    LogEvent,
    LogFormat,
    PathGuard,
    ToolEnd,
    ToolUse,
)
from lifeloop.hosts.opencode.hooks import SHELL, SHELL_TOOL, outcome_of
from lifeloop.storage.files import open_regular, unusable
from lifeloop.system.paths import join_path
from lifeloop_protocol.errors import NotFound
from lifeloop_protocol.evidence import MAX_LOG_LINE_BYTES, Outcome

_SQLITE_HEADER = b"SQLite format 3\0"
_BUSY_WAIT_S = 1
# Rows have no offsets. So that a reader can ask for a session's end, each counts as this long.
_PART_BYTES = 1024

# The parts of a session and of its sub-agents. Choosing among them reads only indexes.
_PART_IDS = """
    WITH RECURSIVE family(id) AS (
        VALUES (:session) UNION SELECT session.id FROM session, family WHERE parent_id = family.id
    )
    SELECT rowid FROM part WHERE session_id IN family
"""
_EXTENT = f"""
    SELECT (SELECT count(*) FROM ({_PART_IDS})), coalesce(max(time_updated), 0)
    FROM part WHERE rowid IN ({_PART_IDS} ORDER BY rowid DESC LIMIT 256)
"""
_PARTS = f"""
    SELECT substr(CAST(data AS BLOB), 1, {MAX_LOG_LINE_BYTES}), directory
    FROM part CROSS JOIN session ON session.id = session_id
    WHERE part.rowid IN ({_PART_IDS} ORDER BY rowid LIMIT -1 OFFSET :skipped)
    ORDER BY part.rowid
"""
# What the host or a plugin says in the user's name is marked as synthetic.
_PROMPT_COUNT = """
    SELECT count(DISTINCT message.id) FROM message JOIN part ON message_id = message.id
    WHERE message.session_id = :session AND CASE
        WHEN json_valid(message.data) AND json_extract(message.data, '$.role') = 'user'
            AND json_valid(part.data)
        THEN json_extract(part.data, '$.type') = 'text'
            AND json_extract(part.data, '$.synthetic') IS NOT 1
    END
"""


class _Times(Struct, gc=False):
    start: float | None = None
    end: float | None = None


class _Metadata(Struct, gc=False):
    exit: object = "absent"


class _State(Struct, gc=False):
    status: str = ""
    input: Raw = ABSENT
    output: Raw = ABSENT
    error: Raw = ABSENT
    metadata: _Metadata | None = None
    time: _Times | None = None


class _Part(Struct, gc=False, rename={"call_id": "callID"}):
    call_id: str = ""
    tool: str = ""
    state: _State | None = None


class _ShellInput(Struct, gc=False):
    workdir: str | None = None


class OpenCodeLog:
    """One session. Its sub-agents' calls are read with its own, in the order that they began."""

    lag_s = 0.0

    def __init__(self, path: str, session_id: str) -> None:
        self.path, self.session_id = path, session_id

    def exists(self) -> bool:
        return bool(list(self._rows("SELECT 1 FROM session WHERE id = :session")))

    def extent(self) -> Extent:
        [(count, updated_ms)] = self._rows(_EXTENT)
        return Extent(count * _PART_BYTES, updated_ms / 1000)

    def events(self, start: int = 0) -> Iterator[LogEvent]:
        for data, directory in self._rows(_PARTS, skipped=start // _PART_BYTES):
            part = _decode(data or b"")
            if part is None:
                yield Gap()
            elif part.state:
                yield from _events_of_call(part, part.state, directory)

    def count_prompts(self) -> int:
        [(count,)] = self._rows(_PROMPT_COUNT)
        return int(count)

    def children(self, guard: PathGuard) -> list[Log]:
        return []

    def _rows(self, query: str, **values: object) -> Iterator[Any]:
        path = quote(os.fsencode(self.path), safe="/:")
        address = f"file:///{path.removeprefix('/')}?mode=ro"
        try:
            with closing(sqlite3.connect(address, timeout=_BUSY_WAIT_S, uri=True)) as database:
                yield from database.execute(query, {"session": self.session_id, **values})
        except sqlite3.Error as error:
            raise unusable(
                self.path, f"It cannot be read as OpenCode's database: {error}"
            ) from None


def _decode(data: bytes) -> _Part | None:
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(without_half_pairs(data), type=_Part)
    return None


def _events_of_call(part: _Part, state: _State, directory: str) -> Iterator[LogEvent]:
    is_shell, times = part.tool == SHELL_TOOL, state.time or _Times()
    if is_shell:
        with suppress(ValueError, RecursionError):
            if workdir := msgspec.json.decode(state.input, type=_ShellInput).workdir:
                directory = join_path(directory, workdir)
    yield ToolUse(part.call_id, part.tool, state.input, is_shell, times.start, directory, SHELL)
    if state.status == "error":
        yield ToolEnd(part.call_id, "failed", state.error, times.end)
    elif state.status == "completed":  # It says so of a command that exits with 3, too.
        exit_status = (state.metadata or _Metadata()).exit
        outcome: Outcome = outcome_of(exit_status) if is_shell else "succeeded"
        yield ToolEnd(part.call_id, outcome, state.output, times.end)


def _open(path: str, session_id: str) -> Log | None:
    with open_regular(path) as file:
        if file.read(len(_SQLITE_HEADER)) != _SQLITE_HEADER:
            return None
    log = OpenCodeLog(path, session_id)
    if not log.exists():
        reason = f"OpenCode's database has no session {session_id}. Give the id, which starts ses_"
        raise NotFound(reason, field="session_id")
    return log


LOG_FORMAT = LogFormat(_open)
