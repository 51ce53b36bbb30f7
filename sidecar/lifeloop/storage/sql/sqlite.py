"""SQLite: one file a family, in WAL mode and fully synced."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from lifeloop.core.clock import Clock, attempts
from lifeloop.core.context import Context
from lifeloop.storage.folder import Folder
from lifeloop.storage.locks import acquire, unlock
from lifeloop.storage.sql.transaction import Database, Row, Schema, Tx
from lifeloop_protocol.errors import StorageFailure

# fullfsync is for macOS, where a plain sync leaves the data in the drive's cache.
_PRAGMAS = (
    "synchronous = FULL",
    "fullfsync = ON",
    "checkpoint_fullfsync = ON",
    "secure_delete = ON",
    "journal_size_limit = 16777216",
)
# Closing any descriptor of a file drops the whole process's POSIX locks on it, so no thread may
# connect while another still has the new file open.
_creating = threading.Lock()


class SqliteTx(Tx):
    """A write also holds `flock` on `lock_file`, through its commit and so its checkpoint.

    Before version 3.51.3, a checkpoint that races another connection's write can corrupt the file.
    """

    def __init__(
        self, address: str, schema: Schema, clock: Clock, wait_s: float = 0, lock_file: str = ""
    ) -> None:
        self._schema, self._clock, self._wait_s = schema, clock, wait_s
        self._lock_file = lock_file
        self._lock: int | None = None
        self._connection = sqlite3.connect(
            address,
            timeout=0,
            isolation_level=None,
            check_same_thread=False,
            uri=address.startswith("file:"),
        )

    def prepare(self) -> None:
        for pragma in (*_PRAGMAS, "journal_mode = WAL"):
            self._patiently(self.value, f"PRAGMA {pragma}")

    def begin(self, lock: str | None) -> None:
        if lock is not None:
            self.exclude_writers()
        # user_version mirrors lifeloop_schema, and can be read before that table exists.
        version = self._patiently(self._begin, "BEGIN" if lock is None else "BEGIN IMMEDIATE")
        self._schema.check(version)
        if version < len(self._schema.migrations):
            self.end(commit=False)
            self.exclude_writers()
            self._patiently(self._begin, "BEGIN IMMEDIATE")
            self.migrate(self._schema)
            self.run(f"PRAGMA user_version = {len(self._schema.migrations)}")
            self.end(commit=True)
            self.begin(lock)
        self.now = round(self._clock(), 3)

    def exclude_writers(self) -> None:
        if self._lock_file:
            if self._lock is None:
                self._lock = os.open(self._lock_file, os.O_RDONLY | os.O_CREAT, 0o600)
            acquire(self._lock, self._lock_file, self._wait_s)

    def end(self, *, commit: bool) -> None:
        super().end(commit=commit)
        if self._lock is not None:
            unlock(self._lock)

    def _begin(self, statement: str) -> Any:
        if not self._connection.in_transaction:
            self._connection.execute(statement)
        return self._connection.execute("PRAGMA user_version").fetchone()[0]

    def _patiently(self, call: Callable[[str], Any], statement: str) -> Any:
        """SQLite's own waiting backs off so far that busy neighbours starve the waiter."""
        for _ in attempts(self._wait_s):
            try:
                return call(statement)
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                    raise
        raise StorageFailure(
            f"Another program held the {self._schema.family} database for {self._wait_s:g} s"
        )

    def run(self, sql: str, *arguments: object) -> sqlite3.Cursor:
        return self._connection.execute(sql, arguments)

    def run_many(self, sql: str, rows: Iterable[Row]) -> None:
        self._connection.executemany(sql, rows)

    def stream(self, sql: str, *arguments: object) -> Iterator[Row]:
        return self.run(sql, *arguments)

    def close(self) -> None:
        self._connection.close()
        if self._lock is not None:
            os.close(self._lock)


def in_memory(schema: Schema, clock: Clock) -> SqliteTx:
    """An empty database that never touches the disk."""
    tx = SqliteTx(":memory:", schema, clock)
    tx.reusable = False
    tx.run("PRAGMA temp_store = MEMORY")
    return tx


class Sqlite(Database):
    kind = "sqlite"
    errors = sqlite3.DatabaseError

    def __init__(self, context: Context, schema: Schema) -> None:
        super().__init__(schema)
        self._context = context
        self._folder = context.settings.state_dir
        self.name = self.path = f"{self._folder}/{schema.family}.db"

    def exists(self) -> bool:
        try:
            return bool(os.stat(self.path))
        except FileNotFoundError:
            return False

    def _connect(self, *, write: bool) -> SqliteTx:
        clock = self._context.clock
        wait_s = self._context.database_wait_s
        with _creating:
            if not self.exists():
                if not write:
                    return in_memory(self.schema, clock)
                self._create()
        if not (write or os.access(self._folder, os.W_OK) or os.path.exists(f"{self.path}-wal")):
            # A WAL database cannot otherwise be opened without creating files beside it.
            from urllib.parse import quote

            frozen = SqliteTx(
                f"file:{quote(os.fsencode(self.path))}?immutable=1", self.schema, clock
            )
            frozen.reusable = False
            return frozen
        tx = SqliteTx(self.path, self.schema, clock, wait_s, f"{self.path}-lock")
        try:
            tx.prepare()
        except BaseException:
            tx.close()
            raise
        return tx

    def _create(self) -> None:
        """SQLite would make the file readable by everyone."""
        with Folder.make(self._folder, follow=True) as folder:
            folder.sync_own_name()
            with suppress(FileExistsError):
                os.close(os.open(self.path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
            folder.sync()

    def _describe(self, error: Exception) -> str:
        return f"{error}: {self.path}"

    def damage(self) -> list[str]:
        with self.read() as tx:
            return [each for each in tx.column("PRAGMA integrity_check(20)") if each != "ok"]

    def erase_deleted(self) -> None:
        with suppress(self.errors, StorageFailure), closing(self._connect(write=True)) as tx:
            tx.exclude_writers()
            # A reader can hold this up. Then a later checkpoint overwrites them.
            any(not tx.value("PRAGMA wal_checkpoint(TRUNCATE)") for _ in attempts(0.1))


class Memory(Database):
    """One database in this process's memory. Its transactions take turns."""

    kind = "sqlite"
    errors = sqlite3.DatabaseError
    name = "memory"

    def __init__(self, context: Context, schema: Schema) -> None:
        super().__init__(schema)
        self._turn = threading.Lock()
        self._tx = in_memory(schema, context.clock)

    def _connect(self, *, write: bool) -> Tx:
        return self._tx

    def _describe(self, error: Exception) -> str:
        return str(error)

    @contextmanager
    def _transaction(self, lock: str | None) -> Iterator[Tx]:
        with self._turn:
            self._tx.begin(lock)
            try:
                yield self._tx
            except BaseException:
                self._tx.end(commit=False)
                raise
            self._tx.end(commit=True)
