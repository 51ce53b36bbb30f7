"""Claude Code's hook events."""

import re

from msgspec.structs import replace

from lifeloop.hosts import json_hooks
from lifeloop.hosts.claude_code import talk
from lifeloop.hosts.hook_contract import (
    HookDialect,
    HookEvent,
    HookRequest,
    Moment,
)
from lifeloop.hosts.json_hooks import decode_part, said
from lifeloop.shell.call import Call
from lifeloop_protocol.evidence import Outcome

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
# For the tool events, the only tools that we take notice of.
MATCHERS = {
    "PreToolUse": f"{_OUR_TOOLS}.*",
    "PostToolUse": "|".join(["Bash", "PowerShell", *talk.TELLING_TOOLS]),
    "PostToolUseFailure": "Bash|PowerShell",
}


class _Payload(json_hooks.Payload, kw_only=True):
    error: str = ""
    compact_summary: str = ""


def _read_event(request: HookRequest) -> HookEvent | None:
    json_hooks.refuse_strangers(request, "claude-code")
    payload = json_hooks.decode_payload(request, _Payload)
    event = json_hooks.event_of(MOMENTS, request, payload)
    start_folder = request.variables.get("CLAUDE_PROJECT_DIR")
    event = replace(
        event,
        start_folder=start_folder and request.path(start_folder),
        is_scripted=request.variables.get("CLAUDE_CODE_SESSION_ATTENDED") == "0",
    )
    if event.moment == "prompt":
        return replace(event, said=said("prompt", talk.typed_words(payload.prompt or "")))
    if event.moment == "after_compaction":
        return replace(event, said=said("summary", talk.summary_in(payload.compact_summary)))
    if event.moment == "before_our_tool":
        return replace(event, our_tool_call=json_hooks.our_tool_call(payload, _OUR_TOOLS))
    if event.moment == "after_tool" and payload.tool_name in ("Bash", "PowerShell"):
        return replace(event, shell_call=_shell_call(request, payload))
    if event.name == "PostToolUse" and (tool := payload.tool_name) in talk.TELLING_TOOLS:
        call = decode_part(payload.tool_input), decode_part(payload.tool_response)
        call_id = json_hooks.call_id_of(request, payload)
        return replace(
            event, said=talk.said_by_call(tool, call_id, *call), plan=talk.plan_change(tool, *call)
        )
    return event


def _shell_call(request: HookRequest, payload: _Payload) -> Call:
    call = json_hooks.ended_call(request, payload)
    given, response = decode_part(payload.tool_input), decode_part(payload.tool_response)
    details = response if isinstance(response, dict) else {}
    outcome: Outcome = "succeeded"
    if payload.hook_event_name == "PostToolUseFailure":
        outcome = "failed"
    elif details.get("interrupted") or details.get("returnCodeInterpretation"):
        outcome = "failed"  # The second is a status that the host excuses, such as grep's 1.
    elif not details or details.get("backgroundTaskId") or given.get("run_in_background"):
        outcome = "unknown"
    streams = (payload.error, details.get("stdout"), details.get("stderr"))
    return replace(
        call,
        shell="powershell" if payload.tool_name == "PowerShell" else "sh",
        outcome=outcome,
        output="\n".join(str(text) for text in streams if text),
        hid_failure=bool(details.get("hiddenRunFailure")),
    )


HOOKS = HookDialect(
    recognizes=lambda encoded: bool(
        re.search(rb'"prompt_id"\s*:|[/\\]\.claude[/\\]+projects', encoded)
    ),
    read_event=_read_event,
    add_context=json_hooks.add_context,
    send_back=json_hooks.send_back,
    max_context_chars=10_000,
    daily_tool_meta={"anthropic/alwaysLoad": True},
    session_variable="CLAUDE_CODE_SESSION_ID",
)
