"""What a hook notes as a check ends is the truth about it."""

import os
import subprocess

import pytest

from lifeloop.journal.recording import Recorder
from lifeloop.journal.store import database
from lifeloop.project.locate import find_project
from lifeloop.shell.call import Call
from support.doors import LIFELOOP, wait_until
from support.hooks import Hooked
from support.logs import claude, write_log
from support.repositories import Repository, a_moment_later

BY_ANY = {"match": "make test"}
BY_SESSION = BY_ANY | {"session_id": "s1"}


@pytest.fixture
def agent(repo, local):
    local.now = os.stat(".").st_mtime
    return Hooked("s1")


@pytest.mark.parametrize("cited", [BY_ANY, BY_SESSION])
def test_a_file_that_came_and_went_voids_nothing_and_a_change_does(agent, repo, cite, cited):
    agent.runs("make -s test", "3 passed in 1s")
    repo.write(".bashrc", "")
    os.remove(".bashrc")
    os.utime("README")
    assert cite(cited)["verdict"] == "proven"
    a_moment_later()
    repo.write("README", "changed")
    assert cite(cited)["files"] == ["README"]


def test_a_narrower_pass_afterwards_does_not_hide_the_whole_one(agent, cite):
    agent.runs("pytest")
    agent.runs("pytest tests/a.py")
    assert cite({"match": "pytest"}, "pytest")["verdict"] == "proven"
    agent.runs("pytest tests/a.py", failed=True)
    assert cite({"match": "pytest", "session_id": "s1"}, "pytest")["verdict"] == "error_result"


def test_a_command_that_a_host_merely_recorded_proves_nothing(repo, local, cite):
    entry = {"kind": "command", "text": "make test", "outcome": "succeeded"}
    local.call("journal.record", session_id="s1", entries=[entry])
    assert cite(BY_ANY)["verdict"] == "missing"


def test_the_line_that_ran_is_judged_and_what_to_run_instead_survives_the_rewriting(agent, cite):
    def runs(line, call_id):
        log = write_log("../s1.jsonl", claude(call_id, line))
        ran = {"command": f"{line} 2>&1 | tail -n 40"}
        call = {"tool_name": "Bash", "tool_use_id": call_id, "tool_response": {"stdout": "ok"}}
        agent.fire("PostToolUse", **call, tool_input=ran, transcript_path=log)
        os.utime(log, (0, 0))
        return cite(BY_SESSION)

    refusal = runs("make test", "c1")
    assert refusal["verdict"] == "masked_status"
    assert runs(refusal["run_instead"], "c2")["verdict"] == "proven"


def test_a_log_that_marks_a_rewritten_call_proves_nothing_by_itself(repo, cite):
    use, end = claude("c", "make test")
    log = write_log("../s1.jsonl", [use, end | {"executedInput": {"sources": ["settings-hook"]}}])
    os.utime(log, (0, 0))
    assert cite(BY_ANY | {"transcript": log})["verdict"] == "missing"


def test_a_later_failure_outranks_a_pass_though_the_clock_stepped_back(agent, local, cite):
    agent.runs("make test")
    assert cite(BY_ANY)["verdict"] == "proven"
    recorder = Recorder(local.context, find_project(None), "s2")
    failure = Call(command="make -s test", outcome="failed", ended_at_epoch_s=local.now - 3600)
    recorder.record(recorder.call(failure))
    assert cite(BY_SESSION)["verdict"] == "error_result"
    assert "has failed since" in local.call("resume")["text"]
    agent.runs("make test")
    assert cite(BY_SESSION)["verdict"] == "proven"


def test_a_failure_that_still_waits_for_the_journal_counts(agent, local, cite):
    agent.runs("make test")
    recorder = Recorder(local.context, find_project(None), "s2")
    local.context.patience_s = 0.01
    lock = database(local.context).files.take_write_lock(1)
    try:
        failure = Call(command="make test", outcome="failed", ended_at_epoch_s=local.now + 60)
        recorder.record(recorder.call(failure))
        assert cite(BY_SESSION)["verdict"] == "error_result"
    finally:
        os.close(lock)


def test_a_failure_counts_though_its_line_was_blanked(repo, goal, local, session):
    command = "API_TOKEN=x9f3kq81zmA sh check"
    local.now = os.stat(".").st_mtime + 60
    goal.add("Test", commands=[command])
    cited = session.ran(command)
    os.utime(session.path, (0, 0))
    goal("evidence.add", **goal.claim(), evidence=[cited])
    assert goal("review", todo_id="todo_1")["unmet_commands"] == []
    recorder = Recorder(local.context, find_project(None), "s2")
    recorder.record(
        recorder.call(Call(command=command, outcome="failed", ended_at_epoch_s=local.now + 1))
    )
    assert goal("review", todo_id="todo_1")["unmet_commands"] == [command]


def test_an_edit_in_an_inner_clone_counts_and_one_in_an_inner_worktree_does_not(repo, cite):
    inner = Repository.with_a_commit(repo.folder / "api")
    worktree = repo.worktree(repo.folder / "trees/one")
    repo.run("true")
    worktree.write("README", "changed")
    assert cite({"match": "true"}, "true")["verdict"] == "proven"
    a_moment_later()
    inner.write("README", "changed")
    assert cite({"match": "true"}, "true")["files"] == ["api/README"]


@pytest.mark.parametrize("edit", ["", "b\r\n"])
def test_a_file_committed_with_crlf_is_the_same_after_status_and_add(repo, cite, edit):
    (repo.folder / "old.txt").write_bytes(b"a\r\n")
    repo.commit()
    repo.write(".gitattributes", "* text=auto\n")
    (repo.folder / "old.txt").write_bytes(f"a\r\n{edit}".encode())
    os.utime("old.txt", (9, 9))
    repo.run("true")
    repo.git("status")
    repo.commit()
    assert cite({"match": "true"}, "true")["verdict"] == "proven"


@pytest.mark.parametrize("name", ["lfs", "strip"])
def test_reading_runs_no_filter_and_committing_through_one_changes_nothing(
    repo, cite, tmp_path, name
):
    pointer = r"printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 5\n'"
    clean = f"touch {tmp_path}/stored; {pointer.replace('%', '%%')} $(sha256sum | cut -c-64)"
    repo.git("config", f"filter.{name}.clean", clean)
    repo.write(".gitattributes", f"*.bin filter={name}\n")
    repo.write("model.bin", "first")
    repo.commit()
    os.remove(tmp_path / "stored")
    repo.write("model.bin", "again")
    repo.run("true")
    assert not (tmp_path / "stored").exists()
    repo.commit()
    assert cite({"match": "true"}, "true")["verdict"] == "proven"
    repo.write("model.bin", "third")
    assert cite({"match": "true"}, "true")["verdict"] == "stale"


def test_a_run_lets_a_background_child_live(repo, tmp_path):
    script = "(while [ ! -e ../go ]; do sleep 0.05; done; echo started; echo again) &"
    with open(tmp_path / "log", "w") as log:
        subprocess.run([LIFELOOP, "run", "sh", "-c", script], stdout=log, stderr=log, check=True)
    (repo.folder / "../go").touch()
    wait_until(lambda: (tmp_path / "log").read_text() == "started\nagain\n")


@pytest.mark.parametrize("command", ["make test", "make lint; make test", "make a || make b # c"])
def test_what_to_run_instead_is_accepted_from_another_folder(repo, session, cite, command):
    refusal = cite(session.ran(command, cwd="app"), command)
    assert cite(session.ran(refusal["run_instead"], cwd="app"), command)["verdict"] == "proven"


def test_a_todo_is_judged_in_the_worktree_that_its_check_moved_to(
    agent, repo, goal, session, tmp_path
):
    goal.add("Test", commands=["make test"])
    held, worktree = goal.claim(), repo.worktree(tmp_path / "worktree")
    worktree.write("app/code.py", "better")
    session.ran(f"cd {worktree.folder} && make test")
    session.ran("git status")
    os.utime(session.path, (0, 0))
    cited = {"session_id": "s1", "transcript": session.path}
    assert goal("todo.complete", **held, evidence=[cited])["status"] == "done"
