import fcntl
import json
import re
import sqlite3
from contextlib import closing
from functools import partial

import pytest

from lifeloop.storage.sql.sqlite import Sqlite
from lifeloop.storage.sql.transaction import Schema
from lifeloop_protocol.errors import StorageFailure
from support.doors import Local, OneShot, cli, together, wait_until
from support.faults import mounted, run, strace
from support.goals import Goal


@pytest.fixture
def goal(local):
    goal = Goal(local)
    goal("goal.create", objective="o")
    goal("agent.register", agent_id="ada")
    return goal


def tamper(state, sql):
    with closing(sqlite3.connect(state / "work.db", isolation_level=None)) as connection:
        connection.execute(sql)


def test_reads_create_nothing_and_files_are_private(local, state):
    assert local.call("work.goal.list")["goals"] == []
    assert not state.exists()
    Goal(local)("goal.create", objective="o")
    assert {path.stat().st_mode & 0o777 for path in state.iterdir()} == {0o600}


def test_the_log_is_synced_before_the_reply(goal, spawn, tmp_path):
    trace = tmp_path / "trace"
    sidecar = spawn(prefix=strace("-y", "-e", "trace=write,pwrite64,fsync,fdatasync", output=trace))
    Goal(sidecar).add()
    before_reply = wait_until(
        lambda: "jsonrpc" in trace.read_text() and trace.read_text()
    ).partition("jsonrpc")[0]
    assert "sync" in re.findall(r"(\w+)\(\d+<[^>]*work\.db-wal>", before_reply)[-1]


def test_concurrent_first_starts_make_one_schema():
    doors = [OneShot() for _ in range(4)] + [Local() for _ in range(8)]
    together(
        *(
            partial(Goal(door, f"g{n}"), "goal.create", objective="o")
            for n, door in enumerate(doors)
        )
    )
    assert len(Local().call("work.goal.list")["goals"]) == 12


def test_a_migration_keeps_the_rows_and_a_failed_one_changes_nothing(local):
    first = "CREATE TABLE t (a TEXT); INSERT INTO t VALUES ('kept')"

    def read(*migrations):
        with Sqlite(local.context, Schema("trial", migrations)).write("") as tx:
            return tx.run("SELECT * FROM t").fetchall()

    assert read(first) == [("kept",)]
    with pytest.raises(StorageFailure, match="syntax"):
        read(first, "DELETE FROM t; NONSENSE")
    assert read(first, "ALTER TABLE t ADD b TEXT") == [("kept", None)]
    with pytest.raises(StorageFailure, match="newer schema version 2"):
        read(first)


def test_a_held_database_gives_an_error_in_time_and_still_reads(goal, state):
    impatient = Goal(Local())
    impatient.door.context.patience_s = 0.1
    with closing(sqlite3.connect(state / "work.db", isolation_level=None)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        assert impatient.refusal("todo.add", text="x") == "storage_failure"
    assert impatient.add() == "todo_1"


def test_a_commit_and_its_checkpoint_happen_under_our_own_lock(goal, state):
    with open(state / "work.db-lock") as holder:
        fcntl.flock(holder, fcntl.LOCK_EX)
        impatient = Goal(Local())
        impatient.door.context.patience_s = 0.05
        assert impatient.refusal("todo.add", text="x") == "storage_failure"
    assert impatient.add() == "todo_1"


def test_a_full_disk_loses_nothing_and_a_read_only_one_still_reads(tmp_path):
    with mounted(tmp_path / "small", "-t", "tmpfs", "-o", "size=400k", "tmpfs") as disk:
        goal = Goal(OneShot("--state-dir", disk))
        goal("goal.create", objective="o")
        goal("agent.register", agent_id="ada")
        big = {"agent_id": "ada", "summary": "s", "private": {"x": "x" * 250_000}}
        (disk / "filler").write_bytes(bytes(150_000))
        assert goal.refusal("run.add", **big) == "storage_failure"
        run("mount", "-o", "remount,ro", disk)
        assert goal.refusal("todo.add", text="x") == "storage_failure"


@pytest.mark.parametrize(
    "sql", ["UPDATE work_todos SET body = x'7b'", "UPDATE work_todos SET waiting = 3"]
)
def test_check_names_a_damaged_goal(goal, state, sql):
    goal.add()
    tamper(state, sql)
    (problem,) = goal.door.call("check")["problems"]
    assert problem["where"] == f"{state}/work.db, goal g"


def test_a_file_that_is_no_database_is_named_and_left_alone(state):
    state.mkdir(parents=True)
    (state / "work.db").write_bytes(b"not a database" * 99)
    assert cli("work", "goal", "create", "--goal-id", "g", "--objective", "o").returncode == 3
    assert json.loads(cli("check").stdout)["problems"][0]["where"] == f"{state}/work.db"
    assert (state / "work.db").read_bytes() == b"not a database" * 99


def test_a_restored_goal_starts_an_epoch_in_which_nothing_earlier_is_valid(local, goal):
    todo_id = goal.add(operation_id="op")
    held, exported = goal.claim(), goal("status")["revision"]
    local.call("export", path="backup.tar")
    assert local.call("import", path="backup.tar")["unchanged"] == 1
    later = goal("todo.claim", agent_id="ada", todo_id=todo_id)
    assert local.refusal("import", path="backup.tar")["error"] == "already_exists"
    local.call("import", path="backup.tar", on_conflict="overwrite")
    assert local.call("import", path="backup.tar")["unchanged"] == 1
    assert goal.refusal("todo.complete", **held) == "lease_lost"
    for revision in (exported, later["revision"]):
        assert (
            goal.refusal("todo.claim", agent_id="ada", expected_revision=revision)
            == "revision_conflict"
        )
        assert goal("freshness", revision=revision)["behind"]
    assert goal.add(operation_id="op") == todo_id
    assert goal("todo.claim", agent_id="ada")["fence"] > later["fence"]
