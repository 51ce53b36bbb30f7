"""Where Gemini CLI keeps hooks and MCP servers: both in one file, which may have comments."""

import os

from lifeloop.formats.settings_text import JSONC
from lifeloop.hosts.gemini.hooks import MATCHERS, MOMENTS
from lifeloop.hosts.setup_contract import HookGroups, HostSetup, ServerTable, SettingsFile
from lifeloop.system.paths import expanduser

# It shows a hook's name while the hook runs, and without one, the whole command.
_HOOKS = HookGroups(MOMENTS, MATCHERS, units_per_s=1000, extras={"name": "lifeloop"})
_SERVER = ServerTable("mcpServers")


def _files_under(folder: str) -> list[SettingsFile]:
    path = f"{folder}/.gemini/settings.json"
    return [_HOOKS.in_file(path, JSONC), _SERVER.in_file(path, JSONC)]


SETUP = HostSetup(
    program="gemini",
    project_files=_files_under,
    user_files=lambda: _files_under(os.environ.get("GEMINI_CLI_HOME") or expanduser("~")),
    next_steps=("Restart Gemini CLI, and trust the folder if asked; until then it runs no hook.",),
    trial_event=lambda folder: {
        "hook_event_name": "BeforeAgent",
        "cwd": folder,
        "session_id": "trial",
        "prompt": "",
    },
    looks_upward=False,
)
