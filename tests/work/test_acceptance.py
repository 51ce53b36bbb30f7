"""A todo is done only for the files as they are, in the checkout where the work is done."""

import json

import pytest

from lifeloop.agents.mcp.tool import Workplace, call_tool
from lifeloop.agents.mcp.tools import TOOLS
from lifeloop.project.locate import find_project
from support.doors import cli
from support.repositories import Session

PASS = [{"match": "true"}]


@pytest.fixture
def worktree(repo, tmp_path):
    worktree = repo.worktree(tmp_path / "feature")
    worktree.write("app/code.py", "better")
    return worktree


def refusal(goal, method, **params):
    return goal.door.refusal(f"work.{method}", goal_id="g", **params)


def test_breaking_the_code_and_committing_voids_the_pass(goal, repo):
    held = goal.claim(goal.add(commands=["true"]))
    repo.run("true")
    repo.write("app/code.py", "bad")
    repo.commit()
    assert refusal(goal, "todo.complete", **held, evidence=PASS)["verdict"] == "stale"


def test_earlier_evidence_applies_while_the_content_is_the_same(goal, repo):
    held = goal.claim(goal.add(commands=["true"]))
    repo.write("new.py", "x")
    repo.run("true")
    goal("evidence.add", **held, evidence=PASS)
    repo.write("new.py", "y")
    review = goal("review", todo_id="todo_1")
    assert review["unmet_commands"] == ["true"]
    assert review["evidence"][0]["reasons"] == ["content_changed"]
    assert "no longer counts (content_changed)" in refusal(goal, "todo.complete", **held)["reason"]
    repo.write("new.py", "x")
    repo.commit()
    assert goal("todo.complete", **held)["status"] == "done"
    repo.write("new.py", "later work")
    repo.commit()
    assert goal("review", todo_id="todo_1")["unmet_commands"] == []


def test_a_sign_off_is_for_the_files_that_were_seen(goal, repo):
    held = goal.claim(goal.add(sign_offs=["Looks right"]))
    goal("todo.sign_off", todo_id="todo_1", operator_id="ann")
    repo.write("README", "changed")
    assert goal("review", todo_id="todo_1")["unmet_sign_offs"] == ["Looks right"]
    assert refusal(goal, "todo.complete", **held)["sign_offs"] == ["Looks right"]
    goal("todo.sign_off", todo_id="todo_1", operator_id="ann")
    repo.commit()
    assert goal("todo.complete", **held)["status"] == "done"


def test_where_git_fails_only_evidence_of_the_same_request_counts(goal, repo, monkeypatch):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    held = goal.claim(goal.add(commands=["true"]))
    repo.run("true")
    assert goal("evidence.add", **held, evidence=PASS)["warnings"][0]["warning"] == "unchecked"
    assert goal("review", todo_id="todo_1")["unmet_commands"] == ["true"]
    done = goal("todo.complete", **held)
    assert len(done["evidence_ids"]) == 1
    assert done["warnings"][0]["warning"] == "unchecked"


def test_a_near_miss_is_explained(goal, repo, tmp_path):
    held = goal.claim(goal.add(commands=["make test"]))
    elsewhere = Session(tmp_path / "log.jsonl").ran("cd app && make test")
    refused = refusal(goal, "todo.complete", **held, evidence=[elsewhere])
    assert refused["ran"] == ["cd app && make test"]
    assert "it ran in app, and not at the checkout's top" in refused["reason"]
    assert f"Run `make test` in {repo.folder}" in refused["reason"]


@pytest.mark.parametrize("by_run", [True, False])
def test_a_pass_in_one_checkout_does_not_prove_another(goal, repo, worktree, tmp_path, by_run):
    for ran_in, claimed_in in ((repo, worktree), (worktree, repo)):
        command = f"echo {ran_in.folder.name}"
        held = goal.claim(goal.add(commands=[command]), project=claimed_in.folder)
        ran_in.run(*command.split())
        logged = Session(tmp_path / "log.jsonl").ran(command, cwd=ran_in.folder)
        evidence = [{"match": command} if by_run else logged]
        assert refusal(goal, "todo.complete", **held, evidence=evidence)["files"] == ["app/code.py"]


def test_a_pass_in_a_checkout_with_the_same_files_does(goal, repo, worktree):
    held = goal.claim(goal.add(commands=["true"]))
    worktree.run("true")
    repo.write("app/code.py", "better")
    assert goal("todo.complete", **held, evidence=PASS)["status"] == "done"


def test_nothing_in_the_main_checkout_voids_a_worktrees_pass(goal, repo, worktree, monkeypatch):
    goal.add(commands=["grep -q better app/code.py"])
    monkeypatch.chdir(worktree.folder)
    held = goal.claim()
    worktree.write("more", "work")
    worktree.commit()
    worktree.run("grep", "-q", "better", "app/code.py")
    repo.write("README", "changed")
    repo.run("grep", "-q", "better", "app/code.py")
    goal("evidence.add", **held, evidence=[{"match": "grep"}])
    monkeypatch.chdir(repo.folder)
    (evidence,) = goal("todo.get", todo_id="todo_1")["evidence"]
    assert evidence["commit"] == worktree.git("rev-parse", "HEAD").strip()
    assert goal("todo.complete", **held)["status"] == "done"


def test_a_claim_warns_of_finished_work_that_its_checkout_lacks(goal, repo, worktree):
    goal.add(depends_on=[goal.add()])
    worktree.commit()
    goal("todo.complete", **goal.claim(project=worktree.folder))
    (warning,) = goal("todo.claim", agent_id="ada")["warnings"]
    assert (warning["warning"], "todo_1" in warning["message"]) == ("dependency_not_merged", True)
    repo.git("merge", "feature")
    assert goal("todo.claim", agent_id="ada", todo_id="todo_2")["warnings"] == []


@pytest.mark.parametrize("cited", [{}, {"matches": ["make test", "make test-all"]}])
def test_over_mcp_a_session_that_moved_to_a_worktree_completes_two_commands(
    goal, repo, worktree, tmp_path, cited
):
    session = Session(tmp_path / "log.jsonl")
    event = {"hook_event_name": "SessionStart", "session_id": "s", "transcript_path": session.path}
    cli("hook", stdin=json.dumps(event, default=str).encode())
    held = goal.claim(goal.add(commands=["make test", "make test-all"]))
    session.ran("make test", cwd=worktree.folder)
    session.ran("make test-all 2>&1", cwd=worktree.folder)
    workplace = Workplace(goal.door.context, find_project(None), "default")
    reply = call_tool(workplace, TOOLS["todo_complete"], {**held, "session_id": "s", **cited})
    assert '"status":"done"' in reply.text
