"""One goal inside one transaction. Every query that the rules need is here, and no rule is."""

from collections.abc import Iterable, Iterator, Sequence
from heapq import merge
from typing import Self, TypeVar

import msgspec

from lifeloop.core.clock import milliseconds
from lifeloop.storage.sql.transaction import Kind, Row, Tx
from lifeloop.work.store.schema import RECORD_KINDS, Head, StoredReceipt, StoredTodo
from lifeloop_protocol.errors import NotFound, RevisionConflict
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.work.goals import Agent, Authority
from lifeloop_protocol.work.journal import Event
from lifeloop_protocol.work.todos import State

T = TypeVar("T")
EVERY = 2**62
encode = msgspec.json.Encoder().encode
decode_head = msgspec.json.Decoder(Head).decode
_decode_todo = msgspec.json.Decoder(StoredTodo).decode
_TODOS = "SELECT body, waiting FROM work_todos WHERE goal_id = ?"


def _todo(row: Row) -> StoredTodo:
    todo = _decode_todo(row[0])
    todo.waiting = row[1]
    return todo


def receipts_of(tx: Tx, operation_id: str) -> list[tuple[str, StoredReceipt]]:
    """In every goal."""
    rows = tx.run(
        "SELECT goal_id, body FROM work_receipts"
        " WHERE goal_id IN (SELECT goal_id FROM work_goals) AND operation_id = ? ORDER BY 1",
        operation_id,
    ).fetchall()
    return [(goal_id, msgspec.json.decode(body, type=StoredReceipt)) for goal_id, body in rows]


class Goal:
    def __init__(self, tx: Tx, head: Head, kind: Kind) -> None:
        self.tx, self.head, self.kind = tx, head, kind
        self.id, self.now = head.goal_id, tx.now
        self.diagnostics: list[Diagnostic] = []
        # What the write in progress expects, until that has been judged.
        self.expected_revision: int | None = None

    @classmethod
    def load(cls, tx: Tx, goal_id: str, kind: Kind) -> Self | None:
        body = tx.value("SELECT body FROM work_goals WHERE goal_id = ?", goal_id)
        return None if body is None else cls(tx, decode_head(body), kind)

    @property
    def revision(self) -> int:
        """In a write, the revision that is being made."""
        return self.head.revision

    @property
    def authority(self) -> Authority:
        if self.head.moved:
            return self.head.moved.to
        return "markdown" if self.head.is_markdown else self.kind

    def save_head(self) -> None:
        self.tx.run(
            "INSERT INTO work_goals VALUES (?, ?)"
            " ON CONFLICT (goal_id) DO UPDATE SET body = excluded.body",
            self.id,
            encode(self.head),
        )

    def judge_revision(self, changed_at: int, what: str) -> None:
        expected, self.expected_revision = self.expected_revision, None
        current = self.revision - 1
        if expected is None or max(changed_at, self.head.epoch_start) <= expected <= current:
            return
        known = self.head.epoch_start <= expected <= current
        reason = (
            f"{what} changed at revision {changed_at}"
            if known
            else f"Revision {expected} is not of this goal's present epoch"
        )
        raise RevisionConflict(reason, expected=expected, current=current)

    def find_todo(self, todo_id: str) -> StoredTodo | None:
        rows = self.tx.run(f"{_TODOS} AND todo_id = ?", self.id, todo_id).fetchall()
        return _todo(rows[0]) if rows else None

    def todo(self, todo_id: str, field: str = "todo_id") -> StoredTodo:
        if todo := self.find_todo(todo_id):
            return todo
        raise NotFound(f"Goal {self.id} has no {todo_id}", field=field)

    def concerned(self, todo_id: str, field: str = "todo_id") -> StoredTodo:
        """The todo that this write is about, and so the one that expected_revision is judged by."""
        todo = self.todo(todo_id, field)
        self.judge_revision(todo.revision, todo_id)
        return todo

    def save(self, todo: StoredTodo, *, changed: bool = True) -> None:
        if changed:
            todo.revision = self.revision
        lease = todo.live_lease(self.now)
        self.tx.run(
            "INSERT INTO work_todos VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (goal_id, todo_id) DO"
            " UPDATE SET state = excluded.state, rank = excluded.rank, waiting = excluded.waiting,"
            " body = excluded.body",
            *(self.id, todo.todo_id, todo.state(self.now)),
            milliseconds(lease.expires_at) if lease else todo.rank,
            *(todo.waiting, todo.number, encode(todo)),
        )

    def _ranked(self, state: State, after: int = -1) -> Iterator[StoredTodo]:
        query = f"{_TODOS} AND state = ? AND rank > ? ORDER BY rank LIMIT ?"
        limit = 1
        while True:
            rows = self.tx.run(query, self.id, state, after, limit).fetchall()
            todos = list(map(_todo, rows))
            yield from todos
            if len(todos) < limit:
                return
            after, limit = todos[-1].rank, 100

    def _leases(self, comparison: str) -> list[StoredTodo]:
        query = f"{_TODOS} AND state = 'leased' AND rank {comparison} ? ORDER BY rank"
        return list(map(_todo, self.tx.run(query, self.id, milliseconds(self.now)).fetchall()))

    def leased(self) -> list[StoredTodo]:
        return self._leases(">")

    def lapsed(self) -> list[StoredTodo]:
        """Those whose lease has run out, and that no write has filed under a new state yet."""
        return self._leases("<=")

    def in_state(self, state: State, after_rank: int = -1) -> Iterator[StoredTodo]:
        """Best first."""
        if state == "leased":
            return iter(self.leased())
        lapsed = [
            each
            for each in self.lapsed()
            if each.state(self.now) == state and each.rank > after_rank
        ]
        lapsed.sort(key=lambda todo: todo.rank)
        filed = self._ranked(state, after_rank)
        return merge(filed, lapsed, key=lambda todo: todo.rank) if lapsed else filed

    def by_age(self, after_number: int = 0) -> Iterator[StoredTodo]:
        query = f"{_TODOS} AND number > ? ORDER BY number LIMIT 200"
        while todos := list(map(_todo, self.tx.run(query, self.id, after_number).fetchall())):
            yield from todos
            after_number = todos[-1].number

    def counts(self) -> dict[str, int]:
        query = "SELECT state, count(*) FROM work_todos WHERE goal_id = ? GROUP BY state ORDER BY 1"
        counts = dict(self.tx.run(query, self.id).fetchall())
        for todo in self.lapsed():
            counts["leased"] -= 1
            counts[todo.state(self.now)] = counts.get(todo.state(self.now), 0) + 1
        return {state: count for state, count in counts.items() if count}

    def blocker_ids(self, todo_id: str) -> list[str]:
        query = "SELECT blocker_id FROM work_edges WHERE goal_id = ? AND todo_id = ? ORDER BY 1"
        return self.tx.column(query, self.id, todo_id)

    def dependent_ids(self, blocker_id: str) -> list[str]:
        query = "SELECT todo_id FROM work_edges WHERE goal_id = ? AND blocker_id = ? ORDER BY 1"
        return self.tx.column(query, self.id, blocker_id)

    def link(self, todo_id: str, blocker_ids: Iterable[str]) -> None:
        rows = [(self.id, todo_id, blocker_id) for blocker_id in blocker_ids]
        self.tx.run_many("INSERT INTO work_edges VALUES (?, ?, ?)", rows)

    def unlink(self, todo_id: str, blocker_id: str) -> None:
        query = "DELETE FROM work_edges WHERE goal_id = ? AND todo_id = ? AND blocker_id = ?"
        self.tx.run(query, self.id, todo_id, blocker_id)

    def unblock_dependents(self, done_id: str) -> None:
        self.tx.run(
            "UPDATE work_todos SET waiting = waiting - 1,"
            " state = CASE WHEN state = 'waiting' AND waiting = 1 THEN 'ready' ELSE state END"
            " WHERE goal_id = ? AND todo_id IN"
            " (SELECT todo_id FROM work_edges WHERE goal_id = ? AND blocker_id = ?)",
            *(self.id, self.id, done_id),
        )

    def find(self, kind: type[T], record_id: str) -> T | None:
        query = "SELECT body FROM work_records WHERE goal_id = ? AND kind = ? AND record_id = ?"
        body = self.tx.value(query, self.id, RECORD_KINDS[kind], record_id)
        return None if body is None else msgspec.json.decode(body, type=kind)

    def get(self, kind: type[T], record_id: str, field: str = "") -> T:
        if (record := self.find(kind, record_id)) is not None:
            return record
        name = RECORD_KINDS[kind]
        advice = "; `lifeloop work agent register` adds one" if kind is Agent else ""
        raise NotFound(
            f"Goal {self.id} has no {name} {record_id}{advice}", field=field or f"{name}_id"
        )

    def put(self, record: object, record_id: str, subject: str = "", number: int = 0) -> None:
        """It is listed under `subject`, in the order of `number`: by default, the revision."""
        self.tx.run(
            "INSERT INTO work_records VALUES (?, ?, ?, ?, ?, ?)"
            " ON CONFLICT (goal_id, kind, record_id) DO UPDATE SET body = excluded.body",
            *(self.id, RECORD_KINDS[type(record)], record_id, subject),
            *(number or self.revision, encode(record)),
        )

    def records(
        self,
        kind: type[T],
        subject: str | None = None,
        *,
        after: int = -1,
        limit: int = EVERY,
        newest_first: bool = False,
    ) -> list[T]:
        subjects: Sequence[str] = () if subject is None else (subject,)
        bodies = self.tx.column(
            "SELECT body FROM work_records WHERE goal_id = ? AND kind = ?"
            f"{' AND subject = ?' if subjects else ''} AND number > ?"
            f" ORDER BY number{' DESC' if newest_first else ''}, record_id LIMIT ?",
            *(self.id, RECORD_KINDS[kind], *subjects, after, limit),
        )
        return [msgspec.json.decode(body, type=kind) for body in bodies]

    def append_event(self, kind: str, ids: dict[str, str]) -> None:
        event = Event(revision=self.revision, kind=kind, recorded_at_epoch_s=self.now, ids=ids)
        self.tx.run(
            "INSERT INTO work_events VALUES (?, ?, ?)", self.id, self.revision, encode(event)
        )

    def events(self, after: int, limit: int) -> list[Event]:
        query = "SELECT body FROM work_events WHERE goal_id = ? AND revision > ?"
        query += " ORDER BY revision LIMIT ?"
        return [
            msgspec.json.decode(body, type=Event)
            for body in self.tx.column(query, self.id, after, limit)
        ]

    def receipt(self, operation_id: str) -> StoredReceipt | None:
        query = "SELECT body FROM work_receipts WHERE goal_id = ? AND operation_id = ?"
        body = self.tx.value(query, self.id, operation_id)
        return None if body is None else msgspec.json.decode(body, type=StoredReceipt)

    def save_receipt(self, operation_id: str, receipt: StoredReceipt) -> None:
        self.tx.run(
            "INSERT INTO work_receipts VALUES (?, ?, ?)", self.id, operation_id, encode(receipt)
        )
