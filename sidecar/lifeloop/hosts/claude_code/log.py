"""Claude Code's transcripts: `<session>.jsonl`, with its sub-agents' in a folder beside it."""

import os
import re
from collections.abc import Collection, Iterator
from glob import escape, glob, iglob

from msgspec import Raw, Struct

from lifeloop.formats.jsonl import Gap, each_record, opening_records, records_and_gaps
from lifeloop.hosts.claude_code.rows import Block, Conversation, Details, Message, Row, WholeRow
from lifeloop.hosts.log_contract import Events, Log, LogFormat, Opening, PathGuard, ToolEnd, ToolUse
from lifeloop.system.paths import expanduser, spelled
from lifeloop.system.shell import Shell
from lifeloop_protocol.evidence import Outcome

_ABOUT_A_CALL = re.compile(rb'"(?:tool_use|tool_result|call-started)"')
_SHELL_TOOLS: dict[str, Shell] = {"bash": "sh", "shell": "sh", "powershell": "powershell"}
# A sub-agent's records often lack the details, so a background call is also known by these.
_ASKS_FOR_BACKGROUND = re.compile(rb'"run_in_background":\s*true').search
_SAYS_BACKGROUND = re.compile(rb'"Command [^"\\]{0,99}background').match
_SAYS_REFUSED = re.compile(
    rb'"(?:The user does|<tool_use_error>|Permission |PreToolUse:|\[Request interrupted'
    rb"|Claude requested permission|This command requires approval)"
).match


class _Origin(Struct, rename="camel"):
    type: str = ""
    session_id: str = ""
    message: Message | str | None = None
    cwd: str | None = None
    timestamp: str | None = None
    entrypoint: str = ""
    forked_from: object = None
    request_session_id: object = None
    is_sidechain: object = False


def _end(block: Block, record: Row, cwd: str | None, is_in_background: bool) -> ToolEnd:
    details = record.tool_use_result if type(record.tool_use_result) is Details else Details()
    outcome: Outcome = "succeeded"
    if block.is_error or details.interrupted or details.return_code_interpretation:
        outcome = "failed"
    elif (
        is_in_background
        or details.background_task_id
        or details.status == "async_launched"
        or record.executed_input  # A hook rewrote the line, and the log has not the one that ran.
        or _SAYS_BACKGROUND(memoryview(block.content))
    ):
        outcome = "unknown"
    return ToolEnd(
        block.tool_use_id,
        outcome,
        block.content,
        record.timestamp,
        cwd,
        hid_failure=bool(details.hidden_run_failure),
        has_run=not (block.is_error and _SAYS_REFUSED(memoryview(block.content))),
        branch=record.git_branch or "",
    )


def _use(call_id: str, name: str, given: Raw, record: Row) -> ToolUse:
    shell = _SHELL_TOOLS.get(name.lower())
    return ToolUse(call_id, name, given, bool(shell), record.timestamp, record.cwd, shell or "sh")


class ClaudeLog(Log):
    # Measured at up to 44 ms on an idle machine.
    lag_s = 0.3

    def __init__(self, path: str, session_id: str, *, is_sub_agent: bool = False) -> None:
        self.path, self.session_id = path, session_id
        self._is_sub_agent = is_sub_agent

    def events(self, start: int = 0, *, with_talk: bool = False) -> Events:
        in_background = set()
        conversation = Conversation(is_whole=not start)
        under_way: dict[str, ToolUse] = {}
        # An earlier call of the same message may have moved the shell, so a call begins where the
        # last record before its result left it.
        cwd = None
        shape = WholeRow if with_talk else Row
        for record in records_and_gaps(self.path, shape, _ABOUT_A_CALL, start):
            if isinstance(record, Gap):
                yield record
                continue
            if type(record) is WholeRow:
                yield from conversation.read(record, under_way)
            message = record.message
            if type(message) is Message and type(message.content) is list:
                for block in message.content:
                    if block.type == "tool_result":
                        under_way.pop(block.tool_use_id, None)
                        yield _end(block, record, cwd, block.tool_use_id in in_background)
                    elif block.type == "tool_use" and block.id:
                        if _ASKS_FOR_BACKGROUND(memoryview(block.input)):
                            in_background.add(block.id)
                        use = under_way[block.id] = _use(block.id, block.name, block.input, record)
                        yield use
                cwd = record.cwd or cwd
            elif record.type == "call-started":
                yield _use(record.tool_use_id, str(record.name), record.input, record)

    def opening(self) -> Opening:
        first = next((row for row in each_record(self.path, _Origin) if row.cwd), _Origin())
        rows = opening_records(self.path, _Origin)
        return Opening(
            session_id=first.session_id if first.is_sidechain else self.session_id,
            folder=first.cwd,
            at=first.timestamp,
            is_scripted=first.entrypoint.startswith("sdk-"),
            is_fork=any(row.forked_from or row.request_session_id for row in rows),
        )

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
        has_content = isinstance(record.message, Message) and record.message.content is not None
        if has_content or (record.session_id and record.type):
            return ClaudeLog(path, session_id)
    return None


def _find(folders: Collection[str]) -> Iterator[Log]:
    top = escape(os.environ.get("CLAUDE_CONFIG_DIR") or expanduser("~/.claude"))
    for pattern in ("*.jsonl", "*/subagents/**/agent-*.jsonl"):
        for path in iglob(f"{top}/projects/*/{pattern}", recursive=True):
            yield ClaudeLog(spelled(path), os.path.basename(path).removesuffix(".jsonl"))


LOG_FORMAT = LogFormat(_open, _find)
