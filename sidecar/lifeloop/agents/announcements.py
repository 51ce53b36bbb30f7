"""Tells the MCP server which session is calling, where the host tells only the hook.

The hook sees a call just before the server does, and notes its session under a digest of the call.
"""

import hashlib

import msgspec
from msgspec import Struct

from lifeloop.agents.scratch import editing
from lifeloop.core.context import Context
from lifeloop.hosts.hook_contract import OurToolCall
from lifeloop.project.locate import Project

# A call may wait this long for its user's approval.
MAX_AGE_S = 3600
MAX_WAITING = 100


class _Announced(Struct, frozen=True):
    digest: str
    session_id: str
    at_s: float


class _Announcements(Struct):
    calls: list[_Announced] = []


def announce(context: Context, project: Project, call: OurToolCall, session_id: str) -> None:
    with editing(context, _Announcements, project.repository) as waiting:
        waiting.calls.append(_Announced(_digest(call), session_id, context.clock()))
        del waiting.calls[:-MAX_WAITING]


def announced_session(context: Context, project: Project, call: OurToolCall) -> str | None:
    """The session that last announced this call. One that was denied never arrives."""
    digest = _digest(call)
    with editing(context, _Announcements, project.repository) as waiting:
        for each in reversed(waiting.calls):
            if each.digest == digest and context.clock() - each.at_s < MAX_AGE_S:
                waiting.calls.remove(each)
                return each.session_id
    return None


def _digest(call: OurToolCall) -> str:
    return hashlib.sha256(msgspec.json.encode(call, order="sorted")).hexdigest()[:16]
