"""Claude Code's transcripts: `<session>.jsonl`, with its sub-agents' in a folder beside it."""

import os
import re
from collections.abc import Iterator
from glob import escape, glob

from msgspec import Raw, Struct

from lifeloop.formats.jsonl import each_record, first_record, read_records
from lifeloop.hosts.log_contract import ABSENT, Log, LogFormat, PathGuard, ToolEnd, ToolUse
from lifeloop_protocol.evidence import Outcome

_SHELL_TOOLS = {"bash", "shell", "powershell"}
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


class _Record(Struct, gc=False, rename="camel"):
    message: _Message | str | None = None
    tool_use_result: _Details | str | list[Raw] | None = None
    timestamp: str | None = None
    type: str = ""
    is_meta: object = False
    is_compact_summary: object = False


class _Origin(Struct, rename="camel"):
    session_id: str = ""


def _outcome(block: _Block, details: object) -> Outcome:
    if block.is_error:
        return "failed"
    if type(details) is _Details:
        if details.interrupted or details.return_code_interpretation:
            return "failed"
        if details.background_task_id or details.status == "async_launched":
            return "unknown"
    return "succeeded"


def _is_prompt(record: _Record) -> bool:
    """Claude Code also files tool results and its own notes under the user's name."""
    if record.type != "user" or record.is_meta or record.is_compact_summary:
        return False
    if not isinstance(record.message, _Message):
        return False
    content = record.message.content
    return not isinstance(content, list) or all(block.type != "tool_result" for block in content)


class ClaudeLog:
    def __init__(self, path: str, session_id: str, *, is_sub_agent: bool = False) -> None:
        self.path, self.session_id = path, session_id
        self._is_sub_agent = is_sub_agent

    def events(self) -> Iterator[ToolUse | ToolEnd]:
        in_background = set()
        for records in read_records(self.path, _Record):
            for record in records:
                message = record.message
                if type(message) is not _Message or type(message.content) is not list:
                    continue
                for block in message.content:
                    if block.type == "tool_result":
                        outcome = _outcome(block, record.tool_use_result)
                        if outcome == "succeeded" and (
                            block.tool_use_id in in_background
                            or _SAYS_BACKGROUND(memoryview(block.content))
                        ):
                            outcome = "unknown"
                        yield ToolEnd(block.tool_use_id, outcome, block.content, record.timestamp)
                    elif block.type == "tool_use" and block.id:
                        if _ASKS_FOR_BACKGROUND(memoryview(block.input)):
                            in_background.add(block.id)
                        is_shell = block.name.lower() in _SHELL_TOOLS
                        yield ToolUse(block.id, block.name, block.input, is_shell)

    def count_prompts(self) -> int:
        return sum(_is_prompt(record) for record in each_record(self.path, _Record))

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
            if (first := first_record(guard(path), _Origin)) and first.session_id in owners
        ]
        paths = sorted(map(guard, nested + beside))
        return [ClaudeLog(path, self.session_id, is_sub_agent=True) for path in paths]


LOG_FORMAT = LogFormat(ClaudeLog)
