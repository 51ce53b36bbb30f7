"""A check that proved a todo and has failed since, from real runs and real hooks."""

import pytest

from support.doors import cli
from support.hooks import Hooked

CHECK = ("grep", "good", "app/code.py")


@pytest.fixture
def local(repo, sidecar):
    return sidecar


def prove(goal, checkout):
    held = goal.claim(goal.add(commands=[" ".join(CHECK)]), project=checkout.folder)
    checkout.write(held["todo_id"], "work")
    checkout.run(*CHECK)
    goal("todo.complete", **held, evidence=[{"match": "grep good"}], project=checkout.folder)


def fail(checkout):
    checkout.write("app/code.py", "bad")
    assert checkout.run(*CHECK).returncode == 1


def suspects(goal, **params):
    return [(item["todo_id"], item["reason"]) for item in goal("board", **params)["suspect"]]


def test_a_done_todo_is_suspect_while_its_check_last_failed(goal, repo):
    prove(goal, repo)
    before = goal("board")
    fail(repo)
    assert before["suspect"] == []
    assert suspects(goal, unless_stamp=before["stamp"]) == [
        ("todo_1", "now fails: grep good app/code.py, in project")
    ]
    repo.write("app/code.py", "good again")
    repo.run(*CHECK)
    assert suspects(goal) == []


def test_a_failure_that_a_hook_saw_counts(goal, repo):
    prove(goal, repo)
    Hooked().runs(" ".join(CHECK), failed=True)
    assert [todo_id for todo_id, _ in suspects(goal)] == ["todo_1"]


def test_a_failure_before_the_proof_or_of_another_command_does_not_count(goal, repo):
    fail(repo)
    repo.write("app/code.py", "good")
    prove(goal, repo)
    repo.run("grep", "good", "app/code.py.absent")
    assert suspects(goal) == []


def test_one_failing_command_is_one_item_until_that_is_reopened(goal, repo):
    prove(goal, repo)
    prove(goal, repo)
    fail(repo)
    assert suspects(goal) == [
        (
            "todo_2",
            "now fails: grep good app/code.py, in project;"
            " it also proved 1 more, so the cause may lie elsewhere",
        )
    ]
    goal("todo.reopen", todo_id="todo_2")
    assert suspects(goal) == []


def test_a_failure_counts_in_the_main_checkout_but_not_in_anothers_worktree(goal, repo, tmp_path):
    prove(goal, repo.worktree(tmp_path / "ada"))
    fail(repo.worktree(tmp_path / "bo"))
    assert suspects(goal) == []
    fail(repo)
    assert [todo_id for todo_id, _ in suspects(goal)] == ["todo_1"]


def test_a_damaged_journal_hides_no_work(goal, state):
    goal.add()
    (state / "journal.db").write_bytes(b"not a database" * 100)
    board = goal("board")
    assert board["counts"]["ready"] == 1
    assert [each["warning"] for each in board["warnings"]] == ["journal_unreadable"]


def test_the_check_is_named_and_not_the_line_that_proved_it(goal, repo):
    held = goal.claim(goal.add(commands=[" ".join(CHECK)]))
    repo.write("mine", "work")
    line = f"true && {' '.join(CHECK)}"
    Hooked().runs(line)
    goal("todo.complete", **held)
    Hooked().runs(" ".join(CHECK), failed=True)
    Hooked().runs(line, failed=True)
    assert suspects(goal) == [("todo_1", "now fails: grep good app/code.py, in project")]


def test_a_pass_in_a_worktree_neither_clears_a_failure_nor_takes_its_blame(goal, repo, tmp_path):
    bo = repo.worktree(tmp_path / "bo")
    prove(goal, repo)
    fail(repo)
    prove(goal, bo)
    bo.commit()
    repo.git("merge", "bo")
    assert [todo_id for todo_id, _ in suspects(goal)] == ["todo_1"]


def test_closing_warns_of_a_check_that_now_fails(goal, repo):
    prove(goal, repo)
    fail(repo)
    warnings = {each["warning"]: each["message"] for each in goal("goal.close")["warnings"]}
    assert "todo_1 (now fails: grep good" in warnings["suspect_todos"]
    assert b"goal reopen" in cli("verify").stderr


def test_a_goal_does_not_close_on_a_pass_that_has_failed_since(goal, repo):
    goal("goal.update", commands=[" ".join(CHECK)])
    repo.run(*CHECK)
    Hooked().runs(" ".join(CHECK), failed=True)
    assert goal.refusal("goal.close") == "criteria_unmet"
    repo.run(*CHECK)
    assert goal("goal.close")["warnings"] == []
