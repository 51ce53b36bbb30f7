"""The events and replies that several hosts share: one JSON object in, and at most one out."""

from collections.abc import Mapping

import msgspec
from msgspec import Struct

from lifeloop.hosts.hook_contract import HookEvent, Moment
from lifeloop_protocol.evidence import ForeignId
from lifeloop_protocol.method import Path, invalid_params


class _Payload(Struct):
    hook_event_name: str
    cwd: Path | None = None
    session_id: ForeignId | None = None
    transcript_path: str | None = None
    source: object = None


def read_event(moments: Mapping[str, Moment], encoded: bytes) -> HookEvent | None:
    """The event, if `moments` has its name."""
    try:
        payload = msgspec.json.decode(encoded, type=_Payload)
    except (ValueError, RecursionError) as error:
        raise invalid_params(error) from None
    if payload.hook_event_name not in moments:
        return None
    return HookEvent(
        moment=moments[payload.hook_event_name],
        name=payload.hook_event_name,
        cwd=payload.cwd,
        session_id=payload.session_id,
        transcript=payload.transcript_path,
        is_new=payload.source == "startup",
    )


def add_context(event: HookEvent, text: str) -> object:
    return {"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": text}}
