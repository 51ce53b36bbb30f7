"""Gemini CLI's hook events.

It announces no compression, and when it resumes a session it drops the prompt that SessionStart's
context was glued to. So the brief goes with a prompt or a tool's result, once for each context.
"""

import os
import re
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from lifeloop.hosts import json_hooks
from lifeloop.hosts.compactions import wanting_brief
from lifeloop.hosts.gemini.talk import (
    SHELL_TOOL,
    TELLING_TOOLS,
    is_scripted,
    said_by_call,
    shell_result,
    typed_words,
)
from lifeloop.hosts.hook_contract import HookDialect, HookEvent, HookRequest, Moment
from lifeloop.hosts.json_hooks import Payload, decode_part, said
from lifeloop.storage.files import open_regular
from lifeloop.system.shell import USUAL_SHELL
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


class _SubAgentStart(HookEvent, frozen=True, kw_only=True):
    """A sub-agent gets no hook's context. It does get its task, which a hook may rewrite."""

    tool_input: dict[str, Any]


class _Payload(Payload, kw_only=True):
    prompt_response: str | None = None


def _read_event(request: HookRequest) -> HookEvent | None:
    payload = json_hooks.decode_payload(request, _Payload)
    event = json_hooks.event_of(MOMENTS, request, payload)
    event = replace(event, start_folder=event.cwd, wants_brief="no")
    if event.moment == "session_start" and payload.source == "resume":
        return replace(event, transcript=None)  # It names a file that is about to be removed.
    if event.transcript and event.session_id and event.moment != "session_start":
        chats = os.path.dirname(event.transcript)
        event = replace(event, is_scripted=is_scripted(chats, event.session_id))
    if event.moment == "prompt":
        return replace(
            wanting_brief(event, _COMPRESSION),
            said=said("prompt", typed_words(payload.prompt or "")),
        )
    if event.moment == "before_our_tool":
        return _before_tool(event, payload)
    if event.moment == "after_tool":
        return _after_tool(request, event, payload)
    if event.moment == "stop":
        reply = said("reply", payload.prompt_response)
        return replace(event, turn_began_with=typed_words(payload.prompt or ""), said=reply)
    return event


def _before_tool(event: HookEvent, payload: Payload) -> HookEvent | None:
    if call := json_hooks.our_tool_call(payload, _OUR_TOOLS):
        return replace(event, our_tool_call=call)
    if payload.tool_name == _SUB_AGENT_TOOL:
        match decode_part(payload.tool_input):
            case {"prompt": str()} as given:
                start = replace(event, moment="sub_agent_start")
                return _SubAgentStart(**asdict(start), tool_input=given)
    return None


def _after_tool(request: HookRequest, event: HookEvent, payload: Payload) -> HookEvent:
    """The payload has no call id, and does not say whose call it was. The log tells both."""
    given = decode_part(payload.tool_input)
    calls = open_calls(event.transcript) if event.transcript else []
    logged = [call for call in calls if (call.name, call.args) == (payload.tool_name, given)]
    sub_agents = [call.id for call in calls if call.name == _SUB_AGENT_TOOL]
    if sub_agents and not logged and payload.tool_name != _SUB_AGENT_TOOL:
        event = replace(event, sub_agent_id=sub_agents[0])
    else:
        event = wanting_brief(event, _COMPRESSION)
    if payload.tool_name not in (SHELL_TOOL, "write_todos", *TELLING_TOOLS):
        return event
    response = decode_part(payload.tool_response)
    if not (isinstance(given, dict) and isinstance(response, dict)):
        return event
    call_id = logged[0].id if len(logged) == 1 else json_hooks.call_id_of(request, payload)
    result = str(response.get("llmContent", ""))
    if payload.tool_name in TELLING_TOOLS and not response.get("error"):
        return replace(event, said=said_by_call(payload.tool_name, call_id, given, result))
    if payload.tool_name == SHELL_TOOL:
        call = json_hooks.ended_call(request, payload)
        call.call_id = call_id
        call.shell = USUAL_SHELL
        call.cwd = request.path(str(given.get("dir_path") or "."), event.cwd)
        outcome, call.output = shell_result(result)
        call.outcome = "failed" if response.get("error") else outcome
        return replace(event, shell_call=call)
    if response.get("error") or event.sub_agent_id:
        return event
    return replace(event, plan=json_hooks.whole_plan(given.get("todos"), "description"))


def _add_context(event: HookEvent, text: str, notice: str) -> object:
    if not isinstance(event, _SubAgentStart):
        return json_hooks.add_context(event, text, notice)
    rewritten = event.tool_input | {"prompt": f"{event.tool_input['prompt']}\n\n{text}"}
    return {"hookSpecificOutput": {"hookEventName": event.name, "tool_input": rewritten}}


_ITS_OWN = (
    rb'"hook_event_name"\s*:\s*"(?:Before|After)'
    rb'|"transcript_path"\s*:\s*"[^"]*[/\\]chats[/\\]+sess'
)

HOOKS = HookDialect(
    recognizes=lambda encoded: bool(re.search(_ITS_OWN, encoded)),
    read_event=_read_event,
    add_context=_add_context,
    send_back=json_hooks.send_back,
    # It takes more, but cuts a long result to its end, which must still hold the exit status.
    max_context_chars=10_000,
    shell_variable="GEMINI_CLI",
)


# What a hook needs from the end of a log of any size.


class OpenCall(Struct):
    id: str
    name: str
    args: Any = None
    status: str = ""


class _Message(Struct, rename="camel"):
    tool_calls: list[OpenCall] = []


def open_calls(path: str) -> list[OpenCall]:
    """The calls of the model's last message that the log still has no result for."""
    with suppress(OSError, ValueError, RecursionError, LifeloopError), open_regular(path) as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _LAST_MESSAGE_BYTES))
        before, key, after = file.read(_LAST_MESSAGE_BYTES).rpartition(b'"toolCalls":')
        line = before.rpartition(b"\n")[2] + key + after.partition(b"\n")[0]
        calls = msgspec.json.decode(line, type=_Message).tool_calls
        return [call for call in calls if call.status not in ("success", "error", "cancelled")]
    return []
