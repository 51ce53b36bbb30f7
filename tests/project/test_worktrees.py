"""A repository is one project, wherever it is checked out."""

import json
import os
import shutil

import pytest

from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.schema import databases
from support.doors import cli
from support.repositories import Repository


@pytest.fixture(params=["beside", "inside", "bare", "bare beside a pointer"])
def checkouts(request, repo, tmp_path):
    """Two checkouts of one repository, and the repository in which to ask git about them."""
    if request.param == "beside":
        return repo, repo.worktree(tmp_path / "feature")
    if request.param == "inside":
        return repo, repo.worktree(repo.folder / "trees/feature")
    bare = tmp_path / ("shop.git" if request.param == "bare" else "shop/.bare")
    repo.git("clone", "-q", "--bare", ".", bare)
    if request.param != "bare":
        (bare.parent / ".git").write_text("gitdir: ./.bare\n")
    return [Repository(bare).worktree(bare.parent / name) for name in ("one", "two")]


def texts(door, repository):
    listed = door.call("notebook.requirement.list", project=repository.folder)["requirements"]
    return [(each["requirement_id"], each["text"]) for each in listed]


def brief(cwd, session_id="s", source="compact", **variables):
    event = {"hook_event_name": "SessionStart", "source": source, "session_id": session_id}
    encoded = json.dumps(event | {"cwd": str(cwd)}).encode()
    done = cli("hook", stdin=encoded, env=os.environ | variables)
    return json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]


def test_goals_are_seen_from_every_checkout(local, checkouts):
    first, second = checkouts
    local.call("work.goal.create", goal_id="g", objective="o", project=second.folder / "app")
    for each in checkouts:
        assert json.loads(cli("work", "status", cwd=each.folder).stdout)["goal_id"] == "g"
        assert list(local.call("resume", project=each.folder)["goal_revisions"]) == ["g"]
    first.git("worktree", "remove", second.folder)
    assert len(local.call("work.goal.list", project=first.folder)["goals"]) == 1


def test_requirements_are_shared_and_outlive_their_worktree(local, checkouts):
    first, second = checkouts
    local.call("notebook.requirement.add", text="One", project=first.folder)
    local.call("notebook.requirement.add", text="Two", project=second.folder)
    assert "One" in brief(second.folder)
    assert len(local.call("notebook.show", project=second.folder)["requirements"]) == 2
    first.git("worktree", "remove", "--force", second.folder)
    assert texts(local, first) == [("REQ-001", "One"), ("REQ-002", "Two")]


def test_focus_and_plans_belong_to_the_checkout(local, checkouts):
    first, second = checkouts
    local.call("notebook.focus.set", body="Mine", project=first.folder)
    local.call("notebook.plan.create", title="p", steps=["Parse"], project=first.folder)
    assert local.call("resume", project=second.folder)["items"] == []


def test_edits_in_a_worktree_inside_the_main_checkout_are_not_its_content(local, repo):
    inner = repo.worktree(repo.folder / "trees/feature")
    repo.run("true")
    inner.write("README", "changed")
    local.call("notebook.plan.create", title="p", steps=["s"])
    cited = {"plan_id": "plan-0001", "step": 1, "evidence": [{"match": "true"}]}
    assert "warnings" not in local.call("notebook.step.prove", **cited)


def test_a_committed_notebook_is_not_read_twice(local, repo, tmp_path):
    local.call("notebook.requirement.add", text="One")
    repo.commit()
    worktree = repo.worktree(tmp_path / "feature")
    change = {"requirement_id": "REQ-001", "status": "dropped", "project": worktree.folder}
    local.call("notebook.requirement.update", **change)
    assert texts(local, worktree) == [("REQ-001", "One")]
    assert "One" not in brief(repo.folder) + brief(worktree.folder, "other")


def test_what_the_first_release_stored_for_a_worktree_is_still_found(local, repo, state, tmp_path):
    worktree = repo.worktree(tmp_path / "feature")
    local.call("notebook.requirement.add", text="Old")
    shutil.move(repo.folder / ".crewhaus", worktree.folder)
    (repo.folder / ".crewhaus/state/default").mkdir(parents=True)
    ledger = (worktree.folder / ".crewhaus/state/default/focus.md").read_text()
    repo.write(".crewhaus/state/default/focus.md", ledger.replace("Old", "Main's"))
    local.call("work.goal.create", goal_id="old", objective="o")
    with databases(local.context).current.write("old") as tx:
        old = GoalTx.load(tx, "old")
        old.stored.project = str(worktree.folder)
        old.save_goal()
    local.call("work.goal.create", goal_id="mains", objective="o")

    for each, goal_id in ((worktree, "old"), (repo, "mains")):
        assert json.loads(cli("work", "status", cwd=each.folder).stdout)["goal_id"] == goal_id
        assert list(local.call("resume", project=each.folder)["goal_revisions"]) == ["mains", "old"]
        assert texts(local, each) == [("REQ-001", "Main's"), ("REQ-001", "Old")]
    change = {"requirement_id": "REQ-001", "status": "confirmed", "project": worktree.folder}
    assert local.call("notebook.requirement.update", **change)["text"] == "Old"


@pytest.mark.parametrize("known_by", ["its start", "the host's variable", "nothing"])
def test_a_shell_in_a_submodule_keeps_the_sessions_project(local, repo, tmp_path, known_by):
    repo.git("submodule", "add", Repository.with_a_commit(tmp_path / "lib").folder, "lib")
    local.call("notebook.requirement.add", text="Never touch billing")
    variables = {"CLAUDE_PROJECT_DIR": str(repo.folder)} if "variable" in known_by else {}
    if known_by != "nothing":
        local.call("notebook.requirement.add", text="The library's", project="lib")
    if known_by == "its start":
        brief(repo.folder, source="startup")
    assert "Never touch billing" in brief(repo.folder / "lib/app", **variables)


@pytest.mark.parametrize("folder", ["home", "gone"])
def test_so_does_a_shell_anywhere_else(local, repo, tmp_path, folder):
    local.call("notebook.requirement.add", text="Never touch billing")
    brief(repo.folder, source="startup")
    assert "Never touch billing" in brief(tmp_path / folder)


def test_a_session_that_moves_into_a_worktree_loses_nothing(local, repo, tmp_path):
    brief(repo.folder, source="startup")
    local.call("notebook.requirement.add", text="Never touch billing")
    local.call("notebook.plan.create", title="p", steps=["Parse"])
    worktree = repo.worktree(tmp_path / "feature")
    local.call("notebook.focus.set", body="Export", project=worktree.folder)
    text = brief(worktree.folder)
    assert "Never touch billing" in text
    assert "- Now: Export" in text
    assert f"step 1 in {repo.folder}, open: Parse" in text
    assert "Parse" not in brief(worktree.folder, "another", source="startup")


def test_a_requirement_stays_the_users_when_git_forgets_its_commit(local, repo):
    repo.git("remote", "add", "origin", ".")
    local.call("notebook.requirement.add", text="Never touch billing")
    repo.commit()
    repo.git("reflog", "expire", "--expire=now", "--all")
    assert "- REQ-001, open: Never touch billing" in local.call("resume")["text"]
