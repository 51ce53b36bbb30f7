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

from lifeloop.formats.jsonl import Gap, load, text_field
from lifeloop.hosts.conversation import Rewound, Said, Talk, answers_to, paths_in_patch, stamped
from lifeloop.hosts.hook_contract import HookRequest
from lifeloop.hosts.json_hooks import whole_plan
from lifeloop.hosts.log_contract import (
    ABSENT,
    Events,
    Extent,
    Log,
    LogFormat,
    Opening,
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
# Only what was said needs each part's message.
_PARTS = f"""
    SELECT substr(CAST(part.data AS BLOB), 1, {MAX_LOG_LINE_BYTES}), directory, message_id,
        session_id = :session,
        (SELECT CAST(data AS BLOB) FROM message WHERE :with_talk AND id = message_id)
    FROM part CROSS JOIN session ON session.id = session_id
    WHERE part.rowid IN ({_PART_IDS} ORDER BY rowid LIMIT -1 OFFSET :skipped)
    ORDER BY part.rowid
"""
_EDITING_TOOLS = ("write", "edit", "multiedit", "apply_patch", "patch")
_BEFORE_A_REASON = "with the following feedback: "
_PLAN_APPROVED = r"The plan at (.+) has been approved"


class _Times(Struct, gc=False):
    """A call's start and end, or when a message was made."""

    start: float | None = None
    end: float | None = None
    created: int = 0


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


class _Message(Struct, gc=False):
    role: str = ""
    time: _Times | None = None
    summary: object = None


class _Rule(Struct):
    permission: str
    action: str


class OpenCodeLog(Log):
    """One session. Its sub-agents' calls are read with its own, in the order that they began."""

    def __init__(self, path: str, session_id: str) -> None:
        self.path, self.session_id = path, session_id

    def extent(self) -> Extent:
        """The file holds other sessions too, so its size and its time say little."""
        [(count, updated_ms)] = _rows(self.path, _EXTENT, session=self.session_id)
        return Extent(count * _PART_BYTES, updated_ms / 1000)

    def events(self, start: int = 0, *, with_talk: bool = False) -> Events:
        conversation = _Conversation(self.opening()) if with_talk else None
        place = {"session": self.session_id, "skipped": start // _PART_BYTES}
        for data, directory, *message in _rows(self.path, _PARTS, with_talk=with_talk, **place):
            part = _decode(data, _Part)
            if part is None:
                yield Gap()
                continue
            if conversation:
                yield from conversation.read(part, directory, *message)
            if part.state:
                yield from _events_of_call(part, part.state, directory)
        # What `/undo` took back stays in the database until the next prompt.
        match with_talk and load(_session_row(self.path, self.session_id).get("revert") or ""):
            case {"messageID": str(message_id)}:
                yield Rewound(message_id)

    def opening(self) -> Opening:
        row = _session_row(self.path, self.session_id)
        # A run that has no screen is forbidden to ask questions.
        rules = _decode(row.get("permission"), list[_Rule]) or []
        is_scripted = _Rule("question", "deny") in rules
        return Opening(self.session_id, row.get("directory"), row.get("time_created"), is_scripted)


def _session_row(path: str, session_id: str) -> dict[str, Any]:
    """Empty if there is no such session. The columns differ between versions."""
    rows = list(_rows(path, "SELECT * FROM session WHERE id = :session", session=session_id))
    return dict(rows[0]) if rows else {}


def _rows(path: str, query: str, **values: object) -> Iterator[Any]:
    address = f"file:///{quote(os.fsencode(path), safe='/:').removeprefix('/')}?mode=ro"
    try:
        with closing(sqlite3.connect(address, timeout=_BUSY_WAIT_S, uri=True)) as database:
            database.row_factory = sqlite3.Row
            yield from database.execute(query, values)
    except sqlite3.Error as error:
        raise unusable(path, f"It cannot be read as OpenCode's database: {error}") from None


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
            talk = _told_by_call(part, part.state, directory)
            yield from stamped(talk, (part.state.time or _Times()).end, is_sub_agents=not is_own)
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
            typed = self._templates.as_typed(said.text)
            yield replace(said, kind="prompt", text=typed, sent_as=said.text)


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


def _events_of_call(part: _Part, state: _State, directory: str) -> Events:
    is_shell, times = part.tool == SHELL_TOOL, state.time or _Times()
    if is_shell and (workdir := text_field(state.input, "workdir")):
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
    if not _session_row(path, session_id):
        reason = f"OpenCode's database has no session {session_id}. Give the id, which starts ses_"
        raise NotFound(reason, field="session_id")
    return OpenCodeLog(path, session_id)


def _find(folders: Collection[str]) -> Iterator[Log]:
    path = database_path(HookRequest(event=b"", at_epoch_s=0, folder="", variables={**os.environ}))
    if os.path.exists(path):
        for (session_id,) in _rows(path, "SELECT id FROM session WHERE parent_id IS NULL"):
            yield OpenCodeLog(path, session_id)


LOG_FORMAT = LogFormat(_open, _find)
