"""The hosts that we know. To add one, write its folder and name it here.

A host's folder holds `hooks.py`, `setup.py` and `log.py`. Each is imported only when it is asked
for, so a hook pays for one file of one host.
"""

from collections.abc import Iterator
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from lifeloop.hosts.hook_contract import HookDialect
    from lifeloop.hosts.log_contract import LogFormat
    from lifeloop.hosts.setup_contract import HostSetup

# Each host's name on the command line, and its folder.
HOSTS = {"codex": "codex", "claude-code": "claude_code", "gemini": "gemini", "opencode": "opencode"}
# A hook that names no host was installed by 0.1.0, whose hosts all speak as this one does.
DEFAULT_HOST = "claude-code"
# These write logs that can be cited, and have nothing to set up.
_LOG_ONLY = {"crewhaus": "crewhaus"}


def hooks_of(host: str) -> "HookDialect":
    return cast("HookDialect", _part(HOSTS[host], "hooks").HOOKS)


def setup_of(host: str) -> "HostSetup":
    return cast("HostSetup", _part(HOSTS[host], "setup").SETUP)


def log_formats() -> "Iterator[LogFormat]":
    for folder in (_LOG_ONLY | HOSTS).values():
        yield _part(folder, "log").LOG_FORMAT


def _part(folder: str, module: str) -> Any:
    return import_module(f"lifeloop.hosts.{folder}.{module}")
