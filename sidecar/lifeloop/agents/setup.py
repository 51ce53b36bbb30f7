"""Merges our hooks and MCP server into a project's settings, or takes them out again.

Invariant: every file is parsed before any is written, and only what is ours ever changes.
"""

import difflib
import json
import os
import re
import shlex
import sys
import tomllib
from collections import Counter
from collections.abc import Callable, MutableMapping
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

import tomlkit
from msgspec import Struct

from lifeloop.agents.hook import EVENTS
from lifeloop.core.context import Context
from lifeloop.core.extras import install_command
from lifeloop.storage.files import fenced, read_text, unusable, write_files
from lifeloop_protocol.errors import AlreadyExists, InvalidParams, printable
from lifeloop_protocol.limits import MIB

SERVER_NAME = "lifeloop"
_OUR_TABLE = re.compile(r"^\[mcp_servers\.lifeloop\]\n(?:(?:command|args) = .*\n)*", re.MULTILINE)
_COMMENT = re.compile(r"^[ \t]*#.*", re.MULTILINE)


class Host(Struct, frozen=True):
    hooks_file: str
    server_file: str
    servers_key: str
    next_steps: tuple[str, ...]


HOSTS = {
    "claude-code": Host(
        ".claude/settings.json",
        ".mcp.json",
        "mcpServers",
        ("Restart Claude Code in this project, and approve the lifeloop MCP server when asked.",),
    ),
    "codex": Host(
        ".codex/hooks.json",
        ".codex/config.toml",
        "mcp_servers",
        (
            "Restart Codex in this project, and trust the project when asked.",
            "Run /hooks there and trust the three Lifeloop hooks; until then Codex skips them.",
        ),
    ),
}


class Outcome(Struct):
    changed: list[str]
    diff: str | None
    next_steps: list[str]


def set_up(
    context: Context, host: Host, project: str, spec: str, *, dry_run: bool, undo: bool
) -> Outcome:
    if project == os.path.realpath(os.path.expanduser("~")):
        raise InvalidParams(
            "That is your home folder, whose settings cover every project", field="project"
        )
    # This interpreter, since a host's PATH is not the shell's. -P keeps the project off sys.path.
    program = [sys.executable, "-P", "-m", "lifeloop"]
    flags = [
        "--state-dir",
        context.settings.state_dir,
        *(["--spec", spec] if spec != "default" else []),
    ]
    hook, server = [*program, "hook", *flags], [*program, "mcp", "--project", project, *flags]
    for word in server:
        if "${" in word or printable(word) != word:
            raise InvalidParams(f"A host would not take {word!r} literally", field="project")
    edits: dict[str, Callable[[Any], None]] = {
        host.hooks_file: lambda settings: _merge_hooks(
            settings, None if undo else shlex.join(hook)
        ),
        host.server_file: lambda settings: _merge_server(
            settings, host.servers_key, None if undo else server
        ),
    }
    changes = {}
    for name, edit in edits.items():
        path = fenced(project, f"{project}/{name}")
        old = read_text(path, 4 * MIB) or ""
        if (new := _edited(path, old, edit)) != old:
            changes[path] = old, new
    if not dry_run:
        _save({path: new for path, (_, new) in changes.items()}, project)
    diff = "".join(
        line
        for path, (old, new) in changes.items()
        for line in difflib.unified_diff(old.splitlines(True), new.splitlines(True), path, path)
    )
    return Outcome(list(changes), diff if dry_run else None, _next_steps(context, host, undo=undo))


def _edited(path: str, text: str, edit: Callable[[Any], None]) -> str:
    """Empty if nothing is left of the file; the same text if there was nothing to change."""
    load, write = (tomllib.loads, _as_toml) if path.endswith(".toml") else (_load_json, _as_json)
    try:
        edit(wanted := load(text))
        return text if wanted == load(text) else write(text, wanted, edit)
    except (ValueError, RecursionError, tomlkit.exceptions.TOMLKitError) as error:
        raise unusable(path, str(error), getattr(error, "lineno", None)) from None


def _as_json(text: str, wanted: Any, edit: Callable[[Any], None]) -> str:
    found = re.search(r"^[ \t]+", text, re.MULTILINE)
    written = json.dumps(
        wanted, indent=found[0] if found else 2, ensure_ascii=False, allow_nan=False
    )
    return written.encode(errors="backslashreplace").decode() + "\n" if wanted else ""


def _as_toml(text: str, wanted: Any, edit: Callable[[Any], None]) -> str:
    """A table in the wrong place takes over the keys below it, so each attempt is read back."""
    edit(document := tomlkit.parse(text))
    edit(only_ours := tomlkit.document())
    at_the_end = f"{_OUR_TABLE.sub('', text).rstrip()}\n\n{tomlkit.dumps(only_ours)}"
    for attempt in (tomlkit.dumps(document), at_the_end):
        # A comment below our table belongs to it, as far as the library can tell.
        lost = Counter(_COMMENT.findall(text)) - Counter(_COMMENT.findall(attempt))
        with suppress(tomllib.TOMLDecodeError):
            if tomllib.loads(attempt) == wanted:
                return ("\n".join([attempt.rstrip(), *lost.elements()]) + "\n").lstrip("\n")
    raise ValueError("Its layout cannot be changed safely; write its servers as [mcp_servers.NAME]")


def _load_json(text: str) -> Any:
    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(dict(pairs)) < len(pairs):
            raise ValueError("An object has a key twice, and one would be lost")
        return dict(pairs)

    return json.loads((text.strip() and text) or "{}", object_pairs_hook=once_each)


def _member(owner: Any, key: str, kind: Any) -> Any:
    """A copy of nothing if it is absent: the caller puts it back if it is not empty."""
    if not isinstance(owner, MutableMapping):
        raise ValueError(f"Expected an object around {key}")
    value = owner.get(key, kind())
    if not isinstance(value, kind):
        raise ValueError(f"Expected {key} to be {'a list' if kind is list else 'an object'}")
    return value


def _put(owner: Any, key: str, value: Any) -> None:
    if value:
        owner[key] = value
    else:
        owner.pop(key, None)


def _is_our_hook(command: str) -> bool:
    """Only in the very shape that we write. One that a user has built on is theirs."""
    with suppress(ValueError):
        match shlex.split(command):
            case [_, "-P", "-m", "lifeloop", "hook", "--state-dir", _, *rest]:
                return not rest or (len(rest) == 2 and rest[0] == "--spec")
    return False


def _merge_hooks(settings: Any, command: str | None) -> None:
    hooks, changed = _member(settings, "hooks", dict), False
    for event in EVENTS:
        groups, found = _member(hooks, event, list), False
        for group in list(groups):
            for hook in list(_member(group, "hooks", list)):
                if isinstance(hook, dict) and _is_our_hook(str(hook.get("command"))):
                    found, hook["command"] = True, command
                    if command is None:
                        group["hooks"].remove(hook)
                        if not group["hooks"]:
                            groups.remove(group)
        if command and not found:
            # Codex allows SessionEnd no more than three seconds.
            timeout = 3 if event == "SessionEnd" else 10
            groups.append({"hooks": [{"type": "command", "command": command, "timeout": timeout}]})
        if command or found:
            _put(hooks, event, groups)
            changed = True
    if changed:
        _put(settings, "hooks", hooks)


def _merge_server(settings: Any, key: str, command: list[str] | None) -> None:
    servers = _member(settings, key, dict)
    server = _member(servers, SERVER_NAME, dict)
    is_ours = "mcp" in _member(server, "args", list)
    if command is None:
        if is_ours:
            del servers[SERVER_NAME]
            _put(settings, key, servers)
    elif server and not is_ours:
        raise AlreadyExists(f"Another MCP server is named {SERVER_NAME} in {key}")
    elif server:
        server.update(command=command[0], args=command[1:])
    else:
        servers[SERVER_NAME] = {"command": command[0], "args": command[1:]}
        settings.setdefault(key, servers)


def _save(texts: dict[str, str], project: str) -> None:
    write_files({path: text for path, text in texts.items() if text})
    for path in (path for path, text in texts.items() if not text):
        os.remove(path)
        if os.path.dirname(path) != project:
            with suppress(OSError):  # It holds something else.
                os.rmdir(os.path.dirname(path))


def _next_steps(context: Context, host: Host, *, undo: bool) -> list[str]:
    if undo:
        return ["Restart the host. Your notebook and goals were left as they are."]
    steps = (
        [] if find_spec("mcp") else [f"Install the MCP server's extra. {install_command('mcp')}"]
    )
    if context.settings.database_url:
        steps.append(
            "Give the host, and its lifeloop server, LIFELOOP_DATABASE_URL. It may hold a"
            " password, so it was not written into the project."
        )
    return [
        *steps,
        *host.next_steps,
        "The two files name paths of this machine; think before you commit them.",
    ]
