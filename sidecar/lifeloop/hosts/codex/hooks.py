"""Codex's hook events."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from lifeloop.hosts import json_hooks
from lifeloop.hosts.codex.log import CodexLog
from lifeloop.hosts.codex.talk import said_in_prompt
from lifeloop.hosts.conversation import Said, paths_in_patch
from lifeloop.hosts.hook_contract import HookDialect, HookEvent, HookRequest, Moment
from lifeloop.hosts.json_hooks import Payload, decode_part
from lifeloop.hosts.log_contract import ToolEnd, ToolUse, epoch_s
from lifeloop.shell.call import Call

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
MATCHERS = {"PostToolUse": "Bash|apply_patch|update_plan"}
# How far back in a log to look, first and then at most. A command's record holds all its output.
_REACHES_BYTES = (2**16, 2**22)


def _read_event(request: HookRequest) -> HookEvent:
    # A call's `workdir` and `cd` never move Codex itself, so `cwd` is where it was started.
    payload = json_hooks.decode_payload(request, Payload)
    event = json_hooks.event_of(MOMENTS, request, payload)
    if event.transcript:
        with suppress(OSError, ValueError):
            event.is_scripted = CodexLog(event.transcript).opening().is_scripted
    if event.sub_agent_id:  # Its prompt is its task, and its log is its own.
        event.transcript = None
    elif event.moment == "prompt":
        event.said = [*filter(None, [said_in_prompt(payload.prompt or "")])]
    if event.moment != "after_tool" or payload.tool_name not in MATCHERS["PostToolUse"].split("|"):
        return event
    match decode_part(payload.tool_input):
        case _ if payload.tool_name == "Bash":
            event.shell_call = _shell_call(request, payload)
        case {"plan": steps}:
            event.plan = json_hooks.whole_plan(steps, "step")
        case {"command": str(patch)}:
            has_failed = re.match(r"Exit code: [1-9]", str(decode_part(payload.tool_response)))
            paths = [] if has_failed else paths_in_patch(patch)
            # The log knows this call by another id.
            event.said = [Said("edit", request.path(path, event.cwd)) for path in paths]
    return event


def _shell_call(request: HookRequest, payload: Payload) -> Call:
    """The payload tells neither the exit status nor the folder. The end of the log has both."""
    output = decode_part(payload.tool_response)
    call = json_hooks.ended_call(request, payload)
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
    started_s = None
    for event in CodexLog(path).events(start):
        if type(event) is ToolUse and event.id == call.call_id:
            call.cwd, started_s = event.cwd, epoch_s(event.at)
            call.shell = command.shell if (command := event.command()) else call.shell
        elif type(event) is ToolEnd and event.id == call.call_id:
            call.outcome = event.outcome
            call.started_at_epoch_s = started_s


def _caller_of(meta: Mapping[str, Any]) -> tuple[str, str | None] | None:
    """A sub-agent has its parent's session, and a thread of its own."""
    match meta:
        case {"sessionId": str(session_id), "threadId": str(thread)} if thread != session_id:
            return session_id, thread
        case {"sessionId": str(session_id)}:
            return session_id, None
    return None


HOOKS = HookDialect(
    mark=rb'"turn_id"\s*:|"transcript_path"\s*:\s*"[^"]*rollout-',
    read_event=_read_event,
    max_context_chars=10_000,
    max_context_bytes=10_000,
    caller_of=_caller_of,
    session_variable="CODEX_SESSION_ID",
)
