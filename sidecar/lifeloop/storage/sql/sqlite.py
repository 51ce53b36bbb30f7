"""SQLite: one file a family, in WAL mode and fully synced."""

import os
import re
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from lifeloop.core.clock import Clock, attempts
from lifeloop.core.context import Context
from lifeloop.storage.folder import Folder
from lifeloop.storage.locks import acquire, unlock
from lifeloop.storage.sql.transaction import Database, Lock, Row, Schema, Tx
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
    """A connection to SQLite.

    A write also holds `flock` on `lock_file`, through its commit and so its checkpoint. Before
    version 3.51.3, a checkpoint that races another connection's write can corrupt the file.
    """

    def __init__(
        self, address: str, schema: Schema, clock: Clock, wait_s: float = 0, lock_file: str = ""
    ) -> None:
        self._schema = schema
        self._clock = clock
        self._wait_s = wait_s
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
        """Set up a new connection to a file."""
        for pragma in (*_PRAGMAS, "journal_mode = WAL"):
            self._patiently(self.value, f"PRAGMA {pragma}")

    def begin(self, lock: Lock | None) -> None:
        version = self._begin_read() if lock is None else self._begin_write()
        self._schema.check(version)
        if version < len(self._schema.migrations):
            self.end(commit=False)
            self._begin_write()
            self.migrate(self._schema)
            self.run(f"PRAGMA user_version = {len(self._schema.migrations)}")
            self.end(commit=True)
            self.begin(lock)
        self.now = round(self._clock(), 3)

    def exclude_writers(self) -> None:
        """Take our own lock, which `end` and `close` release."""
        if not self._lock_file:  # Nobody else can write to this database.
            return
        if self._lock is None:
            self._lock = os.open(self._lock_file, os.O_RDONLY | os.O_CREAT, 0o600)
        acquire(self._lock, self._lock_file, self._wait_s)

    def end(self, *, commit: bool) -> None:
        super().end(commit=commit)
        if self._lock is not None:
            unlock(self._lock)

    def _begin_read(self) -> Any:
        return self._patiently(self._try_begin, "BEGIN")

    def _begin_write(self) -> Any:
        self.exclude_writers()
        return self._patiently(self._try_begin, "BEGIN IMMEDIATE")

    def _try_begin(self, statement: str) -> Any:
        """Start a transaction, unless an earlier try got that far, and give the schema version."""
        if not self._connection.in_transaction:
            self._connection.execute(statement)
        # user_version mirrors lifeloop_schema, and can be read before that table exists.
        return self._connection.execute("PRAGMA user_version").fetchone()[0]

    def _patiently(self, call: Callable[[str], Any], statement: str) -> Any:
        """`call(statement)`, tried again while the database is busy, up to the deadline.

        SQLite's own waiting backs off so far that busy neighbours starve the waiter.
        """
        for _ in attempts(self._wait_s):
            try:
                return call(statement)
            except sqlite3.OperationalError as error:
                primary_code = error.sqlite_errorcode & 0xFF
                if primary_code != sqlite3.SQLITE_BUSY:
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

    def split(self, script: str) -> Iterator[str]:
        # `executescript` would commit first. So SQLite is asked about each `;`, and passes over
        # those in quotes, comments and a trigger's body.
        start = 0
        for semicolon in re.finditer(";", script):
            statement = script[start : semicolon.end()]
            if sqlite3.complete_statement(statement):
                yield statement
                start = semicolon.end()
        if script[start:].strip():
            yield script[start:]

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
    """A family's file in the state folder. The first write creates it; until then it is empty."""

    kind = "sqlite"
    errors = sqlite3.DatabaseError

    def __init__(self, context: Context, schema: Schema) -> None:
        super().__init__(schema)
        self._context = context
        self._folder = context.settings.state_dir
        self.path = f"{self._folder}/{schema.family}.db"
        self.name = self.path
        context.closers.append(self.close_idle)

    def exists(self) -> bool:
        """Whether the file is there. Being unable to look is an error, and not a no."""
        try:
            os.stat(self.path)
        except FileNotFoundError:
            return False
        return True

    def _connect(self, *, write: bool) -> SqliteTx:
        clock = self._context.clock
        wait_s = self._context.database_wait_s
        with _creating:
            if not self.exists():
                if not write:
                    return in_memory(self.schema, clock)
                self._create()
        if not write and self._is_frozen():
            return self._connect_frozen()
        tx = SqliteTx(self.path, self.schema, clock, wait_s, f"{self.path}-lock")
        try:
            tx.prepare()
        except BaseException:
            tx.close()
            raise
        return tx

    def _is_frozen(self) -> bool:
        """Whether the folder is read-only, with all of the database in its one file."""
        return not os.access(self._folder, os.W_OK) and not os.path.exists(f"{self.path}-wal")

    def _connect_frozen(self) -> SqliteTx:
        """Open the file as immutable, the only way that creates no WAL files beside it."""
        from urllib.parse import quote  # Rarely needed, and slow to import.

        address = f"file:{quote(os.fsencode(self.path))}?immutable=1"
        tx = SqliteTx(address, self.schema, self._context.clock)
        tx.reusable = False
        return tx

    def _create(self) -> None:
        """Create the empty file, durably. SQLite would make it readable by everyone."""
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
            for _ in attempts(0.1):
                was_blocked = tx.value("PRAGMA wal_checkpoint(TRUNCATE)")
                if not was_blocked:
                    break

    def scrub(self) -> None:
        """Leave no copy of any deleted row in the file or its log, or else raise.

        The file is rebuilt, since a row that once moved may have left a copy in a page's gaps.
        """
        try:
            with closing(self._connect(write=True)) as tx:
                tx.exclude_writers()
                tx.run("VACUUM")
                for _ in attempts(self._context.database_wait_s):
                    was_blocked = tx.value("PRAGMA wal_checkpoint(TRUNCATE)")
                    if not was_blocked:
                        return
            reason = f"another program is reading {self.path}"
        except self.errors as error:
            reason = self._describe(error)
        raise StorageFailure(f"What was deleted is still on disk ({reason}); try again")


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
    def _transaction(self, lock: Lock | None) -> Iterator[Tx]:
        with self._turn:
            self._tx.begin(lock)
            try:
                yield self._tx
            except BaseException:
                self._tx.end(commit=False)
                raise
            self._tx.end(commit=True)
