"""The events that our own plugin, `plugin.js`, sends from inside OpenCode."""

import os
import re

from msgspec.structs import replace

from lifeloop.hosts import json_hooks
from lifeloop.hosts.hook_contract import HookDialect, HookEvent, Moment, ShellCall
from lifeloop.hosts.json_hooks import decode_part
from lifeloop.hosts.opencode.shell import SHELL, SHELL_TOOL, outcome_of
from lifeloop.system.paths import expanduser, join_path, normpath

MOMENTS: dict[str, Moment] = {
    "session.start": "session_start",
    "chat.message": "prompt",
    "tool.execute.before": "before_our_tool",
    "tool.execute.after": "after_tool",
    "subagent.start": "sub_agent_start",
    "session.idle": "stop",
    "session.compacting": "before_compaction",
    "dispose": "session_end",
}
_OUR_TOOLS = "lifeloop_"


class _Payload(json_hooks.Payload, kw_only=True):
    duration_ms: float | None = None


def _read_event(encoded: bytes) -> HookEvent | None:
    payload = json_hooks.decode_payload(encoded, _Payload)
    event = json_hooks.event_of(MOMENTS, payload)
    if event is None:
        return None
    event = replace(event, start_folder=event.cwd, transcript=_database())
    if event.moment == "session_start":
        # The brief is part of the system prompt, which a resumed session does not bring back.
        return replace(event, wants_brief="always")
    if event.moment == "prompt":
        return replace(event, prompt=payload.prompt or None)
    if event.moment == "before_our_tool":
        return replace(event, our_tool_call=json_hooks.our_tool_call(payload, _OUR_TOOLS))
    if event.moment == "after_tool" and payload.tool_name == SHELL_TOOL:
        return replace(event, shell_call=_shell_call(payload))
    match decode_part(payload.tool_input):
        case {"todos": todos} if not event.sub_agent_id:
            return replace(event, plan=json_hooks.whole_plan(todos, "content"))
    return event


def _database() -> str:
    """Where OpenCode keeps every session. A hook inherits the variables that decide it."""
    data = os.environ.get("XDG_DATA_HOME") or expanduser("~/.local/share")
    return join_path(data, "opencode", os.environ.get("OPENCODE_DB") or "opencode.db")


def _shell_call(payload: _Payload) -> ShellCall | None:
    match decode_part(payload.tool_input), decode_part(payload.tool_response):
        case {"command": str(command)} as given, dict(response):
            folder = join_path(payload.cwd or "", str(given.get("workdir") or "."))
            return ShellCall(
                call_id=payload.tool_use_id or os.urandom(8).hex(),
                command=command,
                shell=SHELL,
                outcome=outcome_of(response.get("exit", "absent")),
                output=str(response.get("output", "")),
                cwd=normpath(folder),
                duration_s=None if payload.duration_ms is None else payload.duration_ms / 1000,
            )
    return None


HOOKS = HookDialect(
    recognizes=lambda encoded: bool(re.match(rb'\s*\{\s*"host"\s*:\s*"opencode"', encoded)),
    read_event=_read_event,
    add_context=json_hooks.add_context,
    send_back=json_hooks.send_back,
    # It takes more, but the brief goes with every request.
    max_context_chars=10_000,
    session_variable="LIFELOOP_SESSION_ID",
)
