"""Where Claude Code keeps a project's hooks and MCP servers."""

from functools import partial

from lifeloop.formats.settings_text import change_json
from lifeloop.hosts.setup_contract import Commands, Edit, HostSetup
from lifeloop.hosts.shared_settings import merge_hooks, merge_server

_TIMEOUTS_S = {"SessionStart": 10, "PreCompact": 10, "SessionEnd": 3}


def _edits(commands: Commands | None) -> list[Edit]:
    hooks = partial(merge_hooks, _TIMEOUTS_S, commands)
    server = partial(merge_server, "mcpServers", commands)
    return [
        Edit(".claude/settings.json", partial(change_json, hooks)),
        Edit(".mcp.json", partial(change_json, server)),
    ]


SETUP = HostSetup(
    edits=_edits,
    next_steps=(
        "Restart Claude Code in this project, and approve the lifeloop MCP server when asked.",
    ),
)
