"""SQLite: one file a family, in WAL mode and fully synced."""

import os
import re
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

from lifeloop.core.clock import Clock, attempts
from lifeloop.core.context import Context
from lifeloop.storage.folder import Folder, acquire
from lifeloop.storage.sql.sqlite_files import DatabaseFiles, Hold
from lifeloop.storage.sql.transaction import DamagedDatabase, Database, Lock, Row, Schema, Tx
from lifeloop.system.files import open_path, rename_path, sync
from lifeloop_protocol.errors import StorageFailure

# fullfsync is for macOS, where a plain sync leaves the data in the drive's cache.
_PRAGMAS = (
    "synchronous = FULL",
    "fullfsync = ON",
    "checkpoint_fullfsync = ON",
    "secure_delete = ON",
    "journal_size_limit = 16777216",
)
# A plain error is among them, since our SQL meets one when a table's definition has changed.
_SIGNS_OF_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def _require_version(schema: Schema) -> None:
    if sqlite3.sqlite_version_info < schema.min_sqlite:
        needed = ".".join(map(str, schema.min_sqlite))
        raise StorageFailure(
            f"The {schema.family} database needs SQLite {needed} or newer, and this Python has"
            f" {sqlite3.sqlite_version}; install Lifeloop with a Python that has a newer one"
        )


def _address(path: str, option: str) -> str:
    """A file's URI. It is quoted by hand, since urllib is slow to import."""
    quoted = path.replace("%", "%25").replace("?", "%3F").replace("#", "%23")
    return f"file:///{quoted.removeprefix('/')}?{option}"


class SqliteTx(Tx):
    """A connection to SQLite."""

    kind = "sqlite"

    def __init__(self, address: str, schema: Schema, clock: Clock, wait_s: float = 0) -> None:
        _require_version(schema)
        self._schema = schema
        self._clock = clock
        self._wait_s = wait_s
        self._connection = sqlite3.connect(
            address, timeout=0, isolation_level=None, check_same_thread=False, uri=True
        )

    def begin(self, lock: Lock | None) -> None:
        version = self._begin_read() if lock is None else self._begin_write()
        self._schema.check(version)
        self.now = round(self._clock(), 3)
        if version < len(self._schema.migrations):
            self.end(commit=False)
            self._begin_write()
            self.migrate(self._schema)
            self.run(f"PRAGMA user_version = {len(self._schema.migrations)}")
            self.end(commit=True)
            self.begin(lock)

    def _begin_read(self) -> Any:
        return self._patiently(self._try_begin, "BEGIN")

    def _begin_write(self) -> Any:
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
        try:
            return self._connection.execute(sql, arguments)
        except UnicodeDecodeError as error:
            # SQLite's message quotes damaged bytes, on which Python then chokes.
            raise sqlite3.DatabaseError(error.object.decode(errors="replace")) from None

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

    def copy_to(self, path: str) -> None:
        """Copy the database, page for page, into an empty file."""
        with closing(sqlite3.connect(path)) as copy:
            self._connection.backup(copy)

    def migratable(self) -> "SqliteTx":
        """This connection, or a temporary copy in its place if the database needs migrating."""
        if self._patiently(self.value, "PRAGMA user_version") >= len(self._schema.migrations):
            return self
        with closing(self):
            copy = SqliteTx("", self._schema, self._clock)
            copy.reusable = False
            self._connection.backup(copy._connection)
        return copy

    def close(self) -> None:
        self._connection.close()


class FileTx(SqliteTx):
    """A connection to a file that others share. Open it in one of the files' turns.

    A write also holds the lock file's lock, through its commit and so its checkpoint. Before
    version 3.51.3, a checkpoint that races another connection's write can corrupt the file.
    """

    def __init__(self, files: DatabaseFiles, schema: Schema, clock: Clock, wait_s: float) -> None:
        self._files = files
        self._lock: int | None = None
        inode = os.stat(files.path).st_ino
        # With this mode, a file that has just been deleted is not made again, empty.
        super().__init__(_address(files.path, "mode=rw"), schema, clock, wait_s)
        try:
            # The last of these is a read, which opens the log.
            for pragma in (*_PRAGMAS, "journal_mode = WAL", "user_version"):
                self._patiently(self.value, f"PRAGMA {pragma}")
            self.hold = Hold(files)
            if self.hold.inodes.database != inode:
                raise self._replaced()
        except BaseException:
            super().close()
            raise

    def _replaced(self) -> StorageFailure:
        return StorageFailure(f"{self._files.path} was moved, replaced or deleted during the call")

    def exclude_writers(self) -> None:
        """Take our own lock, which `end` and `close` release."""
        # Opened for each write, so that it is the file that others find under that name.
        self._lock = open_path(self._files.write_lock, os.O_RDONLY | os.O_CREAT)
        acquire(self._lock, self._files.write_lock, self._wait_s)

    def _admit_writers(self) -> None:
        if self._lock is not None:
            lock, self._lock = self._lock, None
            os.close(lock)

    def _begin_write(self) -> Any:
        self.exclude_writers()
        self.hold.refuse_if_log_is_harmed()
        return super()._begin_write()

    def end(self, *, commit: bool) -> None:
        has_written = commit and self._lock is not None
        super().end(commit=commit)
        try:
            if has_written and not self.hold.is_current():
                raise self._replaced()
            if has_written:
                self.hold.refuse_if_log_is_harmed()
        finally:
            self._admit_writers()

    def close(self) -> None:
        self._admit_writers()
        with self.hold.releasing(self._wait_s):
            with suppress(OSError, sqlite3.Error):
                if self.hold.has_lost_its_name():
                    self._connection.rollback()
                    self.run("PRAGMA wal_checkpoint(PASSIVE)")
            super().close()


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
        self.name = f"{context.settings.state_dir}/{schema.family}.db"
        self.files = DatabaseFiles(self.name)
        context.closers.append(self.close_idle)

    def exists(self) -> bool:
        """Whether the file is there. Being unable to look is an error, and not a no."""
        return self.files.exists()

    def _take_idle(self) -> Tx | None:
        """An idle connection to the files that the path names now. Others are closed."""
        while idle := super()._take_idle():
            with suppress(OSError):  # Connecting afresh reports it.
                if isinstance(idle, FileTx) and idle.hold.is_current():
                    return idle
            idle.close()
        return None

    def _connect(self, *, write: bool) -> SqliteTx:
        if write:
            return self._connect_to_file(create=True)
        if not self.exists():
            return in_memory(self.schema, self._context.clock)
        tx = self._connect_frozen() if self._is_frozen() else self._connect_to_file(create=False)
        is_writable = os.access(self.files.folder, os.W_OK) and os.access(self.name, os.W_OK)
        return tx if is_writable else tx.migratable()

    def _connect_to_file(self, *, create: bool) -> FileTx:
        wait_s = self._context.database_wait_s
        with ExitStack() as stack:
            if create:
                stack.enter_context(Folder.make(self.files.folder, follow=True))
            folder = stack.enter_context(self.files.turn(wait_s))
            self.files.clear_foreign_log()
            if create and not os.path.lexists(self.name):
                self._create(folder)
            self.files.refuse_if_emptied()
            self.files.refuse_if_log_is_lost()
            return FileTx(self.files, self.schema, self._context.clock, wait_s)

    def _is_frozen(self) -> bool:
        """Whether the folder is read-only, with all of the database in its one file."""
        return not os.access(self.files.folder, os.W_OK) and not os.path.exists(self.files.log)

    def _connect_frozen(self) -> SqliteTx:
        """Open the file as immutable, the only way that creates no WAL files beside it."""
        self.files.refuse_if_emptied()
        tx = SqliteTx(_address(self.name, "immutable=1"), self.schema, self._context.clock)
        tx.reusable = False
        return tx

    def _create(self, folder: Folder) -> None:
        """Create the file, durably. It is filled before it is named, so an empty one is damage."""
        folder.sync_own_name()
        self.files.clear_orphaned_log()
        draft = f"{self.name}-new"
        folder.remove(os.path.basename(draft))  # A killed creator's.
        # SQLite would make it readable by everyone.
        with open(os.open(draft, os.O_CREAT | os.O_TRUNC | os.O_WRONLY, 0o600), "wb") as file:
            address = _address(draft, "mode=rw")
            with closing(SqliteTx(address, self.schema, self._context.clock)) as tx:
                for pragma in ("synchronous = OFF", "journal_mode = OFF", "journal_mode = WAL"):
                    tx.value(f"PRAGMA {pragma}")
            sync(file.fileno())
        rename_path(draft, self.name)
        folder.sync()

    def _describe(self, error: Exception) -> str:
        return f"{error}: {self.name}"

    def _failure(self, error: Exception) -> StorageFailure:
        # An error about stored text that is not UTF-8 has no code.
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if code in _SIGNS_OF_DAMAGE and "no such module" not in str(error):
            return DamagedDatabase(self._describe(error))
        return super()._failure(error)

    def damage(self) -> list[str]:
        with self.read() as tx:
            self.files.log_start()
            tx.run("PRAGMA shrink_memory")  # Or cached pages would vouch for those on disk.
            problems = [each for each in tx.column("PRAGMA integrity_check(20)") if each != "ok"]
            return problems or self._changed_tables(tx)

    def _changed_tables(self, tx: Tx) -> list[str]:
        """SQLite does not notice a changed byte that leaves a table's definition valid."""
        with closing(in_memory(self.schema, self._context.clock)) as model:
            model.begin(None)
            tables = model.column("SELECT name FROM sqlite_master WHERE type = 'table'")
            query = "SELECT name FROM pragma_table_info(?)"
            return [
                f"The table {table} is missing, or has other columns than it should"
                for table in tables
                if tx.column(query, table) != model.column(query, table)
            ]

    @contextmanager
    def without_writers(self) -> Iterator[None]:
        """Keep every writer waiting, even if the file cannot be opened as a database."""
        lock = open_path(self.files.write_lock, os.O_RDONLY | os.O_CREAT)
        try:
            acquire(lock, self.files.write_lock, self._context.database_wait_s)
            yield
        finally:
            os.close(lock)

    def replace_with(self, other: "Sqlite | None") -> str:
        """Take the closed file of `other`, if there is one. Ours is kept under the name given."""
        self.close_idle()
        with self.files.turn(self._context.database_wait_s) as folder:
            kept_path = self.files.unused_name("damaged")
            self.files.set_aside(kept_path)
            if other and other.exists():
                rename_path(other.name, self.name)
            folder.sync()
        return kept_path

    def copy_aside(self) -> str:
        """Keep a copy of the file under another name, which is given."""
        kept_path = self.files.unused_name("damaged")
        os.close(os.open(kept_path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        with self.read() as tx:
            assert isinstance(tx, SqliteTx)
            tx.copy_to(kept_path)
        return kept_path

    def erase_deleted(self) -> None:
        with (
            suppress(self.errors, StorageFailure),
            closing(self._connect_to_file(create=True)) as tx,
        ):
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
            with closing(self._connect_to_file(create=True)) as tx:
                tx.exclude_writers()
                tx.run("VACUUM")
                for _ in attempts(self._context.database_wait_s):
                    was_blocked = tx.value("PRAGMA wal_checkpoint(TRUNCATE)")
                    if not was_blocked:
                        return
            reason = f"another program is reading {self.name}"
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
