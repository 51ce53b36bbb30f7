"""Claude Code's hook events, and which of its prompts a person typed."""

import re

from msgspec.structs import replace

from lifeloop.hosts import json_hooks
from lifeloop.hosts.hook_contract import (
    HookDialect,
    HookEvent,
    HookRequest,
    Moment,
    PlanChange,
    PlanItem,
)
from lifeloop.hosts.json_hooks import decode_part, plan_status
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
    "SessionEnd": "session_end",
}
_OUR_TOOLS = "mcp__lifeloop__"
# For the tool events, the only tools that we take notice of.
MATCHERS = {
    "PreToolUse": f"{_OUR_TOOLS}.*",
    "PostToolUse": "Bash|PowerShell|TodoWrite|TaskCreate|TaskUpdate",
    "PostToolUseFailure": "Bash|PowerShell",
}


_NOT_TYPED = re.compile(
    r"\s*(?:<(?:local-command-|bash-|task-notification|system-reminder|teammate-message"
    r"|user-prompt-submit-hook)|\[Request interrupted by user|Stop hook feedback:"
    r"|Caveat: The messages below were generated|This session is being continued from a previous)"
)
# What an editor puts in front of the user's words.
_PREAMBLE = re.compile(r"(?:\s*<(ide_\w+|system-reminder)>.*?</\1>)+\s*", re.DOTALL)
_COMMAND = re.compile(r"\s*<command-(?:name|message)>")
_COMMAND_PART = re.compile(r"<command-(name|args)>(.*?)</command-\1>", re.DOTALL)
# The host answers these itself, so they are no prompt.
_OWN_COMMANDS = re.compile(
    r"/(?:clear|compact|config|context|cost|effort|exit|help|hooks|login|mcp|model|permissions"
    r"|plugin|rename|resume|status|usage)(?!\S)"
)


def typed_words(text: str) -> str | None:
    """The user's own words in a message, or None if there are none."""
    if preamble := _PREAMBLE.match(text):
        text = text[preamble.end() :]
    if _COMMAND.match(text):
        parts = dict(_COMMAND_PART.findall(text))
        # Without arguments it is a button, and says nothing.
        text = f"{parts.get('name', '')} {parts['args']}" if parts.get("args", "").strip() else ""
    if not text.strip() or _NOT_TYPED.match(text) or _OWN_COMMANDS.match(text):
        return None
    return text


class _Payload(json_hooks.Payload, kw_only=True):
    error: str = ""


def _read_event(request: HookRequest) -> HookEvent | None:
    payload = json_hooks.decode_payload(request, _Payload)
    event = json_hooks.event_of(MOMENTS, request, payload)
    if event is None:
        return None
    start_folder = request.variables.get("CLAUDE_PROJECT_DIR")
    event = replace(event, start_folder=start_folder and request.path(start_folder))
    if event.moment == "prompt":
        return replace(event, prompt=typed_words(payload.prompt or ""))
    if event.moment == "before_our_tool":
        return replace(event, our_tool_call=json_hooks.our_tool_call(payload, _OUR_TOOLS))
    if event.moment == "after_tool" and payload.tool_name in ("Bash", "PowerShell"):
        return replace(event, shell_call=_shell_call(request, payload))
    if event.name == "PostToolUse":
        return replace(event, plan=_plan_change(payload))
    return event


def _shell_call(request: HookRequest, payload: _Payload) -> Call | None:
    given, response = decode_part(payload.tool_input), decode_part(payload.tool_response)
    if not (isinstance(given, dict) and isinstance(given.get("command"), str)):
        return None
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
        json_hooks.ended_call(request, payload, given["command"]),
        shell="powershell" if payload.tool_name == "PowerShell" else "sh",
        outcome=outcome,
        output="\n".join(str(text) for text in streams if text),
        hid_failure=bool(details.get("hiddenRunFailure")),
    )


def _plan_change(payload: _Payload) -> PlanChange | None:
    if payload.tool_name not in ("TodoWrite", "TaskCreate", "TaskUpdate"):
        return None
    match decode_part(payload.tool_input), decode_part(payload.tool_response):
        case {"todos": todos}, _:
            return json_hooks.whole_plan(todos, "content")
        case {"taskId": task_id} as given, _:
            status = plan_status(given["status"]) if "status" in given else None
            text = str(given["subject"]) if "subject" in given else None
            item = PlanItem(item_id=str(task_id), text=text, status=status)
        case _, {"task": {"id": task_id, "subject": subject}}:
            item = PlanItem(item_id=str(task_id), text=str(subject), status="pending")
        case _:
            return None
    return PlanChange(items=(item,), is_whole=False)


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
