"""What the one suite needs to know of each host in the catalog."""

import json
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from hosts import copilot_logs, gemini_logs, opencode_logs
from lifeloop.hosts.catalog import HOSTS
from support import logs
from support.needs import sample

USERS_HOOKS = {
    "permissions": {"allow": ["Bash(ü)"]},
    "hooks": {
        "SessionStart": [{"matcher": "startup", "hooks": [{"type": "command", "command": "date"}]}]
    },
}


@dataclass
class Kit:
    # The folder of its recorded payloads.
    samples: str | None
    # From a scratch folder, the fields that cite its recorded log.
    recorded_log: Callable
    # The recorded event that is answered with the brief, and those before a context ends.
    brief_event: str
    ending_events: tuple[str, ...]
    # Its hooks file and its servers file, as a user might already have them.
    settings: dict[str, str]
    servers_key: str
    # From a scratch folder and a command, the fields that cite a log in which that passed.
    log_of_a_pass: Callable
    # Whether its recorded events go to our plugin, and only through that to the hook.
    has_plugin: bool = False
    # Where none are recorded: from a project, payloads in its shapes, by name.
    payloads: Callable | None = None


def _recorded(name):
    return lambda folder: {"transcript": sample(f"hooks/{name}")}


def _written(records_of_call):
    def write(folder, command=""):
        return {"transcript": logs.write_log(folder / "log.jsonl", records_of_call("c", command))}

    return write


KITS = {
    "claude-code": Kit(
        samples="hooks/claude-code",
        recorded_log=_recorded("claude-code/transcript.jsonl"),
        brief_event="SessionStart-compact",
        ending_events=("PreCompact", "SessionEnd"),
        settings={
            ".claude/settings.json": json.dumps(USERS_HOOKS, indent=4, ensure_ascii=False) + "\n",
            ".mcp.json": '{\n  "mcpServers": {\n    "db": {}\n  }\n}\n',
        },
        servers_key="mcpServers",
        log_of_a_pass=_written(logs.claude),
    ),
    "codex": Kit(
        samples="hooks/codex",
        recorded_log=_recorded("codex/rollout.jsonl"),
        brief_event="SessionStart-compact",
        ending_events=("PreCompact", "SessionEnd"),
        settings={
            ".codex/hooks.json": json.dumps(USERS_HOOKS, indent="\t", ensure_ascii=False) + "\n",
            ".codex/config.toml": '# mine\nmodel = "m"\n\n[mcp_servers.db]\ncommand = "db"  # a\n',
        },
        servers_key="mcp_servers",
        log_of_a_pass=_written(logs.codex),
    ),
    "copilot": Kit(
        samples=None,
        payloads=copilot_logs.payloads,
        recorded_log=_written(
            lambda *_: [
                *copilot_logs.start(),
                *copilot_logs.shell("c1", "pytest -q ok"),
                *copilot_logs.shell("c2", "exit 3", 3),
            ]
        ),
        brief_event="SessionStart",
        ending_events=("PreCompact", "SessionEnd"),
        settings={
            ".github/hooks/lifeloop.json": json.dumps(USERS_HOOKS, indent=2, ensure_ascii=False),
            ".mcp.json": '{\n  "mcpServers": {\n    "db": {}\n  }\n}\n',
        },
        servers_key="mcpServers",
        log_of_a_pass=_written(lambda *call: copilot_logs.start() + copilot_logs.shell(*call)),
    ),
    "gemini": Kit(
        samples="hooks/gemini-cli",
        recorded_log=_recorded("gemini-cli/session.jsonl"),
        brief_event="BeforeAgent",
        ending_events=("SessionEnd",),
        settings={
            ".gemini/settings.json": json.dumps(
                USERS_HOOKS | {"mcpServers": {"db": {}}}, indent=2, ensure_ascii=False
            )
        },
        servers_key="mcpServers",
        log_of_a_pass=_written(lambda *call: gemini_logs.header() + gemini_logs.shell(*call)),
    ),
    "opencode": Kit(
        samples="hooks/opencode",
        recorded_log=opencode_logs.recorded_database,
        brief_event="chat.message",
        ending_events=("experimental.session.compacting",),
        settings={"opencode.json": '{\n  "mcp": {\n    "db": {}\n  }\n}\n'},
        servers_key="mcp",
        log_of_a_pass=opencode_logs.database_of_a_pass,
        has_plugin=True,
    ),
}

# A host that is added to the catalog fails every test here until it has a kit.
every_host = pytest.mark.parametrize("host", sorted(HOSTS))
