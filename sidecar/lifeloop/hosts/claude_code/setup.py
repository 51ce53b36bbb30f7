"""Where Claude Code keeps hooks and MCP servers."""

import os

from lifeloop.formats.settings_text import JSON
from lifeloop.hosts.claude_code.hooks import MATCHERS, MOMENTS
from lifeloop.hosts.setup_contract import (
    HookGroups,
    HostSetup,
    ServerTable,
    SettingsFile,
    settings_file,
)
from lifeloop.system.paths import expanduser

_HOOKS = HookGroups(MOMENTS, MATCHERS, may_use_git_bash=True)
_SERVER = ServerTable("mcpServers")


def _project_files(checkout: str) -> list[SettingsFile]:
    return [
        settings_file(f"{checkout}/.claude/settings.json", JSON, _HOOKS),
        settings_file(f"{checkout}/.mcp.json", JSON, _SERVER),
    ]


def _personal_files(checkout: str) -> list[SettingsFile]:
    # Claude Code runs a command once, however many files name it.
    return [settings_file(f"{checkout}/.claude/settings.local.json", JSON, _HOOKS)]


def _user_files() -> list[SettingsFile]:
    moved, home = os.environ.get("CLAUDE_CONFIG_DIR"), expanduser("~")
    return [
        settings_file(f"{moved or f'{home}/.claude'}/settings.json", JSON, _HOOKS),
        settings_file(f"{moved or home}/.claude.json", JSON, _SERVER),
    ]


SETUP = HostSetup(
    program="claude",
    shares_server_with="copilot",
    project_files=_project_files,
    personal_files=_personal_files,
    user_files=_user_files,
    next_steps=("Restart Claude Code, and approve the lifeloop MCP server if asked.",),
    looks_upward=False,
    start_folder_variable="CLAUDE_PROJECT_DIR",
)
