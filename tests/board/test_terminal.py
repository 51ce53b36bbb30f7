"""`lifeloop board` as a process: piped, and on a pseudo-terminal."""

import json
import os

import pytest

from support.doors import cli
from support.screen import LEAVES_THE_SCREEN, Terminal


@pytest.fixture
def local(sidecar):
    return sidecar


def test_piped_it_prints_one_object_and_never_loads_textual(goal):
    goal.add("Parse")
    done = cli("board", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    board = json.loads(done.stdout)
    assert list(board)[:5] == ["needs_you", "suspect", "working", "ready", "waiting"]
    assert board["ready"][0]["text"] == "Parse"
    assert b"msgspec" in done.stderr
    assert b"textual" not in done.stderr


def test_it_follows_another_process_and_acts_in_the_users_name(goal):
    with Terminal(LOGNAME="ann") as terminal:
        terminal.wait_for("Needs you 0")
        goal("todo.ask", **goal.claim(goal.add()), text="Metres?")
        terminal.wait_for("Metres?")
        # All at once, as a fast typist would: none of the answer's letters is a command.
        terminal.type("jayes, quite\r")
        terminal.wait_for("Answered gate_2")
        terminal.type("q")
        assert terminal.exit_status() == 0
    gate = goal("todo.get", todo_id="gate_2")
    assert (gate["note"], gate["finished_by"]) == ("yes, quite", "ann")


def test_no_stored_escape_sequence_reaches_the_terminal(goal):
    title = "\x1b]0;owned\x07"
    held = goal.claim(goal.add(f"Parse {title}", note=title, sign_offs=[title]))
    goal("evidence.add", **held, evidence=[{"summary": title}])
    with Terminal() as terminal:
        terminal.wait_for("Parse")
        terminal.type("\rs")
        terminal.wait_for("History")
        terminal.wait_for("Type the number")
        assert b"\x1b]0;owned" not in terminal.received


@pytest.mark.parametrize("ending", ["ctrl-c", "terminate"])
def test_the_terminal_is_given_back(goal, ending):
    with Terminal() as terminal:
        terminal.wait_for("Needs you")
        if ending == "ctrl-c":
            terminal.type("\x03")
        else:
            terminal.process.terminate()
        assert terminal.exit_status() == 0
        assert LEAVES_THE_SCREEN in terminal.received


def test_an_unknown_goal_is_refused_before_the_screen_opens(goal):
    with Terminal("--goal-id", "absent") as terminal:
        assert terminal.exit_status() == 1
        assert "There is no goal absent" in terminal.text


def test_a_sign_off_from_a_worktree_is_for_the_files_that_were_worked_on(repo, goal, tmp_path):
    mine, adas = repo.worktree(tmp_path / "mine"), repo.worktree(tmp_path / "ada")
    adas.write("app/code.py", "better")
    held = goal.claim(goal.add(sign_offs=["Looks right"]), project=adas.folder)
    goal.refusal("todo.complete", **held)
    with Terminal("--operator-id", "ann", cwd=mine.folder) as terminal:
        terminal.wait_for("to sign off")
        terminal.type("s")
        terminal.wait_for("Signed off todo_1")
    assert goal("todo.complete", **held)["status"] == "done"
