"""Claude Code's hook events."""

from lifeloop.hosts import json_hooks
from lifeloop.hosts.claude_code import talk
from lifeloop.hosts.hook_contract import HookDialect, HookEvent, HookRequest, Moment
from lifeloop.hosts.json_hooks import decode_part, said
from lifeloop.shell.call import Call
from lifeloop.system.shell import Shell

MOMENTS: dict[str, Moment] = {
    "SessionStart": "session_start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before_our_tool",
    "PostToolUse": "after_tool",
    "PostToolUseFailure": "after_tool",
    "SubagentStart": "sub_agent_start",
    "Stop": "stop",
    "PreCompact": "before_compaction",
    "PostCompact": "after_compaction",
    "SessionEnd": "session_end",
}
_OUR_TOOLS = "mcp__lifeloop__"
_SHELLS: dict[str, Shell] = {"Bash": "sh", "PowerShell": "powershell"}
# For the tool events, the only tools that we take notice of.
MATCHERS = {
    "PreToolUse": f"{_OUR_TOOLS}.*",
    "PostToolUse": "|".join([*_SHELLS, *talk.TELLING_TOOLS]),
    "PostToolUseFailure": "|".join(_SHELLS),
}


class _Payload(json_hooks.Payload, kw_only=True):
    error: str = ""
    compact_summary: str = ""


def _read_event(request: HookRequest) -> HookEvent:
    json_hooks.refuse_strangers(request, "claude-code")
    payload = json_hooks.decode_payload(request, _Payload)
    event = json_hooks.event_of(MOMENTS, request, payload, _OUR_TOOLS)
    start_folder = request.variables.get("CLAUDE_PROJECT_DIR")
    event.start_folder = start_folder and request.path(start_folder)
    event.is_scripted = request.variables.get("CLAUDE_CODE_SESSION_ATTENDED") == "0"
    if event.moment == "prompt":
        event.said = said("prompt", talk.typed_words(payload.prompt or ""))
    elif event.moment == "after_compaction":
        event.said = said("summary", talk.summary_in(payload.compact_summary))
    elif event.moment == "after_tool" and payload.tool_name in _SHELLS:
        event.shell_call = _shell_call(request, payload)
    elif event.name == "PostToolUse" and (tool := payload.tool_name) in talk.TELLING_TOOLS:
        call = decode_part(payload.tool_input), decode_part(payload.tool_response)
        event.said = talk.said_by_call(tool, json_hooks.call_id_of(request, payload), *call)
        event.plan = talk.plan_change(tool, *call)
    return event


def _shell_call(request: HookRequest, payload: _Payload) -> Call:
    call = json_hooks.ended_call(request, payload, _SHELLS[payload.tool_name])
    given, response = decode_part(payload.tool_input), decode_part(payload.tool_response)
    details = response if isinstance(response, dict) else {}
    if payload.hook_event_name == "PostToolUseFailure":
        call.outcome = "failed"
    elif details.get("interrupted") or details.get("returnCodeInterpretation"):
        call.outcome = "failed"  # The second is a status that the host excuses, such as grep's 1.
    elif not details or details.get("backgroundTaskId") or given.get("run_in_background"):
        call.outcome = "unknown"
    else:
        call.outcome = "succeeded"
    streams = (payload.error, details.get("stdout"), details.get("stderr"))
    call.output = "\n".join(str(text) for text in streams if text)
    call.hid_failure = bool(details.get("hiddenRunFailure"))
    return call


HOOKS = HookDialect(
    mark=rb'"prompt_id"\s*:|[/\\]\.claude[/\\]+projects',
    read_event=_read_event,
    max_context_chars=10_000,
    daily_tool_meta={"anthropic/alwaysLoad": True},
    session_variable="CLAUDE_CODE_SESSION_ID",
)
