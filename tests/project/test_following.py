"""A project keeps its journal and goals wherever it goes, and no other project gets them."""

import json
import os
import shutil
from pathlib import Path

import pytest

from lifeloop.project.locate import find_project
from support.chats import Chat, Ticking
from support.doors import cli
from support.goals import Goal
from support.repositories import Repository

OURS, NOTHING = (["Never touch billing"], ["g"]), ([], [])


def fill(door, folder):
    door.say("Never touch billing", project=folder)
    door.call("work.goal.create", goal_id="g", objective="Ship", project=folder)


def found(door, folder):
    goals = door.call("work.goal.list", project=folder)["goals"]
    return door.texts(project=folder, kind="prompt"), [each["goal_id"] for each in goals]


def new_repository(folder):
    repository = Repository(folder)
    repository.write("name", os.urandom(8).hex())
    repository.git("init", "-q")
    repository.commit()
    return repository


@pytest.fixture
def old(door, tmp_path):
    fill(door, new_repository(tmp_path / "old").folder)
    return tmp_path / "old"


def clone(source, folder):
    Repository(source).git("clone", "-q", source, folder)
    return folder


def to_another_disk(source, target):
    shutil.copytree(source, target)
    shutil.rmtree(source)


@pytest.mark.parametrize("move", [os.rename, to_another_disk])
@pytest.mark.parametrize("is_newcomer_first", [False, True])
def test_a_moved_project_keeps_its_things_from_a_newcomer(
    door, old, tmp_path, move, is_newcomer_first
):
    move(old, tmp_path / "new")
    new_repository(old)
    if is_newcomer_first:
        door.say("The newcomer's", kind="reply", project=old)
    assert found(door, tmp_path / "new") == OURS
    assert door.texts(project=tmp_path / "new", kind="reply") == []
    assert found(door, old) == NOTHING
    assert door.call("check")["ok"]


def test_goals_follow_on_each_database(on_each_database, repo, tmp_path, monkeypatch):
    door = on_each_database
    goal = Goal(door, "g")
    goal("goal.create", objective="Ship")
    goal("agent.register", agent_id="ada")
    held = goal.claim(goal.add("Test it", commands=["true"]))
    monkeypatch.chdir(repo.folder.rename(tmp_path / "new"))
    assert goal("goal.get")["project"] == str(tmp_path / "new")
    door.now = Ticking().now
    Repository(tmp_path / "new").write("README", "The work")
    Repository(tmp_path / "new").run("true")
    assert goal("todo.complete", **held, evidence=[{"match": "true"}])["status"] == "done"
    assert door.call("check")["ok"]


def test_a_failure_a_saved_key_and_a_limit_move_too(old, tmp_path):
    door = Ticking(journal_ttl_s=1000)
    entry = {"kind": "command", "text": "pytest", "outcome": "failed", "output": "FAILED a.py::b"}
    door.call("journal.record", project=old, session_id="s1", entries=[entry])
    door.put("draft", b"x", thread=find_project(str(old)).thread)
    door, new = Ticking(), old.rename(tmp_path / "new")
    brief = door.call("resume", project=new)["text"]
    assert "a.py::b" in brief
    assert "draft" in brief
    door.call(
        "journal.record",
        project=new,
        session_id="s1",
        entries=[entry | {"outcome": "succeeded", "output": ""}],
    )
    assert "a.py::b" not in door.call("resume", project=new)["text"]
    door.now += 2000
    assert door.texts(project=new) == []


def test_logs_from_before_a_move_go_to_the_project_and_not_the_newcomer(door, old, tmp_path):
    Chat(door, has_hooks=False, folder=old).turn("Before the move")
    new = old.rename(tmp_path / "new")
    door.now += 1
    door.texts(project=new)
    Chat(door, has_hooks=False, folder=new_repository(old).folder).turn("The newcomer's")
    door.call("journal.import", all_projects=True)
    assert door.texts(project=new, kind="prompt") == ["Never touch billing", "Before the move"]
    assert door.texts(project=old, kind="prompt") == ["The newcomer's"]


@pytest.mark.parametrize("duplicate", [clone, shutil.copytree])
def test_a_clone_or_a_copy_stays_apart(door, old, tmp_path, duplicate):
    duplicate(old, tmp_path / "twin")
    assert found(door, tmp_path / "twin") == NOTHING
    assert found(door, old.rename(tmp_path / "new")) == OURS


def test_a_clone_takes_nothing_while_the_project_is_away(door, old, tmp_path):
    new = old.rename(tmp_path / "new")
    assert found(door, clone(new, tmp_path / "twin")) == NOTHING
    assert found(door, new) == OURS


def test_a_clone_in_its_place_takes_nothing_from_the_renamed_original(door, old, tmp_path):
    renamed = old.rename(tmp_path / "old.bak")
    assert found(door, clone(renamed, old)) == NOTHING
    assert found(door, renamed) == OURS


@pytest.mark.parametrize("is_seen_empty", [False, True])
def test_a_fresh_clone_in_its_place_is_the_same_project(door, old, tmp_path, is_seen_empty):
    remote = clone(old, tmp_path / "remote")
    shutil.rmtree(old)
    old.mkdir()
    if is_seen_empty:
        assert found(door, old) == NOTHING
    assert found(door, clone(remote, old)) == OURS


@pytest.mark.parametrize("inner", ["", "notes"])
def test_a_folder_that_gains_a_repository_keeps_its_history(door, tmp_path, inner):
    folder = tmp_path / "outer" / inner
    folder.mkdir(parents=True)
    fill(door, folder)
    new_repository(tmp_path / "outer")
    assert found(Ticking(), folder) == OURS
    assert "billing" in door.call("resume", project=tmp_path / "outer")["text"]


@pytest.mark.parametrize("marker", [".git", ".crewhaus"])
def test_the_home_folder_joins_none_under_it(marker):
    for name in (marker, "thesis"):
        (Path.home() / name).mkdir()
    assert find_project("~/thesis").checkout == str(Path.home() / "thesis")
    assert find_project("~").checkout == str(Path.home())


@pytest.mark.parametrize("is_linked", [False, True])
@pytest.mark.parametrize("main", ["main", "far/away/main"])
def test_worktrees_belong_together_wherever_the_git_folder_is(door, tmp_path, main, is_linked):
    repository, store = new_repository(tmp_path / main), tmp_path / "store"
    if is_linked:
        (repository.folder / ".git").rename(store)
        (repository.folder / ".git").symlink_to(store)
    else:
        repository.git("init", "-q", "--separate-git-dir", store)
    side = repository.worktree(tmp_path / "side").folder
    fill(door, side)
    door.call("notebook.requirement.add", text="Use tabs", project=side)
    for folder in (repository.folder, side):
        assert found(Ticking(), folder) == OURS
        assert "Use tabs" in door.call("resume", project=folder)["text"]


@pytest.mark.parametrize("when", ["in the clone", "after it is seen", "before it is made"])
def test_a_backup_follows_into_a_clone_elsewhere(door, old, tmp_path, monkeypatch, when):
    door.call("export", path=tmp_path / "backup.tar")
    remote, there = clone(old, tmp_path / "remote"), Ticking(state_dir=tmp_path / "there")
    if when != "before it is made":
        there.say("Hello", kind="reply", project=clone(remote, tmp_path / "clone"))
    if when == "in the clone":
        monkeypatch.chdir(tmp_path / "clone")
    else:
        shutil.rmtree(old)
    there.call("import", path=tmp_path / "backup.tar")
    if when == "before it is made":
        clone(remote, tmp_path / "clone")
    assert found(there, tmp_path / "clone") == OURS
    assert there.call("import", path=tmp_path / "backup.tar")["imported"] == 0
    assert found(there, clone(remote, tmp_path / "second")) == NOTHING


def test_a_backup_from_before_a_move_goes_to_the_moved_project(door, old, tmp_path):
    door.call("export", path=tmp_path / "backup.tar")
    new = old.rename(tmp_path / "new")
    assert found(door, new) == OURS
    assert found(door, new_repository(old).folder) == NOTHING
    assert door.call("import", path=tmp_path / "backup.tar")["imported"] == 0
    assert found(door, old) == NOTHING


def test_a_move_that_was_never_seen_is_named_and_can_be_adopted(door, old, state, tmp_path):
    (state / "projects.json").unlink()
    new = old.rename(tmp_path / "new")
    assert str(old) in cli("doctor", cwd=new).stdout.decode().partition("have gone")[2]
    door.call("adopt", path=old, project=new)
    assert found(door, new) == OURS


def run(*arguments, **options):
    done = cli(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture
def recorded(repo, tmp_path):
    """A door on the state folder that `setup` recorded, which is not the shell's."""
    run("setup", "codex", "--state-dir", tmp_path / "recorded")
    door = Ticking(state_dir=tmp_path / "recorded")
    door.say("Never touch billing")
    return door


def test_commands_use_the_recorded_folder_also_after_a_move(recorded, repo, tmp_path, state):
    new = repo.folder.rename(tmp_path / "new")
    assert len(run("journal", "list", cwd=new)["entries"]) == 1
    assert run("journal", "list", "--state-dir", state, cwd=new)["entries"] == []
    run("work", "goal", "create", "--goal-id", "g", "--objective", "Ship", cwd=new)
    assert found(recorded, new) == OURS


def test_what_only_the_default_folder_has_stays_in_sight(recorded, door, tmp_path):
    door.put("k", b"blob")
    door.call("work.goal.create", goal_id="g", objective="Ship")
    assert cli("continuation", "get", "--thread", "t", "--key", "k").stdout == b"blob"
    assert run("work", "goal", "get")["goal_id"] == "g"
    assert "billing" in run("resume")["text"]
    assert run("export", tmp_path / "all.tar")["exported"] == {
        "continuation": 1,
        "work": 1,
        "journal": 1,
    }


def test_a_folder_that_is_left_out_is_named_and_forget_reaches_it(recorded, door, state, tmp_path):
    door.say("In the default folder")
    for command in (["check"], ["export", tmp_path / "backup.tar"]):
        assert [each["path"] for each in run(*command)["warnings"]] == [str(state)]
    assert str(state) in cli("journal", "list").stderr.decode()
    assert run("journal", "forget", "--whole-project") == {"erased": 2}
