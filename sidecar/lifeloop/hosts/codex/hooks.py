"""Codex's hook events."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from lifeloop.formats.jsonl import Gap, records_and_gaps
from lifeloop.hosts import json_hooks
from lifeloop.hosts.codex.calls import ABOUT_A_CALL, CallReader, Record
from lifeloop.hosts.hook_contract import HookDialect, HookEvent, HookRequest, Moment
from lifeloop.hosts.json_hooks import Payload, decode_part
from lifeloop.hosts.log_contract import ToolEnd, ToolUse, epoch_s
from lifeloop.shell.call import Call
from lifeloop.system.shell import USUAL_SHELL

MOMENTS: dict[str, Moment] = {
    "SessionStart": "session_start",
    "UserPromptSubmit": "prompt",
    "PostToolUse": "after_tool",
    "SubagentStart": "sub_agent_start",
    "Stop": "stop",
    "PreCompact": "before_compaction",
    "SessionEnd": "session_end",
}
# For the tool events, the only tools that we take notice of.
MATCHERS = {"PostToolUse": "Bash|update_plan"}
# How far back in a log to look, first and then at most. A command's record holds all its output.
_REACHES_BYTES = (2**16, 2**22)


def _read_event(request: HookRequest) -> HookEvent | None:
    payload = json_hooks.decode_payload(request, Payload)
    event = json_hooks.event_of(MOMENTS, request, payload)
    if event is None:
        return None
    # A call's `workdir` and `cd` never move Codex itself.
    event = replace(event, start_folder=event.cwd)
    if event.sub_agent_id:  # Its prompt is its task, and its log is its own.
        event = replace(event, transcript=None)
    elif event.moment == "prompt":
        return replace(event, prompt=payload.prompt)
    if event.moment != "after_tool" or payload.tool_name not in ("Bash", "update_plan"):
        return event
    match decode_part(payload.tool_input):
        case {"plan": steps}:
            return replace(event, plan=json_hooks.whole_plan(steps, "step"))
        case {"command": str(command)}:
            return replace(event, shell_call=_shell_call(request, payload, command))
    return event


def _shell_call(request: HookRequest, payload: Payload, command: str) -> Call:
    """The payload tells neither the exit status nor the folder. The end of the log has both."""
    output = decode_part(payload.tool_response)
    call = json_hooks.ended_call(request, payload, command)
    call.shell = USUAL_SHELL
    call.output = output if isinstance(output, str) else ""
    path = request.path(payload.transcript_path or "")
    with suppress(OSError, ValueError):
        for reach in _REACHES_BYTES:
            start = max(0, os.path.getsize(path) - reach)
            _complete_from_log(call, path, start)
            if call.outcome != "unknown" or not start:
                break
    return call


def _complete_from_log(call: Call, path: str, start: int) -> None:
    """Give a call its outcome, folder, shell and start, as far as the log has them."""
    reader, started_s = CallReader(), None
    for record in records_and_gaps(path, Record, ABOUT_A_CALL, start):
        if isinstance(record, Gap) or record.payload is None:
            continue
        for event in reader.read(record.payload, record.timestamp):
            if event.id == call.call_id and isinstance(event, ToolUse):
                call.cwd, started_s = event.cwd, epoch_s(event.at)
                call.shell = command.shell if (command := event.command()) else call.shell
            elif event.id == call.call_id and isinstance(event, ToolEnd):
                call.outcome = event.outcome
                call.started_at_epoch_s = started_s


def _session_of_call(meta: Mapping[str, Any]) -> str | None:
    session_id = meta.get("sessionId")
    return session_id if isinstance(session_id, str) else None


HOOKS = HookDialect(
    recognizes=lambda encoded: bool(
        re.search(rb'"turn_id"\s*:|"transcript_path"\s*:\s*"[^"]*rollout-', encoded)
    ),
    read_event=_read_event,
    add_context=json_hooks.add_context,
    send_back=json_hooks.send_back,
    max_context_chars=10_000,
    max_context_bytes=10_000,
    session_of_call=_session_of_call,
    session_variable="CODEX_SESSION_ID",
)
