"""A whole goal as rows, for checking it and for copying it."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import Raw

from lifeloop.storage.sql.dumps import Tables, as_line, insert_rows
from lifeloop.storage.sql.transaction import Kind, Row, Tx
from lifeloop.work.store.goal_tx import Goal
from lifeloop.work.store.schema import RECORD_KINDS, Head, StoredReceipt, StoredTodo
from lifeloop_protocol.work.journal import Event

TABLES: Tables = {
    "work_goals": (str, Raw),
    "work_todos": (str, str, str, int, int, int, Raw),
    "work_edges": (str, str, str),
    "work_records": (str, str, str, str, int, Raw),
    "work_events": (str, int, Raw),
    "work_receipts": (str, str, Raw),
}
_KEY_COLUMNS = {"work_goals": "1", "work_edges": "1, 2, 3", "work_records": "1, 2, 3"}
_BODIES: dict[str, type] = {
    "work_goals": Head,
    "work_todos": StoredTodo,
    "work_events": Event,
    "work_receipts": StoredReceipt,
}
_RECORDS = {name: kind for kind, name in RECORD_KINDS.items()}


def rows_of(tx: Tx, goal_id: str) -> Iterator[tuple[str, Row]]:
    for table in TABLES:
        query = (
            f"SELECT * FROM {table} WHERE goal_id = ? ORDER BY {_KEY_COLUMNS.get(table, '1, 2')}"
        )
        for row in tx.stream(query, goal_id):
            yield table, row


def digest_of(rows: Iterable[tuple[str, Row]]) -> str:
    digest = hashlib.sha256()
    for table, row in rows:
        digest.update(as_line(table, row))
    return digest.hexdigest()


def body_of(table: str, row: Row) -> Any:
    """Raises ValueError if it is not what the table holds."""
    kind = _RECORDS.get(row[1], type(None)) if table == "work_records" else _BODIES.get(table)
    return kind and msgspec.json.decode(row[-1], type=kind)


def replace_goal(tx: Tx, goal_id: str, kind: Kind, rows: Iterable[tuple[str, Row]]) -> Goal:
    """The copy has no leases: those belong to the original, and to its clock."""
    for table in TABLES:
        tx.run(f"DELETE FROM {table} WHERE goal_id = ?", goal_id)
    insert_rows(tx, rows)
    goal = Goal.load(tx, goal_id, kind)
    assert goal  # The rows of a goal begin with its head.
    for todo in goal.leased() + goal.lapsed():
        todo.lease = None
        goal.save(todo, changed=False)
    return goal
