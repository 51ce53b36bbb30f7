"""What the installed commands run, on this machine and on a teammate's."""

import os
import sys

import pytest

from hosts.kits import every_host
from lifeloop.agents.trials import Trials
from support.installed import (
    PATH_WITHOUT_LIFELOOP,
    fire,
    hook_command,
    installed,
    plant_first_release,
    plant_program,
    setup,
)


@pytest.fixture
def teammate(tmp_path):
    """The environment of someone who has never run `setup`."""
    (tmp_path / "teammate").mkdir()
    return {"HOME": str(tmp_path / "teammate"), "PATH": PATH_WITHOUT_LIFELOOP}


def state_dir(folder, verb="hook", host="codex"):
    return Trials(host, str(folder)).find_installation(verb).state_dir


@every_host
def test_a_venv_that_is_not_on_the_path_serves_with_its_state_folder(project, tmp_path, host):
    chosen = tmp_path / "my 'own' $tate"
    setup(host, "--state-dir", chosen)
    bare = {"HOME": os.environ["HOME"], "PATH": PATH_WITHOUT_LIFELOOP}
    assert "Lifeloop brief" in fire(host, hook_command(host), env=bare).stdout
    assert (chosen / "sessions").is_dir()
    assert state_dir(project, "mcp", host) == str(chosen)


def test_a_state_folder_from_the_variable_outlasts_the_variable(project, tmp_path):
    setup("codex", env=os.environ | {"LIFELOOP_STATE_DIR": str(tmp_path / "chosen")})
    assert str(tmp_path / "chosen") in setup("codex")["next_steps"][0]
    assert state_dir(project) == str(tmp_path / "chosen")


def test_a_teammate_with_lifeloop_gets_the_brief(teammate):
    setup("codex")
    teammate["PATH"] += f":{os.path.dirname(sys.executable)}"
    assert "Lifeloop brief" in fire("codex", hook_command("codex"), env=teammate).stdout


def test_a_teammate_without_lifeloop_hears_nothing(teammate):
    setup("codex")
    done = fire("codex", hook_command("codex"), env=teammate)
    assert done.returncode == 0
    assert done.stdout + done.stderr == ""


@pytest.mark.parametrize(("status", "passed_on"), [(2, 0), (1, 1), (3, 1)])
def test_another_program_of_our_name_never_blocks(tmp_path, teammate, status, passed_on):
    setup("codex")
    teammate["PATH"] = plant_program(tmp_path / "bin", f"exit {status}")
    assert fire("codex", hook_command("codex"), env=teammate).returncode == passed_on


def test_a_removed_venv_gives_way_to_the_path_and_keeps_the_state_folder(project, tmp_path):
    setup("codex", "--state-dir", tmp_path / "chosen")
    for script in (tmp_path / "home").rglob("*.sh"):
        script.write_text(script.read_text().replace(sys.prefix, "/gone"))
    assert state_dir(project) == str(tmp_path / "chosen")


def test_subfolders_and_worktrees_share_a_state_folder_and_clones_do_not(repo, tmp_path, state):
    setup("codex", "--state-dir", tmp_path / "chosen")
    repo.commit()
    worktree = repo.worktree(tmp_path / "my trees/one").folder
    repo.git("clone", "-q", ".", "clone")
    assert state_dir(repo.folder / "app") == str(tmp_path / "chosen")
    assert state_dir(worktree / "app") == str(tmp_path / "chosen")
    assert state_dir(repo.folder / "clone") == str(state)
    setup("codex", "--undo", "--project", worktree)
    assert state_dir(repo.folder) == str(tmp_path / "chosen")


def test_a_hook_keeps_its_state_folder_when_the_agent_changes_folder(project, tmp_path):
    setup("claude-code", "--state-dir", tmp_path / "chosen")
    environment = os.environ | {"CLAUDE_PROJECT_DIR": str(project)}
    fire("claude-code", hook_command("claude-code"), tmp_path / "home", env=environment)
    assert (tmp_path / "chosen/sessions").is_dir()


def test_a_projects_state_folder_beats_the_users(project, tmp_path):
    setup("codex", "--user", "--state-dir", tmp_path / "users")
    assert state_dir(project) == str(tmp_path / "users")
    setup("codex", "--state-dir", tmp_path / "projects")
    assert state_dir(project) == str(tmp_path / "projects")


def test_a_project_has_the_users_state_folder_unless_it_is_given_one(project, tmp_path):
    setup("codex", "--user", "--state-dir", tmp_path / "users")
    setup("codex")
    assert state_dir(project) == str(tmp_path / "users")


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_hooks_of_the_first_release_work_and_keep_their_folder_when_upgraded(
    project, tmp_path, host
):
    plant_first_release(project, host, tmp_path / "old")
    assert "Lifeloop brief" in fire(host, installed(host).hooks["SessionStart"]).stdout
    setup(host)
    assert state_dir(project, "mcp", host) == str(tmp_path / "old")


def test_an_upgrade_does_not_adopt_the_folder_of_another_machine(project, state):
    plant_first_release(project, "codex", "/home/alice/state", interpreter="/home/alice/python")
    setup("codex")
    assert state_dir(project) == str(state)
