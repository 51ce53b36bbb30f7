"""What `check` and `export` tell a person to do about a database. Tests run these commands."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from lifeloop.core.upkeep_contract import Damage, repairable
from lifeloop.storage.sql.sqlite import Sqlite
from lifeloop.storage.sql.transaction import DamagedDatabase, Database
from lifeloop_protocol.errors import StorageFailure

T = TypeVar("T")

_ON_A_SERVER = "Restore the database from the server's own backup."


def damage_in(
    database: Database, where: str, problem: str, *, is_whole_file: bool = False
) -> Damage:
    """Damage inside a database, be it one row or the whole file, with its cure."""
    if isinstance(database, Sqlite):
        return repairable(database.files.folder, where, problem, is_whole_file=is_whole_file)
    return Damage(where, problem, _ON_A_SERVER, is_whole_file)


def file_damage(database: Database) -> Iterator[Damage]:
    """What the database itself finds wrong, or why it cannot be read at all."""
    try:
        problems = database.damage()
    except StorageFailure as failure:
        yield failure_as_damage(database, failure)
        return
    for problem in problems:
        yield damage_in(database, database.name, problem, is_whole_file=True)


def rescue(database: Database, reading: Iterable[T | Damage]) -> Iterator[T | Damage]:
    """The file's own damage, and then whatever `reading` gives before it fails."""
    known = list(file_damage(database))
    yield from known
    try:
        yield from reading
    except StorageFailure as failure:
        if not known:
            yield failure_as_damage(database, failure)


def failure_as_damage(database: Database, failure: StorageFailure) -> Damage:
    """A failure to read. A backup is no cure for a held lock, a permission or a newer schema."""
    if isinstance(failure, DamagedDatabase):
        return damage_in(database, database.name, failure.reason, is_whole_file=True)
    return Damage(database.name, failure.reason, "Mend the cause, and run this again.")


def stray_logs(database: Database) -> Iterator[Damage]:
    """Acknowledged writes that may have been left behind when a file was swapped."""
    for path in database.files.stray_logs() if isinstance(database, Sqlite) else []:
        yield Damage(
            path,
            f"{database.name} was moved, replaced or deleted in use, and left these writes",
            "If that was meant, or the same file is back, remove this log. Otherwise stop the"
            " sidecars, put the old database back, and move this log to"
            f" {database.name}-wal.",
        )
