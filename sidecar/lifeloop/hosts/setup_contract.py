"""What a host's `setup.py` gives, and the shapes of settings that several hosts share."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from msgspec import Struct

from lifeloop.formats.settings_text import JSON, Syntax, member, put
from lifeloop.hosts.command_lines import as_line, recognise, words_of
from lifeloop.hosts.hook_contract import Moment
from lifeloop_protocol.errors import AlreadyExists

_SERVER_NAME = "lifeloop"
# Both are past the hook's own deadlines. Codex allows a session's end no more than three seconds.
HOOK_TIMEOUT_S, SESSION_END_TIMEOUT_S = 10, 3


class Commands(Struct, frozen=True, kw_only=True):
    """What the host should run, as argument lists. Neither names a path of this machine."""

    hook: list[str]
    server: list[str]


class Installed(Struct, frozen=True, kw_only=True):
    """The commands of ours that a file holds, whichever release wrote them."""

    # By the host's name for an event.
    hooks: dict[str, list[str]] = {}
    server: list[str] | None = None


class SettingsFile(Struct, frozen=True, kw_only=True):
    """Our part of one file. Two parts may share a path, and are then changed in turn.

    The functions get the text without its BOM, and with LF for CRLF; both are put back. An absent
    file is empty. They raise ValueError for a text that they cannot read, or change safely.
    """

    path: str
    # The new text. Given no commands, it takes ours out. A file that is left empty is removed.
    change: Callable[[Commands | None, str], str]
    read: Callable[[str], Installed]


def _session_start(folder: str) -> object:
    return {"hook_event_name": "SessionStart", "source": "startup", "cwd": folder}


class HostSetup(Struct, frozen=True, kw_only=True):
    # The name of its command, by which `setup` sees that it is installed.
    program: str
    # From the checkout's path.
    project_files: Callable[[str], list[SettingsFile]]
    # Those that cover every project. Their paths are absolute too.
    user_files: Callable[[], list[SettingsFile]]
    # From a repository's main checkout: uncommitted files there that the host also reads from
    # subfolders and worktrees. They get a copy of the project's hooks.
    personal_files: Callable[[str], list[SettingsFile]] = lambda checkout: []
    # Another host that reads a project's MCP servers from the same file.
    shares_server_with: str | None = None
    # What the user must still do by hand.
    next_steps: tuple[str, ...]
    # From a folder, an event there that the hook answers with the brief. `doctor` sends it.
    trial_event: Callable[[str], object] = _session_start
    # Whether the host finds the project's hooks when it is started in a subfolder.
    looks_upward: bool = True
    # The variable that names the start folder, if the host runs hooks in other folders.
    start_folder_variable: str | None = None
    # The only variables that the host gives our MCP server; None if it gives them all.
    server_variables: tuple[str, ...] | None = None


class _Section(Struct, frozen=True):
    """Our part of a parsed settings file."""

    def find(self, settings: Any) -> Installed:
        raise NotImplementedError

    def merge(self, commands: Commands | None, settings: Any) -> None:
        """Put it in, or with no commands, take it out."""
        raise NotImplementedError

    def in_file(self, path: str, syntax: Syntax = JSON) -> SettingsFile:
        return SettingsFile(
            path=path,
            change=lambda commands, text: syntax.change(partial(self.merge, commands), text),
            read=lambda text: self.find(syntax.load(text)),
        )


class HookGroups(_Section, frozen=True):
    """`{"hooks": {EVENT: [{"matcher": ..., "hooks": [{"command": ...}]}]}}`."""

    moments: Mapping[str, Moment]
    matchers: Mapping[str, str]
    # 1000 for a host whose timeouts are in milliseconds.
    units_per_s: int = 1
    # Further fields of a hook, such as a name.
    extras: Mapping[str, object] = {}
    # Whether on Windows the host may give a hook to Git Bash, as well as to PowerShell.
    may_use_git_bash: bool = False

    def find(self, settings: Any) -> Installed:
        hooks = member(settings, "hooks", dict)
        return Installed(hooks={e: _words(hook) for e in hooks for _, hook in _our_hooks(hooks[e])})

    def merge(self, commands: Commands | None, settings: Any) -> None:
        hooks = member(settings, "hooks", dict)
        wanted = self.moments if commands else {}
        for event in dict.fromkeys([*self.find(settings).hooks, *wanted]):
            groups = member(hooks, event, list)
            ours = _our_hooks(groups)
            if commands and event in wanted:
                kept = self._place(event, groups)
                kept["command"] = as_line(commands.hook, for_git_bash=self.may_use_git_bash)
                kept.pop("args", None)  # Some programs drop them, and run what is left.
                ours = [(group, hook) for group, hook in ours if hook is not kept]
            for group, hook in ours:
                group["hooks"] = [other for other in group["hooks"] if other is not hook]
                if not group["hooks"]:
                    groups.remove(group)
            put(hooks, event, groups)
            put(settings, "hooks", hooks)

    def _place(self, event: str, groups: list[Any]) -> Any:
        """Our hook under the right matcher. It is added if there is none."""
        matcher = self.matchers.get(event)
        for group, hook in _our_hooks(groups):
            if (group.get("matcher") or None) == matcher:
                return hook
        is_end = self.moments[event] == "session_end"
        timeout_s = SESSION_END_TIMEOUT_S if is_end else HOOK_TIMEOUT_S
        hook = {"type": "command", "command": "", "timeout": timeout_s * self.units_per_s}
        hook |= self.extras
        groups.append({"matcher": matcher, "hooks": [hook]} if matcher else {"hooks": [hook]})
        return hook


def _our_hooks(groups: object) -> list[tuple[Any, Any]]:
    """Each hook of ours for one event, with its group."""
    if not isinstance(groups, list):  # Some hosts keep switches among the events.
        return []
    return [
        (group, hook)
        for group in groups
        if isinstance(group, dict)
        for hook in member(group, "hooks", list)
        if isinstance(hook, dict) and recognise("hook", _words(hook))
    ]


def _words(hook: Any) -> Any:
    if isinstance(hook.get("args"), list):
        return [hook.get("command"), *hook["args"]]
    return words_of(str(hook.get("command")))


class ServerTable(_Section, frozen=True):
    """`{KEY: {"lifeloop": {"command": ..., "args": [...]}}}`."""

    key: str
    # Further fields of our server. One that the user has set is left alone.
    extras: Mapping[str, object] = {}
    # Whether `command` is the whole list of words, and there is no `args`.
    is_one_list: bool = False

    def find(self, settings: Any) -> Installed:
        server = member(settings, self.key, dict).get(_SERVER_NAME)
        if not isinstance(server, dict):
            return Installed()
        words: Any = server.get("command")
        if not self.is_one_list and isinstance(server.get("args"), list):
            words = [words, *server["args"]]
        return Installed(server=words if recognise("mcp", words) else None)

    def merge(self, commands: Commands | None, settings: Any) -> None:
        servers = member(settings, self.key, dict)
        is_ours = self.find(settings).server is not None
        if commands is None:
            if is_ours:
                del servers[_SERVER_NAME]
                put(settings, self.key, servers)
            return
        if _SERVER_NAME in servers and not is_ours:
            raise AlreadyExists(
                f"Another MCP server is named {_SERVER_NAME} in {self.key}; rename or remove it"
            )
        program, *arguments = commands.server
        fields: dict[str, object] = {"command": program, "args": arguments}
        if self.is_one_list:
            fields = {"command": commands.server}
        server = servers.get(_SERVER_NAME, {})
        server.update(fields | {k: v for k, v in self.extras.items() if k not in server})
        servers.setdefault(_SERVER_NAME, server)
        settings.setdefault(self.key, servers)
