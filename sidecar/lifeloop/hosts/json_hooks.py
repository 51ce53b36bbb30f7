"""The events and replies that several hosts share: one JSON object in, and at most one out."""

from codecs import BOM_UTF8
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from lifeloop.hosts.conversation import PlanChange, PlanItem, PlanStatus, Said, SaidKind
from lifeloop.hosts.hook_contract import HookEvent, HookRequest, Moment, NotOurs, OurToolCall
from lifeloop.shell.call import Call
from lifeloop.system.shell import USUAL_SHELL, Shell, from_bash
from lifeloop_protocol.errors import InvalidParams
from lifeloop_protocol.evidence import ForeignId
from lifeloop_protocol.method import Path, invalid_params
from lifeloop_protocol.opaque import without_half_pairs

P = TypeVar("P", bound=Struct)

# Without these fields an event would be dropped.
_NEEDED: dict[Moment, tuple[str, ...]] = {
    "prompt": ("session_id", "prompt"),
    "after_tool": ("session_id", "tool_name"),
}
_STATUSES: dict[str, PlanStatus] = {
    "in_progress": "in_progress",
    "completed": "completed",
    "cancelled": "cancelled",
    "deleted": "cancelled",
}


class Payload(Struct, kw_only=True):
    """The fields that these hosts have in common. A host's own struct adds the rest."""

    hook_event_name: str
    cwd: Path | None = None
    session_id: ForeignId | None = None
    transcript_path: str | None = None
    source: object = None
    agent_id: str | None = None
    prompt: str | None = None
    stop_hook_active: bool | None = None
    last_assistant_message: str | None = None
    tool_name: str = ""
    tool_use_id: str = ""
    duration_ms: float | None = None
    # Left undecoded, since they may be megabytes about a tool that we take no notice of.
    tool_input: Raw = Raw()
    tool_response: Raw = Raw()


def decode_payload(request: HookRequest, kind: type[P]) -> P:
    # PowerShell may put a BOM before what it pipes.
    encoded = without_half_pairs(request.event.removeprefix(BOM_UTF8))
    try:
        return msgspec.json.decode(encoded, type=kind)
    except (ValueError, RecursionError) as error:
        raise invalid_params(error) from None


def decode_part(part: Raw) -> Any:
    """A payload's undecoded field, or None if it is absent."""
    try:
        return msgspec.json.decode(part) if part else None
    except (ValueError, RecursionError) as error:
        raise invalid_params(error) from None


class _Marks(Struct):
    """The fields that tell other programs' events from Claude Code's."""

    cursor_version: Raw = Raw()
    timestamp: Raw = Raw()


def refuse_strangers(request: HookRequest, host: str) -> None:
    """For Claude Code and Copilot CLI, whose settings other programs read too."""
    marks = decode_payload(request, _Marks)
    if marks.cursor_version:
        program = "Cursor"
    elif not marks.timestamp:
        return
    elif not request.variables.get("COPILOT_CLI"):
        program = "VS Code, or a program like it"
    elif host == "copilot":
        return
    else:
        program = "copilot"  # Its own hook has this event too, if it is set up.
    raise NotOurs(f"This hook is for {host}, and was run by {program}", program)


def event_of(
    moments: Mapping[str, Moment], request: HookRequest, payload: Payload, our_tools: str = ""
) -> HookEvent:
    """What these hosts all mean by a payload. A host puts `our_tools` before our tools' names."""
    moment = moments.get(payload.hook_event_name)
    if moment is None:
        name = payload.hook_event_name[:99]
        raise NotOurs(f"The hook takes {', '.join(moments)}; and not {name!r}")
    for name in _NEEDED.get(moment, ()):
        if getattr(payload, name) is None or (name == "tool_name" and not payload.tool_name):
            raise InvalidParams(f"A {payload.hook_event_name} event needs {name}", field=name)
    starts = moment == "session_start"
    our_call = None
    if moment == "before_our_tool" and payload.tool_name.startswith(our_tools):
        given, tool = decode_part(payload.tool_input), payload.tool_name.removeprefix(our_tools)
        our_call = OurToolCall(tool, given if isinstance(given, dict) else {})
    cwd = payload.cwd and request.path(from_bash(payload.cwd))
    return HookEvent(
        moment=moment,
        name=payload.hook_event_name,
        cwd=cwd,
        start_folder=cwd,
        session_id=payload.session_id,
        transcript=payload.transcript_path and request.path(payload.transcript_path, cwd),
        is_new=starts and payload.source == "startup",
        follows_clear=starts and payload.source == "clear",
        sub_agent_id=payload.agent_id,
        # A resumed session still has the brief in its history.
        wants_brief=("once" if payload.source == "resume" else "always") if starts else "no",
        our_tool_call=our_call,
        was_sent_back=bool(payload.stop_hook_active),
        said=said("reply", payload.last_assistant_message if moment == "stop" else None),
    )


def said(kind: SaidKind, text: str | None) -> list[Said]:
    return [Said(kind, text)] if text else []


def call_id_of(request: HookRequest, payload: Payload) -> str:
    return payload.tool_use_id or request.event_id


def ended_call(request: HookRequest, payload: Payload, shell: Shell = USUAL_SHELL) -> Call:
    """What these hosts all tell of a shell call that has just ended."""
    given = decode_part(payload.tool_input)
    command = given.get("command") if isinstance(given, dict) else None
    if not isinstance(command, str):
        raise InvalidParams("A shell call needs tool_input.command", field="tool_input")
    now_s, took_ms = request.at_epoch_s, payload.duration_ms
    return Call(
        call_id=call_id_of(request, payload),
        session_id=payload.session_id or "",
        command=command,
        shell=shell,
        started_at_epoch_s=None if took_ms is None else now_s - took_ms / 1000,
        ended_at_epoch_s=now_s,
    )


def plan_status(status: object) -> PlanStatus:
    return _STATUSES.get(str(status), "pending")


def whole_plan(items: object, text_field: str) -> PlanChange | None:
    """A list of objects that each have a text and a `status`, as a plan."""
    if not isinstance(items, list):
        return None
    lines = [
        PlanItem(
            item_id=str(at), text=str(item[text_field]), status=plan_status(item.get("status"))
        )
        for at, item in enumerate(items)
        if isinstance(item, dict) and text_field in item
    ]
    return PlanChange(items=tuple(lines), is_whole=True)
