"""One connection to SQLite: to a file, in WAL mode and fully synced, or to memory."""

import os
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from typing import Any

from lifeloop.core.clock import Clock, attempts
from lifeloop.storage.folder import Busy
from lifeloop.storage.sql import sqlite_losses as losses
from lifeloop.storage.sql.sqlite_files import NO_LOG, DatabaseFiles, inode_of
from lifeloop.storage.sql.transaction import Lock, Row, Schema, Tx
from lifeloop.system.files import open_path, rename_path
from lifeloop_protocol.errors import StorageFailure

# fullfsync is for macOS, where a plain sync leaves the data in the drive's cache.
_PRAGMAS = (
    "synchronous = FULL",
    "fullfsync = ON",
    "checkpoint_fullfsync = ON",
    "secure_delete = ON",
    "journal_size_limit = 16777216",
)
# Closing without its turn loses nothing, so a process that is ending does not wait long for it.
_CLOSING_WAIT_S = 2


class Replaced(StorageFailure):
    """The name now gives another file than the one that the connection opened."""


def address_of(path: str, option: str) -> str:
    """A file's URI. It is quoted by hand, since urllib is slow to import."""
    quoted = path.replace("%", "%25").replace("?", "%3F").replace("#", "%23")
    return f"file:///{quoted.removeprefix('/')}?{option}"


class SqliteTx(Tx):
    """A connection to SQLite."""

    kind = "sqlite"

    def __init__(self, address: str, schema: Schema, clock: Clock, wait_s: float = 0) -> None:
        if sqlite3.sqlite_version_info < schema.min_sqlite:
            needed = ".".join(map(str, schema.min_sqlite))
            raise StorageFailure(
                f"The {schema.family} database needs SQLite {needed} or newer, and this Python has"
                f" {sqlite3.sqlite_version}; install Lifeloop with a Python that has a newer one"
            )
        self._schema = schema
        self._clock = clock
        self._wait_s = wait_s
        self._connection = sqlite3.connect(
            address, timeout=0, isolation_level=None, check_same_thread=False, uri=True
        )

    def begin(self, lock: Lock | None) -> None:
        version = self._patiently(self._try_begin, "BEGIN") if lock is None else self._begin_write()
        self._schema.check(version)
        self.now = round(self._clock(), 3)
        if version < len(self._schema.migrations):
            self.end(commit=False)
            self._begin_write()
            self.migrate(self._schema)
            self.run(f"PRAGMA user_version = {len(self._schema.migrations)}")
            self.end(commit=True)
            self.begin(lock)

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
        raise Busy(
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

    def run_script(self, script: str) -> None:
        # `executescript` would commit first. So SQLite is asked about each `;`, and passes over
        # those in quotes, comments and a trigger's body.
        start = 0
        for semicolon in re.finditer(";", script):
            statement = script[start : semicolon.end()]
            if sqlite3.complete_statement(statement):
                self.run(statement)
                start = semicolon.end()
        self.run(script[start:])

    def migratable(self) -> "SqliteTx":
        """This connection, or a temporary copy in its place if the database needs migrating."""
        if self._patiently(self.value, "PRAGMA user_version") >= len(self._schema.migrations):
            return self
        with closing(self):
            copy = SqliteTx("", self._schema, self._clock)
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
        # The descriptors of the write lock and of the list of open files, while each is held.
        self._lock: int | None = None
        self._open_list: int | None = None
        self._changes_before = 0
        self._log = NO_LOG
        inode = os.stat(files.path).st_ino
        # With this mode, a file that has just been deleted is not made again, empty.
        super().__init__(address_of(files.path, "mode=rw"), schema, clock, wait_s)
        try:
            # The last of these is a read, which opens the log.
            for pragma in (*_PRAGMAS, "journal_mode = WAL", "user_version"):
                self._patiently(self.value, f"PRAGMA {pragma}")
            may_write = os.access(files.folder, os.W_OK)
            # If the folder cannot be written, then this is all that says so.
            self.commits_missing = losses.commits_missing(files, self)
            if self.commits_missing and may_write:
                losses.note_loss(files, self.commits_missing)
                self.commits_missing = 0
            self._must_react = may_write and os.path.exists(files.new_loss)
            self._inodes = files.inodes()
            if self._inodes.database != inode:
                raise self._replaced()
            with suppress(OSError):  # A full or read-only disk can still be read.
                self._open_list = open_path(files.open_list, os.O_RDWR | os.O_CREAT)
                files.join_open_list(self._open_list, self._inodes)
        except BaseException:
            super().close()
            raise

    def is_current(self) -> bool:
        """Whether the names still give the files that were opened."""
        return self._files.inodes() == self._inodes

    def _replaced(self) -> Replaced:
        return Replaced(f"{self._files.path} was moved, replaced or deleted during the call")

    def _refuse_if_files_changed(self) -> None:
        """Call this with writers excluded. SQLite would write on into files that are useless."""
        if not self.is_current():
            raise self._replaced()
        self._log = self._files.checked_log(self._log)

    def begin(self, lock: Lock | None) -> None:
        if self._must_react:
            self._must_react = False
            self._react_to_loss()
        super().begin(lock)

    def _react_to_loss(self) -> None:
        super().begin("")
        is_first = os.path.exists(self._files.new_loss)
        if is_first and self._schema.after_loss:
            self._schema.after_loss(self)
        self._commit()
        if is_first:
            rename_path(self._files.new_loss, self._files.unused_name("lost"))
        self._admit_writers()

    def exclude_writers(self) -> None:
        """Take our own lock, which `end` and `close` release."""
        self._lock = self._files.take_write_lock(self._wait_s)

    def _admit_writers(self) -> None:
        if self._lock is not None:
            lock, self._lock = self._lock, None
            os.close(lock)

    def _begin_write(self) -> Any:
        self.exclude_writers()
        self._refuse_if_files_changed()
        self._changes_before = self._connection.total_changes
        return super()._begin_write()

    def end(self, *, commit: bool) -> None:
        if commit and self._lock is not None:
            self._commit()
        else:
            super().end(commit=commit)
        self._admit_writers()

    def _commit(self) -> None:
        has_changes = self._connection.total_changes != self._changes_before
        commits = losses.count_commit(self) if has_changes else 0
        super().end(commit=True)
        self._refuse_if_files_changed()
        if commits:
            losses.leave_mark(self._files, commits)

    def empty_log(self, wait_s: float) -> bool:
        """Fold the log into the file, and cut it to nothing. False if a reader held that up."""
        was_blocked = (self.value("PRAGMA wal_checkpoint(TRUNCATE)") for _ in attempts(wait_s))
        return not all(was_blocked)

    def close(self) -> None:
        self._admit_writers()
        files = self._files
        with ExitStack() as stack:
            with suppress(OSError, StorageFailure):
                stack.enter_context(files.turn(min(self._wait_s, _CLOSING_WAIT_S)))
                stack.callback(files.remove_unheld_list)
                files.clear_foreign_log()
            stack.callback(self._leave_open_list)
            with suppress(OSError, sqlite3.Error):
                if inode_of(files.path) != self._inodes.database:  # It is elsewhere, or nowhere.
                    self._connection.rollback()
                    self.run("PRAGMA wal_checkpoint(PASSIVE)")
            super().close()

    def _leave_open_list(self) -> None:
        if self._open_list is not None:
            os.close(self._open_list)
            self._open_list = None

    # A connection that is collected closes itself, and the list must not outlive it.
    __del__ = _leave_open_list


def in_memory(schema: Schema, clock: Clock) -> SqliteTx:
    """An empty database that never touches the disk."""
    tx = SqliteTx(":memory:", schema, clock)
    tx.run("PRAGMA temp_store = MEMORY")
    return tx
