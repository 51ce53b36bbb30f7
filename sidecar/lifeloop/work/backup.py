"""The family's part in `check`, `export` and `import`. An archive holds one file for each goal."""

from collections.abc import Iterator
from contextlib import suppress

from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage, Member, Standing
from lifeloop.storage.sql.dumps import read_rows, spooled
from lifeloop.storage.sql.transaction import Database, Row, Tx
from lifeloop.work.store.goal_tx import Goal
from lifeloop.work.store.rows import TABLES, body_of, digest_of, replace_goal, rows_of
from lifeloop.work.store.schema import Head, databases
from lifeloop_protocol.errors import InvalidArchive, StorageFailure, WrongAuthority
from lifeloop_protocol.identifiers import is_identifier
from lifeloop_protocol.upkeep import Export

_RESTORE = "Import it from a backup, with --on-conflict overwrite."
_MISCOUNTED = """
SELECT todo_id FROM work_todos AS todo WHERE goal_id = ? AND waiting != (
    SELECT count(*) FROM work_edges AS edge LEFT JOIN work_todos AS blocker
    ON blocker.goal_id = edge.goal_id AND blocker.todo_id = edge.blocker_id
    WHERE edge.goal_id = todo.goal_id AND edge.todo_id = todo.todo_id
    AND (blocker.state IS NULL OR blocker.state != 'done')) LIMIT 1
"""


def _goal_ids(database: Database) -> list[str]:
    with database.read() as tx:
        return tx.column("SELECT goal_id FROM work_goals ORDER BY 1")


def _damage(database: Database, tx: Tx, goal_id: str) -> Damage | None:
    where = f"{database.name}, goal {goal_id}"
    for table, row in rows_of(tx, goal_id):
        try:
            body_of(table, row)
        except (ValueError, TypeError) as error:
            return Damage(where, f"A row of {table} is damaged ({error})", _RESTORE)
    if todo_id := tx.value(_MISCOUNTED, goal_id):
        return Damage(where, f"{todo_id} disagrees with its dependencies", _RESTORE)
    return None


def export(context: Context, request: Export) -> Iterator[Member | Damage]:
    database = databases(context).local
    try:
        for goal_id in _goal_ids(database):
            with database.read() as tx:
                if damage := _damage(database, tx, goal_id):
                    yield damage
                    continue
                with spooled(rows_of(tx, goal_id)) as (file, size):
                    yield Member(f"{goal_id}.jsonl", size, file)
    except StorageFailure as failure:
        yield Damage(database.name, failure.reason, "Mend the cause, and export again.")


def _archived(member: Member) -> Iterator[tuple[str, Row]]:
    goal_id, count = member.name.removesuffix(".jsonl"), 0
    for count, (table, row) in enumerate(read_rows(member.lines(), TABLES, member.name), 1):
        try:
            body = body_of(table, row)
        except ValueError as error:
            raise InvalidArchive(f"Line {count} of work/{member.name}: {error}") from None
        is_head = table == "work_goals" and body.goal_id == goal_id
        if row[0] != goal_id or not is_identifier(goal_id) or is_head != (count == 1):
            raise InvalidArchive(f"Line {count} of work/{member.name} is not of that goal")
        yield table, row
    if not count:
        raise InvalidArchive(f"work/{member.name} is empty")


def _refuse_a_second_writer(context: Context, archived: Head) -> None:
    """A backup from before a cutover must not bring the goal back to life beside the moved one."""
    if archived.moved:
        return
    for database in databases(context).every:
        goal = None
        with database.read() as tx, suppress(ValueError):  # A damaged one is there to be replaced.
            goal = Goal.load(tx, archived.goal_id, database.kind)
        if goal and goal.head.origin == archived.origin and goal.authority == "postgresql":
            raise WrongAuthority(
                f"Goal {goal.id} has moved to PostgreSQL since this backup. If that copy is lost,"
                " import into a new state folder",
                authority="postgresql",
            )


def compare(context: Context, member: Member) -> Standing:
    goal_id, digest = member.name.removesuffix(".jsonl"), digest_of(_archived(member))
    _refuse_a_second_writer(context, body_of(*next(_archived(member))))
    with databases(context).local.read() as tx:
        try:
            goal = Goal.load(tx, goal_id, "sqlite")
        except ValueError:
            return "conflict"
        if goal is None:
            return "new"
        head = goal.head
        just_restored = head.restored_sha256 == digest and head.revision == head.epoch_start
        return "same" if just_restored or digest_of(rows_of(tx, goal_id)) == digest else "conflict"


def restore(context: Context, member: Member, *, overwrite: bool) -> bool:
    goal_id, digest = member.name.removesuffix(".jsonl"), digest_of(_archived(member))
    with databases(context).local.write(goal_id) as tx:
        replaced = tx.value("SELECT max(revision) FROM work_events WHERE goal_id = ?", goal_id)
        if replaced and not overwrite:
            return False
        goal = replace_goal(tx, goal_id, "sqlite", _archived(member))
        if goal.head.moved:  # Only a fence, whose revision must stay behind the real goal's.
            return True
        # The original may have gone on after the backup. Microseconds outrun any count of its
        # commits, so no revision or fencing number is ever given out twice.
        start = max(int(tx.now * 1_000_000), goal.revision + 1, (replaced or 0) + 1)
        goal.head.revision = goal.head.epoch_start = start
        goal.head.restored_sha256 = digest
        goal.save_head()
        goal.append_event("goal.restore", {})
    return True
