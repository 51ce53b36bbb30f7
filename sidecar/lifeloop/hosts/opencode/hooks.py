"""The events that our own plugin, `plugin.js`, sends from inside OpenCode."""

from lifeloop.hosts import json_hooks
from lifeloop.hosts.conversation import Said
from lifeloop.hosts.hook_contract import HookDialect, HookEvent, HookRequest, Moment
from lifeloop.hosts.json_hooks import Payload, decode_part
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


def _read_event(request: HookRequest) -> HookEvent:
    payload = json_hooks.decode_payload(request, _Payload)
    event = json_hooks.event_of(MOMENTS, request, payload, _OUR_TOOLS)
    event.transcript, event.is_scripted = database_path(request), payload.is_scripted
    if event.moment == "session_start":
        # The brief is part of the system prompt, which a resumed session does not bring back.
        event.wants_brief = "always"
    elif event.moment == "prompt":
        log_id = log_id_of(payload.created_ms) if payload.created_ms else ""
        event.said = [Said("prompt", payload.prompt or "", log_id, key=payload.message_id)]
        event.rewound_to = payload.rewound_to
    elif event.moment == "after_tool":
        match decode_part(payload.tool_input), decode_part(payload.tool_response):
            case dict(given), dict(response) if payload.tool_name == SHELL_TOOL:
                event.shell_call = call = json_hooks.ended_call(request, payload, SHELL)
                call.outcome = outcome_of(response.get("exit", "absent"))
                call.output = str(response.get("output", ""))
                call.cwd = request.path(str(given.get("workdir") or "."), event.cwd)
            case {"todos": todos}, _ if not event.sub_agent_id:
                event.plan = json_hooks.whole_plan(todos, "content")
    return event


def database_path(request: HookRequest) -> str:
    """Where OpenCode keeps every session. A hook inherits the variables that decide it."""
    data = request.path(request.variables.get("XDG_DATA_HOME") or "~/.local/share")
    return join_path(data, "opencode", request.variables.get("OPENCODE_DB") or "opencode.db")


HOOKS = HookDialect(
    mark=rb'\A\s*\{\s*"host"\s*:\s*"opencode"',
    read_event=_read_event,
    # It takes more, but the brief goes with every request.
    max_context_chars=10_000,
    session_variable="LIFELOOP_SESSION_ID",
    shell_variable="OPENCODE",
)
