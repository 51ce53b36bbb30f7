"""The events that our own plugin, `plugin.js`, sends from inside OpenCode."""

import re

from msgspec.structs import replace

from lifeloop.hosts import json_hooks
from lifeloop.hosts.conversation import Said
from lifeloop.hosts.hook_contract import HookDialect, HookEvent, HookRequest, Moment
from lifeloop.hosts.json_hooks import Payload, decode_part
from lifeloop.shell.call import Call
from lifeloop.system.paths import join_path
from lifeloop.system.shell import ANY_SHELL, Shell
from lifeloop_protocol.evidence import Outcome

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
SHELL_TOOL = "bash"
# On Windows that tool may run PowerShell, Git Bash or cmd, and no record says which.
SHELL: Shell = ANY_SHELL


def outcome_of(exit_status: object) -> Outcome:
    """From `metadata.exit`, which is null for a command that was killed."""
    if exit_status is None:
        return "failed"
    if type(exit_status) is not int:
        return "unknown"
    return "failed" if exit_status else "succeeded"


def log_id_of(created_ms: int) -> str:
    """A fork gives its copies of messages new ids, but keeps their times."""
    return f"at {created_ms}"


class _Payload(Payload, kw_only=True):
    is_scripted: bool = False
    message_id: str = ""
    created_ms: int = 0
    rewound_to: str | None = None


def _read_event(request: HookRequest) -> HookEvent | None:
    payload = json_hooks.decode_payload(request, _Payload)
    event = json_hooks.event_of(MOMENTS, request, payload)
    event = replace(
        event,
        start_folder=event.cwd,
        transcript=database_path(request),
        is_scripted=payload.is_scripted,
    )
    if event.moment == "session_start":
        # The brief is part of the system prompt, which a resumed session does not bring back.
        return replace(event, wants_brief="always")
    if event.moment == "prompt":
        log_id = log_id_of(payload.created_ms) if payload.created_ms else ""
        prompt = Said("prompt", payload.prompt or "", log_id, key=payload.message_id)
        return replace(event, said=[prompt], rewound_to=payload.rewound_to)
    if event.moment == "before_our_tool":
        return replace(event, our_tool_call=json_hooks.our_tool_call(payload, _OUR_TOOLS))
    if event.moment == "after_tool" and payload.tool_name == SHELL_TOOL:
        return replace(event, shell_call=_shell_call(request, payload, event.cwd))
    match decode_part(payload.tool_input):
        case {"todos": todos} if not event.sub_agent_id:
            return replace(event, plan=json_hooks.whole_plan(todos, "content"))
    return event


def database_path(request: HookRequest) -> str:
    """Where OpenCode keeps every session. A hook inherits the variables that decide it."""
    data = request.path(request.variables.get("XDG_DATA_HOME") or "~/.local/share")
    return join_path(data, "opencode", request.variables.get("OPENCODE_DB") or "opencode.db")


def _shell_call(request: HookRequest, payload: Payload, cwd: str | None) -> Call | None:
    match decode_part(payload.tool_input), decode_part(payload.tool_response):
        case dict(given), dict(response):
            return replace(
                json_hooks.ended_call(request, payload),
                shell=SHELL,
                outcome=outcome_of(response.get("exit", "absent")),
                output=str(response.get("output", "")),
                cwd=request.path(str(given.get("workdir") or "."), cwd),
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
    shell_variable="OPENCODE",
)
