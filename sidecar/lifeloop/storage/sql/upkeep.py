"""What the families' `upkeep` modules share: a database's damage with its cure, and its rows."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import groupby, islice
from typing import IO, TypeVar

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage, Lost, repairable
from lifeloop.storage.files import copy_file
from lifeloop.storage.folder import Folder
from lifeloop.storage.sql.sqlite import Sqlite, writes_gone
from lifeloop.storage.sql.sqlite_losses import noted_losses
from lifeloop.storage.sql.sqlite_remains import Key, Remains
from lifeloop.storage.sql.transaction import DamagedDatabase, Database, Row, Tx
from lifeloop.system.files import rename_path
from lifeloop_protocol.errors import InvalidArchive, StorageFailure
from lifeloop_protocol.limits import MIB

T = TypeVar("T")

_ON_A_SERVER = "Restore the database from the server's own backup."
ROWS_PER_INSERT = 100

# Each table's columns, as the types that a line must hold. `Raw` is a body: JSON, kept as bytes.
Tables = Mapping[str, tuple[type, ...]]


def damage_in(database: Database, where: str, problem: str) -> Damage:
    """Damage inside a database, be it one row or the whole file, with its cure."""
    if isinstance(database, Sqlite):
        return repairable(database.files.folder, where, problem)
    return Damage(where, problem, _ON_A_SERVER)


def _file_damage(database: Database) -> Iterator[Damage]:
    """What the database itself finds wrong, or why it cannot be read at all."""
    try:
        problems = database.damage()
    except StorageFailure as failure:
        yield failure_as_damage(database, failure)
        return
    for problem in problems:
        yield damage_in(database, database.name, problem)


def checked(database: Database, rows: Iterable[Damage | None]) -> Iterator[Damage | None]:
    """What `check` finds in a database. `rows` is read only if the file itself is sound."""
    yield from _stray_logs(database)
    # Then a SQLite that is too old for it is no problem either.
    if isinstance(database, Sqlite) and not database.exists():
        return
    damages = list(_file_damage(database))
    yield from [*_losses(database), *damages]
    if damages:
        return
    try:
        yield from rows
    except StorageFailure as failure:
        yield failure_as_damage(database, failure)


def rescue(database: Database, reading: Iterable[T | Damage]) -> Iterator[T | Damage]:
    """The file's own damage, and then whatever `reading` gives before it fails."""
    known = list(_file_damage(database))
    yield from [*_losses(database), *known]
    try:
        yield from reading
    except StorageFailure as failure:
        if not known:
            yield failure_as_damage(database, failure)


def failure_as_damage(database: Database, failure: StorageFailure) -> Damage:
    """A failure to read. A backup is no cure for a held lock, a permission or a newer schema."""
    if isinstance(failure, DamagedDatabase):
        return damage_in(database, database.name, failure.reason)
    return Damage(database.name, failure.reason, "Mend the cause, and run this again.")


def _losses(database: Database) -> Iterator[Damage]:
    """Ask after the database has been opened, which is when a loss is noticed."""
    if isinstance(database, Sqlite) and database.exists():
        for count in noted_losses(database.files).values():
            yield damage_in(database, database.name, writes_gone(count))


def _stray_logs(database: Database) -> Iterator[Damage]:
    """Acknowledged writes that may have been left behind when a file was swapped."""
    for path in database.files.stray_logs() if isinstance(database, Sqlite) else []:
        yield Damage(
            path,
            f"{database.name} was moved, replaced or deleted in use, and left these writes",
            "If that was meant, or the same file is back, remove this log. Otherwise stop the"
            " sidecars, put the old database back, and move this log to"
            f" {database.name}-wal.",
        )


def rebuild(
    context: Context, database: Sqlite, fill: Callable[[Remains, Context], T]
) -> tuple[str, T]:
    """Replace the file with one that `fill` makes, in another context, from its remains.

    Gives the name under which the old one is kept, and what `fill` gave. Writers wait
    meanwhile, and after each step the names hold the old database or the new, whole.
    """
    files, wait_s = database.files, context.database_wait_s
    family, name = database.schema.family, f".repair-{database.schema.family}"
    database.close_idle()
    with ExitStack() as stack:
        stack.callback(os.close, files.take_write_lock(wait_s))
        folder = stack.enter_context(Folder(files.folder, follow=True))
        folder.remove(name)  # A killed repair's.
        folder.create_folder(name)
        stack.callback(folder.remove, name)
        workshop = f"{files.folder}/{name}"
        folded = f"{workshop}/old.db"
        with files.turn(wait_s):
            copy_file(files.path, folded)
            with suppress(FileNotFoundError):
                copy_file(files.log, f"{folded}-wal")
        settings = replace(context.settings, state_dir=workshop)
        with closing(Context(settings, context.clock)) as fresh:
            result = fill(Remains(folded, files.folder), fresh)
        with files.turn(wait_s):
            kept_path = files.keep_copy()
            folder.sync()
            # The old log must never meet the new file, and may hold writes until it is folded.
            rename_path(folded, files.path)
            folder.sync()
            files.drop_log()
            folder.sync()
            rename_path(f"{workshop}/{family}.db", files.path)
            folder.sync()
    return kept_path, result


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
    for (table, width), group in groupby(rows, _table_and_width):
        sql = f"INSERT INTO {table} VALUES ({', '.join('?' * width)})"
        while batch := [row for _, row in islice(group, ROWS_PER_INSERT)]:
            tx.run_many(sql, batch)


def _table_and_width(table_and_row: tuple[str, Row]) -> tuple[str, int]:
    table, row = table_and_row
    return table, len(row)
