"""Works out the host or the session where nobody has named it, by asking every host."""

import os
from collections.abc import Mapping
from typing import Any

from lifeloop.hosts.catalog import HOSTS, hooks_of

# For a host whose plugin, or a user whose script, can name the session itself.
SESSION_VARIABLE = "LIFELOOP_SESSION_ID"


def host_of_payload(encoded: bytes) -> str | None:
    return next((host for host in HOSTS if hooks_of(host).recognizes(encoded)), None)


def session_of_shell() -> str | None:
    """The session of the agent that started this process. With one inside another, who can say?"""
    variables = [SESSION_VARIABLE, *(hooks_of(host).session_variable for host in HOSTS)]
    named = {os.environ.get(variable) for variable in variables if variable} - {None, ""}
    return named.pop() if len(named) == 1 else None


def session_of_call(meta: Mapping[str, Any]) -> str | None:
    """The session that an MCP call's `_meta` names."""
    return next(filter(None, (hooks_of(host).session_of_call(meta) for host in HOSTS)), None)


def daily_tool_meta() -> dict[str, Any]:
    """The `_meta` that keeps a tool in every host's sight."""
    return {key: value for host in HOSTS for key, value in hooks_of(host).daily_tool_meta.items()}
