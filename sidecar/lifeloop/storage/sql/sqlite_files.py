"""The files of one SQLite database, which a person may move, delete or replace while it is open.

Theory of operation

SQLite finds a database's log (`-wal`) and the log's index (`-shm`) by name, and never looks at the
names again. Left alone, it would write on into a deleted file, and would apply one database's log
to another that has taken its name. So:

- A connection remembers which three files it opened, and is used only while the names give those.
- It also holds a shared lock on `-open`, which lists them. While that lock is held, the inodes are
  in use, so the list is true. Nothing is ever concluded from a list that nobody holds.
- Opening, closing, creating and setting aside take turns, under the lock on the state folder. Of
  several that close together one is therefore last, and SQLite has it fold the log into the file.

SQLite itself neither folds nor deletes a log on closing a database that has lost its name. We fold
it, so that a file which was moved holds everything, and keep the log aside in case it was deleted.

Invariant: only a repair opens the database other than through SQLite, and nothing opens the index,
since closing any descriptor of a file drops the whole process's POSIX locks on it.
"""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from typing import BinaryIO, NamedTuple

import msgspec

from lifeloop.storage.files import copy_file
from lifeloop.storage.folder import Folder, acquire
from lifeloop.storage.sql.transaction import DamagedDatabase
from lifeloop.system.files import open_path, remove_file, rename_path, try_lock, unlock
from lifeloop_protocol.errors import StorageFailure

# SQLite's smallest page. It would take a file of no bytes, or of one, for a new database.
_MIN_DATABASE_BYTES = 512
# How SQLite's log begins, and the length of its header, which changes when the log starts over.
_LOG_MAGIC = b"\x37\x7f\x06"
_LOG_HEADER_BYTES = 32
# Closing without its turn loses nothing, so a process that is ending does not wait long for it.
_CLOSING_WAIT_S = 2


class Inodes(NamedTuple):
    """Which files a database's names give. None where there is no file."""

    database: int | None
    log: int | None
    log_index: int | None


def _status(path: str) -> os.stat_result | None:
    """Being unable to look is an error, and not a None."""
    try:
        return os.stat(path)
    except FileNotFoundError:
        return None


def _inode(path: str) -> int | None:
    status = _status(path)
    return status.st_ino if status else None


class DatabaseFiles:
    """A database's path, and those of the files beside it."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.folder = os.path.dirname(path)
        self.log = f"{path}-wal"
        self.log_index = f"{path}-shm"
        self.write_lock = f"{path}-lock"
        self.open_list = f"{path}-open"

    def exists(self) -> bool:
        return _status(self.path) is not None

    def inodes(self) -> Inodes:
        """A database that has been cut to nothing counts as gone."""
        status = _status(self.path)
        database = status.st_ino if status and status.st_size >= _MIN_DATABASE_BYTES else None
        return Inodes(database, _inode(self.log), _inode(self.log_index))

    @contextmanager
    def turn(self, wait_s: float) -> Iterator[Folder]:
        """Keep every other process and thread from opening or closing a database here."""
        with Folder(self.folder, follow=True) as folder, folder.lock(wait_s):
            yield folder

    def refuse_if_emptied(self) -> None:
        size = os.stat(self.path).st_size
        if size < _MIN_DATABASE_BYTES:
            raise DamagedDatabase(f"The database has been cut to {size} bytes: {self.path}")

    def take_write_lock(self, wait_s: float) -> int:
        """A descriptor that keeps other writers waiting until it is closed."""
        # Opened each time, so that it is the file that others find under that name; and opened
        # for writing, without which NFS gives no exclusive lock.
        descriptor = open_path(self.write_lock, os.O_RDWR | os.O_CREAT)
        try:
            acquire(descriptor, self.write_lock, wait_s)
        except BaseException:
            os.close(descriptor)
            raise
        return descriptor

    def read_open_list(self) -> BinaryIO:
        """It is open for writing too, as above, unless we may only read."""
        may_write = os.access(self.open_list, os.W_OK)
        return open(open_path(self.open_list, os.O_RDWR if may_write else os.O_RDONLY), "rb")

    def _held_open(self) -> Inodes | None:
        """The files that connections have open under these names, if any has."""
        with suppress(FileNotFoundError, msgspec.DecodeError), self.read_open_list() as file:
            if not try_lock(file.fileno()):
                return msgspec.json.decode(file.read(), type=Inodes)
        return None

    def clear_foreign_log(self) -> None:
        """If the database was replaced while open, take away its log. Call this in a `turn`."""
        held = self._held_open()
        if held is None or held.database == _inode(self.path):
            return
        if held.log == _inode(self.log):
            self._keep_log(self.unused_name("replaced"))
        if held.log_index == _inode(self.log_index):
            _remove(self.log_index)
        _remove(self.open_list)

    def refuse_if_log_is_lost(self) -> None:
        """Refuse to start a second log while a connection has one that lost its name.

        Closing that connection folds its log into the file, so nothing is lost by waiting.
        """
        held = self._held_open()
        if held and held != self.inodes():
            raise StorageFailure(
                f"The log of {self.path} was removed or replaced under a running sidecar, which"
                " still has it; stop that sidecar, and try again"
            )

    def log_start(self) -> tuple[bytes, int]:
        """The log's header and its size. Raises if it has bytes and is no log."""
        try:
            with open(open_path(self.log, os.O_RDONLY), "rb", buffering=0) as log:
                header, size = log.read(_LOG_HEADER_BYTES), log.seek(0, os.SEEK_END)
        except FileNotFoundError:
            return b"", 0
        if header and not header.startswith(_LOG_MAGIC):
            raise self.harmed_log()
        return header, size

    def harmed_log(self) -> DamagedDatabase:
        return DamagedDatabase(f"The log of the latest writes was cut or overwritten: {self.log}")

    def stray_logs(self) -> list[str]:
        """The logs, not empty, of databases that lost this name while they were in use."""
        kept = re.compile(re.escape(os.path.basename(self.path)) + r"\.replaced-\d+-wal")
        with suppress(OSError), os.scandir(self.folder) as files:
            return sorted(
                f"{self.folder}/{each.name}"
                for each in files
                if kept.fullmatch(each.name) and each.stat().st_size
            )
        return []

    def clear_orphaned_log(self) -> None:
        """Take away a log that has no database, before one is created. Call this in a `turn`."""
        self._keep_log(self.unused_name("replaced"))
        _remove(self.log_index)
        _remove(self.open_list)

    def unused_name(self, reason: str) -> str:
        """A path beside the database to keep it under, such as `work.db.damaged-1`."""
        paths = (f"{self.path}.{reason}-{number}" for number in count(1))
        return next(
            path for path in paths if not (os.path.lexists(path) or os.path.lexists(f"{path}-wal"))
        )

    def keep_copy(self) -> str:
        """Give the database and its log second names, and say which. Call this in a `turn`."""
        kept_path = self.unused_name("damaged")
        for path, kept in ((self.path, kept_path), (self.log, f"{kept_path}-wal")):
            try:
                os.link(path, kept)
            except FileNotFoundError:
                continue
            except OSError:  # This disk has no links.
                copy_file(path, kept)
        return kept_path

    def drop_log(self) -> None:
        """Call this in a `turn`, once the file holds all that the log does."""
        for path in (self.log, self.log_index, self.open_list):
            _remove(path)

    def _keep_log(self, kept_path: str) -> None:
        _rename(self.log, f"{kept_path}-wal")


class Hold:
    """One connection's hold on the files that it has just opened. Take it in the same `turn`."""

    def __init__(self, files: DatabaseFiles) -> None:
        self._descriptor: int | None = None
        self._files = files
        self.inodes = files.inodes()
        self._log_start = (b"", 0)
        with suppress(OSError):  # A full or read-only disk can still be read.
            self._descriptor = open_path(files.open_list, os.O_RDWR | os.O_CREAT)
            if try_lock(self._descriptor):
                os.ftruncate(self._descriptor, 0)
                unlock(self._descriptor)
            try_lock(self._descriptor, shared=True)
            os.write(self._descriptor, msgspec.json.encode(self.inodes))

    def is_current(self) -> bool:
        """Whether the names still give the files that were opened."""
        return self._files.inodes() == self.inodes

    def has_lost_its_name(self) -> bool:
        """Whether the database that was opened is now elsewhere, or nowhere."""
        return _inode(self._files.path) != self.inodes.database

    def refuse_if_log_is_harmed(self) -> None:
        """Call this with writers excluded. SQLite would write on into a log that is useless."""
        header_before, size_before = self._log_start
        header, size = self._log_start = self._files.log_start()
        if header == header_before and size < size_before:
            raise self._files.harmed_log()

    @contextmanager
    def releasing(self, wait_s: float) -> Iterator[None]:
        """Give the block, which closes the connection, a turn if one can be had."""
        with ExitStack() as stack:
            stack.callback(self._let_go)
            with suppress(OSError, StorageFailure):
                stack.enter_context(self._files.turn(min(wait_s, _CLOSING_WAIT_S)))
                stack.callback(self._leave_list)
                self._files.clear_foreign_log()
            yield

    def _leave_list(self) -> None:
        """Let go, and remove the list if nobody else holds it."""
        self._let_go()
        with suppress(OSError), self._files.read_open_list() as file:
            if try_lock(file.fileno()):
                remove_file(self._files.open_list)

    def _let_go(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    # A connection that is collected closes itself, and the list must not outlive it.
    __del__ = _let_go


def _rename(path: str, new_path: str) -> None:
    if os.path.lexists(path):
        rename_path(path, new_path)


def _remove(path: str) -> None:
    with suppress(FileNotFoundError):
        remove_file(path)
