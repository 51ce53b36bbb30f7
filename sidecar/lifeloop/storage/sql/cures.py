"""What `check` and `export` tell a person to do about a database. Tests run these commands."""

import shlex
from collections.abc import Iterable, Iterator
from typing import TypeVar

from lifeloop.core.upkeep_contract import Damage
from lifeloop.storage.sql.sqlite import Sqlite
from lifeloop.storage.sql.transaction import DamagedDatabase, Database
from lifeloop_protocol.errors import StorageFailure

T = TypeVar("T")

_ON_A_SERVER = "Restore the database from the server's own backup."


def restore_cure(database: Database) -> str:
    """The cure for data that is lost, be it one row or the whole file."""
    if not isinstance(database, Sqlite):
        return _ON_A_SERVER
    return (
        "Restore a backup, which keeps the damaged file aside:"
        " `lifeloop import --path BACKUP --on-conflict overwrite`."
        f" If no backup holds it, keep what can still be read: `{_rebuilding(database)}`."
    )


def rebuild_cure(database: Database) -> str:
    """The cure for an index or a total that disagrees with sound rows."""
    if not isinstance(database, Sqlite):
        return _ON_A_SERVER
    return f"Rebuild the file from its rows: `{_rebuilding(database)}`."


def _rebuilding(database: Sqlite) -> str:
    kept_path = database.files.unused_name("damaged")
    archive = shlex.quote(f"{kept_path}.tar")
    state = f"--state-dir {shlex.quote(database.files.folder)}"
    return (
        f"lifeloop export {state} --path {archive};"
        f" mv {shlex.quote(database.name)} {shlex.quote(kept_path)};"
        f" lifeloop import {state} --path {archive} --on-conflict skip"
    )


def file_damage(database: Database) -> Iterator[Damage]:
    """What the database itself finds wrong, or why it cannot be read at all."""
    try:
        problems = database.damage()
    except StorageFailure as failure:
        yield failure_as_damage(database, failure)
        return
    for problem in problems:
        yield Damage(database.name, problem, restore_cure(database), is_whole_file=True)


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
        return Damage(database.name, failure.reason, restore_cure(database), is_whole_file=True)
    return Damage(database.name, failure.reason, "Mend the cause, and run this again.")
