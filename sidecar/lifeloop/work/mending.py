"""Makes whole goals of the rows that a damaged database still has, for `repair`.

A goal that lost nothing is not touched, and keeps its revision and its leases. Where something is
lost that might have kept a todo from being worked on, a gate takes its place, so a person decides.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from lifeloop.core.upkeep_contract import Lost
from lifeloop.storage.sql.sqlite_remains import Key, Remains
from lifeloop.storage.sql.transaction import Row, Tx, checksum_of
from lifeloop.storage.sql.upkeep import has_shape, lost_from
from lifeloop.work.rules.states import is_finished
from lifeloop.work.rules.todos import new_todo
from lifeloop.work.store.goal_tx import GoalTx, find_archived
from lifeloop.work.store.queries import NO_LIMIT
from lifeloop.work.store.rows import (
    COLUMN_TYPES,
    LOST_WRITES,
    agrees_with_its_key,
    has_miscounted_quota,
    remove_goal,
    start_epoch,
)
from lifeloop.work.store.schema import TABLES, body_of, derive_columns, whole_row
from lifeloop.work.store.stored import StoredGoal, StoredTodo
from lifeloop_protocol.work.goals import Agent
from lifeloop_protocol.work.journal import Turn

# How a report names the rows of each table.
_NOUNS = {name: name.removeprefix("work_") for name in TABLES} | {"work_edges": "dependencies"}
_EVERY_GOAL_ID = " UNION ".join(
    f"SELECT goal_id FROM {name} WHERE goal_id != ''" for name in TABLES
)
# The ids of the todos and gates that a goal's other rows speak of.
_NAMED_TODOS = """
SELECT todo_id FROM work_edges WHERE goal_id = ? UNION
SELECT blocker_id FROM work_edges WHERE goal_id = ? UNION
SELECT todo_id FROM work_events WHERE goal_id = ? UNION
SELECT gate_id FROM work_events WHERE goal_id = ? UNION
SELECT subject FROM work_records WHERE goal_id = ? AND kind IN ('evidence', 'run', 'turn')
"""
_STAND_IN = (
    "This goal's own settings were lost to damage. Give it its objective, project, operators and"
    " commands with `lifeloop work goal update`, after `lifeloop work goal reopen`."
)
_NEW_SETTINGS = ("goal.update", "goal.close", "goal.reopen", "cutover.apply")

# Reads one goal's rows from a backup, its own first.
Backup = Callable[[], Iterator[tuple[str, Row]]]


class Mending:
    """One rebuilding, whose three steps are taken in the order in which they stand here."""

    def __init__(self, remains: Remains) -> None:
        self._remains = remains
        # By table, the keys of the rows that came from the backup.
        self._from_backup: dict[str, set[Key]] = defaultdict(set)
        self._taken_whole: set[str] = set()

    def keep_sound_rows(self, tx: Tx) -> None:
        for _, values in self._remains.records():
            for name, row in _as_rows(values):
                _add(tx, name, row)
        # An edge is nothing but its key, so its index can give it back.
        for edge in self._missing(tx, "work_edges") or ():
            if has_shape(edge, COLUMN_TYPES["work_edges"]):
                _add(tx, "work_edges", edge)

    def fill_gaps(self, tx: Tx, backup: Backup) -> bool:
        """Take from one backed-up goal what ours lacks. Gives whether there was anything."""
        saved: StoredGoal = body_of(*next(backup()))
        goal_id = saved.goal_id
        ours = GoalTx.load(tx, goal_id)
        is_another = ours.stored.origin != saved.origin if ours else find_archived(tx, goal_id)
        if is_another or _has_another_past(tx, backup):
            return False
        if _last_write(tx, goal_id, ours) < saved.revision:
            # It holds writes that we have lost, and part of a write is worse than none.
            remove_goal(tx, goal_id)
            self._taken_whole.add(goal_id)
        elif _has_gone_back_past(ours, saved):
            return False
        has_added = False
        for name, row in backup():
            # Only edges are ever removed, and that changes the todo that waited.
            is_wanted = name != "work_edges" or _revision_of(tx, *row[:2]) <= saved.revision
            if is_wanted and _add(tx, name, row):
                self._from_backup[name].add(tuple(row[: len(TABLES[name].key)]))
                has_added = True
        return has_added

    def finish(self, tx: Tx) -> list[Lost]:
        """Mend each goal, and say what is lost."""
        missing = {name: self._missing(tx, name) for name in TABLES}
        derive_columns(tx, "work_goals")
        for goal_id in tx.column(_EVERY_GOAL_ID):
            if self._close_if_outdated(tx, goal_id) and missing["work_goals"] is not None:
                missing["work_goals"].add((goal_id,))
        lost = [lost_from(tx, name, _NOUNS[name], keys) for name, keys in missing.items()]
        for goal_id in tx.column(_EVERY_GOAL_ID):
            lost_ids = {key[1] for key in missing["work_todos"] or () if key[0] == goal_id}
            self._mend(tx, goal_id, lost_ids)
        return lost

    def _close_if_outdated(self, tx: Tx, goal_id: str) -> bool:
        """A goal's row from the backup must not undo a later change of its rules unnoticed."""
        goal = GoalTx.load(tx, goal_id)
        if goal is None or (goal_id,) not in self._from_backup["work_goals"]:
            return False
        if not any(each.kind in _NEW_SETTINGS for each in goal.events(goal.revision, NO_LIMIT)):
            return False
        goal.stored.status = "closed"
        goal.save_goal()
        return True

    def _missing(self, tx: Tx, name: str) -> set[Key] | None:
        keys = self._remains.missing_from(tx, name, TABLES[name].key)
        return keys and {key for key in keys if key[0] not in self._taken_whole}

    def _mend(self, tx: Tx, goal_id: str, lost_ids: set[str]) -> None:
        goal = GoalTx.load(tx, goal_id)
        has_gone_back = goal is None or (goal_id,) in self._from_backup["work_goals"]
        goal = goal or _stand_in(tx, goal_id)
        if goal is None:
            remove_goal(tx, goal_id)
            return
        if has_gone_back:
            goal.end_leases(goal.leased() + goal.lapsed())
        latest = tx.value("SELECT max(revision) FROM work_events WHERE goal_id = ?", goal_id) or 0
        has_gone_back |= latest > goal.revision
        goal.stored.revision = max(goal.revision, latest) + 1
        older = {key[1] for key in self._from_backup["work_todos"] if key[0] == goal_id}
        has_changed = _mend_todos(goal, lost_ids, older) | _mend_records(goal)
        if goal.stored.moved:  # Its revision must stay behind the real goal's.
            goal.stored.revision -= 1
            goal.save_goal()
        elif has_gone_back:
            start_epoch(goal, "goal.repair")
        elif has_changed:
            goal.save_goal()
            goal.append_event("goal.repair", {})


def _has_another_past(tx: Tx, backup: Backup) -> bool:
    """Whether one revision is a different write in the backup, as after a restore by hand."""
    query = "SELECT body FROM work_events WHERE goal_id = ? AND revision = ?"
    events = (row for name, row in backup() if name == "work_events")
    return any(tx.value(query, *row[:2]) not in (None, row[2]) for row in events)


def _has_gone_back_past(ours: GoalTx | None, saved: StoredGoal) -> bool:
    """Whether our goal lost the backup's last write, and has been written on without it."""
    if ours is None or ours.stored.epoch_start <= saved.revision:
        return False
    return [each.revision for each in ours.events(saved.revision - 1, 1)] != [saved.revision]


def _last_write(tx: Tx, goal_id: str, ours: GoalTx | None) -> int:
    """The latest revision that our rows know of. Noticing a loss is no write."""
    if ours and ours.revision != ours.stored.epoch_start:
        return ours.revision
    events, todos = _bodies(tx, "work_events", goal_id), _bodies(tx, "work_todos", goal_id)
    revisions = [each.revision for each in events if each.kind != LOST_WRITES]
    return max([*revisions, *(each.revision for each in todos)], default=0)


def _bodies(tx: Tx, name: str, goal_id: str) -> Iterator[Any]:
    rows = tx.stream(f"SELECT * FROM {name} WHERE goal_id = ?", goal_id)
    return (body_of(name, row) for row in rows)


def _revision_of(tx: Tx, goal_id: str, todo_id: str) -> int:
    rows = tx.run("SELECT * FROM work_todos WHERE goal_id = ? AND todo_id = ?", goal_id, todo_id)
    return max((body_of("work_todos", row).revision for row in rows), default=0)


def _as_rows(values: Row) -> Iterator[tuple[str, Row]]:
    """A record as the sound row that it is, if it is one."""
    for name, table in TABLES.items():
        row = values[: len(table.exported)]
        is_sealed = len(values) == len(table.columns) and checksum_of(values[:-1]) == values[-1]
        # Damage may have kept the file at schema 1, where an edge looks like its index's entry.
        is_of_schema_1 = len(values) == len(row) and name != "work_edges"
        if (is_sealed or is_of_schema_1) and has_shape(row, COLUMN_TYPES[name]):
            with suppress(ValueError, RecursionError):
                if agrees_with_its_key(name, row, body_of(name, row)):
                    yield name, row


def _add(tx: Tx, name: str, exported: Row) -> bool:
    """False if the table has a row with this key."""
    row = whole_row(name, exported, body_of(name, exported))
    insert = f"INSERT OR IGNORE INTO {name} VALUES ({', '.join('?' * len(row))})"
    return bool(tx.run(insert, *row).rowcount)


def _stand_in(tx: Tx, goal_id: str) -> GoalTx | None:
    """A row for a goal that has lost its own, if it has todos. It is closed, for want of rules."""
    if not tx.value("SELECT 1 FROM work_todos WHERE goal_id = ? LIMIT 1", goal_id):
        return None
    origin = os.urandom(16).hex()
    stored = StoredGoal(
        goal_id=goal_id, origin=origin, objective=_STAND_IN, project="", status="closed"
    )
    GoalTx(tx, stored, tx.kind).save_goal()
    derive_columns(tx, "work_goals", goal_id)
    return GoalTx.load(tx, goal_id)


def _mend_todos(goal: GoalTx, lost_ids: set[str], older_ids: set[str]) -> bool:
    """Put gates where todos are lost or in doubt, and count afresh what each waits for."""
    todos = {todo.todo_id: todo for todo in goal.by_age()}
    newest = max((todo.number for todo in todos.values()), default=0)
    goal.stored.todo_count = max(goal.stored.todo_count, newest)
    named = {*lost_ids, *goal.tx.column(_NAMED_TODOS, *[goal.id] * 5)}
    for todo in todos.values():
        named.update(todo.released_ids, todo.dropped_question_ids)
    changed = {todo_id for todo_id in named if isinstance(todo_id, str) and todo_id} - todos.keys()
    for todo_id in sorted(changed):
        text = f"{todo_id} was lost to damage. Approve this once its work is done or added again"
        todos[todo_id] = new_todo(goal, text, "user", is_gate=True)
        todos[todo_id].todo_id = todo_id
    for todo_id in older_ids:
        todos[todo_id].lease = None
    changed |= older_ids

    blockers = goal.blocker_ids_by_todo()
    for todo in list(todos.values()):
        waiting = sum(todos[each].status != "done" for each in blockers[todo.todo_id])
        doubt = _doubt_about(goal, todo, waiting, is_older=todo.todo_id in older_ids)
        if doubt and not (todo.is_gate or is_finished(todo)):
            text = f"{todo.todo_id} {doubt}. Approve this if it may be worked on"
            gate = new_todo(goal, text, "user", is_gate=True)
            goal.save_todo(gate)
            goal.link(todo.todo_id, [gate.todo_id])
            waiting += 1
            changed.add(todo.todo_id)
        if todo.waiting != waiting:
            todo.waiting = waiting
            changed.add(todo.todo_id)
    for todo_id in changed:
        goal.save_todo(todos[todo_id])
    return bool(changed)


def _doubt_about(goal: GoalTx, todo: StoredTodo, waiting: int, *, is_older: bool) -> str | None:
    if is_older:
        for event in goal.events_naming(todo.todo_id, goal.revision, 1):
            if event.revision > todo.revision:
                return "came from a backup, and had changed since"
    elif todo.waiting > waiting:
        return "waited for something that was lost to damage"
    turn_id = todo.lease and todo.lease.intending_turn_id
    if turn_id and not goal.find(Turn, turn_id):
        return "may have had an outside effect, whose record was lost to damage"
    return None


def _mend_records(goal: GoalTx) -> bool:
    """Free the agents whose turns are lost, and add up the spent quota afresh."""
    agents = goal.records(Agent)
    stranded = [each for each in agents if each.turn_id and not goal.find(Turn, each.turn_id)]
    for agent in stranded:
        goal.put(replace(agent, turn_id=None), agent.agent_id)
    is_miscounted = has_miscounted_quota(goal)
    goal.stored.spent = None
    return bool(stranded) or is_miscounted
