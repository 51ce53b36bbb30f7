"""Which checkout evidence is judged by, and when git is asked about it."""

import os
import shlex
import subprocess
import sys

import pytest

from support.needs import program
from support.repositories import Session


def commit_in(folder):
    git = [program("git"), "-C", folder, "-c", "user.name=t", "-c", "user.email=t"]
    subprocess.run([*git, "init", "-q"], check=True)
    (folder / "code").write_text(os.urandom(8).hex())
    subprocess.run([*git, "add", "code"], check=True)
    subprocess.run([*git, "commit", "-qm", "m"], check=True)


@pytest.fixture
def held(goal, project, tmp_path):
    """A claimed todo, whose one command is proved by evidence at the project's present commit."""
    commit_in(project)
    goal.add(commands=["make test"])
    held = goal.claim()
    commit_in(project)
    goal("evidence.add", **held, evidence=[Session(tmp_path / "log.jsonl").ran("make test")])
    return held


def test_earlier_evidence_completes_a_todo_in_one_revision(goal, held):
    revision = goal("status")["revision"]
    assert goal("todo.complete", **held, expected_revision=revision)["revision"] == revision + 1


def test_earlier_evidence_is_void_once_the_checkout_moves(goal, held, project):
    commit_in(project)
    assert goal("review", todo_id=held["todo_id"])["unmet_commands"] == ["make test"]
    assert goal.refusal("todo.complete", **held) == "criteria_unmet"


def test_a_named_checkout_judges_evidence_that_was_recorded_elsewhere(goal, held, tmp_path):
    other = tmp_path / "other"
    assert goal.refusal("todo.complete", **held, project=other) == "not_found"
    other.mkdir()
    commit_in(other)
    assert goal.refusal("todo.complete", **held, project=other) == "criteria_unmet"


def test_another_agent_can_write_while_a_completion_waits_for_git(
    goal, held, tmp_path, monkeypatch
):
    add = [sys.executable, "-m", "lifeloop", "work", "todo", "add", "--text", "meanwhile"]
    slow_git = tmp_path / "bin" / "git"
    slow_git.parent.mkdir()
    slow_git.write_text(
        f'#!/bin/sh\n{shlex.join(add)} >/dev/null && exec {shlex.quote(program("git"))} "$@"\n'
    )
    slow_git.chmod(0o700)
    monkeypatch.setenv("PATH", f"{slow_git.parent}{os.pathsep}{os.environ['PATH']}")
    assert goal("todo.complete", **held)["status"] == "done"
    assert goal("status")["counts"]["ready"] >= 1


def test_a_completion_gathers_again_if_its_todo_changes_meanwhile(
    goal, project, tmp_path, monkeypatch
):
    commit_in(project)
    held = goal.claim(goal.add())
    todo = f"{shlex.quote(sys.executable)} -m lifeloop work todo"
    change = f"{todo} update todo_1 --sign-offs Fine && {todo} sign-off todo_1 --operator-id olga"
    once, real = shlex.quote(str(tmp_path / "once")), shlex.quote(program("git"))
    slow_git = tmp_path / "bin" / "git"
    slow_git.parent.mkdir()
    slow_git.write_text(
        f'#!/bin/sh\n(mkdir {once} && {change}) >/dev/null 2>&1\nexec {real} "$@"\n'
    )
    slow_git.chmod(0o700)
    monkeypatch.setenv("PATH", f"{slow_git.parent}{os.pathsep}{os.environ['PATH']}")
    assert goal("todo.complete", **held)["status"] == "done"
    assert goal("todo.get", todo_id="todo_1")["signed_off_by"] == {"Fine": "olga"}
