"""SQLite's files as people treat them: moved, deleted, replaced, and copied after an exit."""

import fcntl
import json
import os
import shutil
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest

from lifeloop.storage.sql.sqlite import Sqlite
from lifeloop.storage.sql.transaction import Schema
from lifeloop_protocol.errors import StorageFailure
from support.doors import LIFELOOP, OneShot, cli, request, wait_until
from support.faults import RENAME, injecting
from support.goals import Goal
from support.stores import FAMILIES, Present, Stored


def delete_folder(path, backup):
    shutil.rmtree(path.parent)


def restore_folder(path, backup):
    path.parent.rename(path.parent.with_name("aside"))
    shutil.copytree(backup, path.parent)


def delete_file(path, backup):
    path.unlink()


def restore_file(path, backup):
    (backup / path.name).rename(path)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("first_to_look", ["the sidecar", "another"])
@pytest.mark.parametrize(
    ("swap", "left"),
    [
        (delete_folder, set()),
        (delete_file, set()),
        (restore_folder, {"old"}),
        (restore_file, {"old"}),
    ],
)
def test_calls_use_the_file_that_the_path_names_now(
    spawn, state, tmp_path, family, first_to_look, swap, left
):
    stored = Stored(family)
    stored.add(OneShot(), "old")
    backup = shutil.copytree(state, tmp_path / "backup")
    sidecar = spawn()
    assert stored.words(sidecar) == {"old"}
    stored.add(sidecar, "undone")
    swap(state / f"{family}.db", backup)
    if first_to_look == "another":
        stored.add(Present(), "theirs")
        left = left | {"theirs"}
    assert stored.words(sidecar) == left
    stored.add(sidecar, "new")
    sidecar.kill()
    assert stored.words(Present()) == left | {"new"}
    # The log of a file that went without it is named, since it holds "undone".
    for problem in Present().call("check")["problems"]:
        assert problem["where"].endswith(".replaced-1-wal")
        os.remove(problem["where"])
    assert Present().call("check")["ok"]


def test_a_restored_folder_never_gives_two_live_leases(spawn, state, tmp_path):
    goal = Goal(OneShot())
    goal("goal.create", objective="o")
    for agent_id in ("ada", "bob"):
        goal("agent.register", agent_id=agent_id)
    todo_id = goal.add()
    backup = shutil.copytree(state, tmp_path / "backup")
    earlier = Goal(spawn())
    earlier("status")
    restore_folder(state / "work.db", backup)
    earlier.claim(todo_id)
    assert goal.refusal("todo.claim", todo_id=todo_id, agent_id="bob") == "lease_conflict"


@pytest.mark.parametrize("swap", [delete_folder, delete_file, restore_folder, restore_file])
def test_a_write_during_which_the_file_is_swapped_is_refused(local, state, tmp_path, swap):
    database = Sqlite(local.context, Schema("trial", ("CREATE TABLE t (a TEXT)",)))
    database.store_id()
    local.context.close()
    backup = shutil.copytree(state, tmp_path / "backup")

    def write():
        with database.write("") as tx:
            tx.run("INSERT INTO t VALUES ('refused')")
            swap(state / "trial.db", backup)

    with pytest.raises(StorageFailure, match="during the call"):
        write()
    with database.read() as tx:
        assert tx.column("SELECT a FROM t") == []


@pytest.mark.parametrize("swap", [delete_folder, delete_file])
def test_closing_a_stale_connection_spares_the_new_log(spawn, state, swap):
    stored = Stored("work")
    stale, fresh = spawn(), spawn()
    stored.add(stale, "old")
    swap(state / "work.db", None)
    stored.add(fresh, "new")
    fresh.kill()
    end_by_eof(stale)
    assert stale.process.wait(30) == 0
    assert stored.words(Present()) == {"new"}


def test_a_sidecar_that_ends_takes_its_log_from_beside_a_replaced_file(spawn, state, tmp_path):
    stored = Stored("work")
    stored.add(OneShot(), "old")
    backup = shutil.copytree(state, tmp_path / "backup")
    sidecar = spawn()
    stored.add(sidecar, "undone")
    restore_file(state / "work.db", backup)
    end_by_eof(sidecar)
    sidecar.process.wait(30)
    assert stored.words(Present()) == {"old"}
    assert (state / "work.db.replaced-1-wal").exists()


def test_a_folder_copied_after_a_kill_keeps_its_log(sidecar, state, tmp_path):
    stored = Stored("work")
    stored.add(sidecar, "logged")
    sidecar.kill()
    copy = shutil.copytree(state, tmp_path / "copy")
    assert stored.words(Present(state_dir=copy)) == {"logged"}


@pytest.mark.parametrize("name", ["work.db-wal", "work.db-shm"])
def test_a_log_deleted_under_a_sidecar_loses_nothing(sidecar, state, name):
    stored = Stored("work")
    stored.add(sidecar, "old")
    (state / name).unlink()
    assert "under a running sidecar" in Present().refusal("work.goal.list")["reason"]
    stored.add(sidecar, "new")
    sidecar.kill()
    assert stored.words(Present()) == {"old", "new"}


def test_a_write_takes_the_lock_file_that_is_there_now(local, state):
    Stored("work").add(local, "old")
    local.context.close()
    local.context.patience_s = 0.05
    Stored("work").add(local, "new")
    (state / "work.db-lock").unlink()
    with open(state / "work.db-lock", "w") as holder:
        fcntl.flock(holder, fcntl.LOCK_EX)
        assert "held the lock" in local.refusal("work.todo.add", text="x", goal_id="new")["reason"]


def end_by_eof(sidecar):
    sidecar.process.stdin.close()


def end_by_signal(sidecar):
    sidecar.process.terminate()


def end_by_hang_up(sidecar):
    sidecar.process.send_signal(signal.SIGHUP)


def logs_in(state):
    return sorted(path.name for path in state.glob("*.db-*") if not path.name.endswith("-lock"))


@pytest.mark.parametrize("end", [end_by_eof, end_by_signal, end_by_hang_up])
def test_sidecars_that_end_together_leave_everything_in_the_one_file(spawn, state, tmp_path, end):
    sidecars = {word: spawn() for word in "abc"}
    stores = [Stored(family) for family in FAMILIES]
    for word, sidecar in sidecars.items():
        for stored in stores:
            stored.add(sidecar, word)
            stored.words(sidecar)
    for sidecar in sidecars.values():
        end(sidecar)
    for sidecar in sidecars.values():
        sidecar.process.wait(30)
    assert logs_in(state) == []
    for stored in stores:
        shutil.copy(state / f"{stored.family}.db", tmp_path)
        assert stored.words(Present(state_dir=tmp_path)) == {"a", "b", "c"}


def test_a_command_leaves_no_log_even_if_it_is_refused(state):
    for family in FAMILIES:
        Stored(family).add(OneShot(), "word")
    OneShot().refusal("work.status", goal_id="absent")
    assert logs_in(state) == []


def test_a_terminated_command_leaves_no_log(state):
    Stored("work").add(OneShot(), "g")
    with open(state / "work.db-lock") as holder:
        fcntl.flock(holder, fcntl.LOCK_EX)
        with subprocess.Popen([LIFELOOP, "work", "todo", "add", "--text", "x"]) as command:
            wait_until(lambda: "work.db-open" in logs_in(state) and is_unlocked(state))
            # Just as a connection is handed over, a signal is as good as a kill.
            descriptors = Path(f"/proc/{command.pid}/fd")
            wait_until(lambda: holder.name in map(os.path.realpath, descriptors.iterdir()))
            command.terminate()
    assert command.returncode == -signal.SIGTERM
    assert logs_in(state) == []


def is_unlocked(folder):
    descriptor = os.open(folder, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    os.close(descriptor)
    return True


@pytest.mark.parametrize("number", [None, signal.SIGTERM, signal.SIGINT])
def test_the_mcp_server_leaves_no_log(state, number):
    Stored("journal").add(OneShot(), "word")
    client = {"name": "test", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    recall = {"name": "recall", "arguments": {"words": "word"}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([LIFELOOP, "mcp"], **pipes) as server:
        for message in (request("initialize", hello), request("tools/call", recall, id=2)):
            print(json.dumps(message), file=server.stdin, flush=True)
            server.stdout.readline()
        assert "journal.db-wal" in logs_in(state)
        if number:
            server.send_signal(number)
            assert server.wait(30) == -number
    assert logs_in(state) == []


@pytest.mark.parametrize("size", [0, 1])
def test_an_emptied_file_is_never_taken_for_a_new_one(state, size):
    Stored("work").add(OneShot(), "old")
    os.truncate(state / "work.db", size)
    assert "cut to" in Present().refusal("work.goal.list")["reason"]
    assert "cut to" in Present().refusal("work.goal.create", goal_id="g", objective="o")["reason"]
    assert (state / "work.db").stat().st_size == size


def test_a_kill_during_creation_is_no_damage(local, state):
    killing = injecting(RENAME, "signal=KILL")
    cli("work", "goal", "create", "--goal-id", "g", "--objective", "o", prefix=killing)
    assert os.listdir(state) == ["work.db-new"]
    assert local.call("check")["ok"]
    Stored("work").add(local, "new")


def test_an_empty_file_with_no_lock_beside_it_is_named_and_mended(local, state):
    state.mkdir(parents=True)
    (state / "work.db").touch()
    assert not local.call("check")["ok"]
    local.call("repair")
    Stored("work").add(local, "new")
    assert Stored("work").words(local) == {"new"}


def test_a_folder_may_have_any_name(tmp_path):
    door = Present(state_dir=tmp_path / "a?b#c%41 é")
    Stored("work").add(door, "word")
    assert (tmp_path / "a?b#c%41 é/work.db").exists()


@pytest.mark.parametrize(
    ("version", "family", "needed"), [((3, 24, 0), "work", "3.25"), ((3, 34, 1), "journal", "3.35")]
)
def test_an_old_sqlite_is_refused_by_name(local, monkeypatch, version, family, needed):
    Stored(family).add(OneShot(), "word")
    monkeypatch.setattr(sqlite3, "sqlite_version_info", version)
    problems = {each["family"]: each["problem"] for each in local.call("check")["problems"]}
    assert f"needs SQLite {needed}" in problems[family]


def test_a_sqlite_too_old_for_the_journal_still_serves_the_rest(local, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    Stored("work").add(local, "word")
    assert local.call("check")["ok"]
    assert local.call("export", path="backup.tar")["ok"]
