"""What `build.py` asks of the folder that it has built, with no Python on the PATH."""

import json
import os
import select
import shutil
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
LIFELOOP = shutil.which("lifeloop", path=os.environ["STANDALONE_FOLDER"])
EXTRAS = os.environ["STANDALONE_EXTRAS"].split(",")
# For npm, which needs more than a test leaves in the environment.
BUILD_VARIABLES = dict(os.environ)
PROGRAMS = {name: shutil.which(name) for name in ("git", "node", "npm", "sh")}
posix_only = pytest.mark.skipif(os.name == "nt", reason="needs sh and a pseudo-terminal")


def run(*command, stdin="", **options):
    done = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def lifeloop(*arguments, stdin=""):
    return run(LIFELOOP, *arguments, stdin=stdin)


def path_without_python(scratch):
    if os.name == "nt":
        return os.pathsep.join(
            [str(Path(PROGRAMS["git"]).parent), os.path.expandvars(r"%SystemRoot%\System32")]
        )
    scratch.mkdir()
    for name in ("git", "sh"):
        (scratch / name).symlink_to(PROGRAMS[name])
    return str(scratch)


@pytest.fixture(autouse=True)
def _on_a_machine_without_python(tmp_path, monkeypatch):
    path = path_without_python(tmp_path / "bin")
    for name in os.environ.keys() - {"SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP"}:
        monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE", "LOCALAPPDATA", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.setenv("PATH", path)
    assert not shutil.which("python")
    assert not shutil.which("python3")
    (tmp_path / "home").mkdir()
    run("git", "init", tmp_path / "marée")
    monkeypatch.chdir(tmp_path / "marée")


@pytest.mark.timeout(1500)
def test_it_passes_the_whole_conformance_suite():
    harness = Path(sys.executable).with_name("lifeloop-conformance")
    done = subprocess.run([harness, "--", LIFELOOP], capture_output=True, text=True)
    print(*(line for line in done.stdout.splitlines() if not line.startswith("ok ")), sep="\n")
    assert done.returncode == 0, done.stderr


def test_a_hook_records_a_prompt_and_gives_it_back_after_a_compaction():
    def hook(name, **fields):
        event = {"hook_event_name": name, "session_id": "s", "cwd": os.getcwd(), **fields}
        return lifeloop("hook", "--host", "claude-code", stdin=json.dumps(event))

    hook("UserPromptSubmit", prompt="Never touch billing.")
    hook(
        "PostToolUseFailure",
        tool_name="Bash",
        tool_input={"command": "cd . && pytest -q"},
        error="FAILED",
    )
    brief = hook("SessionStart", source="compact")
    assert "Never touch billing." in brief
    assert "pytest -q" in brief


@pytest.mark.skipif("mcp" not in EXTRAS, reason="needs the mcp extra")
@pytest.mark.parametrize("host", ["claude-code", "codex", "copilot", "gemini", "opencode"])
def test_setup_installs_a_hook_and_a_server_that_answer(host):
    lifeloop("setup", host)
    findings = json.loads(lifeloop("doctor"))["findings"]
    assert {"hook", "server"} <= {each["check"] for each in findings if each["status"] == "ok"}


def test_the_typescript_client_is_served(tmp_path):
    source = shutil.copytree(
        REPOSITORY / "protocol/typescript",
        tmp_path / "client",
        ignore=shutil.ignore_patterns("node_modules", "dist"),
    )
    assert PROGRAMS["npm"], "needs npm"
    run(PROGRAMS["npm"], "install", "--no-audit", cwd=source, env=BUILD_VARIABLES)
    run(PROGRAMS["npm"], "run", "build", cwd=source, env=BUILD_VARIABLES)
    example = shutil.copy(REPOSITORY / "docs/examples/vscode.js", source)
    path = os.pathsep.join([os.path.dirname(LIFELOOP), os.environ["PATH"]])
    shown = run(PROGRAMS["node"], example, env=os.environ | {"PATH": path})
    assert shown.splitlines() == ["half a thought", "not_found"]


def test_verify_runs_a_check_through_the_program_itself():
    lifeloop("work", "goal", "create", "tides", "--objective", "Publish")
    lifeloop("work", "todo", "add", "Parse", "--commands", "git status")
    assert json.loads(lifeloop("verify", "todo_1")) == {"passed": 1, "failed": []}


@posix_only
@pytest.mark.parametrize("own", [{}, {"LD_LIBRARY_PATH": "/opt/mine"}])
def test_a_users_command_gets_the_users_environment(own):
    env, variables = shutil.which("env", path=os.defpath), {"PATH": os.environ["PATH"], **own}
    variables |= {"HOME": os.environ["HOME"], "LANG": "C.UTF-8"}
    shown = run(LIFELOOP, "run", "--", env, env=variables)
    assert dict(line.split("=", 1) for line in shown.splitlines()) == variables


@posix_only
@pytest.mark.parametrize("screen", ["board", "memory"])
def test_a_screen_opens_and_shows_what_is_stored(screen):
    lifeloop("work", "goal", "create", "tides", "--objective", "Publish")
    lifeloop("work", "todo", "add", "Barometer")
    event = {
        "hook_event_name": "UserPromptSubmit",
        "session_id": "s",
        "prompt": "remember: Barometer",
    }
    lifeloop("hook", stdin=json.dumps(event))
    ours, theirs = os.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = subprocess.Popen([LIFELOOP, screen], env=os.environ | {"TERM": "xterm"}, **streams)
    try:
        shown = b""
        while b"Barometer" not in shown:
            assert select.select([ours], [], [], 30)[0], shown.decode(errors="replace")
            shown += os.read(ours, 65536)
        assert b"Traceback" not in shown
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


@pytest.mark.skipif("proxy" not in EXTRAS, reason="needs the proxy extra")
def test_the_proxy_answers_from_its_sidecar():
    with socket.create_server(("127.0.0.1", 0)) as backend:  # It is never asked.
        address = f"http://127.0.0.1:{backend.getsockname()[1]}/v1"
        command = [LIFELOOP, "proxy", "--backend", address, "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as proxy:
            try:
                url = proxy.stdout.readline().strip()
                with pytest.raises(urllib.error.HTTPError, match="404"):
                    urllib.request.urlopen(f"{url}/responses/resp_absent")
            finally:
                proxy.terminate()
