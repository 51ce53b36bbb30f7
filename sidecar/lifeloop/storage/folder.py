"""An open folder, and the one atomic write.

Invariants: a name inside a folder is never followed if it is a symlink; and nothing is created in
a folder until that folder's own name is on disk, whichever process made it.
"""

import errno
import fcntl
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Self

from lifeloop.storage.locks import acquire, try_lock, unlock
from lifeloop.system.paths import is_link, join_path

TEMPORARY_PREFIX = ".lifeloop-tmp-"
# O_NONBLOCK: opening a pipe would otherwise wait for a writer.
_READ_FILE = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY


def sync(descriptor: int) -> None:
    """Wait until a file's bytes, or a folder's names, would survive a power loss."""
    if sys.platform == "darwin":
        # There, fsync leaves the data in the drive's cache. Some network disks lack the full kind.
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):
                raise
    os.fsync(descriptor)


def write_all(descriptor: int, data: bytes | memoryview) -> None:
    """Write every byte or raise. A nearly full disk takes a part, and fails only the next try."""
    view = memoryview(data)
    while view:
        view = view[os.write(descriptor, view) :]


@cache
def allow_open_files(count: int) -> None:
    """Raise this process's limit on open files, as far as it may. On macOS it starts at 256."""
    import resource  # Most commands never need it.

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = count if hard == resource.RLIM_INFINITY else min(count, hard)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


class NotAFile(OSError):
    """A folder, a pipe, a device or a symlink stands where a file should."""

    def __init__(self, path: str, mode: int) -> None:
        kinds = {stat.S_IFDIR: "folder", stat.S_IFLNK: "symlink", stat.S_IFIFO: "pipe"}
        found = kinds.get(stat.S_IFMT(mode), "special file")
        super().__init__(errno.EINVAL, f"Found a {found} where a file should be", path)


class Folder:
    """An open folder, to be used in a `with` block. `follow` lets its own path be a symlink.

    It works by descriptor, so if the folder is removed or swapped meanwhile, no other is touched.
    """

    def __init__(self, path: str, *, follow: bool = False) -> None:
        self.path = path
        flags = os.O_RDONLY | os.O_DIRECTORY
        if not follow:
            flags |= os.O_NOFOLLOW
        try:
            self.descriptor = os.open(path, flags)
        except OSError as error:
            if error.errno in (errno.ELOOP, errno.ENOTDIR) and is_link(path):
                raise NotADirectoryError(
                    errno.ENOTDIR, "Found a symlink where a folder should be", path
                ) from None
            raise

    @classmethod
    def make(cls, path: str, *, follow: bool = False) -> Self:
        """Open a folder, first creating it and its parents if need be."""
        with suppress(FileNotFoundError):
            return cls(path, follow=follow)
        with cls.make(os.path.dirname(path), follow=True) as parent, suppress(FileExistsError):
            parent.sync_own_name()
            os.mkdir(path, 0o700)
        return cls(path, follow=follow)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        os.close(self.descriptor)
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
        acquire(self.descriptor, self.path, wait_s, shared=shared)
        try:
            yield
        finally:
            unlock(self.descriptor)

    def sync(self) -> None:
        """Make the names in this folder durable."""
        sync(self.descriptor)

    def sync_own_name(self) -> None:
        """Make this folder's name in its parent durable."""
        # A parent that we may not read, as /home can be, is not one that we created anything in.
        with suppress(PermissionError), Folder(f"{self.path}/..", follow=True) as parent:
            parent.sync()

    def names(self) -> list[str]:
        return os.listdir(self.descriptor)

    def status(self, name: str) -> os.stat_result | None:
        """What has this name, without following a symlink; None if nothing does."""
        try:
            return os.lstat(name, dir_fd=self.descriptor)
        except FileNotFoundError:
            return None

    def still_has(self, name: str, descriptor: int) -> bool:
        """Whether `name` is the very file that `descriptor` has open."""
        status = self.status(name)
        return status is not None and os.path.samestat(status, os.fstat(descriptor))

    def open_file(self, name: str) -> tuple[int, int]:
        """Open a regular file to read, and give its descriptor and size."""
        try:
            descriptor = os.open(name, _READ_FILE, dir_fd=self.descriptor)
        except OSError as error:
            if error.errno == errno.ELOOP:
                raise NotAFile(f"{self.path}/{name}", stat.S_IFLNK) from None
            raise
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            os.close(descriptor)
            raise NotAFile(f"{self.path}/{name}", status.st_mode)
        return descriptor, status.st_size

    def remove(self, name: str) -> None:
        """Remove whatever has this name. The caller syncs."""
        status = self.status(name)
        if status is None:
            return
        if stat.S_ISDIR(status.st_mode):
            import shutil  # Rarely needed, and slow to import.

            shutil.rmtree(name, dir_fd=self.descriptor)
        else:
            with suppress(FileNotFoundError):
                os.unlink(name, dir_fd=self.descriptor)

    def move(self, name: str, target: "Folder") -> None:
        """Move a file to another folder, durably."""
        target.sync_own_name()
        os.rename(name, name, src_dir_fd=self.descriptor, dst_dir_fd=target.descriptor)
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
                if try_lock(descriptor):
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
        flags = os.O_RDWR | os.O_CREAT | os.O_EXCL
        self.descriptor = os.open(self._name, flags, 0o600, dir_fd=folder.descriptor)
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
        if sys.platform == "linux":
            os.posix_fadvise(self.descriptor, 0, 0, os.POSIX_FADV_DONTNEED)

    def sync(self) -> None:
        sync(self.descriptor)

    def publish(self, name: str) -> None:
        """Give the draft its real name, in one step that replaces any file of that name."""
        folder = self._folder.descriptor
        try:
            os.replace(self._name, name, src_dir_fd=folder, dst_dir_fd=folder)
        except IsADirectoryError:
            raise NotAFile(f"{self._folder.path}/{name}", stat.S_IFDIR) from None
        self._published = True
