"""An open folder, its lock, and the one atomic write.

Invariants: a name inside a folder is never followed if it is a symlink; and nothing is created in
a folder until that folder's own name is on disk, whichever process made it.
"""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Self

from lifeloop.core.clock import attempts
from lifeloop.system.files import OpenFolder, read_at, start_sync, status_of, sync, try_lock
from lifeloop.system.paths import join_path
from lifeloop_protocol.errors import StorageFailure

TEMPORARY_PREFIX = ".lifeloop-tmp-"


def write_all(descriptor: int, data: bytes | memoryview) -> None:
    """Write every byte or raise. A nearly full disk takes a part, and fails only the next try."""
    view = memoryview(data)
    while view:
        view = view[os.write(descriptor, view) :]


class Busy(StorageFailure):
    """Another process has a lock, and nothing else is wrong."""


class NotAFile(OSError):
    """A folder, a pipe, a device or a symlink stands where a file should."""

    def __init__(self, path: str, mode: int) -> None:
        kinds = {stat.S_IFDIR: "folder", stat.S_IFLNK: "symlink", stat.S_IFIFO: "pipe"}
        found = kinds.get(stat.S_IFMT(mode), "special file")
        super().__init__(errno.EINVAL, f"Found a {found} where a file should be", path)


class Folder(OpenFolder):
    """An open folder, to be used in a `with` block. `follow` lets its own path be a symlink."""

    @classmethod
    def make(cls, path: str, *, follow: bool = False) -> Self:
        """Open a folder, first creating it and its parents if need be."""
        parent_path, name = os.path.split(path.rstrip("/") or path)
        try:
            return cls(path, follow=follow)
        except FileNotFoundError:
            if not parent_path or not name:  # A drive that is not there.
                raise
        with cls.make(parent_path, follow=True) as parent, suppress(FileExistsError):
            parent.sync_own_name()
            parent.create_folder(name)
        return cls(path, follow=follow)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close()
        if error:
            self.place_error(error)

    def place_error(self, error: BaseException) -> None:
        """Give an error its whole path. Calls by descriptor report a bare name, or none."""
        if isinstance(error, OSError):
            name = error.filename if isinstance(error.filename, str) else ""
            error.filename = join_path(self.path, name) if name else self.path

    @contextmanager
    def lock(self, wait_s: float, *, shared: bool = False) -> Iterator[None]:
        """Hold the lock on the folder itself, waiting up to `wait_s` for it."""
        _wait_for_lock(lambda: self.try_lock(shared=shared), self.path, wait_s)
        try:
            yield
        finally:
            self.unlock()

    def sync_own_name(self) -> None:
        """Make this folder's name in its parent durable."""
        # A parent that we may not read, as /home can be, is not one that we created anything in.
        with suppress(PermissionError), Folder(f"{self.path}/..", follow=True) as parent:
            parent.sync()

    def is_in_place(self) -> bool:
        """Whether the path that this folder was opened by still leads to it."""
        status = status_of(self.path)
        return status is not None and os.path.samestat(status, self.own_status())

    def still_has(self, name: str, descriptor: int) -> bool:
        """Whether `name` is the very file that `descriptor` has open."""
        status = self.status(name)
        return status is not None and os.path.samestat(status, os.fstat(descriptor))

    def open_file(self, name: str) -> tuple[int, int]:
        """Open a regular file to read, and give its descriptor and size."""
        try:
            descriptor = self.open_to_read(name)
        except OSError as error:
            if error.errno == errno.ELOOP:
                raise NotAFile(f"{self.path}/{name}", stat.S_IFLNK) from None
            raise
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            os.close(descriptor)
            raise NotAFile(f"{self.path}/{name}", status.st_mode)
        return descriptor, status.st_size

    def open_and_read(self, name: str, length: int) -> tuple[int, int, bytes]:
        """As `open_file`, with the file's first bytes. If those are all, no status is needed."""
        descriptor = None
        try:
            descriptor = self.open_to_read(name)
            start = read_at(descriptor, length, 0)
            if len(start) < length:
                return descriptor, len(start), start
            return descriptor, os.fstat(descriptor).st_size, start
        except OSError:
            if descriptor is not None:
                os.close(descriptor)
            if (status := self.status(name)) and not stat.S_ISREG(status.st_mode):
                raise NotAFile(f"{self.path}/{name}", status.st_mode) from None
            raise

    def move(self, name: str, target: "Folder") -> None:
        """Move a file to another folder, durably."""
        target.sync_own_name()
        self.rename(name, target, name)
        target.sync()
        self.sync()

    def abandoned_drafts(self, names: list[str]) -> Iterator[tuple[str, int]]:
        """The name and size of each draft among `names` whose writer is dead.

        Each stays locked until the next is asked for, so the caller may safely remove it.
        """
        for name in names:
            if not name.startswith(TEMPORARY_PREFIX):
                continue
            try:
                descriptor, size = self.open_file(name)
            except (FileNotFoundError, NotAFile):
                continue
            try:
                # Shared, since NFS gives no other lock on a file that is open only for reading.
                if try_lock(descriptor, shared=True):
                    yield name, size
            finally:
                os.close(descriptor)


class Draft:
    """A file being written under a temporary name. Unless it is published, it leaves no trace.

    The order is write, `sync`, `publish`, and then the folder's `sync`. A draft is locked while
    its writer lives, which is how it is told from an abandoned one.
    """

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._name = TEMPORARY_PREFIX + os.urandom(8).hex()
        self._published = False
        self.descriptor = folder.create(self._name, exclusive=True)
        # If a cleaner got in first, it removes the name and `publish` raises FileNotFoundError.
        try_lock(self.descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if not self._published:
            with suppress(OSError):  # The error that brought us here is the one to report.
                self._folder.remove(self._name)
            os.close(self.descriptor)

    def empty(self) -> None:
        """Free the room of a draft that will never be published."""
        with suppress(OSError):
            os.ftruncate(self.descriptor, 0)

    def write(self, data: bytes | memoryview) -> None:
        write_all(self.descriptor, data)

    def start_sync(self) -> None:
        """Have the disk begin on the draft without waiting, so that `sync` finds less to do."""
        start_sync(self.descriptor)

    def sync(self) -> None:
        sync(self.descriptor)

    def publish(self, name: str) -> None:
        """Give the draft its real name, in one step that replaces any file of that name."""
        try:
            self._folder.rename(self._name, self._folder, name)
        except IsADirectoryError:
            raise NotAFile(f"{self._folder.path}/{name}", stat.S_IFDIR) from None
        self._published = True
        os.close(self.descriptor)  # Now, since on Windows nobody could replace it until then.


# Waiting for a lock, which the system releases when its holder dies.
#
# A lock belongs to an open file or folder, so each holder opens its own, and closing it unlocks.


def acquire(descriptor: int, path: str, wait_s: float) -> None:
    """Take a file's lock, or fail after `wait_s`."""
    _wait_for_lock(lambda: try_lock(descriptor), path, wait_s)


def _wait_for_lock(try_once: Callable[[], bool], path: str, wait_s: float) -> None:
    """The wait has an end, since a stopped holder would keep its lock for ever."""
    for _ in attempts(wait_s):
        if try_once():
            return
    raise Busy(
        f"Another process held the lock on {path} for {wait_s:g} s; it may be stopped or stuck"
    )
