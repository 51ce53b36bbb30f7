"""The one transaction helper. A family writes its SQL once, for every database behind this.

Invariants: a write has its lock before it reads anything, and is on disk when its block ends; a
read sees one snapshot; and `tx.now` is the database's clock.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, Literal

from msgspec import DecodeError, Struct

from lifeloop_protocol.errors import StorageFailure

Kind = Literal["sqlite", "postgresql"]
Row = Sequence[Any]


class Schema(Struct, frozen=True):
    family: str
    # Version n is the first n of these. A released one never changes; add another.
    migrations: tuple[str, ...]

    def check(self, version: int) -> None:
        if version > len(self.migrations):
            raise StorageFailure(
                f"The {self.family} database has the newer schema version {version}, and this"
                f" Lifeloop knows {len(self.migrations)}; upgrade it",
                schema_version=version,
            )


class Tx(ABC):
    """A connection. Placeholders are `?`."""

    now = 0.0
    reusable = True

    @abstractmethod
    def begin(self, lock: str | None) -> None:
        """Start a write under `lock`, or with none a read."""

    @abstractmethod
    def run(self, sql: str, *arguments: object) -> Any:
        """Gives a DB-API cursor."""

    @abstractmethod
    def run_many(self, sql: str, rows: Iterable[Row]) -> None: ...

    @abstractmethod
    def stream(self, sql: str, *arguments: object) -> Iterator[Row]:
        """Rows, without holding them all in memory."""

    @abstractmethod
    def close(self) -> None: ...

    @contextmanager
    def together(self) -> Iterator[None]:
        """For writes to different tables, of which none needs another's effect or gives a result.

        A server gets them in one round trip.
        """
        yield

    def end(self, *, commit: bool) -> None:
        self.run("COMMIT" if commit else "ROLLBACK")

    def was_cut(self) -> bool:
        return False

    def value(self, sql: str, *arguments: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.run(sql, *arguments).fetchall()
        return rows[0][0] if rows else None

    def column(self, sql: str, *arguments: object) -> list[Any]:
        return [row[0] for row in self.run(sql, *arguments).fetchall()]

    def migrate(self, schema: Schema) -> None:
        """Call this inside a write that every other first start also waits for."""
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
            for statement in filter(str.strip, migration.split(";")):
                self.run(statement)
        latest = len(schema.migrations)
        self.run("UPDATE lifeloop_schema SET version = ? WHERE family = ?", latest, schema.family)


class Database(ABC):
    kind: Kind
    errors: type[Exception]
    # For messages. It holds no secret.
    name: str

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self._idle: list[Tx] = []

    @abstractmethod
    def _connect(self, *, write: bool) -> Tx: ...

    @abstractmethod
    def _describe(self, error: Exception) -> str: ...

    def damage(self) -> list[str]:
        """What the database itself finds wrong, if it can tell."""
        return []

    def erase_deleted(self) -> None:  # noqa: B027
        """Wipe the copies of deleted rows that the database's log holds, if it can."""

    def read(self) -> AbstractContextManager[Tx]:
        return self._transaction(None)

    def write(self, lock: str) -> AbstractContextManager[Tx]:
        """Excludes every other write under the same `lock`; on SQLite, every other write."""
        return self._transaction(lock)

    def store_id(self) -> str:
        """Random, and made with the schema, to tell one database from another."""
        with self.write("") as tx:
            query = "SELECT store_id FROM lifeloop_schema WHERE family = ?"
            return str(tx.value(query, self.schema.family))

    @contextmanager
    def _transaction(self, lock: str | None) -> Iterator[Tx]:
        tx, sound = None, False
        try:
            tx = self._begin(lock)
            try:
                yield tx
            except BaseException:
                with suppress(self.errors):  # The first error is the one to report.
                    tx.end(commit=False)
                    sound = True
                raise
            tx.end(commit=True)
            sound = True
        except self.errors as error:
            sound = False
            raise StorageFailure(self._describe(error)) from None
        except DecodeError as error:
            raise StorageFailure(
                f"The {self.schema.family} database holds a damaged row ({error})"
            ) from None
        finally:
            if tx and sound and tx.reusable:
                self._idle.append(tx)
            elif tx:
                tx.close()

    def _begin(self, lock: str | None) -> Tx:
        kept = None
        with suppress(IndexError):
            kept = self._idle.pop()
        tx = kept or self._connect(write=lock is not None)
        try:
            tx.begin(lock)
        except BaseException as error:
            stale = kept and isinstance(error, self.errors) and tx.was_cut()
            tx.close()
            if not stale:
                raise
            # The server has restarted. Nothing was done yet, so starting afresh is safe.
            with suppress(IndexError):
                while True:
                    self._idle.pop().close()
            return self._begin(lock)
        return tx
