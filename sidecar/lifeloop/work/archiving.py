"""The family's part in archiving a closed goal. The file is written by `upkeep`.

Theory of operation

1. `closed_goal` reads the goal from a snapshot, so that no writer waits while the file is written.
2. `removing` takes the goal's lock, and refuses if any row differs from the snapshot's. The caller
   then names the file and syncs its folder. Only after that are the rows deleted.
3. `clear_left_behind` deletes the copy that a move left in the other database. That comes last,
   because while the goal lives, that copy keeps an old backup from reviving a second writable one.

So a crash leaves the goal, the file, or both. A repeat after step 2 does step 3 alone.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from msgspec import Struct

from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Member
from lifeloop.proof.checkouts import note_workbench
from lifeloop.storage.sql.transaction import Database, Tx
from lifeloop.storage.sql.upkeep import spooled
from lifeloop.work.access.locate import find_goal, goals_in, require_goal
from lifeloop.work.store import queries
from lifeloop.work.store.goal_tx import GoalTx, find_archived, save_archived
from lifeloop.work.store.rows import digest_of, first_damage, remove_goal, rows_of
from lifeloop.work.store.schema import databases
from lifeloop.work.store.stored import Archived as Archived
from lifeloop.work.store.stored import StoredGoal
from lifeloop_protocol.errors import PreconditionFailed, StorageFailure, printable


class Snapshot(Struct):
    """A closed goal as it was read."""

    database: Database
    stored: StoredGoal
    # Its rows, as an export holds them.
    member: Member


def archived_earlier(context: Context, goal_id: str, path: str) -> Archived | None:
    """What an earlier call left, if that archived this goal to this file and it is still gone."""
    found = None
    for database in databases(context).every:
        with database.read() as tx:
            goal = GoalTx.load(tx, goal_id)
            if goal and not goal.stored.moved:
                return None
            archived = find_archived(tx, goal_id)
            if not goal and archived and archived.path == printable(path):
                found = archived
    return found


@contextmanager
def closed_goal(context: Context, goal_id: str) -> Iterator[Snapshot]:
    """Read a goal that may be archived, or refuse."""
    with ExitStack() as stack:
        with _reading_true_copy(context, goal_id) as (database, goal):
            if goal.stored.status != "closed":
                raise PreconditionFailed(f"Goal {goal_id} is open; close it first", field="goal_id")
            if damage := first_damage(database, goal.tx, goal_id):  # No import would take it.
                raise StorageFailure(f"Goal {goal_id}: {damage.problem}; run `lifeloop check`")
            file, size = stack.enter_context(spooled(rows_of(goal.tx, goal_id)))
        yield Snapshot(database, goal.stored, Member(f"work/{goal_id}.jsonl", size, file))


@contextmanager
def _reading_true_copy(context: Context, goal_id: str) -> Iterator[tuple[Database, GoalTx]]:
    """Read the goal in the database in use, or in the state folder if it was moved back there."""
    stores = databases(context)
    with stores.current.read() as tx:
        goal = GoalTx.load(tx, goal_id)
        if goal and goal.stored.moved and goal.authority == "sqlite":
            with stores.local.read() as local_tx:
                local = GoalTx.load(local_tx, goal_id)
                if local and local.stored.origin == goal.stored.origin and not local.stored.moved:
                    yield stores.local, local
                    return
        yield stores.current, require_goal(find_goal(context, tx, goal_id), goal_id)


@contextmanager
def removing(snapshot: Snapshot, path: str) -> Iterator[Archived]:
    """Hold the goal, unchanged since the snapshot, and remove it if the block ends well."""
    stored = snapshot.stored
    archived = Archived(
        stored.goal_id, stored.origin, stored.revision, printable(path), stored.workbench
    )
    digest = snapshot.member.sha256()
    with snapshot.database.write(stored.goal_id) as tx:
        # By every row, since a few writes make no revision.
        if digest_of(rows_of(tx, stored.goal_id)) != digest:
            reason = f"Goal {stored.goal_id} changed while it was being archived, and is kept"
            raise PreconditionFailed(reason, field="goal_id")
        yield archived
        _remove(tx, archived)
    snapshot.database.erase_deleted()


def clear_left_behind(context: Context, archived: Archived) -> None:
    """Remove the copy of an archived goal that a move left, if it is in one of our databases."""
    for database in databases(context).every:
        if not goals_in(database, queries.goal(archived.goal_id)):
            continue  # A write would create an absent database.
        with database.write(archived.goal_id) as tx:
            copy = GoalTx.load(tx, archived.goal_id)
            if copy and copy.stored.was_left_behind_by(archived):
                _remove(tx, archived)
        database.erase_deleted()
    note_workbench(context, archived.goal_id, None)


def _remove(tx: Tx, archived: Archived) -> None:
    remove_goal(tx, archived.goal_id)
    save_archived(tx, archived)
