"""Where Claude Code keeps hooks and MCP servers."""

import os

from lifeloop.hosts.claude_code.hooks import MATCHERS, MOMENTS
from lifeloop.hosts.setup_contract import HookGroups, HostSetup, ServerTable, SettingsFile
from lifeloop.system.paths import expanduser

_HOOKS = HookGroups(MOMENTS, MATCHERS, may_use_git_bash=True)
_SERVER = ServerTable("mcpServers")


def _project_files(checkout: str) -> list[SettingsFile]:
    return [
        _HOOKS.in_file(f"{checkout}/.claude/settings.json"),
        _SERVER.in_file(f"{checkout}/.mcp.json"),
    ]


def _user_files() -> list[SettingsFile]:
    moved, home = os.environ.get("CLAUDE_CONFIG_DIR"), expanduser("~")
    return [
        _HOOKS.in_file(f"{moved or f'{home}/.claude'}/settings.json"),
        _SERVER.in_file(f"{moved or home}/.claude.json"),
    ]


SETUP = HostSetup(
    program="claude",
    shares_server_with="copilot",
    project_files=_project_files,
    # Claude Code runs a command once, however many files name it.
    personal_files=lambda checkout: [_HOOKS.in_file(f"{checkout}/.claude/settings.local.json")],
    user_files=_user_files,
    next_steps=("Restart Claude Code, and approve the lifeloop MCP server if asked.",),
    looks_upward=False,
    start_folder_variable="CLAUDE_PROJECT_DIR",
)
