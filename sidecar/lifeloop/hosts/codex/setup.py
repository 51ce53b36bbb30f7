"""Where Codex keeps hooks and MCP servers."""

import os

from lifeloop.formats.settings_text import toml_syntax
from lifeloop.hosts.codex.hooks import MATCHERS, MOMENTS
from lifeloop.hosts.setup_contract import HookGroups, HostSetup, ServerTable, SettingsFile
from lifeloop.system.paths import expanduser
from lifeloop.system.shell import BASIC_VARIABLES

# Codex gives a server the basic variables, and those that the server's `env_vars` names.
_ASKED_FOR = ("XDG_STATE_HOME", "LIFELOOP_STATE_DIR", "LIFELOOP_DATABASE_URL")

_HOOKS = HookGroups(MOMENTS, MATCHERS)
# A model that calls tools from a script would otherwise have to search for ours.
_EXTRAS = {"env_vars": list(_ASKED_FOR), "omit_tools_from": ["deferred"]}
_SERVER = ServerTable("mcp_servers", extras=_EXTRAS)
_TOML = toml_syntax("mcp_servers.lifeloop", keys=("command", "args", *_EXTRAS))


def _files_in(folder: str) -> list[SettingsFile]:
    return [_HOOKS.in_file(f"{folder}/hooks.json"), _SERVER.in_file(f"{folder}/config.toml", _TOML)]


SETUP = HostSetup(
    program="codex",
    project_files=lambda checkout: _files_in(f"{checkout}/.codex"),
    user_files=lambda: _files_in(os.environ.get("CODEX_HOME") or expanduser("~/.codex")),
    next_steps=(
        "Restart Codex, and trust the project if asked.",
        "Run /hooks there and trust the Lifeloop hooks; until then Codex skips them.",
    ),
    server_variables=BASIC_VARIABLES + _ASKED_FOR,
)
