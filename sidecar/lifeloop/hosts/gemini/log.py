"""Gemini CLI's chats: `chats/session-*.jsonl`, with its sub-agents' in `chats/<session>/`.

A row is written again, under the same id, whenever it changes.
"""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from glob import escape, glob
from itertools import pairwise

import msgspec
from msgspec import Raw, Struct, field

from lifeloop.formats.jsonl import Gap, each_record, opening_records, records_and_gaps
from lifeloop.hosts.gemini.hooks import SHELL_TOOL, shell_result, typed_words
from lifeloop.hosts.log_contract import (
    ABSENT,
    Log,
    LogEvent,
    LogFormat,
    PathGuard,
    Time,
    ToolEnd,
    ToolUse,
)
from lifeloop.storage.files import read_text
from lifeloop.system.paths import join_path, realpath, spelled
from lifeloop.system.shell import USUAL_SHELL
from lifeloop_protocol.errors import LifeloopError
from lifeloop_protocol.evidence import ForeignId, Outcome

_ABOUT_A_CALL = re.compile(rb'"toolCalls"')
# These are the tool's own: a command that exits with 3 is a "success".
_OUTCOMES: dict[str, Outcome] = {"success": "succeeded", "error": "failed", "cancelled": "failed"}


class _Header(Struct, rename="camel"):
    session_id: ForeignId
    # The SHA-256 of the folder that the host was started in.
    project_hash: str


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


class _Message(Struct, gc=False, rename="camel"):
    timestamp: str | None = None
    tool_calls: list[_Call] | None = None


class _ShellArguments(Struct, gc=False):
    dir_path: str | None = None


class _Text(Struct, gc=False):
    text: str = ""


class _Row(Struct, gc=False):
    type: str = ""
    content: list[_Text] | str = ""
    settings: Raw = field(default=ABSENT, name="$set")

    def is_typed(self) -> bool:
        if self.type != "user":
            return False
        parts = [_Text(self.content)] if isinstance(self.content, str) else self.content
        return typed_words("".join(part.text for part in parts)) is not None


class GeminiLog:
    lag_s = 0.0

    def __init__(self, path: str, session_id: str, chats: str, start_folder: str | None) -> None:
        self.path, self.session_id = path, session_id
        self._chats = chats
        self._start_folder = start_folder

    def events(self, start: int = 0) -> Iterator[LogEvent]:
        for message in records_and_gaps(self.path, _Message, _ABOUT_A_CALL, start):
            if isinstance(message, Gap):
                yield message
                continue
            calls = message.tool_calls or []
            for call in calls:
                is_shell = call.name == SHELL_TOOL
                folder = self._folder_of(call) if is_shell else None
                yield ToolUse(
                    call.id, call.name, call.args, is_shell, message.timestamp, folder, USUAL_SHELL
                )
                if call.status in _OUTCOMES:
                    # A message's calls are all stamped when the last has ended. That one may have
                    # changed a file, so the others are dated to the message itself.
                    yield _end(call, call.timestamp if call is calls[-1] else message.timestamp)

    def _folder_of(self, call: _Call) -> str | None:
        with suppress(ValueError, RecursionError):
            if folder := msgspec.json.decode(call.args, type=_ShellArguments).dir_path:
                return join_path(self._start_folder or "", folder)
        return self._start_folder

    def count_prompts(self) -> int:
        """A compression copies the rows that it keeps. Only a new row has a `$set` right after."""
        rows = pairwise(each_record(self.path, _Row))
        return sum(bool(following.settings) and row.is_typed() for row, following in rows)

    def children(self, guard: PathGuard) -> list[Log]:
        paths = glob(f"{escape(self._chats)}/{escape(self.session_id)}/*.jsonl")
        return [
            GeminiLog(path, _stem(path), self._chats, self._start_folder)
            for path in sorted(map(guard, paths))
        ]


def _stem(path: str) -> str:
    return os.path.basename(path).removesuffix(".jsonl")


def _end(call: _Call, at: Time) -> ToolEnd:
    outcome, output = _OUTCOMES[call.status], call.text()
    if call.name == SHELL_TOOL and outcome == "succeeded":
        outcome, output = shell_result(output)
    return ToolEnd(call.id, outcome, Raw(msgspec.json.encode(output)), at)


def _start_folder(chats: str, header: _Header) -> str | None:
    """No row names a folder. A file beside `chats/` does, and the header vouches for it."""
    with suppress(OSError, LifeloopError):
        folder = (read_text(f"{os.path.dirname(chats)}/.project_root", 2**16) or "").strip()
        for spelling in _spellings(folder):
            if hashlib.sha256(spelling.encode()).hexdigest() == header.project_hash:
                return spelled(spelling)
    return None


def _spellings(folder: str) -> Iterator[str]:
    """On Windows that file is in lower case, and the hash is of the folder as it was spelled."""
    yield folder
    if folder[1:3] == ":\\":
        on_disk = realpath(folder).replace("/", "\\")
        yield from (on_disk, folder[0] + on_disk[1:])


def _open(path: str, session_id: str) -> Log | None:
    header = next(opening_records(path, _Header), None)
    if header is None:
        return None
    chats = os.path.dirname(path)
    if os.path.basename(os.path.dirname(chats)) == "chats":  # It is a sub-agent's.
        chats = os.path.dirname(chats)
    return GeminiLog(path, header.session_id, chats, _start_folder(chats, header))


LOG_FORMAT = LogFormat(_open)
