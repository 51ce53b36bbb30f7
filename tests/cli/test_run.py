"""`lifeloop run` is transparent, and what it records can be cited."""

import json
import os
import signal
import subprocess
import sys

import pytest

from lifeloop.agents.mcp.tools import TOOLS
from support.doors import LIFELOOP, OneShot, cli
from support.repositories import Session
from support.terminal import on_terminal

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


def prove(command, **reference):
    door = OneShot()
    step = {"plan_id": door.call("notebook.plan.create", title="p")["plan_id"]}
    door.call("notebook.step.add", text="s", command=command, **step)
    cited = json.dumps({"step": 1, "evidence": [reference], **step}, default=str)
    done = cli("call", "notebook.step.prove", cited)
    return (
        json.loads(done.stderr) if done.stderr else json.loads(done.stdout)["steps"][0]["proofs"][0]
    )


def test_streams_and_status_pass_through():
    blob = bytes(range(256)) * 4000
    done = cli("run", "--", "sh", "-c", "cat; echo oops >&2; exit 7", stdin=blob)
    assert (done.returncode, done.stdout, done.stderr) == (7, blob, b"oops\n")


@pytest.mark.parametrize("dashes", [["--"], []])
def test_the_commands_flags_are_its_own(dashes):
    done = cli("run", *dashes, "printf", "%s ", "--help", "--state-dir", "x", "--", "y")
    assert done.stdout == b"--help --state-dir x -- y "


def test_a_missing_command_is_reported_as_a_shell_would():
    assert cli("run", "--", "no-such-program").returncode == 127
    assert cli("run", "--").returncode == 2


def test_a_command_quoted_as_one_word_gets_a_hint():
    assert b"after `--`, unquoted" in cli("run", "sh ok.sh").stderr
    assert b"unquoted" not in cli("run", "no-such-program").stderr


def test_a_terminal_stays_a_terminal():
    script = "import os; print(os.isatty(0), os.isatty(1), os.isatty(2))"
    assert on_terminal("run", "--", sys.executable, "-c", script) == "True True True\r\n"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_reaches_the_command_and_its_death_is_ours(local, number):
    command = [LIFELOOP, "run", "--", "sh", "-c", "echo up; exec cat"]
    with subprocess.Popen(command, start_new_session=True, **PIPES) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(30) == -number
    assert local.call("notebook.evidence")["calls"][0]["outcome"] == "failed"


def test_a_reader_that_leaves_ends_the_command():
    with subprocess.Popen([LIFELOOP, "run", "--", "yes"], **PIPES) as process:
        process.stdout.close()
        assert process.wait(30) == -signal.SIGPIPE


def test_a_process_left_behind_does_not_hold_us():
    with subprocess.Popen(
        [LIFELOOP, "run", "sh", "-c", "exec 3<&0; cat <&3 &"], **PIPES
    ) as process:
        assert process.wait(30) == 0


def test_the_command_runs_even_if_it_cannot_be_recorded():
    done = cli("run", "--state-dir", os.devnull, "--", "echo", "hi")
    assert (done.returncode, done.stdout) == (0, b"hi\n")
    assert json.loads(done.stderr)["warning"] == "run_not_recorded"


def test_the_latest_run_is_cited_with_the_end_of_its_output(repo):
    repo.run("seq", "9999")
    proof = prove("seq 9999", match="seq")
    assert proof["result_digest"].startswith("$ seq 9999 → ")
    assert proof["result_digest"].endswith("9998 9999")
    assert prove("seq 9999", tool_use_id=proof["tool_use_id"])["command"] == "seq 9999"
    repo.run("seq", "nonsense")
    assert prove(None, match="seq")["verdict"] == "error_result"


def test_a_run_that_was_killed_hides_an_older_pass(repo):
    script = ["sh", "-c", "echo up; cat"]
    repo.run(*script)
    with subprocess.Popen([LIFELOOP, "run", "--", *script], **PIPES) as process:
        process.stdout.readline()
        process.kill()
    assert prove(None, match="cat")["verdict"] == "missing"


def test_a_run_during_which_tracked_files_changed_proves_nothing(repo):
    repo.run("touch", "report.xml")
    assert prove("touch report.xml", match="touch")["command"] == "touch report.xml"
    repo.run("cp", "README", "app/code.py")
    assert prove("cp README app/code.py", match="cp")["files"] == ["app/code.py"]


@pytest.mark.parametrize(("program", "verdict"), [("true", None), ("false", "error_result")])
def test_a_pipe_after_it_is_safe_even_when_the_session_is_cited(repo, tmp_path, program, verdict):
    session = Session(tmp_path / "log.jsonl")
    line = f"lifeloop run -- {program} | tail"
    use, _ = session.records(line, repo.folder)
    repo.run(program)
    _, end = session.records(line, repo.folder)
    end["message"]["content"][0]["tool_use_id"] = "c1"
    session.append([use, end])
    assert prove(program, **session.match(program)).get("verdict") == verdict


def test_no_method_or_tool_runs_anything(local):
    assert local.refusal("run", command=["true"])["error"] == "method_not_found"
    assert "run" not in TOOLS
