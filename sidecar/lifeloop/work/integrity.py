"""The family's part in `check`: every goal's rows are sound, and every goal can be read."""

from collections.abc import Iterator

from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage
from lifeloop.storage.sql.cures import (
    failure_as_damage,
    file_damage,
    stray_logs,
)
from lifeloop.storage.sql.transaction import Database
from lifeloop.work.access.locate import reading, require_goal
from lifeloop.work.store.goal_tx import GoalTx, goal_ids
from lifeloop.work.store.rows import first_damage
from lifeloop.work.store.schema import databases
from lifeloop_protocol.errors import LifeloopError, StorageFailure
from lifeloop_protocol.upkeep import Check


def check(context: Context, request: Check) -> Iterator[Damage | None]:
    """What is wrong in each database, and None for each goal that is sound."""
    for database in databases(context).every:
        yield from stray_logs(database)
        if damages := list(file_damage(database)):
            yield from damages
            continue
        try:
            with database.read() as tx:
                listed = goal_ids(tx)
            for goal_id in listed:
                yield _check_goal(context, database, goal_id)
        except StorageFailure as failure:
            yield failure_as_damage(database, failure)


def _check_goal(context: Context, database: Database, goal_id: str) -> Damage | None:
    with database.read() as tx:
        if damage := first_damage(database, tx, goal_id):
            return damage
        moved = require_goal(GoalTx.load(tx, goal_id, database.kind), goal_id).stored.moved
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
