"""The shapes of settings that several hosts share: groups of hooks, and a table of MCP servers."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Protocol

from msgspec import Struct

from lifeloop.formats.settings_text import Syntax, member, put
from lifeloop.hosts.command_lines import as_line, is_for_cmd, recognise, words_of
from lifeloop.hosts.hook_contract import Moment
from lifeloop.hosts.setup_contract import Commands, Installed, SettingsFile
from lifeloop_protocol.errors import AlreadyExists

SERVER_NAME = "lifeloop"
# Both are past the hook's own deadlines. Codex allows a session's end no more than three seconds.
HOOK_TIMEOUT_S, SESSION_END_TIMEOUT_S = 10, 3


class Section(Protocol):
    """Our part of a parsed settings file."""

    def merge(self, commands: Commands | None, settings: Any) -> None:
        """Put it in, or with no commands, take it out."""

    def find(self, settings: Any) -> Installed: ...


def settings_file(path: str, syntax: Syntax, section: Section) -> SettingsFile:
    return SettingsFile(
        path=path,
        change=lambda commands, text: syntax.change(partial(section.merge, commands), text),
        read=lambda text: section.find(syntax.load(text)),
    )


class HookGroups(Struct, frozen=True):
    """`{"hooks": {EVENT: [{"matcher": ..., "hooks": [{"command": ...}]}]}}`."""

    moments: Mapping[str, Moment]
    matchers: Mapping[str, str]
    # 1000 for a host whose timeouts are in milliseconds.
    units_per_s: int = 1
    # Further fields of a hook, such as a name.
    extras: Mapping[str, object] = {}
    # Whether the host starts a hook that has `args` directly, with no shell.
    takes_args: bool = False

    def find(self, settings: Any) -> Installed:
        hooks = member(settings, "hooks", dict)
        found = {
            event: _words(hook) for event, groups in hooks.items() for _, hook in _our_hooks(groups)
        }
        return Installed(hooks=found)

    def merge(self, commands: Commands | None, settings: Any) -> None:
        hooks = member(settings, "hooks", dict)
        wanted = self.moments if commands else {}
        for event in dict.fromkeys([*self.find(settings).hooks, *wanted]):
            groups = member(hooks, event, list)
            ours = _our_hooks(groups)
            if commands and event in wanted:
                kept = self._place(event, groups)
                self._put_command(kept, commands.hook)
                ours = [(group, hook) for group, hook in ours if hook is not kept]
            for group, hook in ours:
                group["hooks"] = [other for other in group["hooks"] if other is not hook]
                if not group["hooks"]:
                    groups.remove(group)
            put(hooks, event, groups)
            put(settings, "hooks", hooks)

    def _put_command(self, hook: Any, words: list[str]) -> None:
        if self.takes_args and is_for_cmd(words):  # Git Bash would take `/c` for a path.
            hook["command"], *hook["args"] = words
        else:
            hook["command"] = as_line(words)
            hook.pop("args", None)

    def _place(self, event: str, groups: list[Any]) -> Any:
        """Our hook under the right matcher. It is added if there is none."""
        matcher = self.matchers.get(event)
        for group, hook in _our_hooks(groups):
            if (group.get("matcher") or None) == matcher:
                return hook
        timeout_s = (
            SESSION_END_TIMEOUT_S if self.moments[event] == "session_end" else HOOK_TIMEOUT_S
        )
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


class ServerTable(Struct, frozen=True):
    """`{KEY: {"lifeloop": {"command": ..., "args": [...]}}}`."""

    key: str
    # Further fields of our server. One that the user has set is left alone.
    extras: Mapping[str, object] = {}
    # Whether `command` is the whole list of words, and there is no `args`.
    is_one_list: bool = False

    def find(self, settings: Any) -> Installed:
        server = member(settings, self.key, dict).get(SERVER_NAME)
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
                del servers[SERVER_NAME]
                put(settings, self.key, servers)
            return
        if SERVER_NAME in servers and not is_ours:
            raise AlreadyExists(
                f"Another MCP server is named {SERVER_NAME} in {self.key}; rename or remove it"
            )
        program, *arguments = commands.server
        fields: dict[str, object] = {"command": program, "args": arguments}
        if self.is_one_list:
            fields = {"command": commands.server}
        server = servers.get(SERVER_NAME, {})
        server.update(fields | {k: v for k, v in self.extras.items() if k not in server})
        servers.setdefault(SERVER_NAME, server)
        settings.setdefault(self.key, servers)
