"""A family's SQLite database: creating its file, lending connections, and mending it."""

import errno
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from lifeloop.core.context import Context
from lifeloop.storage.folder import Folder
from lifeloop.storage.sql.sqlite_connection import FileTx, Replaced, SqliteTx, address_of, in_memory
from lifeloop.storage.sql.sqlite_files import DatabaseFiles
from lifeloop.storage.sql.sqlite_losses import has_anothers_log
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
        super().__init__(context, schema, f"{context.settings.state_dir}/{schema.family}.db")
        self.files = DatabaseFiles(self.name)
        self._idle: list[FileTx] = []
        context.closers.append(self.close_idle)

    def exists(self) -> bool:
        """Whether the file is there. Being unable to look is an error, and not a no."""
        return self.files.exists()

    def _idle_connections(self) -> Iterator[FileTx]:
        """Takes each out of the list, which another thread may empty at any moment."""
        with suppress(IndexError):
            while True:
                yield self._idle.pop()

    def close_idle(self) -> None:
        for idle in self._idle_connections():
            idle.close()

    def _release(self, tx: Tx, *, is_clean: bool) -> None:
        if is_clean and tx.reusable and isinstance(tx, FileTx):
            self._idle.append(tx)
        else:
            tx.close()

    def _begin(self, lock: Lock | None) -> Tx:
        with suppress(Replaced):  # By a repair that it waited for. Nothing is written yet.
            return super()._begin(lock)
        return super()._begin(lock)

    def _connect(self, *, write: bool) -> SqliteTx:
        """An idle connection to the files that the path names now, or else a new one."""
        for idle in self._idle_connections():
            with suppress(OSError):  # Connecting afresh reports it.
                if idle.is_current():
                    return idle
            idle.close()
        if write:
            return self._open(create=True)
        if not self.exists():
            return in_memory(self.schema, self.context.clock)
        is_read_only = not os.access(self.files.folder, os.W_OK)
        if is_read_only and not os.path.exists(self.files.log):
            # All is in the one file, and this is the only way that creates no others beside it.
            self.files.refuse_if_emptied()
            tx = SqliteTx(address_of(self.name, "immutable=1"), self.schema, self.context.clock)
        else:
            tx = self._open(create=False)
        return tx.migratable() if is_read_only or not os.access(self.name, os.W_OK) else tx

    def _open(self, *, create: bool) -> FileTx:
        files, wait_s = self.files, self.context.database_wait_s
        try:
            if create:
                Folder.make(files.folder, follow=True).close()
            with files.turn(wait_s) as folder:
                files.clear_foreign_log()
                is_new = create and not os.path.lexists(self.name)
                if is_new or has_anothers_log(files):
                    files.keep_log_aside()
                    files.drop_log()
                if is_new:
                    self._create(folder)
                files.refuse_if_emptied()
                files.refuse_if_log_is_lost()
                return FileTx(files, self.schema, self.context.clock, wait_s)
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

    def _create(self, folder: Folder) -> None:
        """Create the file, durably. It is filled before it is named, so an empty one is damage."""
        folder.sync_own_name()
        draft = f"{self.name}-new"
        folder.remove(os.path.basename(draft))  # A killed creator's.
        # SQLite would make it readable by everyone.
        with open(os.open(draft, os.O_CREAT | os.O_TRUNC | os.O_WRONLY, 0o600), "wb") as file:
            # SQLite takes a refused lock for a busy one, and would only wait.
            if try_lock(file.fileno()):
                unlock(file.fileno())
            address = address_of(draft, "mode=rw")
            with closing(SqliteTx(address, self.schema, self.context.clock)) as tx:
                for pragma in ("synchronous = OFF", "journal_mode = OFF", "journal_mode = WAL"):
                    tx.value(f"PRAGMA {pragma}")
            sync(file.fileno())
        rename_path(draft, self.name)
        folder.sync()

    def _failure(self, error: Exception) -> StorageFailure:
        # An error about stored text that is not UTF-8 has no code.
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)
        if code in _SIGNS_OF_AN_UNFIT_DISK:
            return self._unfit(str(error))
        if code & 0xFF in _SIGNS_OF_DAMAGE and "no such module" not in str(error):
            return DamagedDatabase(f"{error}: {self.name}")
        return super()._failure(error)

    def damage(self) -> list[str]:
        with self.read() as tx:
            self.files.checked_log()
            if isinstance(tx, FileTx) and tx.commits_missing:
                return [writes_gone(tx.commits_missing)]
            tx.run("PRAGMA shrink_memory")  # Or cached pages would vouch for those on disk.
            found = "\n".join(tx.column("PRAGMA integrity_check(20)")).splitlines()
            if faults := [line for line in found if line != "ok" and not line.startswith("***")]:
                return [f"Its pages are damaged. SQLite says: {'; '.join(faults[:3])}"]
            return self._changed_tables(tx)

    def _changed_tables(self, tx: Tx) -> list[str]:
        """SQLite does not notice a changed byte that leaves a table's definition valid."""
        with closing(in_memory(self.schema, self.context.clock)) as model:
            model.begin(None)
            tables = model.column("SELECT name FROM sqlite_master WHERE type = 'table'")
            query = "SELECT name FROM pragma_table_info(?)"
            return [
                f"The table {table} is missing, or has other columns than it should"
                for table in tables
                if tx.column(query, table) != model.column(query, table)
            ]

    def erase_deleted(self) -> None:
        with suppress(self.errors, StorageFailure), closing(self._open(create=True)) as tx:
            tx.exclude_writers()
            tx.empty_log(0.1)  # If a reader holds this up, a later checkpoint overwrites them.

    def scrub(self) -> None:
        """Leave no copy of any deleted row in the file or its log, or else raise.

        The file is rebuilt, since a row that once moved may have left a copy in a page's gaps.
        """
        if not self.exists():
            return
        try:
            with closing(self._open(create=True)) as tx:
                tx.exclude_writers()
                tx.run("VACUUM")
                if tx.empty_log(self.context.database_wait_s):
                    return
            reason = f"another program is reading {self.name}"
        except self.errors as error:
            reason = f"{error}: {self.name}"
        raise StorageFailure(f"What was deleted is still on disk ({reason}); try again")


class Memory(Database):
    """One database in this process's memory. Its transactions take turns."""

    kind = "sqlite"
    errors = sqlite3.DatabaseError

    def __init__(self, context: Context, schema: Schema) -> None:
        super().__init__(context, schema, "memory")
        self._turn = threading.Lock()
        self._tx = in_memory(schema, context.clock)

    def _connect(self, *, write: bool) -> Tx:
        return self._tx

    def _release(self, tx: Tx, *, is_clean: bool) -> None:
        """Closing its one connection would lose all that it holds."""

    @contextmanager
    def _transaction(self, lock: Lock | None) -> Iterator[Tx]:
        with self._turn, super()._transaction(lock) as tx:
            yield tx
