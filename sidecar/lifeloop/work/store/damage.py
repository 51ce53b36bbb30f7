"""Finds damage in a goal's rows, for `check` to report and for `export` to leave out."""

from lifeloop.core.upkeep_contract import Damage
from lifeloop.storage.sql.transaction import Database, Tx
from lifeloop.work.store.rows import body_of, rows_of

RESTORE_ADVICE = "Import it from a backup, with --on-conflict overwrite."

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
    where = f"{database.name}, goal {goal_id}"
    for table, row in rows_of(tx, goal_id):
        try:
            body_of(table, row)
        except (ValueError, TypeError) as error:
            return Damage(where, f"A row of {table} is damaged ({error})", RESTORE_ADVICE)
    if todo_id := tx.value(_MISCOUNTED_TODO, goal_id):
        return Damage(where, f"{todo_id} disagrees with its dependencies", RESTORE_ADVICE)
    return None
