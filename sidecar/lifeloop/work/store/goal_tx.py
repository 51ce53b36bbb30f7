"""One goal inside one transaction. All that the rules read or write is here, and no rule is.

Invariant: every row that is read has its checksum verified.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from heapq import merge
from itertools import chain, repeat, takewhile
from operator import attrgetter
from typing import Self, TypeVar, get_args

import msgspec

from lifeloop.core.clock import milliseconds
from lifeloop.storage.sql.transaction import Kind, Query, Row, Tx, verified
from lifeloop.work.store import lanes, queries
from lifeloop.work.store.schema import SAVE, STATES, whole_row
from lifeloop.work.store.stored import (
    RECORD_KINDS,
    Archived,
    Spending,
    Spent,
    StoredGoal,
    StoredReceipt,
    StoredTodo,
    Work,
    rank_of,
)
from lifeloop_protocol.errors import NotFound, RevisionConflict
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.work.goals import Agent, Authority
from lifeloop_protocol.work.journal import Event, Turn
from lifeloop_protocol.work.todos import Priority, State

T = TypeVar("T")
# The query for so many todos after a rank.
_Batch = Callable[[int, int], Query]

# A claim usually takes the first todo, and a summary shows about twenty.
_BATCH_SIZES = (1, 24, 200)
_RANK = attrgetter("rank")
_encode = msgspec.json.Encoder().encode
_decode_goal = msgspec.json.Decoder(StoredGoal).decode
_decode_todo = msgspec.json.Decoder(StoredTodo).decode
# What stays of an archived goal is a record of no goal. So whatever checks, copies or replaces a
# goal's rows passes it over.
_NO_GOAL = ""


def _rows(tx: Tx, query: Query) -> list[Row]:
    return [verified(row) for row in tx.rows(query)]


def _save(
    tx: Tx, table: str, *columns: object, body: object, counts: Mapping[str, int] = {}
) -> None:
    """Store a row, given the columns before its body."""
    tx.write(table, SAVE[table], *whole_row(table, (*columns, _encode(body)), body, counts))


def receipts_of(tx: Tx, operation_id: str) -> dict[str, StoredReceipt]:
    """The receipts that carry this operation id, by the goal that holds each."""
    query = "SELECT * FROM work_receipts WHERE operation_id = ? ORDER BY goal_id", (operation_id,)
    return {row[0]: msgspec.json.decode(row[2], type=StoredReceipt) for row in _rows(tx, query)}


def find_archived(tx: Tx, goal_id: str) -> Archived | None:
    rows = _rows(tx, queries.record(_NO_GOAL, Archived, goal_id))
    return msgspec.json.decode(rows[0][5], type=Archived) if rows else None


def save_archived(tx: Tx, archived: Archived) -> None:
    kind = RECORD_KINDS[Archived]
    _save(tx, "work_records", _NO_GOAL, kind, archived.goal_id, "", 0, body=archived)


class GoalTx:
    """Reads and writes one goal, for as long as its transaction is open.

    What it returns are copies: a change to `stored` or to a todo lasts only once it is saved.
    `stored` and what follows from it can still be read after the transaction.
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
        # How many todos are saved in each state, and the state of each that was read.
        self.saved_counts: Counter[str] = Counter()
        self._saved_states: dict[str, str] = {}
        # By its type and id, the number of each record that was read.
        self._numbers: dict[tuple[type, str], int] = {}

    # The goal itself.

    @classmethod
    def select(cls, tx: Tx, query: Query) -> Iterator[Self]:
        for _, body, _, _, *counts in _rows(tx, query):
            goal = cls(tx, _decode_goal(body), tx.kind)
            goal.saved_counts.update(dict(zip(STATES, counts, strict=True)))
            yield goal

    @classmethod
    def load(cls, tx: Tx, goal_id: str) -> Self | None:
        return next(cls.select(tx, queries.goal(goal_id)), None)

    @property
    def revision(self) -> int:
        """The goal's revision. In a write, it is the one that is being made."""
        return self.stored.revision

    @property
    def authority(self) -> Authority:
        """Where the truth about its todos is kept."""
        if self.stored.moved:
            return self.stored.moved.to
        return "markdown" if self.stored.is_markdown else self.database_kind

    def save_goal(self) -> None:
        """Store the goal's row. Whoever saves a todo must call this too, for the counts."""
        _save(self.tx, "work_goals", self.id, body=self.stored, counts=self.saved_counts)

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

    def _select_todos(self, query: Query) -> list[StoredTodo]:
        todos = []
        for _, _, state, _, waiting, _, body, *_ in _rows(self.tx, query):
            todo = _decode_todo(body)
            todo.waiting = waiting
            self._saved_states[todo.todo_id] = state
            todos.append(todo)
        return todos

    def find_todo(self, todo_id: str) -> StoredTodo | None:
        todos = self._select_todos(queries.todo(self.id, todo_id))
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
        self.tx.write("work_todos", SAVE["work_todos"], *self._counted_row(todo))

    def _counted_row(self, todo: StoredTodo) -> Row:
        """The row for a todo that is about to be saved, and is now counted under its new state."""
        lease = todo.live_lease(self.now)
        rank = milliseconds(lease.expires_at) if lease else todo.rank
        state = todo.state(self.now)
        if before := self._saved_states.get(todo.todo_id):  # One that was never read is new.
            self.saved_counts[before] -= 1
        self._saved_states[todo.todo_id] = state
        self.saved_counts[state] += 1
        columns = self.id, todo.todo_id, state, rank, todo.waiting, todo.number, _encode(todo)
        return whole_row("work_todos", columns, todo)

    def leased(self, limit: int = queries.NO_LIMIT) -> list[StoredTodo]:
        """The todos that have a live lease, the first to expire first."""
        query = queries.in_state(self.id, "leased", milliseconds(self.now), limit)
        return self._select_todos(query)

    def leased_to(self, agent_id: str) -> list[StoredTodo]:
        """The same, but only this agent's."""
        return self._select_todos(queries.held_by(self.id, agent_id, self.now))

    def leased_near(self, scope: str) -> list[StoredTodo]:
        """The todos with a live lease whose write scopes could overlap this one, in no order."""
        todos = self._select_todos(queries.leased_near(self.id, scope))
        return [todo for todo in todos if todo.live_lease(self.now)]

    def lapsed(self) -> list[StoredTodo]:
        """The todos whose lease has run out, and that no write has saved under a new state yet."""
        return self._select_todos(queries.lapsed(self.id, self.now))

    def end_leases(self, todos: Iterable[StoredTodo]) -> None:
        """Save these without their leases, which is no change of theirs."""
        for todo in todos:
            todo.lease = None
            self.save_todo(todo, changed=False)

    def in_state(self, state: State, after_rank: int = 0) -> Iterator[StoredTodo]:
        """The todos that are in a state now, best first."""
        if state == "leased":
            return iter(self.leased())
        return self._by_rank(state, partial(queries.in_state, self.id, state), after_rank)

    def ready(self, after_rank: int, unwanted_lanes: set[str]) -> Iterator[StoredTodo]:
        """The ready todos, best first. Those whose lane begins as an unwanted one may be left out.

        The caller adds to `unwanted_lanes` as it finds out what it cannot use.
        """

        def batch(after_rank: int, limit: int) -> Query:
            if unwanted_lanes:
                return queries.ready_outside(self.tx, self.id, unwanted_lanes, after_rank, limit)
            return queries.in_state(self.id, "ready", after_rank, limit)

        return self._by_rank("ready", batch, after_rank)

    def ready_assigned_to(self, agent_id: str) -> Iterator[StoredTodo]:
        """The ready todos that are kept for an agent, best first."""
        batch = partial(queries.in_lane, self.id, lanes.assigned_to(agent_id))
        return (todo for todo in self._by_rank("ready", batch, 0) if todo.assigned_to == agent_id)

    def with_a_person(self) -> list[StoredTodo]:
        """The todos that lack only a sign-off, and then the rejected gates, each best first."""
        todos = self._select_todos(queries.with_a_person(self.id))
        todos += (todo for todo in self.lapsed() if todo.state(self.now) == "user")
        return sorted(todos, key=lambda todo: (todo.is_gate, todo.rank))

    def _by_rank(self, state: State, batch: _Batch, after_rank: int) -> Iterator[StoredTodo]:
        """The todos that `batch` finds, and the lapsed ones that are now in `state`."""
        # A lease runs out without a write, so its todo is still saved as leased.
        lapsed = [
            todo
            for todo in self.lapsed()
            if todo.state(self.now) == state and todo.rank > after_rank
        ]
        return merge(self._in_batches(batch, after_rank), sorted(lapsed, key=_RANK), key=_RANK)

    def _in_batches(self, batch: _Batch, after_rank: int) -> Iterator[StoredTodo]:
        for limit in chain(_BATCH_SIZES, repeat(_BATCH_SIZES[-1])):
            todos = self._select_todos(batch(after_rank, limit))
            yield from todos
            if len(todos) < limit:
                return
            after_rank = todos[-1].rank

    def by_age(self, after_number: int = 0) -> Iterator[StoredTodo]:
        """Every todo and gate, oldest first."""
        condition = "number > ? ORDER BY number LIMIT 200"
        while todos := self._select_todos(queries.todos(self.id, condition, after_number)):
            yield from todos
            after_number = todos[-1].number

    def in_state_by_age(self, state: State, after_number: int) -> Iterator[StoredTodo]:
        """The todos that are in a state now, oldest first."""
        if state == "leased":
            later = (todo for todo in self.leased() if todo.number > after_number)
            return iter(sorted(later, key=lambda todo: todo.number))

        def of_priority(priority: str) -> Iterator[StoredTodo]:
            later = self.in_state(state, rank_of(priority, after_number))
            return takewhile(lambda todo: todo.priority == priority, later)

        return merge(*map(of_priority, get_args(Priority)), key=lambda todo: todo.number)

    def counts(self) -> dict[str, int]:
        """How many todos are in each state now. An empty state is left out."""
        counts = self.saved_counts.copy()
        for todo in self.lapsed():
            counts["leased"] -= 1
            counts[todo.state(self.now)] += 1
        return {state: counts[state] for state in STATES if counts[state]}

    # Dependencies.

    def _edges(self, condition: str = "", *arguments: str) -> list[Row]:
        sql = f"SELECT * FROM work_edges WHERE goal_id = ? {condition}"
        return _rows(self.tx, (sql, (self.id, *arguments)))

    def blocker_ids(self, todo_id: str) -> list[str]:
        """What the todo depends on, finished or not."""
        return sorted(blocker_id for _, _, blocker_id in self._edges("AND todo_id = ?", todo_id))

    def blocker_ids_by_todo(self) -> defaultdict[str, set[str]]:
        """The same of every todo, in one query."""
        graph = defaultdict(set)
        for _, todo_id, blocker_id in self._edges():
            graph[todo_id].add(blocker_id)
        return graph

    def blockers_of(self, todo_id: str) -> list[StoredTodo]:
        """The todos and gates that it depends on, finished or not, oldest first."""
        blockers = self._select_todos(queries.blockers(self.tx, self.id, todo_id))
        return sorted(blockers, key=lambda blocker: blocker.number)

    def gates_of(self, todo_id: str) -> list[StoredTodo]:
        return [each for each in self.blockers_of(todo_id) if each.is_gate]

    def dependent_ids(self, blocker_id: str) -> list[str]:
        """What depends on the todo."""
        return sorted(todo_id for _, todo_id, _ in self._edges("AND blocker_id = ?", blocker_id))

    def link(self, todo_id: str, blocker_ids: Iterable[str]) -> None:
        rows = [whole_row("work_edges", (self.id, todo_id, each), None) for each in blocker_ids]
        self.tx.run_many(SAVE["work_edges"], rows)

    def unlink(self, todo_id: str, blocker_id: str) -> None:
        query = "DELETE FROM work_edges WHERE goal_id = ? AND todo_id = ? AND blocker_id = ?"
        self.tx.run(query, self.id, todo_id, blocker_id)

    def unblock_dependents(self, done_id: str) -> None:
        """Count a finished todo off from all that wait for it."""
        dependents = self._select_todos(queries.dependents(self.tx, self.id, done_id))
        for todo in dependents:
            todo.waiting -= 1
        self.tx.run_many(SAVE["work_todos"], [self._counted_row(todo) for todo in dependents])

    # Records: agents, evidence, turns and whatever else RECORD_KINDS lists.

    def _select_records(self, record_type: type[T], query: Query) -> list[T]:
        records = []
        for _, _, record_id, _, number, body, _ in _rows(self.tx, query):
            self._numbers[record_type, record_id] = number
            records.append(msgspec.json.decode(body, type=record_type))
        return records

    def find(self, record_type: type[T], record_id: str) -> T | None:
        found = self._select_records(record_type, queries.record(self.id, record_type, record_id))
        return found[0] if found else None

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
        """Add a record, or replace the contents of one that was read.

        `records` lists it under the id that it is `about`, in the order of `number`: by default,
        the revision that added it.
        """
        number = self._numbers.get((type(record), record_id), number or self.revision)
        kind = RECORD_KINDS[type(record)]
        _save(self.tx, "work_records", self.id, kind, record_id, about, number, body=record)

    def work_of(self, todo: StoredTodo) -> Work | None:
        """What a done todo changed, in its checkout as that is named now."""
        work = self.find(Work, todo.todo_id) if todo.changes and todo.status == "done" else None
        return work and msgspec.structs.replace(work, checkout=todo.checkout or work.checkout)

    def turns_with_intent(self) -> list[Turn]:
        """The turns whose intent has no checkpoint, oldest first."""
        return self._select_records(Turn, queries.turns_with_intent(self.id))

    def records(
        self,
        record_type: type[T],
        about: str | None = None,
        *,
        after: int = -1,
        limit: int = queries.NO_LIMIT,
        newest_first: bool = False,
    ) -> list[T]:
        """The records of one type whose number is above `after`, in the order of their numbers."""
        query = queries.records(self.id, record_type, about, after, limit, newest_first)
        return self._select_records(record_type, query)

    # Quota.

    def spend(self, turn_id: str, slots: int) -> None:
        """Record what a turn has used."""
        now_ms = milliseconds(self.now)
        self.put(Spending(slots), turn_id, number=now_ms)
        if self.stored.spent and now_ms > self.stored.spent.after_ms:
            self.stored.spent.slots += slots

    def slots_spent_after(self, moment_ms: int) -> int:
        """The sum of the later spendings. Only those between this moment and the last are read."""
        known = self.stored.spent or Spent(after_ms=queries.NO_LIMIT, slots=0)
        if moment_ms < known.after_ms:
            slots = known.slots + self.sum_spendings(moment_ms, known.after_ms)
        else:
            slots = known.slots - self.sum_spendings(known.after_ms, moment_ms)
        self.stored.spent = Spent(moment_ms, slots)
        return slots

    def sum_spendings(self, after_ms: int, until_ms: int = queries.NO_LIMIT) -> int:
        """The slots that were spent between two moments, from the spendings' own rows."""
        query = queries.spendings(self.id, after_ms, until_ms)
        return sum(each.slots for each in self._select_records(Spending, query))

    # Events and receipts.

    def append_event(self, kind: str, ids: dict[str, str]) -> None:
        """Record what made this revision."""
        event = Event(revision=self.revision, kind=kind, recorded_at_epoch_s=self.now, ids=ids)
        _save(self.tx, "work_events", self.id, self.revision, body=event)

    def events(self, after_revision: int, limit: int) -> list[Event]:
        sql = "SELECT * FROM work_events WHERE goal_id = ? AND revision > ? ORDER BY revision"
        return self._select_events((f"{sql} LIMIT ?", (self.id, after_revision, limit)))

    def events_naming(self, todo_id: str, before: int, limit: int) -> list[Event]:
        """The events before a revision that have this id as their todo or gate, latest first."""
        query = queries.events_naming(self.tx, self.id, todo_id, before, limit)
        return sorted(self._select_events(query), key=lambda event: event.revision, reverse=True)

    def _select_events(self, query: Query) -> list[Event]:
        return [msgspec.json.decode(row[2], type=Event) for row in _rows(self.tx, query)]

    def receipt(self, operation_id: str) -> StoredReceipt | None:
        rows = _rows(self.tx, queries.receipt(self.id, operation_id))
        return msgspec.json.decode(rows[0][2], type=StoredReceipt) if rows else None

    def save_receipt(self, operation_id: str, receipt: StoredReceipt) -> None:
        _save(self.tx, "work_receipts", self.id, operation_id, body=receipt)
