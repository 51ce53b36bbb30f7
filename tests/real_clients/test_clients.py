"""Each client holds a streamed conversation with a tool call, through the proxy.

The scripted model is a sparse backend: it sends no announcement, delta, index or number.
"""

import os
import shutil
from pathlib import Path

import pytest
import tomlkit

from real_hosts.rig.model import MODEL_URL
from real_hosts.rig.script import Call, Reply, Script

PACKAGES = Path(os.environ["REAL_CLIENT_PACKAGES"])
HERE = Path(__file__).parent
# Each run has a network of its own, so the default port is free.
PROXY_URL = "http://127.0.0.1:8411/v1"
BEHIND_THE_PROXY = f"""
read -r url < <(lifeloop proxy --backend {MODEL_URL}) && exec "$@"
"""
ANSWERS = [Reply(text="High at six."), Reply(text="Welcome.")]


def run(machine, command, *replies):
    variables = {"OPENAI_API_KEY": "dummy", "OPENAI_BASE_URL": PROXY_URL}
    command = ["bash", "-c", BEHIND_THE_PROXY, "-", *command]
    return machine.run(command, variables=variables, script=Script(list(replies)))


def check_conversation(done):
    assert done.stdout.splitlines() == ["High at six.", "Welcome."]
    kinds = [item.get("role") or item["type"] for item in done.last.messages]
    assert kinds == ["user", "function_call", "function_call_output", "assistant", "user"]
    assert done.last.results == ["06:00 in Brest"]
    assert all(request.body["stream"] for request in done.requests())


def test_the_vercel_ai_sdk(machine):
    (machine.project / "node_modules").symlink_to(PACKAGES)
    program = shutil.copy(HERE / "vercel.mjs", machine.project)
    tide = Reply([Call("tide", {"port": "Brest"})])
    check_conversation(run(machine, ["node", program], tide, *ANSWERS))


@pytest.mark.parametrize("transport", ["http", "websocket"])
def test_the_agents_sdk(machine, transport):
    tide = Reply([Call("tide", {"port": "Brest"})])
    check_conversation(run(machine, ["python", HERE / "agents_sdk.py", transport], tide, *ANSWERS))


@pytest.mark.parametrize("transport", ["http", "websocket"])
def test_codex(machine, transport):
    settings = {"model": "mock", "analytics": {"enabled": False}}
    if transport == "websocket":
        settings["openai_base_url"] = PROXY_URL
        machine.write_at_home(".codex/auth.json", {"OPENAI_API_KEY": "dummy"})
    else:
        provider = {"name": "proxy", "base_url": PROXY_URL, "env_key": "OPENAI_API_KEY"}
        settings |= {"model_provider": "proxy", "model_providers": {"proxy": provider}}
    machine.write_at_home(".codex/config.toml", tomlkit.dumps(settings))
    codex = ["node", PACKAGES / "@openai/codex/bin/codex.js", "exec"]
    tide = Reply([Call("exec_command", {"cmd": "echo 0$((2 * 3)):00", "login": False})])

    first = run(machine, [*codex, "When is high tide?"], tide, ANSWERS[0])
    assert first.stdout.strip() == "High at six."
    assert "When is high tide?" in first.last.text
    assert "06:00" in first.last.results[0]
    assert "Reconnecting" not in first.stderr
    for request in first.requests():
        came_by_socket = any("-ws-" in name for name in request.body["client_metadata"])
        assert came_by_socket == (transport == "websocket")

    second = run(machine, [*codex, "resume", "--last", "Thanks"], ANSWERS[1])
    assert second.stdout.strip() == "Welcome."
    assert "High at six." in second.last.text
