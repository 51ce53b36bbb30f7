"""Set-up, hooks and proofs on Windows, started as each host starts them."""

import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from lifeloop.agents.setup.scope import Scope
from lifeloop.hosts.command_lines import as_line, command_line
from lifeloop.hosts.gemini.log import LOG_FORMAT
from lifeloop.project.locate import find_project
from lifeloop.proof.commands import Fit, fit
from lifeloop.shell.call import Call
from lifeloop.system.change_times import change_times, unseen_by_git
from lifeloop.system.launchers import CMD_LAUNCHER, Installation, launcher_texts

HOSTS = ["claude-code", "codex", "copilot", "gemini", "opencode"]
AWKWARD = "Zoë's $HOME & (100%) of it"


@pytest.fixture
def home(tmp_path, monkeypatch):
    (folder := tmp_path / AWKWARD).mkdir()
    monkeypatch.setenv("USERPROFILE", str(folder))
    return folder


@pytest.fixture
def ask(lifeloop):
    def ask(*arguments, **options):
        done = lifeloop(*arguments, **options)
        return json.loads(done.stdout or done.stderr)

    return ask


def start_session(command, folder):
    event = {"hook_event_name": "SessionStart", "session_id": "s1", "cwd": str(folder)}
    return subprocess.run(
        command, input=json.dumps(event).encode(), capture_output=True, cwd=folder, timeout=120
    )


def hook_of(host, event="SessionStart"):
    return Scope(host, find_project(None)).hooks[event]


@pytest.mark.parametrize("host", HOSTS)
def test_setup_repeats_safely_passes_the_doctor_and_undoes(ask, home, project, host):
    assert ask("setup", host)["changed"]
    assert ask("setup", host)["changed"] == []
    findings = ask("doctor")["findings"]
    assert [each for each in findings if each["status"] == "fault"] == []
    assert {"hook", "server"} <= {each["check"] for each in findings}
    ask("setup", host, "--undo")
    assert [path for top in (home, project) for path in top.rglob("*") if path.is_file()] == []


def test_the_users_own_hooks_work_in_any_project(ask, home, project):
    ask("setup", "codex", "--user")
    ask("notebook", "requirement", "add", "--text", "Never touch billing")
    [group] = json.loads((home / ".codex/hooks.json").read_text())["hooks"]["SessionStart"]
    done = start_session(f'cmd.exe /C "{group["hooks"][0]["command"]}"', project)
    assert b"Never touch billing" in done.stdout


def test_the_hook_uses_the_recorded_state_folder_from_a_subfolder(ask, home, project, state):
    ask("setup", "codex", "--state-dir", home / "my state")
    (project / "app").mkdir()
    assert start_session(hook_of("codex"), project / "app").returncode == 0
    assert (home / "my state/sessions").is_dir()
    assert not (state / "sessions").exists()


def test_a_reply_is_ascii_so_that_no_code_page_can_change_it(ask, home, project):
    ask("setup", "claude-code")
    ask("notebook", "requirement", "add", "--text", "Écris 日本語")
    reply = start_session(hook_of("claude-code"), project).stdout.decode("ascii")
    assert "Écris 日本語" in json.loads(reply)["hookSpecificOutput"]["additionalContext"]


def test_a_hook_with_args_is_flagged_and_replaced(ask, home, project):
    ask("setup", "claude-code")
    path = project / ".claude/settings.json"
    current = json.loads(path.read_text())
    older = json.loads(path.read_text())
    program, *arguments = hook_of("claude-code")
    older["hooks"]["Stop"][0]["hooks"][0] |= {"command": program, "args": arguments}
    path.write_text(json.dumps(older))
    assert "outdated" in ask("doctor")["findings"][0]["detail"]
    ask("setup", "claude-code")
    assert json.loads(path.read_text()) == current


@pytest.mark.parametrize("host", ["claude-code", "copilot"])
def test_a_hook_that_cmd_is_given_never_runs_its_event(ask, home, project, host):
    ask("setup", host)
    path = ".claude/settings.json" if host == "claude-code" else ".github/hooks/lifeloop.json"
    [group] = json.loads((project / path).read_text())["hooks"]["Stop"]
    event = b'{"message": "a \\" & mkdir made & \\""}\r\n'
    line = f'cmd.exe /C "{group["hooks"][0]["command"]}"'
    subprocess.run(line, input=event, capture_output=True, cwd=project, timeout=120)
    assert not (project / "made").exists()


def test_a_teammate_without_lifeloop_hears_nothing(ask, home, project):
    ask("setup", "codex")
    shutil.rmtree(home / ".local")
    done = start_session(hook_of("codex"), project)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_a_failing_hook_exits_with_1_and_never_2(ask, home):
    ask("setup", "codex")
    done = subprocess.run([*hook_of("codex"), "--no-such-flag"], input=b"{}", capture_output=True)
    assert done.returncode == 1


@pytest.mark.parametrize("name", ["it's 100% a & (b) $c!", "Zoë/venv"])
def test_the_launcher_finds_any_installation(ask, monkeypatch, tmp_path, project, name):
    monkeypatch.setenv("USERPROFILE", str(home := tmp_path / "Zoë"))
    ask("setup", "codex")
    (sign := tmp_path / name / "lifeloop.exe").parent.mkdir(parents=True)
    sign.touch()
    known = [
        Installation("C:\\gone\\python.exe", "C:\\gone"),
        Installation(sys.executable, str(sign)),
    ]
    text = launcher_texts("", {}, iter(known))[CMD_LAUNCHER]
    (home / ".local/share/lifeloop-sidecar" / CMD_LAUNCHER).write_text(text, encoding="utf-8")
    assert b"Lifeloop brief" in start_session(hook_of("codex"), project).stdout


def test_commands_that_a_team_wrote_for_sh_are_kept(ask, home, project):
    line = as_line(command_line("hook", "codex", {}, user=False, form="sh"))
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": line}]}]}
    (project / ".codex").mkdir()
    (project / ".codex/hooks.json").write_text(json.dumps({"hooks": hooks}))
    assert "Git's bin folder" in ask("setup", "codex")["next_steps"][0]
    assert hook_of("codex") == shlex.split(line)
    assert "Git's bin folder" in ask("doctor")["findings"][0]["mend"]


def test_a_folder_is_the_same_however_it_is_spelled(project):
    drive, rest = str(project)[0].lower(), str(project)[2:]
    in_git_bash = f"/{drive}{rest}".replace("\\", "/")
    lines = [
        Call(command="make test", cwd=f"{drive}:{rest.upper()}", shell="powershell"),
        Call(command=f"cd '{drive}:{rest}'; make test", cwd="C:\\", shell="powershell"),
        Call(command=f"cd '{in_git_bash}' && make test", cwd="C:\\"),
        Call(command="make test", cwd=in_git_bash),
    ]
    judged = [fit(find_project(None), line, "make test") for line in lines]
    assert [each for each in judged if not isinstance(each, Fit)] == []


def test_a_transcript_is_cited_by_the_path_that_the_hook_was_given(ask, lifeloop, project, home):
    use = {"type": "tool_use", "id": "c1", "name": "PowerShell", "input": {"command": ".\\check"}}
    end = {"type": "tool_result", "tool_use_id": "c1", "content": "ok"}
    records = [{"cwd": str(project), "message": {"content": [block]}} for block in (use, end)]
    (log := home / "s1.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in records))
    event = {"hook_event_name": "Stop", "session_id": "s1", "transcript_path": str(log)}
    lifeloop("hook", stdin=json.dumps(event).encode())
    plan = ("--plan-id", ask("notebook", "plan", "create", "--title", "p")["plan_id"])
    ask("notebook", "step", "add", *plan, "--text", "Check", "--command", ".\\check")
    cited = ("--step", 1, "--session-id", "s1", "--match", ".\\check")
    assert ask("notebook", "step", "prove", *plan, *cited)["steps"][0]["status"] == "proven"


def test_a_run_proves_a_command_with_backslashes(ask, lifeloop, project):
    (project / "tests").mkdir()
    (project / "tests/check.py").touch()
    wanted = f"& '{sys.executable}' tests\\check.py"
    plan = ("--plan-id", ask("notebook", "plan", "create", "--title", "p")["plan_id"])
    ask("notebook", "step", "add", *plan, "--text", "Check", "--command", wanted)
    lifeloop("run", "--", sys.executable, "tests\\check.py")
    proven = ask("notebook", "step", "prove", *plan, "--step", 1, "--match", wanted)
    assert proven["steps"][0]["status"] == "proven"


def test_geminis_start_folder_is_found_though_it_is_noted_in_lower_case(tmp_path):
    (folder := tmp_path / "MyProject").mkdir()
    (tmp_path / "chats").mkdir()
    (tmp_path / ".project_root").write_text(str(folder).lower())
    header = {"sessionId": "s1", "projectHash": hashlib.sha256(bytes(folder)).hexdigest()}
    call = {"id": "c1", "name": "run_shell_command", "args": {"command": "make test"}}
    log = tmp_path / "chats/session-1.jsonl"
    log.write_text(f"{json.dumps(header)}\n{json.dumps({'toolCalls': [call]})}\n")
    [use] = LOG_FORMAT.open(log.as_posix(), "s1").events()
    assert Path(use.cwd) == folder
    assert use.command().shell == "powershell"


def test_an_edit_is_seen_even_if_its_time_was_set_back(project):
    (file := project / "code.py").write_text("good")
    before = file.stat()
    seen_at = change_times(str(project), [b"code.py"])[b"code.py"]
    while time.time() < seen_at + 0.05:
        pass
    file.write_text("evil")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert change_times(str(project), [b"code.py"])[b"code.py"] > seen_at
    assert unseen_by_git(str(project), lambda: [b"code.py"]) == [b"code.py"]


def test_a_file_that_is_not_there_has_no_change_time(project):
    paths = [b"gone.py", b"gone/a.py", b"a?b"]
    assert change_times(str(project), paths) == dict.fromkeys(paths)
