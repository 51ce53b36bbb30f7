"""The tables of the work database.

A row has three parts. First come the columns that an export holds, which are those of schema 1 and
end with its `body`. Then come columns that follow from those, each of which an index or a count
needs. The last is the checksum of all the others.
"""

from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from types import NoneType
from typing import Any

import msgspec
from msgspec import Raw, Struct

from lifeloop.core.binding import Named
from lifeloop.core.context import Context
from lifeloop.storage.sql.databases import Databases
from lifeloop.storage.sql.transaction import Row, Schema, Tx, checksum_of
from lifeloop.work.store.lanes import lane_of
from lifeloop.work.store.stored import RECORD_KINDS, StoredGoal, StoredReceipt, StoredTodo
from lifeloop_protocol.work.journal import Event, Turn

# PostgreSQL limits the size of an index's entry, so a long path is known by its start.
MAX_PROJECT_CHARS = 400
# The goal's id, spelt so that a table's other indexes cannot serve. A planner with few statistics
# may prefer one of those, and read the whole goal.
GOAL_KEY = "(goal_id || '')"
# A goal's row counts the todos that are saved in each of these.
STATES = ("blocked", "deferred", "done", "gate", "leased", "ready", "superseded", "user", "waiting")
_ROWS_PER_UPDATE = 500
_RECORD_TYPES = {kind: record_type for record_type, kind in RECORD_KINDS.items()}


class Table(Struct, frozen=True):
    key: tuple[str, ...]
    # With the types that a line of an export has for them.
    exported: dict[str, type]
    # With their types in SQL.
    derived: dict[str, str] = {}
    # What its `body` holds, if that is always the same.
    body_type: type | None = None

    @property
    def columns(self) -> list[str]:
        return [*self.exported, *self.derived, "checksum"]


# The goal's own row comes first, and so is the first line of its backup.
TABLES = {
    "work_goals": Table(
        ("goal_id",),
        {"goal_id": str, "body": Raw},
        {"project": "TEXT", "is_open": "BIGINT", **{f"{each}_todos": "BIGINT" for each in STATES}},
        StoredGoal,
    ),
    "work_todos": Table(
        ("goal_id", "todo_id"),
        dict(goal_id=str, todo_id=str, state=str, rank=int, waiting=int, number=int, body=Raw),  # noqa: C408
        {"lane": "BYTEA", "holder": "TEXT", "is_with_a_person": "BIGINT"},
        StoredTodo,
    ),
    "work_edges": Table(
        ("goal_id", "todo_id", "blocker_id"), {"goal_id": str, "todo_id": str, "blocker_id": str}
    ),
    "work_records": Table(
        ("goal_id", "kind", "record_id"),
        {"goal_id": str, "kind": str, "record_id": str, "subject": str, "number": int, "body": Raw},
        {"has_intent": "BIGINT"},
    ),
    "work_events": Table(
        ("goal_id", "revision"),
        {"goal_id": str, "revision": int, "body": Raw},
        {"todo_id": "TEXT", "gate_id": "TEXT"},
        Event,
    ),
    "work_receipts": Table(
        ("goal_id", "operation_id"),
        {"goal_id": str, "operation_id": str, "body": Raw},
        body_type=StoredReceipt,
    ),
}


def _statement_to_save(name: str) -> str:
    table = TABLES[name]
    insert = f"INSERT INTO {name} VALUES ({', '.join('?' * len(table.columns))})"
    if name in ("work_edges", "work_events", "work_receipts"):  # These never change.
        return insert
    changes = ", ".join(f"{each} = excluded.{each}" for each in table.columns[len(table.key) :])
    return f"{insert} ON CONFLICT ({', '.join(table.key)}) DO UPDATE SET {changes}"


# By table, the statement that stores a whole row.
SAVE = {name: _statement_to_save(name) for name in TABLES}


def body_of(table: str, row: Row) -> Any:
    """The value in a row's body, or None if its table has none. A wrong one raises ValueError."""
    body = row[len(TABLES[table].exported) - 1]
    if table == "work_records":
        # A kind that we do not know has no type that its body could fit.
        return msgspec.json.decode(body, type=_RECORD_TYPES.get(row[1], NoneType))
    body_type = TABLES[table].body_type
    return msgspec.json.decode(body, type=body_type) if body_type else None


def whole_row(table: str, exported: Row, body: object, counts: Mapping[str, int] = {}) -> Row:
    """A row, from its first columns and the value in its body. A goal's also needs `counts`."""
    derived: Row = ()
    if isinstance(body, StoredGoal):
        project, is_open = body.project[:MAX_PROJECT_CHARS], int(body.status == "open")
        derived = project, is_open, *(counts.get(state, 0) for state in STATES)
    elif isinstance(body, StoredTodo):
        state = exported[2]
        holder = body.lease.agent_id if body.lease and state == "leased" else ""
        # A rejected gate, or a todo that lacks only a sign-off.
        is_with_a_person = (
            state == "blocked" if body.is_gate else state == "user" and body.awaits_sign_off
        )
        derived = lane_of(body, state).encode(), holder, int(is_with_a_person)
    elif isinstance(body, Event):
        derived = body.ids.get("todo_id"), body.ids.get("gate_id")
    elif table == "work_records":
        derived = (int(isinstance(body, Turn) and body.intent is not None),)
    values = (*exported, *derived)
    return *values, checksum_of(values)


def count_todos(tx: Tx, goal_id: str) -> dict[str, int]:
    """How many of a goal's todos are saved in each state, from their own rows."""
    query = "SELECT state, count(*) FROM work_todos WHERE goal_id = ? GROUP BY state"
    return dict(tx.run(query, goal_id).fetchall())


def derive_columns(tx: Tx, name: str, goal_id: str | None = None) -> None:
    """Work out the later columns of a table's rows, or of one goal's, from the first.

    A row whose body cannot be read is passed over. It has no checksum, and so stays damaged.
    """
    table = TABLES[name]
    changes = ", ".join(f"{column} = ?" for column in table.columns[len(table.exported) :])
    is_the_row = " AND ".join(f"{column} = ?" for column in table.key)
    query = f"SELECT {', '.join(table.exported)} FROM {name}"
    rows = tx.stream(f"{query} WHERE goal_id = ?", goal_id) if goal_id else tx.stream(query)
    while batch := list(islice(rows, _ROWS_PER_UPDATE)):
        updates = []
        for row in batch:
            counts = count_todos(tx, row[0]) if name == "work_goals" else {}
            with suppress(ValueError, TypeError, RecursionError):
                whole = whole_row(name, row, body_of(name, row), counts)
                updates.append((*whole[len(row) :], *row[: len(table.key)]))
        tx.run_many(f"UPDATE {name} SET {changes} WHERE {is_the_row}", updates)


# A todo's `waiting` counts its unfinished blockers. Its `rank` orders it within its state: by
# expiry if it is leased, and otherwise by priority and age. So a claim reads only the front of
# one index, however many todos there are.
_VERSION_1 = """
CREATE TABLE work_goals (goal_id TEXT PRIMARY KEY, body BYTEA NOT NULL);
CREATE TABLE work_todos (
    goal_id TEXT, todo_id TEXT, state TEXT NOT NULL, rank BIGINT NOT NULL,
    waiting BIGINT NOT NULL, number BIGINT NOT NULL, body BYTEA NOT NULL,
    PRIMARY KEY (goal_id, todo_id)) WITHOUT ROWID;
CREATE INDEX work_todos_by_state ON work_todos (goal_id, state, rank);
CREATE UNIQUE INDEX work_todos_by_number ON work_todos (goal_id, number);
CREATE TABLE work_edges (
    goal_id TEXT, todo_id TEXT, blocker_id TEXT,
    PRIMARY KEY (goal_id, todo_id, blocker_id)) WITHOUT ROWID;
CREATE INDEX work_edges_by_blocker ON work_edges (goal_id, blocker_id, todo_id);
CREATE TABLE work_records (
    goal_id TEXT, kind TEXT, record_id TEXT, subject TEXT NOT NULL, number BIGINT NOT NULL,
    body BYTEA NOT NULL, PRIMARY KEY (goal_id, kind, record_id));
CREATE INDEX work_records_by_subject ON work_records (goal_id, kind, subject, number);
CREATE INDEX work_records_by_number ON work_records (goal_id, kind, number);
CREATE TABLE work_events (
    goal_id TEXT, revision BIGINT, body BYTEA NOT NULL,
    PRIMARY KEY (goal_id, revision)) WITHOUT ROWID;
CREATE TABLE work_receipts (
    goal_id TEXT, operation_id TEXT, body BYTEA NOT NULL,
    PRIMARY KEY (goal_id, operation_id)) WITHOUT ROWID;
"""
_INDEXES = {
    "work_open_goals": "work_goals (project) WHERE is_open = 1",
    "work_ready_by_lane": f"work_todos ({GOAL_KEY}, lane, rank) WHERE state = 'ready'",
    "work_leased_by_lane": f"work_todos ({GOAL_KEY}, lane, rank) WHERE state = 'leased'",
    "work_leased_by_holder": f"work_todos ({GOAL_KEY}, holder, rank) WHERE state = 'leased'",
    "work_with_a_person": f"work_todos ({GOAL_KEY}, rank) WHERE is_with_a_person = 1",
    "work_intents": f"work_records ({GOAL_KEY}, number) WHERE has_intent = 1",
    "work_receipts_by_operation": "work_receipts (operation_id)",
    "work_events_by_todo_id": (
        f"work_events ({GOAL_KEY}, todo_id, revision) WHERE todo_id IS NOT NULL"
    ),
    "work_events_by_gate_id": (
        f"work_events ({GOAL_KEY}, gate_id, revision) WHERE gate_id IS NOT NULL"
    ),
}


def _add_columns_and_checksums(tx: Tx) -> None:
    """Schema 2. No body changes, so an earlier backup is still the same as what is stored."""
    for index in _INDEXES:  # Release 0.2.0 had these, on the bytes of the bodies.
        tx.run(f"DROP INDEX IF EXISTS {index}")
    for name, table in TABLES.items():
        for column, kind in (table.derived | {"checksum": "BIGINT"}).items():
            tx.run(f"ALTER TABLE {name} ADD COLUMN {column} {kind}")
        derive_columns(tx, name)
    for index, definition in _INDEXES.items():
        tx.run(f"CREATE INDEX {index} ON {definition}")


SCHEMA = Schema(
    "work",
    (_VERSION_1, _add_columns_and_checksums),
    is_fully_indexed=True,
    after_loss=Named("lifeloop.work.store.rows.void_leases"),
)


def databases(context: Context) -> Databases:
    """The family's databases, which are opened once for each connection."""
    return context.shared(_open)


def _open(context: Context) -> Databases:
    return Databases(context, SCHEMA)
