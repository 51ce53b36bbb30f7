"""Finds damage in a goal's rows, for `check` to report and for `export` to leave out."""

from lifeloop.core.upkeep_contract import Damage
from lifeloop.storage.sql.cures import (
    repair_cure,
)
from lifeloop.storage.sql.transaction import Database, Tx
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.rows import body_of, by_column, rows_of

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


def first_damage(database: Database, tx: Tx, goal_id: str) -> Damage | None:
    """The first thing wrong with a goal's rows, or None if they are sound."""
    if problem := _first_problem(tx, goal_id):
        return Damage(f"{database.name}, goal {goal_id}", problem, repair_cure(database))
    return None


def _first_problem(tx: Tx, goal_id: str) -> str | None:
    has_own_row = False
    for table, row in rows_of(tx, goal_id):
        try:
            body = body_of(table, row)
        except (ValueError, TypeError) as error:
            return f"A row of {table} is damaged ({error})"
        columns = by_column(table, row)
        if any(getattr(body, name) != columns[name] for name in _ALSO_IN_BODY.get(table, ())):
            return f"A row of {table} disagrees with its own key"
        has_own_row |= table == "work_goals"
    if not has_own_row:
        return "Its own row cannot be found"
    if todo_id := tx.value(_MISCOUNTED_TODO, goal_id):
        return f"{todo_id} disagrees with its dependencies"
    return _wrong_total(tx, goal_id)


def _wrong_total(tx: Tx, goal_id: str) -> str | None:
    goal = GoalTx.load(tx, goal_id, tx.kind)
    if goal is None:
        return "Its own row cannot be found"
    counts, spent = goal.stored.saved_counts, goal.stored.spent
    if counts is not None and counts != goal.count_afresh():
        return "Its count of todos disagrees with their rows"
    if spent and spent.slots != goal.sum_spendings(spent.after_ms):
        return "Its sum of spent quota disagrees with the spendings"
    return None
