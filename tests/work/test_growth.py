"""A call does no more work in a large store than in a small one. The database counts that work."""

from contextlib import closing
from functools import partial

import pytest

from lifeloop.storage.sql.postgres import PostgresTx
from lifeloop.storage.sql.sqlite_connection import SqliteTx
from lifeloop.work.store.rows import COLUMN_TYPES
from support.doors import Local
from support.growth import GROWTHS, new_goal

SMALL, LARGE = 30, 300
ROWS_READ = """
SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
WHERE relnamespace = current_schema()::regnamespace AND relname LIKE 'work%'
"""


class Meter:
    """Counts the steps of SQLite's virtual machine, or the rows and entries that a server reads."""

    def __init__(self, monkeypatch):
        self.count = 0
        sqlite_begin, begin, end = SqliteTx.begin, PostgresTx.begin, PostgresTx.end

        def step():
            self.count += 1

        def counting_steps(tx, lock):
            sqlite_begin(tx, lock)
            tx._connection.set_progress_handler(step, 1)

        def noting_rows(tx, lock):
            begin(tx, lock)
            tx.rows_before = tx.value(ROWS_READ)

        def counting_rows(tx, *, commit):
            self.count += int(tx.value(ROWS_READ) - tx.rows_before)
            end(tx, commit=commit)

        monkeypatch.setattr(SqliteTx, "begin", counting_steps)
        monkeypatch.setattr(PostgresTx, "begin", noting_rows)
        monkeypatch.setattr(PostgresTx, "end", counting_rows)

    def cost_of(self, call):
        call()  # An index of a server sheds its dead entries as they are first met.
        self.count = 0
        call()
        return self.count


def costs(door, growth, size, settle=lambda: None):
    with closing(door.context), pytest.MonkeyPatch.context() as monkeypatch:
        calls = GROWTHS[growth](new_goal(door), size)
        settle()
        meter = Meter(monkeypatch)
        return {name: meter.cost_of(call) for name, call in calls.items()}


def grown(small, large, slack=0):
    assert all(small.values())
    return {
        name: (cost, large[name])
        for name, cost in small.items()
        if large[name] > 1.2 * cost + slack
    }


@pytest.mark.parametrize("growth", GROWTHS)
def test_sqlite_takes_no_more_steps_among_ten_times_as_many(project, tmp_path, growth):
    small = costs(Local(state_dir=tmp_path / "small"), growth, SMALL)
    large = costs(Local(state_dir=tmp_path / "large"), growth, LARGE)
    assert grown(small, large) == {}


@pytest.mark.parametrize("growth", GROWTHS)
def test_a_server_reads_no_more_rows_among_ten_times_as_many(project, postgres, growth):
    def costs_at(size):
        with postgres.schema() as url:
            # The server does this by itself, about a minute after a table has grown.
            settle = partial(postgres.sql, f"VACUUM ANALYZE {', '.join(COLUMN_TYPES)}", url)
            return costs(Local(database_url=url), growth, size, settle)

    small, large = costs_at(SMALL), costs_at(LARGE)
    assert grown(small, large, slack=SMALL) == {}
