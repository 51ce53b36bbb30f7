"""The journal's table. It is always in the state folder, since it describes this machine."""

import msgspec

from lifeloop.core.clock import milliseconds
from lifeloop.core.context import Context
from lifeloop.evidence.neighbours import Run
from lifeloop.project.locate import Project
from lifeloop.storage.sql.sqlite import Sqlite
from lifeloop.storage.sql.transaction import Schema
from lifeloop_protocol.errors import printable

MAX_RUNS_PER_PROJECT = 1000

_VERSION_1 = """
CREATE TABLE journal_runs (
    run_id TEXT PRIMARY KEY, repository TEXT NOT NULL, at_ms BIGINT NOT NULL, body BYTEA NOT NULL);
CREATE INDEX journal_runs_by_time ON journal_runs (repository, at_ms);
"""
SCHEMA = Schema("journal", (_VERSION_1,))

decode_run = msgspec.json.Decoder(Run).decode


def database(context: Context) -> Sqlite:
    return context.shared(_open)


def _open(context: Context) -> Sqlite:
    return Sqlite(context, SCHEMA)


def save_run(context: Context, project: Project, run: Run) -> None:
    """Add a run or replace its earlier record, and let go of the project's oldest."""
    repository = printable(project.repository)
    at_ms = milliseconds(run.ended_at_epoch_s or run.started_at_epoch_s)
    with database(context).write("") as tx:
        tx.run(
            "INSERT OR REPLACE INTO journal_runs VALUES (?, ?, ?, ?)",
            *(run.run_id, repository, at_ms, msgspec.json.encode(run)),
        )
        tx.run(
            "DELETE FROM journal_runs WHERE run_id IN (SELECT run_id FROM journal_runs"
            " WHERE repository = ? ORDER BY at_ms DESC LIMIT -1 OFFSET ?)",
            *(repository, MAX_RUNS_PER_PROJECT),
        )


def runs_of(context: Context, project: Project) -> list[Run]:
    """The latest first."""
    query = "SELECT body FROM journal_runs WHERE repository = ? ORDER BY at_ms DESC, rowid DESC"
    with database(context).read() as tx:
        return [decode_run(body) for body in tx.column(query, printable(project.repository))]
