"""Where OpenCode finds plugins and MCP servers. The plugin is a file of our own, written whole."""

import json
import os
import re
from contextlib import suppress
from importlib.resources import files

from lifeloop.formats.settings_text import JSONC
from lifeloop.hosts.command_lines import recognise
from lifeloop.hosts.opencode.hooks import MOMENTS
from lifeloop.hosts.setup_contract import Commands, HostSetup, Installed, ServerTable, SettingsFile
from lifeloop.system.paths import expanduser
from lifeloop_protocol.errors import AlreadyExists

# Every release's plugin begins so.
_HEADING = "// Lifeloop's plugin for OpenCode."
_HOOK_COMMAND = re.compile(r"(?<=^const HOOK_COMMAND = ).*", re.MULTILINE)
_SERVER = ServerTable("mcp", extras={"type": "local"}, is_one_list=True)


def _change_plugin(commands: Commands | None, text: str) -> str:
    if text.strip() and not text.startswith(_HEADING):
        if commands is None:
            return text
        raise AlreadyExists("Another plugin is named lifeloop.js; rename or remove it")
    if commands is None:
        return ""
    plugin = files(__package__).joinpath("plugin.js").read_text(encoding="utf-8")
    return _HOOK_COMMAND.sub(lambda _: json.dumps(commands.hook), plugin)


def _read_plugin(text: str) -> Installed:
    if text.startswith(_HEADING) and (found := _HOOK_COMMAND.search(text)):
        with suppress(ValueError):
            if recognise("hook", words := json.loads(found[0].removesuffix(";"))):
                return Installed(hooks=dict.fromkeys(MOMENTS, words))
    return Installed()


def _files(plugins_in: str, settings_in: str) -> list[SettingsFile]:
    plugin, settings = f"{plugins_in}/plugins/lifeloop.js", f"{settings_in}/opencode.json"
    if os.path.exists(f"{settings}c") and not os.path.exists(settings):
        settings += "c"
    return [
        SettingsFile(path=plugin, change=_change_plugin, read=_read_plugin),
        _SERVER.in_file(settings, JSONC),
    ]


def _user_files() -> list[SettingsFile]:
    folder = f"{os.environ.get('XDG_CONFIG_HOME') or expanduser('~/.config')}/opencode"
    return _files(folder, folder)


SETUP = HostSetup(
    program="opencode",
    project_files=lambda checkout: _files(f"{checkout}/.opencode", checkout),
    user_files=_user_files,
    next_steps=("Restart OpenCode.",),
    trial_event=lambda folder: {"hook_event_name": "session.start", "cwd": folder},
)
