"""The guide's programs, each run twice as its user would."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from real_hosts.rig.claude_code import ClaudeCode
from real_hosts.rig.machine import Machine
from real_hosts.rig.script import Reply, Script
from support.backend import events_of, message, plays, says
from support.needs import REPOSITORY

GUIDE = (REPOSITORY / "docs/guides/frameworks.md").read_text()
BLOCKS = re.findall(r"^```(?:py|js)\n(.*?)^```$", GUIDE, re.DOTALL | re.MULTILINE)
KILLED = -signal.SIGKILL


def save(name, word):
    """Save the guide's one program that holds this word."""
    [program] = [block for block in BLOCKS if word in block]
    Path(name).write_text(program)


def run(*command):
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=120)
    return done.returncode, done.stdout


def test_a_killed_graph_goes_on_from_its_last_step():
    save("graph.py", "LifeloopSaver")
    assert run(sys.executable, "graph.py", "crash") == (KILLED, "drafting\n")
    assert run(sys.executable, "graph.py") == (0, "A letter, drafted, sent\n")


@pytest.mark.parametrize(
    ("name", "word", "status"),
    [("chat.py", "Runner", KILLED), ("chat.py", "pydantic_ai", 0), ("chat.mjs", "generateText", 0)],
)
def test_a_second_process_has_the_conversation(backend, name, word, status):
    save(name, word)
    Path("node_modules").symlink_to(os.environ["FRAMEWORK_PACKAGES"])
    program = "node" if name.endswith(".mjs") else sys.executable
    backend.will(plays(events_of(message("Hello, Ann.", "msg_hello"))), says("You are Ann."))
    assert run(program, name, "I am Ann.") == (status, "Hello, Ann.\n")
    assert run(program, name, "Who am I?") == (status, "You are Ann.\n")
    said, answered, asked = map(json.dumps, backend.seen[-1].body["input"])
    assert "I am Ann." in said
    assert "Hello, Ann." in answered or "msg_hello" in answered  # A client may send only its id.
    assert "Who am I?" in asked


def test_claude_continues_from_the_store_alone(tmp_path, project):
    save("chat.py", "claude_agent_sdk")
    machine = Machine(tmp_path / "home", project, tmp_path / "rig")

    def ask(prompt, answer):
        command = ["sh", "-c", 'python chat.py "$0"; echo $?', prompt]
        script = Script(agent=[Reply(text=answer)])
        done = machine.run(command, variables=ClaudeCode.variables, script=script)
        assert done.stdout == f"{answer}\n{128 + signal.SIGKILL}\n"
        return done.last.text

    ask("I am Ann.", "Hello, Ann.")
    shutil.rmtree(machine.home / ".claude")
    assert re.search("I am Ann.*Hello, Ann.*Who am I", ask("Who am I?", "You are Ann."), re.DOTALL)
