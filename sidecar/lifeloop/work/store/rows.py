"""A whole goal as the rows of its tables, for checking it and for copying it."""

import hashlib
from collections.abc import Iterable, Iterator
from copy import copy
from types import NoneType
from typing import Any

import msgspec
from msgspec import Raw, Struct

from lifeloop.storage.sql.dumps import Tables, as_line, insert_rows
from lifeloop.storage.sql.transaction import Kind, Row, Tx
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.schema import RECORD_KINDS, StoredGoal, StoredReceipt, StoredTodo
from lifeloop_protocol.work.journal import Event


class _Table(Struct):
    # In the order of the schema.
    columns: dict[str, type]
    # What puts one goal's rows in a fixed order.
    order_by: str
    # What its `body` column holds, if that is always the same.
    body_type: type | None = None


# The goal's own row comes first, and so is the first line of its backup.
_TABLES = {
    "work_goals": _Table({"goal_id": str, "body": Raw}, "goal_id", StoredGoal),
    "work_todos": _Table(
        {
            "goal_id": str,
            "todo_id": str,
            "state": str,
            "rank": int,
            "waiting": int,
            "number": int,
            "body": Raw,
        },
        "todo_id",
        StoredTodo,
    ),
    "work_edges": _Table(
        {"goal_id": str, "todo_id": str, "blocker_id": str}, "todo_id, blocker_id"
    ),
    "work_records": _Table(
        {"goal_id": str, "kind": str, "record_id": str, "subject": str, "number": int, "body": Raw},
        "kind, record_id",
    ),
    "work_events": _Table({"goal_id": str, "revision": int, "body": Raw}, "revision", Event),
    "work_receipts": _Table(
        {"goal_id": str, "operation_id": str, "body": Raw}, "operation_id", StoredReceipt
    ),
}
COLUMN_TYPES: Tables = {name: tuple(table.columns.values()) for name, table in _TABLES.items()}
_RECORD_TYPES = {kind: record_type for record_type, kind in RECORD_KINDS.items()}


def rows_of(tx: Tx, goal_id: str) -> Iterator[tuple[str, Row]]:
    """Every row of a goal with its table's name, always in the same order."""
    for name, table in _TABLES.items():
        query = f"SELECT * FROM {name} WHERE goal_id = ? ORDER BY {table.order_by}"
        for row in tx.stream(query, goal_id):
            yield name, row


def digest_of(rows: Iterable[tuple[str, Row]]) -> str:
    """A digest that is equal for two copies of a goal only if all their rows are."""
    digest = hashlib.sha256()
    for table, row in rows:
        digest.update(as_line(table, row))
    return digest.hexdigest()


def by_column(table: str, row: Row) -> dict[str, Any]:
    """A row's values, by the names of its columns."""
    return dict(zip(_TABLES[table].columns, row, strict=True))


def body_of(table: str, row: Row) -> Any:
    """The value in a row's body, or None if its table has none. A wrong one raises ValueError."""
    values = by_column(table, row)
    if table == "work_records":
        # A kind that we do not know has no type that its body could fit.
        return msgspec.json.decode(values["body"], type=_RECORD_TYPES.get(values["kind"], NoneType))
    if body_type := _TABLES[table].body_type:
        return msgspec.json.decode(values["body"], type=body_type)
    return None


def replace_goal(
    tx: Tx, goal_id: str, database_kind: Kind, rows: Iterable[tuple[str, Row]]
) -> GoalTx:
    """Put a copy of a goal in place of whatever the database holds under that id.

    The copy has no leases: those belong to the original, and to its clock.
    """
    for table in _TABLES:
        tx.run(f"DELETE FROM {table} WHERE goal_id = ?", goal_id)
    insert_rows(tx, rows)
    goal = GoalTx.load(tx, goal_id, database_kind)
    assert goal  # The rows of a goal begin with its own.
    counts_before = copy(goal.stored.saved_counts)
    for todo in goal.leased() + goal.lapsed():
        todo.lease = None
        goal.save_todo(todo, changed=False)
    if goal.stored.saved_counts != counts_before:
        goal.save_goal()
    return goal
