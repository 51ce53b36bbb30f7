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
from contextlib import contextmanager, suppress
from itertools import count
from typing import BinaryIO, NamedTuple

import msgspec

from lifeloop.storage.files import copy_file
from lifeloop.storage.folder import Folder, acquire
from lifeloop.storage.sql.transaction import DamagedDatabase
from lifeloop.system.files import open_path, remove_file, rename_path, status_of, try_lock, unlock
from lifeloop_protocol.errors import StorageFailure

# SQLite's smallest page. It would take a file of no bytes, or of one, for a new database.
_MIN_DATABASE_BYTES = 512
# How SQLite's log begins, and the length of its header, which changes when the log starts over.
_LOG_MAGIC = b"\x37\x7f\x06"
_LOG_HEADER_BYTES = 32


class Inodes(NamedTuple):
    """Which files a database's names give. None where there is no file."""

    database: int | None
    log: int | None
    log_index: int | None


class LogState(NamedTuple):
    header: bytes
    size: int


NO_LOG = LogState(b"", 0)


def _status(path: str) -> os.stat_result | None:
    """Being unable to look is an error, and not a None."""
    try:
        return os.stat(path)
    except FileNotFoundError:
        return None


def inode_of(path: str) -> int | None:
    status = _status(path)
    return status.st_ino if status else None


class DatabaseFiles:
    """A database's path, and those of the files beside it."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.folder, self._name = os.path.split(path)
        self.log = f"{path}-wal"
        self.log_index = f"{path}-shm"
        self.write_lock = f"{path}-lock"
        self.open_list = f"{path}-open"
        self.new_loss = f"{path}-lost"
        # Named apart, so that whoever removes the log with `rm work.db-*` leaves this.
        self.mark = f"{self.folder}/.{self._name.removesuffix('.db')}.mark"

    def exists(self) -> bool:
        return _status(self.path) is not None

    def inodes(self) -> Inodes:
        """A database that has been cut to nothing counts as gone."""
        status = _status(self.path)
        database = status.st_ino if status and status.st_size >= _MIN_DATABASE_BYTES else None
        return Inodes(database, inode_of(self.log), inode_of(self.log_index))

    def beside(self, ending: str) -> list[str]:
        """The paths that are the database's, followed by what matches this pattern."""
        with suppress(OSError):
            matches = re.compile(re.escape(self._name) + ending).fullmatch
            names = sorted(filter(matches, os.listdir(self.folder)))
            return [f"{self.folder}/{name}" for name in names]
        return []

    def stray_logs(self) -> list[str]:
        """The logs, not empty, of databases that lost this name while they were in use."""
        logs = self.beside(r"\.replaced-\d+-wal")
        return [path for path in logs if (status := status_of(path)) and status.st_size]

    def unused_name(self, reason: str) -> str:
        """A path beside the database to keep it under, such as `work.db.damaged-1`."""
        paths = (f"{self.path}.{reason}-{number}" for number in count(1))
        endings = ("", "-wal", ".txt")
        return next(path for path in paths if not any(os.path.lexists(path + e) for e in endings))

    def refuse_if_emptied(self) -> None:
        size = os.stat(self.path).st_size
        if size < _MIN_DATABASE_BYTES:
            raise DamagedDatabase(f"The database has been cut to {size} bytes: {self.path}")

    def checked_log(self, before: LogState = NO_LOG) -> LogState:
        """The log as it is now. Raises if it has bytes and is no log, or was cut since `before`."""
        try:
            with open(open_path(self.log, os.O_RDONLY), "rb", buffering=0) as log:
                now = LogState(log.read(_LOG_HEADER_BYTES), log.seek(0, os.SEEK_END))
        except FileNotFoundError:
            return NO_LOG
        is_cut = now.header == before.header and now.size < before.size
        if is_cut or (now.header and not now.header.startswith(_LOG_MAGIC)):
            reason = f"The log of the latest writes was cut or overwritten: {self.log}"
            raise DamagedDatabase(reason)
        return now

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

    @contextmanager
    def turn(self, wait_s: float) -> Iterator[Folder]:
        """Keep every other process and thread from opening or closing a database here.

        All the methods below are for use in a turn.
        """
        with Folder(self.folder, follow=True) as folder, folder.lock(wait_s):
            yield folder

    def join_open_list(self, descriptor: int, inodes: Inodes) -> None:
        """List the files that a connection has opened, for as long as it keeps the descriptor."""
        if try_lock(descriptor):
            os.ftruncate(descriptor, 0)
            unlock(descriptor)
        try_lock(descriptor, shared=True)
        os.write(descriptor, msgspec.json.encode(inodes))

    def remove_unheld_list(self) -> None:
        with suppress(OSError), self._read_open_list() as file:
            if try_lock(file.fileno()):
                remove_file(self.open_list)

    def _read_open_list(self) -> BinaryIO:
        """It is open for writing too, as the write lock is, unless we may only read."""
        may_write = os.access(self.open_list, os.W_OK)
        return open(open_path(self.open_list, os.O_RDWR if may_write else os.O_RDONLY), "rb")

    def _held_open(self) -> Inodes | None:
        """The files that connections have open under these names, if any has."""
        with suppress(FileNotFoundError, msgspec.DecodeError), self._read_open_list() as file:
            if not try_lock(file.fileno()):
                return msgspec.json.decode(file.read(), type=Inodes)
        return None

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

    def clear_foreign_log(self) -> None:
        """If the database was replaced while open, take away its log."""
        held = self._held_open()
        if held is None or held.database == inode_of(self.path):
            return
        if held.log == inode_of(self.log):
            self.keep_log_aside()
        if held.log_index == inode_of(self.log_index):
            _remove(self.log_index)
        _remove(self.open_list)

    def keep_log_aside(self) -> None:
        if os.path.lexists(self.log):
            rename_path(self.log, f"{self.unused_name('replaced')}-wal")

    def drop_log(self) -> None:
        """Call this once the log is kept aside, or the file holds all that it does."""
        for path in (self.log, self.log_index, self.open_list):
            _remove(path)

    def keep_copy(self) -> str:
        """Give the database and its log second names, and say which."""
        kept_path = self.unused_name("damaged")
        for path, kept in ((self.path, kept_path), (self.log, f"{kept_path}-wal")):
            try:
                os.link(path, kept)
            except FileNotFoundError:
                continue
            except OSError:  # This disk has no links.
                copy_file(path, kept)
        return kept_path


def _remove(path: str) -> None:
    with suppress(FileNotFoundError):
        remove_file(path)
