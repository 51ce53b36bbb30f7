"""OpenCode's sessions, which all lie in one SQLite database. It is only ever opened to read."""

import os
import re
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from lifeloop.formats.jsonl import Gap, load
from lifeloop.hosts.conversation import Rewound, Said, Talk, answers_to, paths_in_patch
from lifeloop.hosts.hook_contract import HookRequest
from lifeloop.hosts.json_hooks import whole_plan
from lifeloop.hosts.log_contract import (
    ABSENT,
    Extent,
    Log,
    LogEvent,
    LogFormat,
    Opening,
    PathGuard,
    ToolEnd,
    ToolUse,
    plan_in,
    text_of,
)
from lifeloop.hosts.opencode.hooks import SHELL, SHELL_TOOL, database_path, log_id_of, outcome_of
from lifeloop.hosts.templates import Templates
from lifeloop.storage.files import open_regular, unusable
from lifeloop.system.paths import expanduser, join_path
from lifeloop_protocol.errors import NotFound
from lifeloop_protocol.evidence import MAX_LOG_LINE_BYTES, Outcome
from lifeloop_protocol.opaque import without_half_pairs

T = TypeVar("T")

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
# Only what was said needs each part's message, and each session's own row.
_PARTS_WITH_TALK = f"""
    SELECT substr(CAST(part.data AS BLOB), 1, {MAX_LOG_LINE_BYTES}), directory, message_id,
        part.session_id = :session, CAST(message.data AS BLOB)
    FROM part CROSS JOIN session ON session.id = part.session_id
        LEFT JOIN message ON message.id = message_id
    WHERE part.rowid IN ({_PART_IDS} ORDER BY rowid LIMIT -1 OFFSET :skipped)
    ORDER BY part.rowid
"""
_EDITING_TOOLS = ("write", "edit", "multiedit", "apply_patch", "patch")
_BEFORE_A_REASON = "with the following feedback: "
_PLAN_APPROVED = r"The plan at (.+) has been approved"


class _Times(Struct, gc=False):
    start: float | None = None
    end: float | None = None


class _Metadata(Struct, gc=False):
    exit: object = "absent"
    answers: object = None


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
    type: str = ""
    text: Raw = ABSENT
    synthetic: object = False


class _Created(Struct, gc=False):
    created: int = 0


class _Message(Struct, gc=False):
    role: str = ""
    time: _Created | None = None
    summary: object = None


class _Revert(Struct, rename={"message_id": "messageID"}):
    message_id: str


class _Rule(Struct):
    permission: str
    action: str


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

    def events(self, start: int = 0, *, with_talk: bool = False) -> Iterator[LogEvent]:
        query = _PARTS_WITH_TALK if with_talk else _PARTS
        conversation = _Conversation(self.opening()) if with_talk else None
        for data, directory, *message in self._rows(query, skipped=start // _PART_BYTES):
            part = _decode(data, _Part)
            if part is None:
                yield Gap()
                continue
            if conversation:
                yield from conversation.read(part, directory, *message)
            if part.state:
                yield from _events_of_call(part, part.state, directory)
        # What `/undo` took back stays in the database until the next prompt.
        if with_talk and (undone := _decode(self._own_row().get("revert"), _Revert)):
            yield Rewound(undone.message_id)

    def opening(self) -> Opening:
        row = self._own_row()
        # A run that has no screen is forbidden to ask questions.
        rules = _decode(row.get("permission"), list[_Rule]) or []
        return Opening(
            session_id=self.session_id,
            folder=row.get("directory"),
            at=row.get("time_created"),
            is_scripted=_Rule("question", "deny") in rules,
        )

    def _own_row(self) -> dict[str, Any]:
        """Its columns differ between versions."""
        rows = self._rows("SELECT * FROM session WHERE id = :session")
        return next(iter(map(dict, list(rows))), {})

    def others(self) -> "list[Log]":
        rows = self._rows("SELECT id FROM session WHERE parent_id IS NULL")
        return [OpenCodeLog(self.path, session_id) for (session_id,) in rows]

    def children(self, guard: PathGuard) -> list[Log]:
        return []

    def _rows(self, query: str, **values: object) -> Iterator[Any]:
        path = quote(os.fsencode(self.path), safe="/:")
        address = f"file:///{path.removeprefix('/')}?mode=ro"
        try:
            with closing(sqlite3.connect(address, timeout=_BUSY_WAIT_S, uri=True)) as database:
                database.row_factory = sqlite3.Row
                yield from database.execute(query, {"session": self.session_id, **values})
        except sqlite3.Error as error:
            raise unusable(
                self.path, f"It cannot be read as OpenCode's database: {error}"
            ) from None


def _decode(data: bytes | str | None, kind: type[T]) -> T | None:
    with suppress(ValueError, RecursionError):
        encoded = data.encode() if isinstance(data, str) else data or b""
        return msgspec.json.decode(without_half_pairs(encoded), type=kind)
    return None


class _Conversation:
    """Turns a session's parts, given in order, into talk."""

    def __init__(self, opening: Opening) -> None:
        self._is_scripted = opening.is_scripted
        config = os.environ.get("XDG_CONFIG_HOME") or expanduser("~/.config")
        tops = f"{config}/opencode", f"{opening.folder}/.opencode"
        self._templates = Templates(*(f"{top}/command{s}" for top in tops for s in ("", "s")))
        self._message_id = ""

    def read(
        self, part: _Part, directory: str, message_id: str, is_own: bool, data: bytes | None
    ) -> Iterator[Talk]:
        if part.state:
            for each in _told_by_call(part, part.state, directory):
                if type(each) is Said:
                    each.at = (part.state.time or _Times()).end
                if is_own or (type(each) is Said and each.kind == "edit"):
                    yield each
        elif is_own and part.type == "text" and (message := _decode(data, _Message)):
            yield from self._text(part, directory, message_id, message)

    def _text(self, part: _Part, directory: str, key: str, message: _Message) -> Iterator[Talk]:
        at = message.time.created if message.time else 0
        said = Said("reply", text_of(part.text), log_id_of(at) if at else key, at, key=key)
        if message.role != "user":
            yield replace(said, kind="summary" if message.summary is True else "reply")
        elif part.synthetic:  # The host or a plugin says this in the user's name.
            stored = re.match(_PLAN_APPROVED, said.text)
            plan = plan_in(join_path(directory, stored[1])) if stored else ""
            yield replace(said, kind="approved_plan", text=plan)
        elif key != self._message_id:
            self._message_id = key
            # `opencode run` puts quotes around its argument.
            if self._is_scripted and re.fullmatch(r'(?s)".*"', said.text):
                said.text = said.text[1:-1].replace('\\"', '"')
            yield replace(
                said, kind="prompt", text=self._templates.as_typed(said.text), sent_as=said.text
            )


def _told_by_call(part: _Part, state: _State, directory: str) -> Iterator[Talk]:
    if state.status == "error":
        reason = text_of(state.error).partition(_BEFORE_A_REASON)[2]
        command = ToolUse("", "", state.input, part.tool == SHELL_TOOL).command()
        yield Said("refusal", reason, part.call_id, question=command.text if command else part.tool)
    if state.status != "completed" or part.tool not in (*_EDITING_TOOLS, "question", "todowrite"):
        return
    match load(state.input), (state.metadata or _Metadata()).answers:
        case {"filePath": str(path)}, _:
            yield Said("edit", join_path(directory, path), part.call_id)
        case {"patchText": str(patch)}, _:
            for path in paths_in_patch(patch):
                yield Said("edit", join_path(directory, path), f"{part.call_id} {path}")
        case {"questions": list(questions)}, list(answers):
            asked = (each.get("question") if type(each) is dict else "" for each in questions)
            yield from answers_to(part.call_id, zip(asked, answers, strict=False))
        case {"todos": todos}, _ if plan := whole_plan(todos, "content"):
            yield plan


def _events_of_call(part: _Part, state: _State, directory: str) -> Iterator[LogEvent]:
    is_shell, times = part.tool == SHELL_TOOL, state.time or _Times()
    if is_shell:
        with suppress(ValueError, RecursionError):
            if workdir := msgspec.json.decode(state.input, type=_ShellInput).workdir:
                directory = join_path(directory, workdir)
    yield ToolUse(part.call_id, part.tool, state.input, is_shell, times.start, directory, SHELL)
    if state.status == "error":
        yield ToolEnd(part.call_id, "failed", state.error, times.end, has_run=False)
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


def _find(folders: Collection[str]) -> Iterator[Log]:
    path = database_path(HookRequest(event=b"", at_epoch_s=0, folder="", variables={**os.environ}))
    return iter(OpenCodeLog(path, "").others() if os.path.exists(path) else [])


LOG_FORMAT = LogFormat(_open, _find)
