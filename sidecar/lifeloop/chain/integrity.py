"""The family's part in `check`."""

from collections.abc import Iterator

from lifeloop.chain.full_rows import scan_rows
from lifeloop.chain.placement import Stores
from lifeloop.chain.queries import Table
from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage
from lifeloop.storage.sql.cures import damage_in, failure_as_damage, file_damage, stray_logs
from lifeloop.storage.sql.transaction import Database
from lifeloop_protocol.errors import StorageFailure
from lifeloop_protocol.upkeep import Check


def check(context: Context, request: Check) -> Iterator[Damage | None]:
    """Read every turn in every database. Gives each one's damage, or None if it is sound."""
    databases = context.shared(Stores).databases
    for database in databases.every:
        yield from stray_logs(database)
        if damages := list(file_damage(database)):
            yield from damages
            continue
        try:
            yield from _check_database(database, is_in_use=database is databases.current)
        except StorageFailure as failure:
            yield failure_as_damage(database, failure)


def _check_database(database: Database, *, is_in_use: bool) -> Iterator[Damage | None]:
    with database.read() as tx:
        for found in scan_rows(database, tx):
            yield found if isinstance(found, Damage) else None
        table = Table(tx)
        if table.recounted_usage() != table.usage():
            yield damage_in(database, database.name, "Its usage is miscounted")
        if not is_in_use and (left := table.live_turn_count()):
            yield Damage(
                database.name,
                f"{left} live response(s) were left behind, and do not resolve here",
                "Serve them without the URL until they expire, or move the file aside.",
            )
