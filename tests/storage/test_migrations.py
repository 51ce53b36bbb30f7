"""A migration is SQL or a function, and leaves the old version or the new, on each database."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from lifeloop.storage.sql.databases import Databases
from lifeloop.storage.sql.transaction import Schema
from support.doors import Local
from support.faults import mounted, run

WORDS = "CREATE TABLE words (word TEXT); INSERT INTO words VALUES ('old')"


def shout(tx):
    tx.run_script("CREATE TABLE shouts (word TEXT, at DOUBLE PRECISION)")
    for (word,) in tx.stream("SELECT word FROM words"):
        tx.write("shouts", "INSERT INTO shouts VALUES (?, ?)", word.upper(), tx.now)
    tx.run("DROP TABLE words")


def shout_and_die(tx):
    shout(tx)
    os.kill(os.getpid(), signal.SIGKILL)


def database_of(door, *migrations):
    return Databases(door.context, Schema("trial", migrations)).current


def test_a_reader_migrates_by_a_function(on_each_database):
    database_of(on_each_database, WORDS).store_id()
    with database_of(on_each_database, WORDS, shout).read() as tx:
        assert tx.run("SELECT * FROM shouts").fetchall() == [("OLD", on_each_database.now)]
        assert tx.value("SELECT version FROM lifeloop_schema") == 2


def test_a_killed_migration_leaves_the_old_version(on_each_database):
    old = database_of(on_each_database, WORDS)
    old.store_id()
    code = "from test_migrations import *; database_of(Local(), WORDS, shout_and_die).store_id()"
    here = Path(__file__).parent
    paths = {"PYTHONPATH": os.pathsep.join([str(here), str(here.parent)])}
    killed = subprocess.run([sys.executable, "-c", code], env=os.environ | paths)
    assert killed.returncode == -signal.SIGKILL
    with old.read() as tx:
        assert tx.column("SELECT word FROM words") == ["old"]
    with database_of(Local(), WORDS, shout).read() as tx:
        assert tx.column("SELECT word FROM shouts") == ["OLD"]


def test_an_old_store_on_a_read_only_disk_is_read(tmp_path):
    with mounted(tmp_path / "disk", "-t", "tmpfs", "tmpfs") as disk:
        old = database_of(Local(state_dir=str(disk)), WORDS)
        old.store_id()
        old.close_idle()
        run("mount", "-o", "remount,ro", disk)
        with database_of(Local(state_dir=str(disk)), WORDS, shout).read() as tx:
            assert tx.column("SELECT word FROM shouts") == ["OLD"]
