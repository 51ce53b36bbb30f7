"""The one transaction helper. A family writes its SQL once, for every database behind this.

Invariants: a write has its lock before it reads anything, and is on disk when its block ends; a
read sees one snapshot; and `tx.now` is the database's clock.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, Literal, NamedTuple
from zlib import crc32

from msgspec import DecodeError, Struct, msgpack

from lifeloop.core.context import Context
from lifeloop_protocol.errors import StorageFailure

Kind = Literal["sqlite", "postgresql"]
# Its columns by position, so that it can be unpacked.
Row = Sequence[Any]
# A statement that only reads, and its arguments.
Query = tuple[str, tuple[object, ...]]


def checksum_of(values: Row) -> int:
    """What a row keeps in its `checksum` column: the CRC-32 of the others, as MessagePack."""
    return crc32(msgpack.encode(values))


def verified(row: Row) -> Row:
    """A row without its last column, which must be the checksum of the rest."""
    if checksum_of(values := row[:-1]) != row[-1]:
        which = " ".join(value[:80] for value in values[:3] if isinstance(value, str))
        raise DecodeError(f"{which!r} does not match its checksum")
    return values


class DamagedDatabase(StorageFailure):
    """What is stored is at fault, and not the disk, a lock or a setting."""


class PartLock(NamedTuple):
    """A lock on one part of a whole. It excludes that part and the whole, but no other part."""

    whole: str
    part: str


Lock = str | PartLock
# An SQL script, or a function that changes the database through the transaction that it is given.
Migration = str | Callable[["Tx"], None]


class Schema(Struct, frozen=True):
    """A family's tables, as the migrations that build them.

    The first transaction that finds an older version migrates it, be it a read or a write. All the
    missing migrations and the new version number are one commit, so a kill leaves the old version
    or the new. A function must therefore never end the transaction.

    In a read-only folder the file stays as it is, and each read migrates a temporary copy. A
    read-only PostgreSQL server refuses every call until its primary has been migrated.
    """

    family: str
    # Version n is the first n of these. A released one never changes; add another.
    # The first is a script, and the first table that it creates is the family's main one.
    migrations: tuple[Migration, ...]
    # The oldest SQLite that runs the family's SQL. ON CONFLICT came in 3.24, but there it
    # fails on a table with a second unique index.
    min_sqlite: tuple[int, int, int] = (3, 25, 0)
    # Whether each query has an index made for it. A server must then walk that, even if its
    # statistics, or a plan that it has kept, are from when the table was small.
    is_fully_indexed: bool = False
    # What to do, in one write, on finding that acknowledged writes have gone from a SQLite file.
    after_loss: Callable[["Tx"], None] | None = None

    def check(self, version: int) -> None:
        """Refuse a database that a later release has migrated."""
        if version > len(self.migrations):
            raise StorageFailure(
                f"The {self.family} database has the newer schema version {version}, and this"
                f" Lifeloop knows {len(self.migrations)}; upgrade it",
                schema_version=version,
            )


class Tx(ABC):
    """A connection to a database, which runs one transaction at a time.

    SQL is written as for SQLite, with `?` for each argument.
    """

    # Whose SQL it speaks, for the little that they do not share.
    kind: Kind
    # The database's time when this transaction began, in seconds since the epoch.
    now = 0.0
    # Whether the connection may be kept for a later transaction.
    reusable = True
    # Whether writes under different locks run at the same time.
    writes_overlap = False

    @abstractmethod
    def begin(self, lock: Lock | None) -> None:
        """Start a write under `lock`, or with none a read."""

    @abstractmethod
    def run(self, sql: str, *arguments: object) -> Any:
        """Run one statement, and give its DB-API cursor."""

    @abstractmethod
    def run_many(self, sql: str, rows: Iterable[Row]) -> None:
        """Run one statement for each row of arguments."""

    @abstractmethod
    def stream(self, sql: str, *arguments: object) -> Iterator[Row]:
        """A query's rows, without holding them all in memory."""

    @abstractmethod
    def run_script(self, script: str) -> None:
        """Run several statements that have no arguments."""

    @abstractmethod
    def close(self) -> None: ...

    def rows(self, query: Query) -> list[Row]:
        """All the rows of a query."""
        sql, arguments = query
        rows: list[Row] = self.run(sql, *arguments).fetchall()
        return rows

    def read_ahead(self, queries: Iterable[Query]) -> None:  # noqa: B027
        """Fetch from a server, in one round trip, what `rows` is about to be asked for.

        The rows are kept until the next write, so a lock must keep others from changing them.
        """

    def write(self, table: str, sql: str, *arguments: object) -> None:
        """Run a statement that changes `table`, reads no other, and gives no result.

        A server may get it later, with other writes, but always before the next read or the commit.
        """
        self.run(sql, *arguments)

    def try_lock(self, lock: PartLock) -> bool:
        """In a write to one part, take another part's lock as well, if that needs no wait."""
        return True

    def end(self, *, commit: bool) -> None:
        self.run("COMMIT" if commit else "ROLLBACK")

    def value(self, sql: str, *arguments: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.run(sql, *arguments).fetchall()
        return rows[0][0] if rows else None

    def column(self, sql: str, *arguments: object) -> list[Any]:
        """The first column of every row."""
        return [row[0] for row in self.run(sql, *arguments).fetchall()]

    def migrate(self, schema: Schema) -> None:
        """Run the migrations that the database lacks.

        Call this inside a write that every other first start also waits for.
        """
        self.run(
            "CREATE TABLE IF NOT EXISTS lifeloop_schema"
            " (family TEXT PRIMARY KEY, version BIGINT NOT NULL, store_id TEXT NOT NULL)"
        )
        self.run(
            "INSERT INTO lifeloop_schema VALUES (?, 0, ?) ON CONFLICT DO NOTHING",
            schema.family,
            os.urandom(16).hex(),
        )
        version = self.value("SELECT version FROM lifeloop_schema WHERE family = ?", schema.family)
        schema.check(version)
        for migration in schema.migrations[version:]:
            if isinstance(migration, str):
                self.run_script(migration)
            else:
                migration(self)
        latest = len(schema.migrations)
        self.run("UPDATE lifeloop_schema SET version = ? WHERE family = ?", latest, schema.family)


class Database(ABC):
    """One family's database. It hands out transactions."""

    kind: Kind
    # The base class of the driver's errors.
    errors: type[Exception]

    def __init__(self, context: Context, schema: Schema, name: str) -> None:
        self.context = context
        self.schema = schema
        # For messages. It holds no secret.
        self.name = name

    @abstractmethod
    def _connect(self, *, write: bool) -> Tx:
        """Give a connection. Only one for a write may create the database."""

    def _release(self, tx: Tx, *, is_clean: bool) -> None:
        """Be done with a connection. It is clean if it is known to be outside any transaction."""
        tx.close()

    def _failure(self, error: Exception) -> StorageFailure:
        """What to raise for a driver's error."""
        return StorageFailure(f"{error}: {self.name}")

    def damage(self) -> list[str]:
        """What the database itself finds wrong, if it can tell."""
        return []

    def erase_deleted(self) -> None:  # noqa: B027
        """Wipe the copies of deleted rows that the database's log holds, if it can."""

    def scrub(self) -> None:  # noqa: B027
        """Rewrite the family's files without the deleted rows, so that their space comes back."""

    def read(self) -> AbstractContextManager[Tx]:
        """A transaction that sees one snapshot."""
        return self._transaction(None)

    def write(self, lock: Lock) -> AbstractContextManager[Tx]:
        """A transaction that excludes other writes under `lock`; on SQLite, all other writes."""
        return self._transaction(lock)

    def store_id(self) -> str:
        """What tells this database from any other: a random id, made with the schema."""
        with self.write("") as tx:
            query = "SELECT store_id FROM lifeloop_schema WHERE family = ?"
            return str(tx.value(query, self.schema.family))

    @contextmanager
    def _transaction(self, lock: Lock | None) -> Iterator[Tx]:
        """Commit if the block ends well, else roll back. A driver's error is a `StorageFailure`."""
        tx = None
        ended_cleanly = False
        try:
            tx = self._begin(lock)
            try:
                yield tx
            except BaseException:
                with suppress(self.errors):  # The first error is the one to report.
                    tx.end(commit=False)
                    ended_cleanly = True
                raise
            tx.end(commit=True)
            ended_cleanly = True
        except self.errors as error:
            ended_cleanly = False
            raise self._failure(error) from None
        except DecodeError as error:
            raise DamagedDatabase(
                f"The {self.schema.family} database holds a damaged row ({error});"
                " run `lifeloop check`"
            ) from None
        finally:
            if tx:
                self._release(tx, is_clean=ended_cleanly)

    def _begin(self, lock: Lock | None) -> Tx:
        tx = self._connect(write=lock is not None)
        try:
            tx.begin(lock)
        except BaseException:
            self._release(tx, is_clean=False)
            raise
        return tx
