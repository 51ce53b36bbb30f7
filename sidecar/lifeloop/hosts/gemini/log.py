"""Gemini CLI's chats: `chats/session-*.jsonl`, with its sub-agents' in `chats/<session>/`.

A row is written again, under the same id, whenever it changes.
"""

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from glob import escape, glob, iglob
from itertools import chain, pairwise

import msgspec
from msgspec import Raw, Struct, field

from lifeloop.formats.jsonl import Gap, load, opening_records, records_and_gaps, text_field
from lifeloop.hosts.conversation import NotTyped, Rewound, Said, Talk, stamped
from lifeloop.hosts.gemini import talk
from lifeloop.hosts.json_hooks import whole_plan
from lifeloop.hosts.log_contract import (
    ABSENT,
    Events,
    Log,
    LogFormat,
    Opening,
    PathGuard,
    ToolEnd,
    ToolUse,
    text_of,
)
from lifeloop.storage.files import read_text, unusable
from lifeloop.system.paths import expanduser, join_path, realpath, spelled
from lifeloop.system.shell import USUAL_SHELL
from lifeloop_protocol.errors import LifeloopError
from lifeloop_protocol.evidence import ForeignId, Outcome
from lifeloop_protocol.opaque import without_half_pairs

_ABOUT_A_CALL = re.compile(rb'"toolCalls"')
_AFTER_A_SUMMARY = "Got it. Thanks for the additional context"
_BUILT_IN_SUB_AGENTS_TASK = "Your task is to do a deep investigation of the codebase to find all"
_MAX_WHOLE_CHAT_BYTES = 2**25
# These are the tool's own: a command that exits with 3 is a "success".
_OUTCOMES: dict[str, Outcome] = {"success": "succeeded", "error": "failed", "cancelled": "failed"}


class _Header(Struct, rename="camel"):
    session_id: ForeignId
    # The SHA-256 of the folder that the host was started in.
    project_hash: str
    start_time: str | None = None


class _Response(Struct, gc=False):
    output: object = ""
    error: object = ""


class _FunctionResponse(Struct, gc=False):
    response: _Response


class _Part(Struct, gc=False, rename="camel"):
    function_response: _FunctionResponse | None = None


class _Call(Struct, gc=False):
    id: str
    name: str
    args: Raw = ABSENT
    status: str = ""
    timestamp: str | None = None
    result: list[_Part] | None = None

    def text(self) -> str:
        answers = (part.function_response for part in self.result or ())
        return next(
            (str(each.response.output or each.response.error) for each in answers if each), ""
        )


class _Row(Struct, gc=False, rename="camel"):
    id: str = ""
    type: str = ""
    timestamp: str | None = None
    tool_calls: list[_Call] | None = None
    content: Raw = ABSENT
    # What the screen showed, where the model was sent something else.
    display_content: Raw = ABSENT
    settings: Raw = field(default=ABSENT, name="$set")
    rewind_to: str = field(default="", name="$rewindTo")


class _WholeChat(_Header, rename="camel"):
    """Earlier versions keep a chat as one JSON value."""

    messages: list[_Row] = []
    kind: object = None

    def is_sub_agents(self) -> bool:
        """Those lie beside the user's, with the same id, and at first nothing marked them."""
        task = text_of(self.messages[0].content) if self.messages else ""
        return self.kind == "subagent" or task.startswith(_BUILT_IN_SUB_AGENTS_TASK)


class _Conversation:
    """Turns a chat's rows into talk."""

    def __init__(self) -> None:
        self._has_settings = self._is_copying = False
        self._last_typed = self._last_sent = ""

    def read(self, row: _Row, following: _Row | None) -> Iterator[Talk]:
        """A compression copies the rows that it keeps. Only a new row has a `$set` right after."""
        self._has_settings |= bool(row.settings)
        self._is_copying &= bool(row.type)
        if row.rewind_to:
            yield Rewound(row.rewind_to)
        text = "" if self._is_copying else text_of(row.content)
        if not text.strip():
            return
        if row.type == "gemini":
            yield Said("reply", text, row.id, row.timestamp)
        elif row.type == "user" and self._has_settings and following and not following.settings:
            self._is_copying = True
            if text_of(following.content).startswith(_AFTER_A_SUMMARY):
                yield Said("summary", text, row.id, row.timestamp)
        elif row.type == "user":
            yield self._in_the_users_name(row, talk.typed_words(text) or "")

    def _in_the_users_name(self, row: _Row, sent: str) -> Talk:
        typed = talk.typed_words(text_of(row.display_content)) or sent
        # A hook's reason for going on is shown as the prompt that began the turn.
        if not sent or (typed == self._last_typed and sent not in (typed, self._last_sent)):
            return NotTyped(sent)
        self._last_typed, self._last_sent = typed, sent
        return Said("prompt", typed, row.id, row.timestamp, sent_as=sent)


class GeminiLog(Log):
    def __init__(self, path: str, session_id: str, chats: str, start_folder: str | None) -> None:
        self.path, self.session_id = path, session_id
        self._chats = chats
        self._start_folder = start_folder

    def events(self, start: int = 0, *, with_talk: bool = False) -> Events:
        is_sub_agents = os.path.dirname(self.path) != self._chats
        rows: Iterable[_Row | Gap]
        if self.path.endswith(".json"):
            chat = _whole_chat(self.path)
            rows, is_sub_agents = chat.messages, is_sub_agents or chat.is_sub_agents()
        else:
            rows = records_and_gaps(self.path, _Row, _ABOUT_A_CALL, start)
        conversation = _Conversation()
        for row, following in pairwise(chain(rows, [Gap()])):
            if isinstance(row, Gap):
                yield row
                continue
            if with_talk and not is_sub_agents:
                yield from conversation.read(row, following if type(following) is _Row else None)
            for call in row.tool_calls or ():
                yield from self._use_and_end(call, row)
                if with_talk and call.status == "success":
                    yield from _told_by(call, is_sub_agents=is_sub_agents)

    def _use_and_end(self, call: _Call, row: _Row) -> Iterator[ToolUse | ToolEnd]:
        is_shell = call.name == talk.SHELL_TOOL
        folder = self._start_folder if is_shell else None
        if is_shell and (named := text_field(call.args, "dir_path")):
            folder = join_path(folder or "", named)
        yield ToolUse(call.id, call.name, call.args, is_shell, row.timestamp, folder, USUAL_SHELL)
        if outcome := _OUTCOMES.get(call.status):
            output = call.text()
            if is_shell and outcome == "succeeded":
                outcome, output = talk.shell_result(output)
            # A message's calls are all stamped when the last has ended. That one may have
            # changed a file, so the others are dated to the message itself.
            at = call.timestamp if row.tool_calls and call is row.tool_calls[-1] else row.timestamp
            encoded = Raw(msgspec.json.encode(output))
            yield ToolEnd(call.id, outcome, encoded, at, has_run=call.status == "success")

    def opening(self) -> Opening:
        folder = os.path.dirname(self.path)
        root = self.session_id if folder == self._chats else os.path.basename(folder)
        header = _header_of(self.path)
        at = header.start_time if header else None
        return Opening(root, self._start_folder, at, talk.is_scripted(self._chats, root))

    def children(self, guard: PathGuard) -> list[Log]:
        paths = glob(f"{escape(self._chats)}/{escape(self.session_id)}/*.jsonl")
        return [
            GeminiLog(path, _stem(path), self._chats, self._start_folder)
            for path in sorted(map(guard, paths))
        ]


def _stem(path: str) -> str:
    return os.path.basename(path).removesuffix(".jsonl")


def _told_by(call: _Call, *, is_sub_agents: bool) -> Iterator[Talk]:
    if call.name in talk.TELLING_TOOLS:
        said = talk.said_by_call(call.name, call.id, load(call.args), call.text())
        yield from stamped(said, call.timestamp)
    elif call.name == "write_todos" and not is_sub_agents:
        match load(call.args):
            case {"todos": todos} if plan := whole_plan(todos, "description"):
                yield plan


def _start_folder(chats: str, header: _Header, guesses: Collection[str]) -> str | None:
    """No row names a folder. A file beside `chats/` may, and the header vouches for it."""
    with suppress(OSError, LifeloopError):
        folder = (read_text(f"{os.path.dirname(chats)}/.project_root", 2**16) or "").strip()
        for spelling in chain(_spellings(folder), guesses):
            if hashlib.sha256(os.fsencode(spelling)).hexdigest() == header.project_hash:
                return spelled(spelling)
    return None


def _spellings(folder: str) -> Iterator[str]:
    """On Windows that file is in lower case, and the hash is of the folder as it was spelled."""
    yield folder
    if folder[1:3] == ":\\":
        on_disk = realpath(folder).replace("/", "\\")
        yield from (on_disk, folder[0] + on_disk[1:])


def _whole_chat(path: str) -> _WholeChat:
    text = read_text(path, _MAX_WHOLE_CHAT_BYTES) or ""
    try:
        return msgspec.json.decode(without_half_pairs(text.encode()), type=_WholeChat)
    except (ValueError, RecursionError) as error:
        raise unusable(path, f"It is no chat of Gemini CLI ({error})") from None


def _header_of(path: str) -> _Header | None:
    if os.path.basename(path).startswith("session-") and path.endswith(".json"):
        with suppress(LifeloopError):
            return _whole_chat(path)
    return next(opening_records(path, _Header), None)


def _open(path: str, session_id: str, guesses: Collection[str] = ()) -> Log | None:
    header = _header_of(path)
    if header is None:
        return None
    chats = os.path.dirname(path)
    if os.path.basename(os.path.dirname(chats)) == "chats":  # It is a sub-agent's.
        chats = os.path.dirname(chats)
    return GeminiLog(path, header.session_id, chats, _start_folder(chats, header, guesses))


def _find(folders: Collection[str]) -> Iterator[Log]:
    top = escape(os.environ.get("GEMINI_CLI_HOME") or expanduser("~"))
    for path in iglob(f"{top}/.gemini/tmp/*/chats/**/*.json*", recursive=True):
        with suppress(OSError):
            if log := _open(spelled(path), "", folders):
                yield log


LOG_FORMAT = LogFormat(_open, _find)
