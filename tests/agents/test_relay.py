"""The installed hook hands its event to a running MCP server, and does without when it must."""

import json
import os
import shutil
import signal
import socket
import stat
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path

import pytest

import lifeloop
from lifeloop.agents.hook import HOOK
from lifeloop.cli import relay
from lifeloop.cli.own import hook
from lifeloop.hosts.hook_contract import HookRequest
from lifeloop.routing import invoke
from support.doors import cli, wait_until
from support.installed import hook_command, installed, setup

# A hook that answers for itself loads this.
SITE = """\
import os, sys
if "lifeloop.cli.relay" in sys.modules and sys.argv[1] == "hook":
    print("answered here", file=sys.stderr)
if "mcp" in sys.argv and os.environ.get("DIE_AFTER"):
    from lifeloop.agents import hook
    step = getattr(hook, os.environ["DIE_AFTER"])
    setattr(hook, step.__name__, lambda *a, **k: (step(*a, **k), os.kill(os.getpid(), 9)))
"""


@pytest.fixture
def sockets(tmp_path, monkeypatch):
    """Claude Code is set up, with a state folder whose path is too long for a socket's address."""
    folder = tmp_path / ("long " * 30)
    monkeypatch.setenv("LIFELOOP_STATE_DIR", str(folder))
    (tmp_path / "sitecustomize.py").write_text(SITE)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    setup("claude-code")
    return folder / "sockets"


@contextmanager
def serving(sockets, **variables):
    command = installed("claude-code").server
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=os.environ | variables) as server:
        try:
            wait_until(lambda: list(sockets.glob(f"*-{server.pid}")))
            yield server
        finally:
            server.send_signal(signal.SIGCONT)


def fire(name="UserPromptSubmit", session_id="s1", command=None, env=None, **fields):
    event = json.dumps({"hook_event_name": name, "session_id": session_id, **fields})
    streams = {"input": event, "capture_output": True, "text": True, "timeout": 60}
    return subprocess.run(command or hook_command("claude-code"), env=env, **streams)


def until_relayed(**options):
    """A busy machine may greet too late, so this tries until the server has had the event."""
    tries = []
    wait_until(lambda: tries.append(fire(**options)) or "answered here" not in tries[-1].stderr)
    return tries[-1]


def texts():
    listed = json.loads(cli("journal", "list", "--limit", "1000").stdout)
    return sorted(each["text"] for each in listed["entries"])


def test_the_server_answers_with_the_hooks_own_variables_and_leaves_nothing(sockets):
    with serving(sockets):
        assert stat.S_IMODE(sockets.stat().st_mode) == 0o700
        until_relayed(prompt="Never touch billing")
        until_relayed(prompt="Private", env=os.environ | {"LIFELOOP_JOURNAL": "off"})
        assert "Never touch billing" in until_relayed(name="SessionStart").stdout
        malformed = until_relayed()
        assert (malformed.returncode, json.loads(malformed.stderr)["field"]) == (1, "prompt")
    assert set(texts()) == {"Never touch billing"}
    assert list(sockets.iterdir()) == []


def test_a_state_folder_that_is_made_anew_gets_a_socket_again(sockets):
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        setup("claude-code", "--state-dir", f"{short}/state")
        with serving(Path(short, "state/sockets")):
            shutil.rmtree(f"{short}/state")
            assert until_relayed(prompt="Again").returncode == 0


def test_the_relay_has_the_limits_of_the_hook_which_it_cannot_import():
    assert (relay.DEADLINE_S, relay.MAX_EVENT_BYTES) == (hook.DEADLINE_S, hook.MAX_EVENT_BYTES)


def test_a_reply_holds_no_control_that_a_terminal_would_obey(sockets):
    fire(prompt="Never print \x9b31m")
    with serving(sockets):
        relayed = until_relayed(name="SessionStart")
    for reply in (relayed, fire("SessionStart")):
        assert "Never print" in reply.stdout
        assert "\x9b" not in reply.stdout


def test_eight_sessions_share_a_server_and_a_stopped_one_gets_nothing_later(sockets):
    def talk(session):
        prompts = [f"Prompt {n} of {session}" for n in range(3)]
        assert {fire(session_id=session, prompt=each).returncode for each in prompts} == {0}
        return prompts

    with serving(sockets) as server, ThreadPoolExecutor(8) as pool:
        sent = [each for prompts in pool.map(talk, "abcdefgh") for each in prompts]
        server.send_signal(signal.SIGSTOP)
        assert "answered here" in fire(prompt="While stopped").stderr
    assert texts() == sorted([*sent, "While stopped"])


@pytest.mark.parametrize("step", ["_locate", "_act"])
def test_an_event_is_stored_once_if_the_server_is_killed_in_it(sockets, step):
    sent = []
    with serving(sockets, DIE_AFTER=step) as server:
        while server.poll() is None and len(sent) < 50:
            sent.append(f"Prompt {len(sent)}")
            assert fire(prompt=sent[-1]).returncode == 0
        assert server.poll() == -signal.SIGKILL
    assert texts() == sorted(sent)
    with serving(sockets):
        assert len(list(sockets.iterdir())) == 1


def test_an_event_that_is_answered_again_gets_the_same_reply(local, project):
    def twice(event_id, name, **fields):
        event = json.dumps({"hook_event_name": name, "session_id": "s1", **fields}).encode()
        at = {"at_epoch_s": local.context.clock(), "folder": str(project)}
        request = HookRequest(event=event, event_id=event_id * 16, **at)
        first, second = (invoke(local.context, HOOK, request).value for _ in range(2))
        assert first == second
        return first

    assert twice("a", "SessionStart", source="resume")
    local.call("notebook.plan.create", title="p")
    local.call("notebook.step.add", plan_id="plan-0001", text="Test", command="make test")
    local.call("notebook.step.update", plan_id="plan-0001", step=1, status="claimed")
    twice("b", "PostToolUse", tool_name="Bash", tool_input={"command": "ls"})
    assert twice("c", "Stop", last_assistant_message="Done")["decision"] == "block"
    assert texts() == ["Done", "ls"]


def test_a_server_is_used_only_by_its_own_installation_and_in_a_private_folder(sockets, tmp_path):
    source = Path(lifeloop.__file__).parent
    shutil.copytree(source, tmp_path / "other/lifeloop")
    [record] = (tmp_path / "home").rglob("claude-code.sh")
    with serving(sockets):
        until_relayed(prompt="Ours")
        sockets.chmod(0o750)
        assert "answered here" in fire(prompt="Not private").stderr
        sockets.chmod(0o700)
        record.write_text(record.read_text().replace(str(source.parent), str(tmp_path / "other")))
        assert "answered here" in fire(prompt="Another version").stderr


def test_what_could_not_write_the_state_folder_is_not_greeted(sockets, tmp_path):
    with serving(sockets), ExitStack() as stack:
        until_relayed(prompt="Ours")
        stranger = stack.enter_context(socket.socket(socket.AF_UNIX))
        stranger.settimeout(30)
        with chdir(tmp_path):
            stranger.bind(f"{relay.HOOK_PREFIX}elsewhere")
        with chdir(sockets):
            stranger.connect(os.listdir()[0])
        assert stranger.recv(1) == b""
