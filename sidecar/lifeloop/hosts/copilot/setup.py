"""Where Copilot CLI keeps hooks and MCP servers."""

import os

from lifeloop.hosts.copilot.hooks import MATCHERS, MOMENTS
from lifeloop.hosts.setup_contract import HookGroups, HostSetup, ServerTable, SettingsFile
from lifeloop.system.paths import expanduser

_HOOKS = HookGroups(MOMENTS, MATCHERS)
_SERVER = ServerTable("mcpServers")


def _files(hooks_in: str, servers: str) -> list[SettingsFile]:
    return [_HOOKS.in_file(f"{hooks_in}/hooks/lifeloop.json"), _SERVER.in_file(servers)]


def _user_files() -> list[SettingsFile]:
    folder = os.environ.get("COPILOT_HOME") or expanduser("~/.copilot")
    return _files(folder, f"{folder}/mcp-config.json")


SETUP = HostSetup(
    program="copilot",
    # Its own file, `.github/mcp.json`, is not read once there is this one.
    project_files=lambda checkout: _files(f"{checkout}/.github", f"{checkout}/.mcp.json"),
    shares_server_with="claude-code",
    user_files=_user_files,
    next_steps=("Restart Copilot CLI, and trust the folder if asked; until then it runs no hook.",),
    start_folder_variable="COPILOT_PROJECT_DIR",
)
