"""One goal inside one transaction. Every query that the rules need is here, and no rule is."""

from collections.abc import Iterable, Iterator
from heapq import merge
from typing import Literal, Self, TypeVar

import msgspec

from lifeloop.core.clock import milliseconds
from lifeloop.storage.sql.transaction import Kind, Tx
from lifeloop.work.store.schema import RECORD_KINDS, StoredGoal, StoredReceipt, StoredTodo
from lifeloop_protocol.errors import NotFound, RevisionConflict
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.work.goals import Agent, Authority
from lifeloop_protocol.work.journal import Event, Turn
from lifeloop_protocol.work.todos import State

T = TypeVar("T")

_NO_LIMIT = 2**62
_BATCH_ROWS = 100
_encode = msgspec.json.Encoder().encode
_decode_goal = msgspec.json.Decoder(StoredGoal).decode
_decode_todo = msgspec.json.Decoder(StoredTodo).decode


def goal_ids(tx: Tx) -> list[str]:
    """The id of every goal in the database, in order. No row is decoded, so none can be damaged."""
    return tx.column("SELECT goal_id FROM work_goals ORDER BY goal_id")


def stored_goals(tx: Tx) -> list[StoredGoal]:
    """Every goal in the database, in order of id."""
    bodies = tx.column("SELECT body FROM work_goals ORDER BY goal_id")
    return [_decode_goal(body) for body in bodies]


def receipts_of(tx: Tx, operation_id: str) -> dict[str, StoredReceipt]:
    """The receipts that carry this operation id, by the goal that holds each."""
    rows = tx.run(
        "SELECT goal_id, body FROM work_receipts"
        " WHERE goal_id IN (SELECT goal_id FROM work_goals) AND operation_id = ? ORDER BY goal_id",
        operation_id,
    ).fetchall()
    return {goal_id: msgspec.json.decode(body, type=StoredReceipt) for goal_id, body in rows}


class GoalTx:
    """Reads and writes one goal, for as long as its transaction is open.

    What it returns are copies: a change to `stored` or to a todo lasts only once it is saved.
    """

    def __init__(self, tx: Tx, stored: StoredGoal, database_kind: Kind) -> None:
        self.tx = tx
        self.stored = stored
        self.database_kind = database_kind
        self.id = stored.goal_id
        self.now = tx.now
        # What was wrong with the Markdown file, if the todos came from one.
        self.diagnostics: list[Diagnostic] = []
        # What the write in progress expects, until that has been judged.
        self.expected_revision: int | None = None

    # The goal itself.

    @classmethod
    def load(cls, tx: Tx, goal_id: str, database_kind: Kind) -> Self | None:
        body = tx.value("SELECT body FROM work_goals WHERE goal_id = ?", goal_id)
        return None if body is None else cls(tx, _decode_goal(body), database_kind)

    @property
    def revision(self) -> int:
        """The goal's revision. In a write, it is the one that is being made."""
        return self.stored.revision

    @property
    def authority(self) -> Authority:
        """Where the truth about its todos is kept."""
        return self.stored.authority(self.database_kind)

    def save_goal(self) -> None:
        self.tx.run(
            "INSERT INTO work_goals VALUES (?, ?)"
            " ON CONFLICT (goal_id) DO UPDATE SET body = excluded.body",
            self.id,
            _encode(self.stored),
        )

    def judge_revision(self, changed_at: int, what: str) -> None:
        """Refuse the write if `what` changed after the revision that the caller expects.

        A write is judged once, so only the first call counts.
        """
        expected = self.expected_revision
        if expected is None:
            return
        self.expected_revision = None
        current = self.revision - 1
        if not self.stored.epoch_start <= expected <= current:
            reason = f"Revision {expected} is not of this goal's present epoch"
            raise RevisionConflict(reason, expected=expected, current=current)
        if changed_at > expected:
            reason = f"{what} changed at revision {changed_at}"
            raise RevisionConflict(reason, expected=expected, current=current)

    def judge_goal_revision(self) -> None:
        """Judge a write that concerns no one todo: any change to the goal is a conflict."""
        self.judge_revision(self.revision - 1, f"Goal {self.id}")

    # Todos and gates.

    def _select_todos(self, condition: str, *arguments: object) -> list[StoredTodo]:
        query = f"SELECT body, waiting FROM work_todos WHERE goal_id = ? AND {condition}"
        todos = []
        for body, waiting in self.tx.run(query, self.id, *arguments).fetchall():
            todo = _decode_todo(body)
            todo.waiting = waiting
            todos.append(todo)
        return todos

    def find_todo(self, todo_id: str) -> StoredTodo | None:
        todos = self._select_todos("todo_id = ?", todo_id)
        return todos[0] if todos else None

    def todo(self, todo_id: str, field: str = "todo_id") -> StoredTodo:
        """The todo with this id. If there is none, the refusal blames the request's `field`."""
        if todo := self.find_todo(todo_id):
            return todo
        raise NotFound(f"Goal {self.id} has no {todo_id}", field=field)

    def todo_to_change(self, todo_id: str, field: str = "todo_id") -> StoredTodo:
        """The todo that this write is about, once `expected_revision` has been judged by it."""
        todo = self.todo(todo_id, field)
        self.judge_revision(todo.revision, todo_id)
        return todo

    def save_todo(self, todo: StoredTodo, *, changed: bool = True) -> None:
        """Store a todo under its present state. Unless `changed`, it keeps its revision."""
        if changed:
            todo.revision = self.revision
        lease = todo.live_lease(self.now)
        rank = milliseconds(lease.expires_at) if lease else todo.rank
        self.tx.run(
            "INSERT INTO work_todos VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (goal_id, todo_id) DO"
            " UPDATE SET state = excluded.state, rank = excluded.rank, waiting = excluded.waiting,"
            " body = excluded.body",
            self.id,
            todo.todo_id,
            todo.state(self.now),
            rank,
            todo.waiting,
            todo.number,
            _encode(todo),
        )

    def leased(self) -> list[StoredTodo]:
        """The todos that have a live lease, the first to expire first."""
        return self._saved_as_leased(">")

    def lapsed(self) -> list[StoredTodo]:
        """The todos whose lease has run out, and that no write has saved under a new state yet."""
        return self._saved_as_leased("<=")

    def _saved_as_leased(self, expiry_to_now: Literal[">", "<="]) -> list[StoredTodo]:
        condition = f"state = 'leased' AND rank {expiry_to_now} ? ORDER BY rank"
        return self._select_todos(condition, milliseconds(self.now))

    def in_state(self, state: State, after_rank: int = -1) -> Iterator[StoredTodo]:
        """The todos that are in a state now, best first."""
        if state == "leased":
            return iter(self.leased())
        # A lease runs out without a write, so its todo is still saved as leased.
        lapsed = [
            todo
            for todo in self.lapsed()
            if todo.state(self.now) == state and todo.rank > after_rank
        ]
        saved = self._saved_in_state(state, after_rank)
        if not lapsed:
            return saved
        lapsed.sort(key=lambda todo: todo.rank)
        return merge(saved, lapsed, key=lambda todo: todo.rank)

    def _saved_in_state(self, state: State, after_rank: int) -> Iterator[StoredTodo]:
        condition = "state = ? AND rank > ? ORDER BY rank LIMIT ?"
        limit = 1  # A claim usually takes the first.
        while True:
            todos = self._select_todos(condition, state, after_rank, limit)
            yield from todos
            if len(todos) < limit:
                return
            after_rank = todos[-1].rank
            limit = _BATCH_ROWS

    def by_age(self, after_number: int = 0) -> Iterator[StoredTodo]:
        """Every todo and gate, oldest first."""
        while todos := self._select_todos("number > ? ORDER BY number LIMIT 200", after_number):
            yield from todos
            after_number = todos[-1].number

    def counts(self) -> dict[str, int]:
        """How many todos are in each state now. An empty state is left out."""
        query = "SELECT state, count(*) FROM work_todos WHERE goal_id = ? GROUP BY state ORDER BY 1"
        counts = dict(self.tx.run(query, self.id).fetchall())
        for todo in self.lapsed():
            state = todo.state(self.now)
            counts["leased"] -= 1
            counts[state] = counts.get(state, 0) + 1
        return {state: count for state, count in counts.items() if count}

    # Dependencies.

    def blocker_ids(self, todo_id: str) -> list[str]:
        """What the todo depends on, finished or not."""
        query = "SELECT blocker_id FROM work_edges WHERE goal_id = ? AND todo_id = ? ORDER BY 1"
        return self.tx.column(query, self.id, todo_id)

    def gates_of(self, todo_id: str) -> list[StoredTodo]:
        """The gates that the todo depends on, decided or not, oldest first."""
        blockers = self._select_todos(
            "todo_id IN (SELECT blocker_id FROM work_edges WHERE goal_id = ? AND todo_id = ?)",
            self.id,
            todo_id,
        )
        return sorted((each for each in blockers if each.is_gate), key=lambda gate: gate.number)

    def dependent_ids(self, blocker_id: str) -> list[str]:
        """What depends on the todo."""
        query = "SELECT todo_id FROM work_edges WHERE goal_id = ? AND blocker_id = ? ORDER BY 1"
        return self.tx.column(query, self.id, blocker_id)

    def link(self, todo_id: str, blocker_ids: Iterable[str]) -> None:
        rows = [(self.id, todo_id, blocker_id) for blocker_id in blocker_ids]
        self.tx.run_many("INSERT INTO work_edges VALUES (?, ?, ?)", rows)

    def unlink(self, todo_id: str, blocker_id: str) -> None:
        query = "DELETE FROM work_edges WHERE goal_id = ? AND todo_id = ? AND blocker_id = ?"
        self.tx.run(query, self.id, todo_id, blocker_id)

    def unblock_dependents(self, done_id: str) -> None:
        """Count a finished todo off from all that wait for it, without loading any of them."""
        self.tx.run(
            "UPDATE work_todos SET waiting = waiting - 1,"
            " state = CASE WHEN state = 'waiting' AND waiting = 1 THEN 'ready' ELSE state END"
            " WHERE goal_id = ? AND todo_id IN"
            " (SELECT todo_id FROM work_edges WHERE goal_id = ? AND blocker_id = ?)",
            self.id,
            self.id,
            done_id,
        )

    # Records: agents, evidence, turns and whatever else RECORD_KINDS lists.

    def find(self, record_type: type[T], record_id: str) -> T | None:
        query = "SELECT body FROM work_records WHERE goal_id = ? AND kind = ? AND record_id = ?"
        body = self.tx.value(query, self.id, RECORD_KINDS[record_type], record_id)
        return None if body is None else msgspec.json.decode(body, type=record_type)

    def get(self, record_type: type[T], record_id: str, field: str = "") -> T:
        """The record with this id. If there is none, the refusal blames the request's `field`."""
        if (record := self.find(record_type, record_id)) is not None:
            return record
        name = RECORD_KINDS[record_type]
        reason = f"Goal {self.id} has no {name} {record_id}"
        if record_type is Agent:
            reason += "; `lifeloop work agent register` adds one"
        raise NotFound(reason, field=field or f"{name}_id")

    def put(self, record: object, record_id: str, about: str = "", number: int = 0) -> None:
        """Add a record, or replace its contents.

        `records` lists it under the id that it is `about`, in the order of `number`: by default,
        the revision that added it.
        """
        self.tx.run(
            "INSERT INTO work_records VALUES (?, ?, ?, ?, ?, ?)"
            " ON CONFLICT (goal_id, kind, record_id) DO UPDATE SET body = excluded.body",
            self.id,
            RECORD_KINDS[type(record)],
            record_id,
            about,
            number or self.revision,
            _encode(record),
        )

    def delete(self, record_type: type, record_id: str) -> None:
        query = "DELETE FROM work_records WHERE goal_id = ? AND kind = ? AND record_id = ?"
        self.tx.run(query, self.id, RECORD_KINDS[record_type], record_id)

    def turns_with_intent(self) -> list[Turn]:
        """The turns whose intent has no checkpoint, oldest first.

        `intent` is a turn's last field, so the database can pass over the others undecoded.
        """
        bodies = self.tx.column(
            "SELECT body FROM work_records WHERE goal_id = ? AND kind = ?"
            " AND substr(body, length(body) - 4) != ? ORDER BY number",
            self.id,
            RECORD_KINDS[Turn],
            b"null}",
        )
        turns = (msgspec.json.decode(body, type=Turn) for body in bodies)
        return [turn for turn in turns if turn.intent is not None]

    def records(
        self,
        record_type: type[T],
        about: str | None = None,
        *,
        after: int = -1,
        limit: int = _NO_LIMIT,
        newest_first: bool = False,
    ) -> list[T]:
        """The records of one type whose number is above `after`, in the order of their numbers."""
        query = "SELECT body FROM work_records WHERE goal_id = ? AND kind = ? AND number > ?"
        arguments = [self.id, RECORD_KINDS[record_type], after]
        if about is not None:
            query += " AND subject = ?"
            arguments.append(about)
        query += f" ORDER BY number {'DESC' if newest_first else 'ASC'}, record_id LIMIT ?"
        bodies = self.tx.column(query, *arguments, limit)
        return [msgspec.json.decode(body, type=record_type) for body in bodies]

    # Events and receipts.

    def append_event(self, kind: str, ids: dict[str, str]) -> None:
        """Record what made this revision."""
        event = Event(revision=self.revision, kind=kind, recorded_at_epoch_s=self.now, ids=ids)
        self.tx.run(
            "INSERT INTO work_events VALUES (?, ?, ?)", self.id, self.revision, _encode(event)
        )

    def events(self, after_revision: int, limit: int) -> list[Event]:
        bodies = self.tx.column(
            "SELECT body FROM work_events WHERE goal_id = ? AND revision > ?"
            " ORDER BY revision LIMIT ?",
            self.id,
            after_revision,
            limit,
        )
        return [msgspec.json.decode(body, type=Event) for body in bodies]

    def receipt(self, operation_id: str) -> StoredReceipt | None:
        query = "SELECT body FROM work_receipts WHERE goal_id = ? AND operation_id = ?"
        body = self.tx.value(query, self.id, operation_id)
        return None if body is None else msgspec.json.decode(body, type=StoredReceipt)

    def save_receipt(self, operation_id: str, receipt: StoredReceipt) -> None:
        self.tx.run(
            "INSERT INTO work_receipts VALUES (?, ?, ?)", self.id, operation_id, _encode(receipt)
        )
