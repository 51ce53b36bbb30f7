"""Codex's hook events."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from lifeloop.hosts import json_hooks
from lifeloop.hosts.hook_contract import HookDialect, HookEvent, Moment, ShellCall
from lifeloop.hosts.json_hooks import Payload, decode_part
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


def _read_event(encoded: bytes) -> HookEvent | None:
    payload = json_hooks.decode_payload(encoded, Payload)
    event = json_hooks.event_of(MOMENTS, payload)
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
            return replace(event, shell_call=_shell_call(payload, command))
    return event


def _shell_call(payload: Payload, command: str) -> ShellCall:
    """The payload tells neither the exit status nor the folder. The end of the log has both."""
    from lifeloop.hosts.codex.last_call import find_near_the_end

    output = decode_part(payload.tool_response)
    call = ShellCall(
        call_id=payload.tool_use_id or os.urandom(8).hex(),
        command=command,
        shell=USUAL_SHELL,
        outcome="unknown",
        output=output if isinstance(output, str) else "",
    )
    with suppress(OSError, ValueError):
        return find_near_the_end(payload.transcript_path or "", call)
    return call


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
