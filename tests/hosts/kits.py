"""What the one suite needs to know of each host in the catalog."""

import json
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from lifeloop.hosts.catalog import HOSTS
from support import logs

USERS_HOOKS = {
    "permissions": {"allow": ["Bash(ü)"]},
    "hooks": {
        "SessionStart": [{"matcher": "startup", "hooks": [{"type": "command", "command": "date"}]}]
    },
}


@dataclass
class Kit:
    # The folder of its recorded payloads, and the recorded log there.
    samples: str
    recorded_log: str
    # Its hooks file and its servers file, as a user might already have them.
    settings: dict[str, str]
    servers_key: str
    # The records of one shell call, from its id and its command.
    call: Callable


KITS = {
    "claude-code": Kit(
        samples="hooks/claude-code",
        recorded_log="transcript.jsonl",
        settings={
            ".claude/settings.json": json.dumps(USERS_HOOKS, indent=4, ensure_ascii=False) + "\n",
            ".mcp.json": '{\n  "mcpServers": {\n    "db": {}\n  }\n}\n',
        },
        servers_key="mcpServers",
        call=logs.claude,
    ),
    "codex": Kit(
        samples="hooks/codex",
        recorded_log="rollout.jsonl",
        settings={
            ".codex/hooks.json": json.dumps(USERS_HOOKS, indent="\t", ensure_ascii=False) + "\n",
            ".codex/config.toml": '# mine\nmodel = "m"\n\n[mcp_servers.db]\ncommand = "db"  # a\n',
        },
        servers_key="mcp_servers",
        call=logs.codex,
    ),
}

# A host that is added to the catalog fails every test here until it has a kit.
every_host = pytest.mark.parametrize("host", sorted(HOSTS))
