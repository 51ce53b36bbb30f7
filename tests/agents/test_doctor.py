import json
import os
import shutil
import subprocess
import sys

import pytest

from hosts.kits import every_host
from lifeloop.agents import trials
from lifeloop.core.failures import install_command
from support.doors import LIFELOOP, cli
from support.installed import (
    PATH_WITHOUT_LIFELOOP,
    files,
    fire,
    hook_command,
    plant,
    plant_first_release,
    plant_program,
    setup,
)


def doctor(*arguments, **options):
    done = cli("doctor", *arguments, **options)
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["ok"] else 1)
    return report["findings"]


def having(status, findings):
    return {each["check"]: each for each in findings if each["status"] == status}


def forget_this_machine(tmp_path):
    shutil.rmtree(tmp_path / "home/.local")


@every_host
def test_a_fresh_set_up_is_well_and_the_trial_leaves_no_trace(tmp_path, host):
    setup(host)
    before = files(tmp_path)
    findings = doctor()
    assert having("fault", findings) == {}
    assert having("ok", findings).keys() == {"settings", "command", "hook", "server", "state"}
    assert "fired" in having("note", findings)
    assert files(tmp_path) == before


def test_it_says_when_each_hook_fired():
    setup("codex", "--user")
    fire("codex", hook_command("codex", None))
    detail = having("ok", doctor("codex"))["fired"]["detail"]
    assert "SessionStart 20" in detail
    assert "Stop not yet" in detail


def test_nothing_set_up_is_a_fault():
    assert "lifeloop setup HOST" in having("fault", doctor())["settings"]["mend"]
    assert "lifeloop setup codex" in having("fault", doctor("codex"))["settings"]["mend"]


def test_a_missing_hook_is_a_fault_that_set_up_mends(project):
    setup("codex")
    path = project / ".codex/hooks.json"
    settings = json.loads(path.read_text())
    del settings["hooks"]["Stop"]
    path.write_text(json.dumps(settings))
    assert having("fault", doctor())["settings"]["mend"] == "Run `lifeloop setup codex`."
    setup("codex")
    assert having("fault", doctor()) == {}


def test_a_broken_file_is_a_fault_if_it_concerns_us(project):
    plant(project, {".mcp.json": "{", ".codex/hooks.json": '{"lifeloop'})
    (finding,) = doctor()
    assert finding["detail"].startswith("hooks.json:1")


def test_a_program_that_the_settings_name_is_never_run(project, tmp_path, state):
    plant_program(project, f"touch {tmp_path}/ran")
    plant_first_release(project, "codex", state, interpreter="./lifeloop")
    assert "outdated" in having("fault", doctor())["settings"]["detail"]
    assert not (tmp_path / "ran").exists()


def test_a_command_that_is_not_found_is_a_fault(tmp_path):
    setup("codex")
    forget_this_machine(tmp_path)
    findings = doctor(env=os.environ | {"PATH": PATH_WITHOUT_LIFELOOP})
    assert "none on PATH" in having("fault", findings)["command"]["detail"]


@pytest.mark.parametrize(("verb", "check"), [("hook", "hook"), ("mcp", "server")])
def test_a_command_that_fails_is_quoted(tmp_path, verb, check):
    setup("codex")
    forget_this_machine(tmp_path)
    script = (
        f'[ $1 = {verb} ] && echo it broke >&2 && exit 1; exec {sys.executable} -m lifeloop "$@"'
    )
    faults = having("fault", doctor(env=os.environ | {"PATH": plant_program(tmp_path, script)}))
    assert faults.keys() == {check}
    assert "it broke" in faults[check]["detail"]


def test_a_command_that_hangs_is_ended(project, monkeypatch):
    monkeypatch.setattr(trials, "SERVER_DEADLINE_S", 0.2)
    with pytest.raises(trials.TrialFailed, match="no answer within"):
        trials.Trials("codex", str(project)).count_tools(["sh", "-c", "tail -f /dev/null; :"])


def test_a_shell_that_names_another_state_folder_is_a_fault(tmp_path, state, monkeypatch):
    setup("codex", "--state-dir", tmp_path / "other")
    assert having("fault", doctor()) == {}
    monkeypatch.setenv("LIFELOOP_STATE_DIR", str(state))
    assert f"LIFELOOP_STATE_DIR={tmp_path}/other" in having("fault", doctor())["state"]["mend"]
    assert having("fault", doctor("--state-dir", tmp_path / "other")) == {}


def test_a_state_folder_that_cannot_be_made_is_a_fault(tmp_path):
    (tmp_path / "state").write_text("a file")
    setup("codex")
    assert "Nothing can be stored" in having("fault", doctor())["state"]["detail"]


def test_a_worktree_without_the_settings_is_pointed_to_the_users(repo, tmp_path):
    setup("codex")
    worktree = repo.worktree(tmp_path / "worktree").folder
    assert "--user" in having("fault", doctor(cwd=worktree))["settings"]["mend"]


def test_a_clone_is_told_how_to_reach_subfolders(project):
    setup("claude-code")
    (project / ".claude/settings.local.json").unlink()
    findings = doctor()
    assert having("fault", findings) == {}
    assert "--user" in having("note", findings)["reach"]["mend"]


def test_a_personal_copy_that_the_team_has_moved_on_from_is_a_fault(project):
    setup("claude-code")
    personal = project / ".claude/settings.local.json"
    stale = personal.read_text()
    setup("claude-code", "--journal", "off")
    personal.write_text(stale)
    assert "out of step" in having("fault", doctor())["settings"]["detail"]


def test_a_terminal_gets_lines_to_read():
    ours, theirs = os.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
        subprocess.run([LIFELOOP, "doctor"], stdout=terminal, timeout=60)
        assert screen.read(1000).startswith(b"  fault settings No host is set up")


@pytest.mark.parametrize(
    ("url", "revision", "named"),
    [
        ("file:///a/b.whl", None, "file:///a/b.whl"),
        ("https://ann:secret@a.test/b.whl?token=secret", None, "https://a.test/b.whl"),
        ("https://secret@a.test/b", "v1", "git+https://a.test/b@v1"),
        ("ssh://git:secret@a.test/b", "v1", "git+ssh://git@a.test/b@v1"),
    ],
)
def test_an_extra_is_added_from_where_lifeloop_came(monkeypatch, tmp_path, url, revision, named):
    origin = {"vcs_info": {"vcs": "git", "requested_revision": revision}} if revision else {}
    (folder := tmp_path / "lifeloop_sidecar-1.dist-info").mkdir()
    (folder / "direct_url.json").write_text(json.dumps({"url": url} | origin))
    monkeypatch.syspath_prepend(tmp_path)
    assert install_command("mcp").endswith(f" install 'lifeloop-sidecar[mcp] @ {named}'")
