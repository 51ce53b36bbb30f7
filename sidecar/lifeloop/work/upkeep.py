"""The family's part in `check`, `export` and `import`.

An archive covers the state folder, with one file for each goal: its rows as JSON lines, with the
goal's own row first.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

import msgspec
from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage, Member, Move, Rebuilt, Standing
from lifeloop.storage.sql.sqlite import Sqlite
from lifeloop.storage.sql.sqlite_remains import Remains
from lifeloop.storage.sql.transaction import DamagedDatabase, Database, Row
from lifeloop.storage.sql.upkeep import checked, failure_as_damage, read_rows, rescue, spooled
from lifeloop.work.access.locate import goals_in, reading, require_goal
from lifeloop.work.mending import Mending
from lifeloop.work.store import queries
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.rows import (
    COLUMN_TYPES,
    digest_of,
    first_damage,
    goal_ids,
    replace_goal,
    rows_of,
    start_epoch,
)
from lifeloop.work.store.schema import MAX_PROJECT_CHARS, SAVE, body_of, databases, whole_row
from lifeloop.work.store.stored import StoredGoal, StoredTodo
from lifeloop_protocol.errors import InvalidArchive, LifeloopError, WrongAuthority
from lifeloop_protocol.identifiers import is_identifier
from lifeloop_protocol.upkeep import Check, Export

_SUFFIX = ".jsonl"


def local_database(context: Context) -> Sqlite:
    return databases(context).local


def _goal_ids_in(database: Database) -> list[str]:
    with database.read() as tx:
        return goal_ids(tx)


def export(context: Context, request: Export) -> Iterator[Member | Damage]:
    """Each goal as a member of the archive, or the damage that keeps it out."""
    database = local_database(context)
    return rescue(database, _stored_goals(database))


def _stored_goals(database: Sqlite) -> Iterator[Member | Damage]:
    for goal_id in _goal_ids_in(database):
        try:
            with database.read() as tx:
                if damage := first_damage(database, tx, goal_id):
                    yield damage
                    continue
                with spooled(rows_of(tx, goal_id)) as (file, size):
                    yield Member(goal_id + _SUFFIX, size, file)
        except DamagedDatabase as failure:  # The next goal may lie in sound pages.
            where = f"{database.name}, goal {goal_id}"
            yield replace(failure_as_damage(database, failure), where=where)


def compare(context: Context, member: Member) -> Standing:
    """Say whether an archived goal is new, the same as ours, or in conflict with it."""
    goal_id = member.name.removesuffix(_SUFFIX)
    digest = digest_of(_archived_rows(member))
    _refuse_a_second_writer(context, member)
    with databases(context).local.read() as tx:
        try:
            goal = GoalTx.load(tx, goal_id)
        except (ValueError, TypeError):  # Ours is damaged.
            return "conflict"
        if goal is None:
            return "new"
        if first_damage(local_database(context), tx, goal_id):
            return "conflict"
        # A restore changes the rows, so what was only just restored is known by its digest.
        stored = goal.stored
        if stored.revision == stored.epoch_start and stored.restored_sha256 == member.sha256():
            return "same"
        return "same" if digest_of(rows_of(tx, goal_id)) == digest else "conflict"


def restore(context: Context, members: Iterable[Member], *, overwrite: bool) -> int:
    return sum(_restore_one(context, member, overwrite) for member in members)


def _restore_one(context: Context, member: Member, overwrite: bool) -> bool:
    """Put an archived goal into the state folder. Gives False if ours is there, and is to stay."""
    goal_id = member.name.removesuffix(_SUFFIX)
    _refuse_a_second_writer(context, member)
    with databases(context).local.write(goal_id) as tx:
        our_revision = tx.value("SELECT max(revision) FROM work_events WHERE goal_id = ?", goal_id)
        if our_revision and not overwrite:
            return False
        goal = replace_goal(tx, goal_id, _archived_rows(member))
        # The revision of a copy that a move left behind must stay behind the real goal's.
        if not goal.stored.moved:
            goal.stored.restored_sha256 = member.sha256()
            start_epoch(goal, "goal.restore", our_revision or 0)
    return True


def rebuild(remains: Remains, fresh: Context, backed_up: list[Member]) -> Rebuilt:
    """Keep every row that is sound, take those that are missing from the backup, and mend goals."""
    mending = Mending(remains)
    with local_database(fresh).write("") as tx:
        mending.keep_sound_rows(tx)
        with_own_row = goal_ids(tx)
    for member in backed_up:
        if member.name.removesuffix(_SUFFIX) not in with_own_row:
            _refuse_a_second_writer(fresh, member)
    with local_database(fresh).write("") as tx:
        imported = sum(mending.fill_gaps(tx, partial(_archived_rows, each)) for each in backed_up)
        return Rebuilt(imported, mending.finish(tx))


def _archived_rows(member: Member) -> Iterator[tuple[str, Row]]:
    """A member's rows, each checked to be sound and to belong to the goal that it is named for."""
    goal_id = member.name.removesuffix(_SUFFIX)
    number, move = 0, None
    for number, (table, row) in enumerate(read_rows(member.lines(), COLUMN_TYPES, member.name), 1):
        try:
            body = body_of(table, row)
        except ValueError as error:
            raise InvalidArchive(f"Line {number} of work/{member.name}: {error}") from None
        belongs = is_identifier(goal_id) and row[0] == goal_id
        is_own_row = table == "work_goals" and body.goal_id == goal_id
        is_in_place = is_own_row if number == 1 else not is_own_row
        if not (belongs and is_in_place):
            raise InvalidArchive(f"Line {number} of work/{member.name} is not of that goal")
        if is_own_row:
            move = member.moves.get(body.project)
        is_moved = move and _relocate(move, body)
        yield table, (*row[:-1], msgspec.json.encode(body)) if is_moved else row
    if number == 0:
        raise InvalidArchive(f"work/{member.name} is empty")


def _refuse_a_second_writer(context: Context, member: Member) -> None:
    """Refuse a backup from before a move, which would revive the goal beside the moved one."""
    archived: StoredGoal = body_of(*next(_archived_rows(member)))
    if archived.moved:
        return
    for database in databases(context).every:
        goal = None
        with database.read() as tx, suppress(ValueError, TypeError):  # Ours is damaged.
            goal = GoalTx.load(tx, archived.goal_id)
        if goal and goal.stored.origin == archived.origin and goal.authority == "postgresql":
            raise WrongAuthority(
                f"Goal {goal.id} has moved to PostgreSQL since this backup. If that copy is lost,"
                " import into a new state folder",
                authority="postgresql",
            )


# Following a project.


def filed_paths(context: Context) -> set[str]:
    return {goal.stored.project for goal in goals_in(local_database(context), queries.EVERY_GOAL)}


def holds_goal(context: Context, goal_id: str) -> bool:
    return goal_id in _goal_ids_in(local_database(context))


def refile(context: Context, move: Move) -> None:
    """File a project's goals under its new path. That is no change of theirs, and has no event."""
    query = "SELECT * FROM work_goals WHERE project = ?", (move.old[:MAX_PROJECT_CHARS],)
    for database in databases(context).every:
        for listed in goals_in(database, query):
            with database.write(listed.id) as tx:
                goal = GoalTx.load(tx, listed.id)
                if goal and goal.stored.project == move.old:
                    _refile_goal(goal, move)


def _refile_goal(goal: GoalTx, move: Move) -> None:
    # Not by `save_todo`, which would also file a lapsed lease anew, and so differ from a backup.
    for table, row in [each for each in rows_of(goal.tx, goal.id) if each[0] == "work_todos"]:
        if _relocate(move, todo := body_of(table, row)):
            moved = (*row[:-1], msgspec.json.encode(todo))
            goal.tx.run(SAVE[table], *whole_row(table, moved, todo))
    _relocate(move, goal.stored)
    goal.save_goal()


def _relocate(move: Move, body: object) -> bool:
    """Change the paths in a goal's own row or a todo's. Gives False if it is neither."""
    if isinstance(body, StoredGoal):
        body.project, body.workbench = move.new, body.workbench and move.place(body.workbench)
    elif isinstance(body, StoredTodo) and body.checkout:
        body.checkout = move.checkout(body.checkout)
    else:
        return False
    return True


# Checking.


def check(context: Context, request: Check) -> Iterator[Damage | None]:
    """What is wrong in each database, and None for each goal that is sound."""
    for database in databases(context).every:
        yield from checked(database, _check_goals(context, database))


def _check_goals(context: Context, database: Database) -> Iterator[Damage | None]:
    for goal_id in _goal_ids_in(database):
        yield _check_goal(context, database, goal_id)


def _check_goal(context: Context, database: Database, goal_id: str) -> Damage | None:
    with database.read() as tx:
        if damage := first_damage(database, tx, goal_id):
            return damage
        moved = require_goal(GoalTx.load(tx, goal_id), goal_id).stored.moved
    # A copy that a move left behind is no damage. If the goal went to the database in use, the
    # read below shows whether it arrived.
    if moved and (database is databases(context).current or moved.to == "sqlite"):
        return None
    try:
        with reading(context, goal_id) as goal:
            diagnostics = goal.diagnostics
    except LifeloopError as error:
        return Damage(f"{database.name}, goal {goal_id}", error.reason, error.next_step)
    for diagnostic in diagnostics:
        if diagnostic.warning == "duplicate_id":
            where = f"{diagnostic.path}:{diagnostic.line}"
            return Damage(where, diagnostic.message, "Give one of them another id.")
    return None
