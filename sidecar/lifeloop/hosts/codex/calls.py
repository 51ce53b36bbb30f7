"""The records in which Codex tells of its tool calls.

A command's exit status is in an event of its own. Some versions write no such event, and then it
is only in a header above the output that the model was shown.
"""

import json
import re
from collections.abc import Iterator
from urllib.parse import unquote

from msgspec import Raw, Struct

from lifeloop.formats.jsonl import load
from lifeloop.hosts.log_contract import ABSENT, ToolEnd, ToolUse
from lifeloop.shell.programs import shell_named
from lifeloop.system.paths import join_path
from lifeloop.system.shell import USUAL_SHELL
from lifeloop_protocol.evidence import Outcome

ABOUT_A_CALL = re.compile(rb'"(?:call_id|CommandExecution)"')
_SHELL_TOOLS = ("exec_command", "shell", "shell_command", "container.exec")
# Lets the model poll a command that is still running.
_POLLING_TOOL = "write_stdin"
_EXIT_STATUS = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d+)$", re.MULTILINE)
_STILL_RUNNING = re.compile(r"^Process running with session ID (\d+)$", re.MULTILINE)
_END_OF_HEADER = re.compile(r"^Output:(?:\n|\Z)", re.MULTILINE)


class Item(Struct, gc=False):
    """A record's payload, or the item inside one."""

    type: str = ""
    id: str | None = None
    call_id: str | None = None
    name: str | None = None
    cwd: object = None
    started_at_ms: float | None = None
    arguments: Raw = ABSENT
    command: Raw = ABSENT
    changes: Raw = ABSENT
    invocation: Raw = ABSENT
    exit_code: int | None = None
    status: object = None
    success: object = None
    aggregated_output: Raw = ABSENT
    stdout: Raw = ABSENT
    output: Raw = ABSENT
    result: Raw = ABSENT
    item: "Item | None" = None
    # These tell of the conversation.
    message: Raw = ABSENT
    content: Raw = ABSENT
    text: Raw = ABSENT
    input: Raw = ABSENT
    last_agent_message: Raw = ABSENT
    phase: object = None
    role: object = None
    num_turns: int = 0


class Record(Struct, gc=False):
    type: str = ""
    payload: Item | None = None
    timestamp: str | None = None
    ordinal: int | None = None


class CallReader:
    """Turns a rollout's payloads, given in order, into calls and their ends."""

    def __init__(self) -> None:
        self.cwd: str | None = None
        # For each call whose output may still tell an exit status, the command that it is of.
        self._awaited: dict[str, str] = {}
        self._commands_by_process: dict[str, str] = {}

    def read(self, item: Item, at: str | None) -> Iterator[ToolUse | ToolEnd]:
        if item.type in ("function_call", "custom_tool_call"):
            yield self._announced(item, at)
        elif item.type == "function_call_output":
            command_id = self._awaited.pop(item.call_id or "", None)
            if command_id and isinstance(text := load(item.output), str):
                yield self._ended_by_header(command_id, text, at)
        elif item.type == "item_completed" and item.item:
            yield from self._ended_by_event(item.item, item.started_at_ms, at)
        elif item.type:
            yield from self._ended_by_event(item, None, at)
        elif isinstance(item.cwd, str):  # The session's settings, or a turn's.
            self.cwd = item.cwd

    def _announced(self, item: Item, at: str | None) -> ToolUse:
        call_id, name = item.call_id or "", item.name or "unknown"
        arguments = arguments_of(item) if name in (*_SHELL_TOOLS, _POLLING_TOOL) else {}
        if name == _POLLING_TOOL:
            if command_id := self._commands_by_process.get(str(arguments.get("session_id"))):
                self._awaited[call_id] = command_id
        elif command := arguments.get("cmd") or arguments.get("command"):
            self._awaited[call_id] = call_id
            given = Raw(json.dumps({"command": command}))
            shell = shell_named(str(arguments.get("shell"))) or USUAL_SHELL
            folder = self._folder(arguments.get("workdir"))
            return ToolUse(call_id, "shell", given, True, at, folder, shell)
        return ToolUse(call_id, name, item.arguments, at=at)

    def _folder(self, named: object) -> str | None:
        if not isinstance(named, str) or not named:
            return self.cwd
        if named.startswith("file://"):
            path = unquote(named.removeprefix("file://"))
            if not path.startswith("/"):  # It begins with a server's name.
                return f"//{path}"
            return path[1:] if path[2:4] == ":/" else path
        return join_path(self.cwd or "", named)

    def _ended_by_header(self, command_id: str, text: str, at: str | None) -> ToolEnd:
        match load(text):
            case {"metadata": {"exit_code": float(status)}, "output": output}:
                return _end(command_id, status == 0, output, at)
        # Only the header counts: the command's own output could say anything.
        header, *output = _END_OF_HEADER.split(text, maxsplit=1)
        if output and (exited := _EXIT_STATUS.search(header)):
            return _end(command_id, exited[1] == "0", output[0], at)
        if output and (running := _STILL_RUNNING.search(header)):
            self._commands_by_process[running[1]] = command_id
        return ToolEnd(command_id, "unknown", ABSENT, at)

    def _ended_by_event(
        self, item: Item, started_at: float | None, at: str | None
    ) -> Iterator[ToolUse | ToolEnd]:
        call_id = item.call_id or item.id or ""
        if item.type in ("exec_command_end", "CommandExecution"):
            self._awaited = {key: id for key, id in self._awaited.items() if id != call_id}
            given = Raw(b'{"command":%b}' % bytes(item.command or b"null"))
            folder = self._folder(item.cwd)
            yield ToolUse(call_id, "shell", given, True, started_at, folder, USUAL_SHELL)
            output, has_run = item.aggregated_output or item.stdout, item.status != "declined"
            yield ToolEnd(call_id, _command_outcome(item), output, at, has_run=has_run)
        elif item.type in ("patch_apply_end", "FileChange"):
            applied = item.success is True or (item.success is None and item.status == "completed")
            yield ToolUse(call_id, "apply_patch", item.changes)
            yield ToolEnd(call_id, "succeeded" if applied else "failed", item.stdout, at)
        elif item.type in ("mcp_tool_call_end", "McpToolCall"):
            yield ToolUse(call_id, "mcp", item.invocation or item.arguments)
            yield _mcp_end(call_id, item, at)


def arguments_of(item: Item) -> dict[str, object]:
    """A call's arguments, which are JSON inside a JSON string."""
    try:
        arguments = json.loads(load(item.arguments))
    except (TypeError, ValueError, RecursionError):
        return {}
    return arguments if isinstance(arguments, dict) else {}


def _end(call_id: str, has_worked: bool, output: object, at: str | None) -> ToolEnd:
    return ToolEnd(call_id, "succeeded" if has_worked else "failed", Raw(json.dumps(output)), at)


def _command_outcome(item: Item) -> Outcome:
    if item.exit_code or item.status in ("failed", "declined"):
        return "failed"
    return "unknown" if item.exit_code is None else "succeeded"


def _mcp_end(call_id: str, item: Item, at: str | None) -> ToolEnd:
    match load(item.result):
        case {"Ok": dict(result)} | ({"content": _} as result):
            worked = not result.get("isError") and item.status in (None, "completed")
            return _end(call_id, worked, result.get("content"), at)
    return ToolEnd(call_id, "failed", ABSENT, at)
