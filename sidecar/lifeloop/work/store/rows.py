"""A whole goal as the rows of its tables, for checking it and for copying it."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress

from lifeloop.core.upkeep_contract import Damage
from lifeloop.storage.sql.transaction import Database, Row, Tx, checksum_of, verified
from lifeloop.storage.sql.upkeep import Tables, as_line, damage_in, insert_rows
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.schema import TABLES, body_of, count_todos, derive_columns, whole_row

COLUMN_TYPES: Tables = {name: tuple(table.exported.values()) for name, table in TABLES.items()}
# The kind of the event that says that writes have gone.
LOST_WRITES = "goal.lose_writes"
# The columns that a row's body repeats.
_ALSO_IN_BODY = {"work_goals": ("goal_id",), "work_todos": ("todo_id", "number")}

# A todo whose `waiting` is not the number of its unfinished blockers.
_MISCOUNTED_TODO = """
SELECT todo_id FROM work_todos AS todo WHERE goal_id = ? AND waiting != (
    SELECT count(*) FROM work_edges AS edge LEFT JOIN work_todos AS blocker
    ON blocker.goal_id = edge.goal_id AND blocker.todo_id = edge.blocker_id
    WHERE edge.goal_id = todo.goal_id AND edge.todo_id = todo.todo_id
    AND (blocker.state IS NULL OR blocker.state != 'done')) LIMIT 1
"""


def goal_ids(tx: Tx) -> list[str]:
    """The id of every goal in the database, in order. No row is decoded, so none can be damaged."""
    return tx.column("SELECT goal_id FROM work_goals ORDER BY goal_id")


def rows_of(tx: Tx, goal_id: str) -> Iterator[tuple[str, Row]]:
    """Every row of a goal as an export holds it, with its table's name, always in one order."""
    for name, row in _whole_rows(tx, goal_id):
        yield name, verified(row)[: len(TABLES[name].exported)]


def _whole_rows(tx: Tx, goal_id: str) -> Iterator[tuple[str, Row]]:
    for name, table in TABLES.items():
        query = f"SELECT * FROM {name} WHERE goal_id = ? ORDER BY {', '.join(table.key)}"
        for row in tx.stream(query, goal_id):
            yield name, row


def digest_of(rows: Iterable[tuple[str, Row]]) -> str:
    """A digest that is equal for two copies of a goal only if all their rows are."""
    digest = hashlib.sha256()
    for table, row in rows:
        digest.update(as_line(table, row))
    return digest.hexdigest()


def remove_goal(tx: Tx, goal_id: str) -> None:
    for table in TABLES:
        tx.run(f"DELETE FROM {table} WHERE goal_id = ?", goal_id)


def replace_goal(tx: Tx, goal_id: str, rows: Iterable[tuple[str, Row]]) -> GoalTx:
    """Put a copy of a goal in place of whatever the database holds under that id.

    The copy has no leases: those belong to the original, and to its clock.
    """
    remove_goal(tx, goal_id)
    insert_rows(tx, ((name, whole_row(name, row, body_of(name, row))) for name, row in rows))
    derive_columns(tx, "work_goals", goal_id)  # Only now can its todos be counted.
    goal = GoalTx.load(tx, goal_id)
    assert goal  # The rows of a goal begin with its own.
    if leased := goal.leased() + goal.lapsed():
        goal.end_leases(leased)
        goal.save_goal()
    return goal


def start_epoch(goal: GoalTx, event: str, replaced_revision: int = 0) -> None:
    """Lift the revision of a goal that has gone back in time above any that it could have had.

    Microseconds outrun any count of commits, so no revision or fencing number is given out twice.
    """
    start = max(int(goal.now * 1_000_000), goal.revision + 1, replaced_revision + 1)
    goal.stored.revision = goal.stored.epoch_start = start
    goal.save_goal()
    goal.append_event(event, {})


def void_leases(tx: Tx) -> None:
    """Writes have gone, so nobody's token or revision can be trusted any more."""
    for goal_id in goal_ids(tx):
        with suppress(ValueError):  # A goal that is damaged as well cannot be worked on anyway.
            goal = GoalTx.load(tx, goal_id)
            # The revision of a copy that a move left behind must stay behind the real goal's.
            if goal and not goal.stored.moved:
                goal.end_leases(goal.leased() + goal.lapsed())
                goal.stored.restored_sha256 = None
                start_epoch(goal, LOST_WRITES)


def agrees_with_its_key(name: str, row: Row, body: object) -> bool:
    columns = dict(zip(TABLES[name].exported, row, strict=False))
    return all(getattr(body, each) == columns[each] for each in _ALSO_IN_BODY.get(name, ()))


def first_damage(database: Database, tx: Tx, goal_id: str) -> Damage | None:
    """The first thing wrong with a goal's rows, or None if they are sound."""
    if problem := _first_problem(tx, goal_id):
        return damage_in(database, f"{database.name}, goal {goal_id}", problem)
    return None


def _first_problem(tx: Tx, goal_id: str) -> str | None:
    for name, row in _whole_rows(tx, goal_id):
        table = TABLES[name]
        which = " ".join(map(str, row[1 : len(table.key)])) or goal_id
        if checksum_of(row[:-1]) != row[-1]:
            return f"The row {which} of {name} does not match its checksum"
        try:
            body = body_of(name, row)
        except (ValueError, TypeError) as error:
            return f"A row of {name} is damaged: {which} ({error})"
        if not agrees_with_its_key(name, row, body):
            return f"A row of {name} disagrees with its own key"
    goal = GoalTx.load(tx, goal_id)
    if goal is None:
        return "Its own row cannot be found"
    if todo_id := tx.value(_MISCOUNTED_TODO, goal_id):
        return f"{todo_id} disagrees with its dependencies"
    if +goal.saved_counts != count_todos(tx, goal_id):
        return "Its count of todos disagrees with their rows"
    if has_miscounted_quota(goal):
        return "Its sum of spent quota disagrees with the spendings"
    return None


def has_miscounted_quota(goal: GoalTx) -> bool:
    spent = goal.stored.spent
    return spent is not None and spent.slots != goal.sum_spendings(spent.after_ms)
