"""The rig itself: the other tests mean something only if these hold."""

import json
import sys

import pytest

from real_hosts.rig.claude_code import ClaudeCode
from real_hosts.rig.codex import Codex, CodexInScriptMode
from real_hosts.rig.gemini import Gemini
from real_hosts.rig.opencode import OpenCode
from real_hosts.rig.script import SUMMARY


def test_a_program_has_no_network_but_loopback(machine):
    listing = "import socket; print(*[name for _, name in socket.if_nameindex()])"
    assert machine.run([sys.executable, "-c", listing]).stdout == "lo\n"


def test_a_program_inherits_no_variable(machine, monkeypatch):
    monkeypatch.setenv("OF_THE_REAL_USER", "1")
    listing = "import json, os; print(json.dumps(list(os.environ)))"
    names = json.loads(machine.run([sys.executable, "-c", listing]).stdout)
    assert set(names) == {*machine.environment, "PWD"}


@pytest.mark.parametrize("driver", [ClaudeCode, Codex, CodexInScriptMode, Gemini, OpenCode])
def test_a_host_runs_a_command_and_loses_its_output_to_a_compaction(machine, driver):
    host = driver(machine)
    host.trust(machine.project)

    started = host.ask("Multiply.", host.shell("echo product=$((6 * 7))"))
    assert "Multiply." in started.first.text
    assert "product=42" in started.last.results[0]

    compacted = host.compact()
    assert "product=42" in compacted.first.text
    assert SUMMARY in compacted.last.text
    assert "product=42" not in compacted.last.text


@pytest.mark.parametrize("driver", [ClaudeCode, Codex, CodexInScriptMode])
def test_a_sub_agent_starts_without_the_conversation(machine, driver):
    host = driver(machine)
    host.trust(machine.project)
    run = host.ask("Share out the work.", *host.delegate())
    assert "Share out the work." not in run.requests("sub_agent")[0].text
