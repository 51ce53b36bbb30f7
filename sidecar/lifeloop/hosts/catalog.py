"""The hosts that we know. To add one, write its folder and name it here.

A host's folder holds `hooks.py`, `setup.py` and `log.py`. Each is imported only when it is asked
for, so a hook pays for one file of one host.
"""

import os
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from lifeloop.hosts.hook_contract import HookDialect
    from lifeloop.hosts.log_contract import LogFormat
    from lifeloop.hosts.setup_contract import HostSetup

# Each host's name on the command line, and its folder.
HOSTS = {
    "codex": "codex",
    "claude-code": "claude_code",
    "gemini": "gemini",
    "opencode": "opencode",
    "copilot": "copilot",
}
# How an event is read that names no host, and bears no host's marks.
DEFAULT_HOST = "claude-code"
# These write logs that can be cited, and have nothing to set up. Each is one module.
_LOG_ONLY = ("crewhaus",)
# For a host whose plugin, or a user whose script, can name the session itself.
_SESSION_VARIABLE = "LIFELOOP_SESSION_ID"
# What other agents, and earlier releases of these, set in their shells.
_OTHER_AGENTS = ("CLAUDE_CODE_ENTRYPOINT", "CURSOR_AGENT", "CODEX_THREAD_ID")


def hooks_of(host: str) -> "HookDialect":
    return cast("HookDialect", _load(f"{HOSTS[host]}.hooks").HOOKS)


def setup_of(host: str) -> "HostSetup":
    return cast("HostSetup", _load(f"{HOSTS[host]}.setup").SETUP)


def log_format_of(host: str) -> "LogFormat":
    return cast("LogFormat", _load(f"{HOSTS[host]}.log").LOG_FORMAT)


def log_formats() -> "Iterator[LogFormat]":
    for module in (*_LOG_ONLY, *(f"{folder}.log" for folder in HOSTS.values())):
        yield _load(module).LOG_FORMAT


def host_of_event(encoded: bytes) -> str:
    """The host that sent an event to a bare `lifeloop hook`."""
    return next((host for host in HOSTS if hooks_of(host).recognizes(encoded)), DEFAULT_HOST)


def session_of_shell() -> str | None:
    """The session of the agent that started this process. With one inside another, who can say?"""
    variables = [_SESSION_VARIABLE, *(hooks_of(host).session_variable for host in HOSTS)]
    named = {os.environ.get(variable) for variable in variables if variable} - {None, ""}
    return named.pop() if len(named) == 1 else None


def hosts_of_shell() -> list[str]:
    """The hosts that this process runs under. One agent may have started another."""
    marks = {
        host: hooks_of(host).shell_variable or hooks_of(host).session_variable for host in HOSTS
    }
    return [host for host, variable in marks.items() if variable and os.environ.get(variable)]


def is_agents_shell() -> bool:
    return bool(hosts_of_shell()) or any(map(os.environ.get, (_SESSION_VARIABLE, *_OTHER_AGENTS)))


def caller_of(meta: Mapping[str, Any]) -> tuple[str, str, str | None] | None:
    """The session that an MCP call's `_meta` names, its host, and the sub-agent if there is one."""
    named = ((host, hooks_of(host).caller_of(meta)) for host in HOSTS)
    return next(((ids[0], host, ids[1]) for host, ids in named if ids), None)


def daily_tool_meta() -> dict[str, Any]:
    """The `_meta` that keeps a tool in every host's sight."""
    return {key: value for host in HOSTS for key, value in hooks_of(host).daily_tool_meta.items()}


def _load(module: str) -> Any:
    return import_module(f"lifeloop.hosts.{module}")
