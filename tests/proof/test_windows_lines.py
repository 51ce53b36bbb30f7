"""A line for PowerShell or cmd is never read as Bash, on whichever platform it is judged."""

import json
import shlex
import subprocess

import pytest

from lifeloop.project.locate import find_project
from lifeloop.proof.commands import Fit, fit
from lifeloop.shell.call import Call
from lifeloop.shell.lines import recorded_commands, under_lifeloop_run
from support.doors import LIFELOOP
from support.logs import claude, codex, codex_session, write_log


def verdict(line, wanted):
    judged = fit(find_project(None), line, wanted)
    return "proven" if isinstance(judged, Fit) else judged.verdict


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("make test", "proven"),
        ("make   'test' 2>&1", "proven"),
        ('& "make" test', "proven"),
        ("cd '{top}'; make test", "proven"),
        ("Set-Location -LiteralPath app; cd ..\\. && make test", "proven"),
        ("lifeloop.exe run -- make test", "proven"),
        ("cd app; make test", "wrong_command"),
        ("make test; echo done", "masked_status"),
        ("make test 2>&1 | Select-Object -Last 5", "masked_status"),
        ("make test > out.txt; exit 0", "masked_status"),
        ("try {{ make test }} catch {{}}", "masked_status"),
        ("if ($false) {{ make test }}", "masked_status"),
        ("$env:MAKEFLAGS = '-i'; make test", "masked_status"),
        # Bash would take each of these for a proof.
        ("git status && make test", "masked_status"),
        ("exit; make test", "masked_status"),
        ("'make' test", "masked_status"),
        ("command make test", "wrong_command"),
        ("m\\ake test", "wrong_command"),
        ("make \\\ntest", "wrong_command"),
    ],
)
def test_powershell_proves_only_a_lone_command(project, line, expected):
    assert (
        verdict(Call(command=line.format(top=project), shell="powershell"), "make test") == expected
    )


@pytest.mark.parametrize(
    ("shell", "line", "wanted", "expected"),
    [
        ("powershell", "a | b; c $x", "a | b; c $x", "proven"),
        ("powershell", "a | b; c $x; d", "a | b; c $x", "masked_status"),
        ("powershell", "pytest 'tests\\a.py'", "pytest tests\\a.py", "proven"),
        ("powershell", "pytest testsa.py", "pytest tests\\a.py", "wrong_command"),
        ("powershell", "cd app; make", "cd app && make", "proven"),
        ("cmd", 'make "test"', "make test", "proven"),
        ("cmd", "make 'test'", "make test", "wrong_command"),
        ("cmd", "make test & echo", "make test", "masked_status"),
        ("cmd", "echo a; make test", "echo a; make test", "masked_status"),
        ("sh", "pwsh -NoProfile -Command 'make test'", "make test", "proven"),
        ("sh", "pwsh -c 'make test; echo'", "make test", "masked_status"),
        ("sh", "pwsh -c 'make test' | cat", "make test", "wrong_command"),
        ("sh", "cd app && pwsh -c 'make test'", "make test", "wrong_command"),
        ("sh", "MAKEFLAGS=-i pwsh -c 'make test'", "make test", "wrong_command"),
        ("sh", "pwsh -WorkingDirectory app -c 'make test'", "make test", "wrong_command"),
        ("sh", "cmd.exe //c make test", "make test", "proven"),
    ],
)
def test_a_wanted_command_is_read_as_the_line_is(shell, line, wanted, expected):
    assert verdict(Call(command=line, shell=shell), wanted) == expected


@pytest.mark.parametrize(
    ("words", "wanted"),
    [
        (["pytest", "tests\\a.py"], "pytest tests\\a.py"),
        (["C:\\Program Files\\py.exe", "-m", "x"], "& 'C:\\Program Files\\py.exe' -m x"),
        (["powershell", "-NoProfile", "-Command", "a 'b' | c"], "a 'b' | c"),
        (["powershell", "-NoProfile", "-Command", ".\\check.ps1"], ".\\check.ps1"),
        (["pwsh", "-NoProfile", "-Command", "a && b"], "a && b"),
    ],
)
def test_the_run_that_a_refusal_advises_on_windows_proves_the_command(words, wanted):
    advised = Call(command=under_lifeloop_run(wanted, "powershell"), shell="powershell")
    assert recorded_commands(advised) == [shlex.join(words)]
    assert (
        verdict(Call(command=shlex.join(words), shell="powershell", is_run=True), wanted)
        == "proven"
    )


def test_a_call_of_the_powershell_tool_is_judged_as_powershell(cite, tmp_path):
    log = write_log(tmp_path / "a.jsonl", claude("c1", "command make test", name="PowerShell"))
    assert cite({"transcript": log, "tool_use_id": "c1"})["verdict"] == "wrong_command"


def test_a_path_with_backslashes_is_matched(cite, tmp_path):
    command = "pytest tests\\integration"
    log = write_log(tmp_path / "a.jsonl", claude("c1", command, name="PowerShell"))
    assert cite({"transcript": log, "match": command}, command)["verdict"] == "proven"


def test_a_later_failure_counts_even_in_a_line_that_cannot_be_parsed(cite, tmp_path):
    passed = claude("c1", "make test", name="PowerShell")
    failed = claude("c2", "make test | Out-String", failed=True, at=1, name="PowerShell")
    log = write_log(tmp_path / "a.jsonl", passed, failed)
    assert cite({"transcript": log, "tool_use_id": "c1"})["verdict"] == "error_result"


@pytest.mark.parametrize(
    ("script", "expected"), [("make test", "proven"), ("make test; echo", "masked_status")]
)
def test_powershell_is_seen_through_in_a_codex_log(cite, tmp_path, script, expected):
    records = codex("c1", "")
    in_utf8 = "try { [Console]::OutputEncoding=[System.Text.Encoding]::UTF8 } catch {}\n"
    program = "C:\\WINDOWS\\System32\\WindowsPowerShell\\v1.0\\powershell.exe"
    records[1]["payload"]["item"]["command"] = [program, "-NoProfile", "-Command", in_utf8 + script]
    log = write_log(tmp_path / "rollout-a.jsonl", codex_session("s"), records)
    assert cite({"transcript": log, "match": "make test"})["verdict"] == expected


@pytest.mark.parametrize(("status", "expected"), [(0, "proven"), (1, "error_result")])
def test_a_run_counts_inside_a_line_that_cannot_be_parsed(cite, repo, session, status, expected):
    repo.write("check", f"exit {status}")
    line = "lifeloop run -- sh check 2>&1 | Select-Object -Last 5"
    session.append(session.records(line, repo.folder, name="PowerShell")[:1])
    repo.run("sh", "check")
    session.append(session.records(line, repo.folder, name="PowerShell")[1:])
    text = session.path.read_text()
    session.path.write_text(text.replace('"c2"', '"c1"'))
    assert cite(session.match("sh check"), "sh check")["verdict"] == expected


@pytest.mark.parametrize(("tool", "status"), [("Bash", "proven"), ("PowerShell", "claimed")])
def test_the_hook_judges_a_call_by_its_shell(local, project, tool, status):
    step = {"plan_id": local.call("notebook.plan.create", title="p")["plan_id"]}
    local.call("notebook.step.add", text="Test", command="make test", **step)
    local.call("notebook.step.update", step=1, status="claimed", **step)
    event = {
        "hook_event_name": "PostToolUse",
        "session_id": "s1",
        "tool_name": tool,
        "tool_input": {"command": "command make test"},
        "tool_response": {"stdout": "ok"},
    }
    subprocess.run([LIFELOOP, "hook"], input=json.dumps(event).encode("utf-8-sig"), check=True)
    assert local.call("notebook.plan.get", **step)["steps"][0]["status"] == status
