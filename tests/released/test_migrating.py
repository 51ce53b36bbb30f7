"""A release's store is migrated whole, wherever that is cut off, and is checked from then on."""

import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import count
from pathlib import Path

import psycopg
import pytest

from lifeloop.journal import store
from lifeloop.work.store.schema import TABLES
from released.test_later_formats import RECORDED
from released.test_promises import assert_answers, each_release, load
from support.doors import LIFELOOP, Local
from support.faults import injecting
from support.postgres import WithServerClock

# Lists the goals, and dies before its nth statement to the server.
DYING = """
import itertools, os, sys
from lifeloop.cli.main import main
from lifeloop.storage.sql.postgres_connection import Connection
nth, calls, in_time = int(sys.argv.pop(1)), itertools.count(1), Connection.in_time
def dying(*arguments, **options):
    if next(calls) == nth:
        os.kill(os.getpid(), 9)
    return in_time(*arguments, **options)
Connection.in_time = dying
sys.exit(main())
"""


def rows_in(path, query):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(query).fetchall()


@pytest.mark.parametrize("command", [("work", "goal", "list"), ("journal", "list")])
@pytest.mark.parametrize(("calls", "step"), [("pwrite64", 13), ("fsync,fdatasync", 1)])
def test_a_migration_of_sqlite_that_is_killed_loses_nothing(state, command, calls, step):
    for nth in count(1, step):
        shutil.rmtree(state, ignore_errors=True)
        shutil.copytree(RECORDED[0] / "state", state)
        killing = injecting(calls, f"signal=KILL:when={nth}")
        status = subprocess.run([*killing, LIFELOOP, *command], capture_output=True).returncode
        with closing((door := Local()).context):
            assert_answers(door, load(RECORDED[0] / "state.json"))
        if status != -signal.SIGKILL:
            break
    assert status == 0
    assert nth > 1


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])  # Those whose schemas are earlier.
def test_a_migration_of_postgresql_that_is_killed_loses_nothing(postgres, monkeypatch, version):
    release = Path(__file__).with_name(version)
    with postgres.schema(movable_clock=True) as url, psycopg.connect(url, autocommit=True) as clock:
        postgres.sql((release / "postgresql.sql").read_text(), url)
        monkeypatch.setenv("LIFELOOP_DATABASE_URL", url)
        for nth in count(5, 17):
            command = [sys.executable, "-c", DYING, str(nth), "work", "goal", "list"]
            if (status := subprocess.run(command, capture_output=True).returncode) >= 0:
                break
        assert status == 0
        assert nth > 50
        assert_answers(WithServerClock(clock), load(release / "postgresql.json"))


@each_release
def test_an_earlier_backup_is_the_same_as_its_migrated_store(local, state, release):
    shutil.copytree(release / "state", state)
    assert local.call("import", path=release / "backup.tar")["imported"] == 0


def test_a_row_that_was_damaged_before_stays_so_and_hides_no_other(local, state):
    shutil.copytree(RECORDED[0] / "state", state)
    rows_in(state / "work.db", "UPDATE work_todos SET body = x'7b' WHERE todo_id = 'todo_1'")
    assert local.call("work.goal.list")["goals"]
    assert "todo_1" in local.call("check")["problems"][0]["problem"]


@pytest.mark.parametrize("table", TABLES)
def test_a_changed_row_of_any_table_is_named(local, state, table):
    shutil.copytree(RECORDED[0].parent / "state", state)
    assert local.call("check")["ok"]
    change = (
        "body = CAST(body || ' ' AS BLOB)" if table != "work_edges" else "todo_id = todo_id || 'x'"
    )
    rows_in(state / "work.db", f"UPDATE {table} SET {change}")
    assert table in local.call("check")["problems"][0]["problem"]


def test_a_large_journal_gets_its_checksums_a_part_at_a_time(local, state, monkeypatch):
    shutil.copytree(RECORDED[0] / "state", state)
    monkeypatch.setattr(store, "SEALED_AT_FIRST", 1)
    unsealed = "SELECT number FROM journal_entries WHERE checksum IS NULL"
    assert local.call("check")["ok"]
    assert rows_in(state / "journal.db", unsealed)
    local.call("journal.record", session_id="s", entries=[{"kind": "prompt", "text": "More"}])
    assert rows_in(state / "journal.db", unsealed) == []
    assert local.call("check")["ok"]
