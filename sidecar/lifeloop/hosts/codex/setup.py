"""Where Codex keeps a project's hooks and MCP servers."""

import re
from functools import partial

from lifeloop.formats.settings_text import change_json, change_toml
from lifeloop.hosts.setup_contract import Commands, Edit, HostSetup
from lifeloop.hosts.shared_settings import merge_hooks, merge_server

# Codex allows SessionEnd no more than three seconds.
_TIMEOUTS_S = {"SessionStart": 10, "PreCompact": 10, "SessionEnd": 3}
_OUR_TABLE = re.compile(r"^\[mcp_servers\.lifeloop\]\n(?:(?:command|args) = .*\n)*", re.MULTILINE)


def _edits(commands: Commands | None) -> list[Edit]:
    hooks = partial(merge_hooks, _TIMEOUTS_S, commands)
    server = partial(merge_server, "mcp_servers", commands)
    return [
        Edit(".codex/hooks.json", partial(change_json, hooks)),
        Edit(".codex/config.toml", partial(change_toml, server, _OUR_TABLE)),
    ]


SETUP = HostSetup(
    edits=_edits,
    next_steps=(
        "Restart Codex in this project, and trust the project when asked.",
        "Run /hooks there and trust the three Lifeloop hooks; until then Codex skips them.",
    ),
)
