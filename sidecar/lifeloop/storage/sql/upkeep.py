"""What the families' `upkeep` modules share: a database's damage with its cure, and its rows."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby, islice
from typing import IO, TypeVar

import msgspec
from msgspec import Raw

from lifeloop.core.upkeep_contract import Damage, Lost, repairable
from lifeloop.storage.sql.sqlite import Sqlite, writes_gone
from lifeloop.storage.sql.sqlite_losses import noted_losses
from lifeloop.storage.sql.sqlite_remains import Key
from lifeloop.storage.sql.transaction import DamagedDatabase, Database, Row, Tx
from lifeloop_protocol.errors import InvalidArchive, StorageFailure
from lifeloop_protocol.limits import MIB

T = TypeVar("T")

_ON_A_SERVER = "Restore the database from the server's own backup."
_STRAY_LOG = "{} was moved, replaced or deleted in use, and left these writes"
_PUT_BACK = (
    "If you meant to give these writes up, or can see that they are there, remove this log."
    " Otherwise stop the sidecars, put the old database back, and move this log to {}-wal."
)
_ROWS_PER_INSERT = 100

# Each table's columns, as the types that a line must hold. `Raw` is a body: JSON, kept as bytes.
Tables = Mapping[str, tuple[type, ...]]


def damage_in(database: Database, where: str, problem: str) -> Damage:
    """Damage inside a database, be it one row or the whole file, with its cure."""
    if isinstance(database, Sqlite):
        return repairable(database.files.folder, where, problem)
    return Damage(where, problem, _ON_A_SERVER)


def failure_as_damage(database: Database, failure: StorageFailure) -> Damage:
    """A failure to read. A backup is no cure for a held lock, a permission or a newer schema."""
    if isinstance(failure, DamagedDatabase):
        return damage_in(database, database.name, failure.reason)
    return Damage(database.name, failure.reason, "Mend the cause, and run this again.")


def checked(database: Database, rows: Iterable[Damage | None]) -> Iterator[Damage | None]:
    """What `check` finds in a database. `rows` is read only if the file itself is sound."""
    if isinstance(database, Sqlite):
        for path in database.files.stray_logs():
            yield Damage(path, _STRAY_LOG.format(database.name), _PUT_BACK.format(database.name))
        if not database.exists():  # Then a SQLite that is too old for it is no problem either.
            return
    yield from rescue(database, rows, only_if_sound=True)


def rescue(
    database: Database, reading: Iterable[T | Damage], *, only_if_sound: bool = False
) -> Iterator[T | Damage]:
    """The file's own damage, and then whatever `reading` gives before it fails."""
    try:
        known = [damage_in(database, database.name, problem) for problem in database.damage()]
    except StorageFailure as failure:
        known = [failure_as_damage(database, failure)]
    # Only now, since a loss is noticed when the database is opened.
    if isinstance(database, Sqlite) and database.exists():
        for count in noted_losses(database.files).values():
            yield damage_in(database, database.name, writes_gone(count))
    yield from known
    if known and only_if_sound:
        return
    try:
        yield from reading
    except StorageFailure as failure:
        if not known:
            yield failure_as_damage(database, failure)


def lost_from(tx: Tx, table: str, kind: str, keys: Iterable[Key] | None) -> Lost:
    """What to report of a rebuilt table, given the keys that it lacks."""
    names = None if keys is None else sorted("/".join(map(str, key)) for key in keys)
    return Lost(kind, tx.value(f"SELECT count(*) FROM {table}"), names)


def has_shape(row: Row, types: tuple[type, ...]) -> bool:
    """Whether a row begins with columns of the types that `Tables` gives."""
    wanted = [bytes if kind is Raw else kind for kind in types]
    return [type(value) for value in row[: len(types)]] == wanted


# Rows as JSON lines, the form in which an export holds a database: `[table, column, ...]`.


def as_line(table: str, row: Row) -> bytes:
    """One row as a line of an export."""
    columns = [Raw(value) if isinstance(value, bytes) else value for value in row]
    return msgspec.json.encode([table, *columns]) + b"\n"


@contextmanager
def spooled(rows: Iterable[tuple[str, Row]]) -> Iterator[tuple[IO[bytes], int]]:
    """A nameless file of the rows, and its size, which an archive must know in advance."""
    with tempfile.SpooledTemporaryFile(MIB) as file:
        for table, row in rows:
            file.write(as_line(table, row))
        yield file, file.tell()


def read_rows(lines: Iterable[bytes], tables: Tables, name: str) -> Iterator[tuple[str, Row]]:
    """Each line's table and row, checked against `tables`. `name` is the file's, for errors."""
    for number, line in enumerate(lines, 1):
        try:
            first, *columns = msgspec.json.decode(line, type=list[Raw])
            table = msgspec.json.decode(first, type=str)
            row = [
                bytes(raw) if kind is Raw else msgspec.json.decode(raw, type=kind)
                for raw, kind in zip(columns, tables[table], strict=True)
            ]
        except (ValueError, KeyError, RecursionError) as error:
            raise InvalidArchive(f"Line {number} of {name} is not a row ({error})") from None
        yield table, row


def insert_rows(tx: Tx, rows: Iterable[tuple[str, Row]]) -> None:
    """Insert each row into its table.

    A table's name becomes part of the SQL, so it must come from `read_rows` or our own code.
    """
    for (table, width), group in groupby(rows, lambda each: (each[0], len(each[1]))):
        sql = f"INSERT INTO {table} VALUES ({', '.join('?' * width)})"
        while batch := [row for _, row in islice(group, _ROWS_PER_INSERT)]:
            tx.run_many(sql, batch)
