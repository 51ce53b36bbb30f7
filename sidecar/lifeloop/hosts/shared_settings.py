"""The shapes of settings that several hosts share: groups of hooks, and a table of MCP servers."""

import shlex
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from lifeloop.formats.settings_text import member, put
from lifeloop.hosts.setup_contract import Commands
from lifeloop_protocol.errors import AlreadyExists

SERVER_NAME = "lifeloop"


def merge_hooks(timeouts: Mapping[str, int], commands: Commands | None, settings: Any) -> None:
    """Run our hook on each event of `timeouts`, or with no commands, stop doing so."""
    hooks = member(settings, "hooks", dict)
    for event, timeout in timeouts.items():
        groups = member(hooks, event, list)
        ours = [
            (group, hook)
            for group in groups
            for hook in member(group, "hooks", list)
            if isinstance(hook, dict) and _is_our_hook(str(hook.get("command")))
        ]
        if commands is None and not ours:
            continue
        if commands is None:
            for group, hook in ours:
                group["hooks"].remove(hook)
                if not group["hooks"]:
                    groups.remove(group)
        elif ours:
            for _, hook in ours:
                hook["command"] = shlex.join(commands.hook)
        else:
            hook = {"type": "command", "command": shlex.join(commands.hook), "timeout": timeout}
            groups.append({"hooks": [hook]})
        put(hooks, event, groups)
        put(settings, "hooks", hooks)


def _is_our_hook(command: str) -> bool:
    """Whether it has the very shape that we write. One that a user has built on is theirs."""
    with suppress(ValueError):
        match shlex.split(command):
            case [_, "-P", "-m", "lifeloop", "hook", "--state-dir", _, *flags]:
                return len(flags) % 2 == 0 and set(flags[::2]) <= {"--spec", "--host"}
    return False


def merge_server(key: str, commands: Commands | None, settings: Any) -> None:
    """Put our MCP server among those under `key`, or with no commands, take it out."""
    servers = member(settings, key, dict)
    server = member(servers, SERVER_NAME, dict)
    is_ours = "mcp" in member(server, "args", list)
    if commands is None:
        if is_ours:
            del servers[SERVER_NAME]
            put(settings, key, servers)
        return
    program, *arguments = commands.server
    if is_ours:
        server.update(command=program, args=arguments)
    elif server:
        raise AlreadyExists(f"Another MCP server is named {SERVER_NAME} in {key}")
    else:
        servers[SERVER_NAME] = {"command": program, "args": arguments}
        settings.setdefault(key, servers)
