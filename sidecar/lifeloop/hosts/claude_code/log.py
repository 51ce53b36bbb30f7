"""Claude Code's transcripts: `<session>.jsonl`, with its sub-agents' in a folder beside it."""

import os
import re
from collections.abc import Iterator
from glob import escape, glob

from msgspec import Raw, Struct

from lifeloop.formats.jsonl import Gap, each_record, opening_records, records_and_gaps
from lifeloop.hosts.claude_code.hooks import typed_words
from lifeloop.hosts.log_contract import (
    ABSENT,
    Log,
    LogEvent,
    LogFormat,
    PathGuard,
    ToolEnd,
    ToolUse,
)
from lifeloop.system.shell import Shell
from lifeloop_protocol.evidence import Outcome

_ABOUT_A_CALL = re.compile(rb'"(?:tool_use|tool_result|call-started)"')
_SHELL_TOOLS: dict[str, Shell] = {"bash": "sh", "shell": "sh", "powershell": "powershell"}
# A sub-agent's records often lack the details, so a background call is also known by these.
_ASKS_FOR_BACKGROUND = re.compile(rb'"run_in_background":\s*true').search
_SAYS_BACKGROUND = re.compile(rb'"Command [^"\\]{0,99}background').match


class _Block(Struct, gc=False):
    type: str = ""
    id: str = ""
    name: str = "unknown"
    input: Raw = ABSENT
    tool_use_id: str = ""
    content: Raw = ABSENT
    is_error: object = False


class _Message(Struct, gc=False):
    content: list[_Block] | str | None = None


class _Details(Struct, gc=False, rename="camel"):
    interrupted: object = False
    # Set when a non-zero exit is not counted as an error, as for grep's "No matches found".
    return_code_interpretation: object = None
    background_task_id: object = None
    status: object = None
    hidden_run_failure: object = None


_NO_DETAILS = _Details()


class _Record(Struct, gc=False, rename="camel"):
    message: _Message | str | None = None
    tool_use_result: _Details | str | list[Raw] | None = None
    timestamp: str | None = None
    type: str = ""
    # Where the shell stood when the record was written.
    cwd: str | None = None
    # A `call-started` record is written at once, and the call's other records some time later.
    tool_use_id: str = ""
    name: object = None
    input: Raw = ABSENT


class _Origin(Struct, rename="camel"):
    type: str = ""
    session_id: str = ""
    message: _Message | str | None = None


def _end(block: _Block, record: _Record, cwd: str | None, is_in_background: bool) -> ToolEnd:
    details = record.tool_use_result if type(record.tool_use_result) is _Details else _NO_DETAILS
    outcome: Outcome = "succeeded"
    if block.is_error or details.interrupted or details.return_code_interpretation:
        outcome = "failed"
    elif (
        is_in_background
        or details.background_task_id
        or details.status == "async_launched"
        or _SAYS_BACKGROUND(memoryview(block.content))
    ):
        outcome = "unknown"
    hid_failure = bool(details.hidden_run_failure)
    return ToolEnd(block.tool_use_id, outcome, block.content, record.timestamp, cwd, hid_failure)


class _Text(Struct):
    type: str = ""
    text: str = ""


class _UserMessage(Struct):
    content: list[_Text] | str


class _UserRecord(Struct, rename="camel"):
    type: str = ""
    message: _UserMessage | None = None
    uuid: str | None = None
    is_meta: object = False
    is_compact_summary: object = False
    is_sidechain: object = False


def _is_prompt(record: _UserRecord) -> bool:
    """Claude Code also files tool results, notices and sub-agents' tasks under the user's name."""
    if record.type != "user" or record.message is None:
        return False
    if record.is_meta or record.is_compact_summary or record.is_sidechain:
        return False
    content = record.message.content
    if isinstance(content, str):
        return typed_words(content) is not None
    if any(block.type == "tool_result" for block in content):
        return False
    return any(block.type == "image" or typed_words(block.text) for block in content)


def _use(call_id: str, name: str, given: Raw, record: _Record) -> ToolUse:
    shell = _SHELL_TOOLS.get(name.lower())
    return ToolUse(call_id, name, given, bool(shell), record.timestamp, record.cwd, shell or "sh")


class ClaudeLog:
    # Measured at up to 44 ms on an idle machine.
    lag_s = 0.3

    def __init__(self, path: str, session_id: str, *, is_sub_agent: bool = False) -> None:
        self.path, self.session_id = path, session_id
        self._is_sub_agent = is_sub_agent

    def events(self, start: int = 0) -> Iterator[LogEvent]:
        in_background = set()
        # An earlier call of the same message may have moved the shell, so a call begins where the
        # last record before its result left it.
        cwd = None
        for record in records_and_gaps(self.path, _Record, _ABOUT_A_CALL, start):
            if isinstance(record, Gap):
                yield record
                continue
            message = record.message
            if type(message) is _Message and type(message.content) is list:
                for block in message.content:
                    if block.type == "tool_result":
                        yield _end(block, record, cwd, block.tool_use_id in in_background)
                    elif block.type == "tool_use" and block.id:
                        if _ASKS_FOR_BACKGROUND(memoryview(block.input)):
                            in_background.add(block.id)
                        yield _use(block.id, block.name, block.input, record)
                cwd = record.cwd or cwd
            elif record.type == "call-started":
                yield _use(record.tool_use_id, str(record.name), record.input, record)

    def count_prompts(self) -> int:
        prompts = filter(_is_prompt, each_record(self.path, _UserRecord))
        # A resumed session may write its records again.
        return len({record.uuid or number for number, record in enumerate(prompts)})

    def children(self, guard: PathGuard) -> list[Log]:
        if self._is_sub_agent:
            return []
        stem = self.path.removesuffix(".jsonl")
        nested = glob(f"{escape(stem)}/subagents/**/agent-*.jsonl", recursive=True)
        # Older versions kept every session's sub-agents side by side with the sessions.
        owners = {self.session_id, os.path.basename(stem)}
        beside = [
            path
            for path in glob(f"{escape(os.path.dirname(stem))}/agent-*.jsonl")
            if (first := next(opening_records(guard(path), _Origin), None))
            and first.session_id in owners
        ]
        paths = sorted(map(guard, nested + beside))
        return [ClaudeLog(path, self.session_id, is_sub_agent=True) for path in paths]


def _open(path: str, session_id: str) -> Log | None:
    for record in opening_records(path, _Origin):
        if isinstance(record.message, _Message) and record.message.content is not None:
            return ClaudeLog(path, session_id)
        if record.session_id and record.type:
            return ClaudeLog(path, session_id)
    return None


LOG_FORMAT = LogFormat(_open)
