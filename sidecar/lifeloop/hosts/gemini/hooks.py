"""Gemini CLI's hook events.

It announces no compression, and when it resumes a session it drops the prompt that SessionStart's
context was glued to. So the brief goes with a prompt or a tool's result, once for each context.
"""

import os
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from lifeloop.hosts import json_hooks
from lifeloop.hosts.compactions import wanting_brief
from lifeloop.hosts.gemini import talk
from lifeloop.hosts.hook_contract import HookDialect, HookEvent, HookRequest, Moment, usual_context
from lifeloop.hosts.json_hooks import Payload, decode_part, said
from lifeloop.storage.files import open_regular
from lifeloop_protocol.errors import LifeloopError

# PreCompress is left out: it fires before every request to the model, compression or not.
MOMENTS: dict[str, Moment] = {
    "SessionStart": "session_start",
    "BeforeAgent": "prompt",
    "BeforeTool": "before_our_tool",
    "AfterTool": "after_tool",
    "AfterAgent": "stop",
    "SessionEnd": "session_end",
}
_OUR_TOOLS = "mcp_lifeloop_"
_SUB_AGENT_TOOL = "invoke_agent"
# AfterTool has no matcher, since any tool's result may be the first after a compression.
MATCHERS = {"BeforeTool": f"^({_OUR_TOOLS}.*|{_SUB_AGENT_TOOL})$"}
# A compression shows only as a patch that removes rows. Inside a string, the quotes are escaped.
_COMPRESSION = b'"removeIds":'
_LAST_MESSAGE_BYTES = 2**18


class _SubAgentStart(HookEvent, kw_only=True):
    """A sub-agent gets no hook's context. It does get its task, which a hook may rewrite."""

    tool_input: dict[str, Any]


class _Payload(Payload, kw_only=True):
    prompt_response: str | None = None


def _read_event(request: HookRequest) -> HookEvent | None:
    payload = json_hooks.decode_payload(request, _Payload)
    event = json_hooks.event_of(MOMENTS, request, payload, _OUR_TOOLS)
    event.wants_brief = "no"
    if event.moment == "session_start" and payload.source == "resume":
        event.transcript = None  # It names a file that is about to be removed.
    if event.transcript and event.session_id and event.moment != "session_start":
        event.is_scripted = talk.is_scripted(os.path.dirname(event.transcript), event.session_id)
    if event.moment == "prompt":
        event.said = said("prompt", talk.typed_words(payload.prompt or ""))
        return wanting_brief(event, _COMPRESSION)
    if event.moment == "before_our_tool" and not event.our_tool_call:
        return _sub_agent_start(event, payload) if payload.tool_name == _SUB_AGENT_TOOL else None
    if event.moment == "after_tool":
        return _after_tool(request, event, payload)
    if event.moment == "stop":
        event.said = said("reply", payload.prompt_response)
        event.turn_began_with = talk.typed_words(payload.prompt or "")
    return event


def _sub_agent_start(event: HookEvent, payload: Payload) -> HookEvent | None:
    match decode_part(payload.tool_input):
        case {"prompt": str()} as given:
            event.moment = "sub_agent_start"
            return _SubAgentStart(**asdict(event), tool_input=given)
    return None


def _after_tool(request: HookRequest, event: HookEvent, payload: Payload) -> HookEvent:
    """The payload has no call id, and does not say whose call it was. The log tells both."""
    tool, given = payload.tool_name, decode_part(payload.tool_input)
    calls = _open_calls(event.transcript) if event.transcript else []
    logged = [call for call in calls if (call.name, call.args) == (tool, given)]
    sub_agents = [call.id for call in calls if call.name == _SUB_AGENT_TOOL]
    if sub_agents and not logged and tool != _SUB_AGENT_TOOL:
        event.sub_agent_id = sub_agents[0]
    else:
        event = wanting_brief(event, _COMPRESSION)
    if tool not in (talk.SHELL_TOOL, "write_todos", *talk.TELLING_TOOLS):
        return event
    response = decode_part(payload.tool_response)
    if not (isinstance(given, dict) and isinstance(response, dict)):
        return event
    call_id = logged[0].id if len(logged) == 1 else json_hooks.call_id_of(request, payload)
    result, has_failed = str(response.get("llmContent", "")), response.get("error")
    if tool in talk.TELLING_TOOLS and not has_failed:
        event.said = talk.said_by_call(tool, call_id, given, result)
    elif tool == talk.SHELL_TOOL:
        event.shell_call = call = json_hooks.ended_call(request, payload)
        call.call_id, call.cwd = call_id, request.path(str(given.get("dir_path") or "."), event.cwd)
        outcome, call.output = talk.shell_result(result)
        call.outcome = "failed" if has_failed else outcome
    elif not (has_failed or event.sub_agent_id):
        event.plan = json_hooks.whole_plan(given.get("todos"), "description")
    return event


def _add_context(event: HookEvent, text: str, notice: str) -> object:
    if not isinstance(event, _SubAgentStart):
        return usual_context(event, text, notice)
    rewritten = event.tool_input | {"prompt": f"{event.tool_input['prompt']}\n\n{text}"}
    return {"hookSpecificOutput": {"hookEventName": event.name, "tool_input": rewritten}}


HOOKS = HookDialect(
    mark=rb'"hook_event_name"\s*:\s*"(?:Before|After)'
    rb'|"transcript_path"\s*:\s*"[^"]*[/\\]chats[/\\]+sess',
    read_event=_read_event,
    add_context=_add_context,
    # It takes more, but cuts a long result to its end, which must still hold the exit status.
    max_context_chars=10_000,
    shell_variable="GEMINI_CLI",
)


# What a hook needs from the end of a log of any size.


class _OpenCall(Struct):
    id: str
    name: str
    args: Any = None
    status: str = ""


class _Message(Struct, rename="camel"):
    tool_calls: list[_OpenCall] = []


def _open_calls(path: str) -> list[_OpenCall]:
    """The calls of the model's last message that the log still has no result for."""
    with suppress(OSError, ValueError, RecursionError, LifeloopError), open_regular(path) as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _LAST_MESSAGE_BYTES))
        before, key, after = file.read(_LAST_MESSAGE_BYTES).rpartition(b'"toolCalls":')
        line = before.rpartition(b"\n")[2] + key + after.partition(b"\n")[0]
        calls = msgspec.json.decode(line, type=_Message).tool_calls
        return [call for call in calls if call.status not in ("success", "error", "cancelled")]
    return []
