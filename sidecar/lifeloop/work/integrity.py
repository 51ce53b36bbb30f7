"""The family's part in `check`."""

from collections.abc import Iterator

from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage
from lifeloop.storage.sql.transaction import Database
from lifeloop.work.access import locate as authority
from lifeloop.work.backup import _RESTORE, _damage, _goal_ids
from lifeloop.work.store.goal_tx import Goal
from lifeloop.work.store.schema import databases
from lifeloop_protocol.errors import LifeloopError, StorageFailure
from lifeloop_protocol.upkeep import Check


def check(context: Context, request: Check) -> Iterator[Damage | None]:
    for database in databases(context).every:
        try:
            for problem in database.damage():
                yield Damage(database.name, problem, f"Move the file aside. {_RESTORE}")
            for goal_id in _goal_ids(database):
                yield _check_goal(context, database, goal_id)
        except StorageFailure as failure:
            yield Damage(database.name, failure.reason, "Mend the cause, or restore a backup.")


def _check_goal(context: Context, database: Database, goal_id: str) -> Damage | None:
    with database.read() as tx:
        if damage := _damage(database, tx, goal_id):
            return damage
        goal = authority.require(Goal.load(tx, goal_id, database.kind), goal_id)
    # A fence is as it should be, unless the goal is missing from the database in use.
    if goal.head.moved and (
        database is databases(context).current or goal.head.moved.to == "sqlite"
    ):
        return None
    try:
        with authority.reading(context, goal_id) as goal:
            duplicates = [each for each in goal.diagnostics if each.warning == "duplicate_id"]
    except LifeloopError as error:
        return Damage(f"{database.name}, goal {goal_id}", error.reason, error.next_step)
    for each in duplicates:
        return Damage(f"{each.path}:{each.line}", each.message, "Give one of them another id.")
    return None
