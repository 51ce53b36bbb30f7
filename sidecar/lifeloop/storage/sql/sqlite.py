"""A family's SQLite database: creating its file, lending connections, and mending it."""

import errno
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from lifeloop.core.clock import attempts
from lifeloop.core.context import Context
from lifeloop.storage.folder import Folder
from lifeloop.storage.sql.sqlite_connection import FileTx, Replaced, SqliteTx, address_of, in_memory
from lifeloop.storage.sql.sqlite_files import DatabaseFiles
from lifeloop.storage.sql.transaction import DamagedDatabase, Database, Lock, Schema, Tx
from lifeloop.system.files import file_system_of, rename_path, sync, try_lock, unlock
from lifeloop_protocol.errors import StorageFailure

# A plain error is among them, since our SQL meets one when a table's definition has changed.
_SIGNS_OF_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_SIGNS_OF_AN_UNFIT_DISK = (
    sqlite3.SQLITE_IOERR_LOCK,
    sqlite3.SQLITE_IOERR_RDLOCK,
    sqlite3.SQLITE_IOERR_SHMLOCK,
    sqlite3.SQLITE_IOERR_SHMMAP,
)
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


def writes_gone(count: int | None) -> str:
    return (
        f"The last {count or 'few'} acknowledged write(s) before a kill have gone, since their log"
        " was damaged or removed"
    )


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

    def _begin(self, lock: Lock | None) -> Tx:
        with suppress(Replaced):  # By a repair that it waited for. Nothing is written yet.
            return super()._begin(lock)
        return super()._begin(lock)

    def _connect(self, *, write: bool) -> SqliteTx:
        if write:
            return self._connect_to_file(create=True)
        if not self.exists():
            return in_memory(self.schema, self._context.clock)
        tx = self._connect_frozen() if self._is_frozen() else self._connect_to_file(create=False)
        is_writable = os.access(self.files.folder, os.W_OK) and os.access(self.name, os.W_OK)
        return tx if is_writable else tx.migratable()

    def _connect_to_file(self, *, create: bool) -> FileTx:
        try:
            return self._open_in_turn(self._context.database_wait_s, create=create)
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            raise self._unfit(error.strerror or "") from None

    def _unfit(self, cause: str) -> StorageFailure:
        folder = self.files.folder
        return StorageFailure(
            f"The {file_system_of(folder)} file system of {folder} cannot give SQLite the locks and"
            f" shared memory that it needs ({cause}). Choose a folder on a local disk, with"
            " --state-dir or LIFELOOP_STATE_DIR"
        )

    def _open_in_turn(self, wait_s: float, *, create: bool) -> FileTx:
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
        tx = SqliteTx(address_of(self.name, "immutable=1"), self.schema, self._context.clock)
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
            # SQLite takes a refused lock for a busy one, and would only wait.
            if try_lock(file.fileno()):
                unlock(file.fileno())
            address = address_of(draft, "mode=rw")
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
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)
        if code in _SIGNS_OF_AN_UNFIT_DISK:
            return self._unfit(str(error))
        if code & 0xFF in _SIGNS_OF_DAMAGE and "no such module" not in str(error):
            return DamagedDatabase(self._describe(error))
        return super()._failure(error)

    def damage(self) -> list[str]:
        with self.read() as tx:
            self.files.log_start()
            if isinstance(tx, FileTx) and tx.commits_missing:
                return [writes_gone(tx.commits_missing)]
            tx.run("PRAGMA shrink_memory")  # Or cached pages would vouch for those on disk.
            found = "\n".join(tx.column("PRAGMA integrity_check(20)")).splitlines()
            if faults := [line for line in found if line != "ok" and not line.startswith("***")]:
                return [f"Its pages are damaged. SQLite says: {'; '.join(faults[:3])}"]
            return self._changed_tables(tx)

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
        if not self.exists():
            return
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
