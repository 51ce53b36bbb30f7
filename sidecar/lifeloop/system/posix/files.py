"""Files on Linux and macOS. A folder works by descriptor, and the one lock is `flock`."""

import errno
import fcntl
import os
import resource
import stat
import sys
from contextlib import suppress
from functools import cache

assert sys.platform != "win32"

if sys.platform == "linux":
    from os import getxattr, setxattr
else:
    from xattr import getxattr, setxattr  # type: ignore[import-not-found]

# O_NONBLOCK: opening a pipe would otherwise wait for a writer.
_READ_FILE = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
_FOLLOW_FOLDER = os.O_RDONLY | os.O_DIRECTORY
_OPEN_FOLDER = _FOLLOW_FOLDER | os.O_NOFOLLOW
_GET_GENERATION = 0x80087601  # Linux's FS_IOC_GETVERSION

# (descriptor, length, position): reads without moving the file's own position.
read_at = os.pread
# (path, new_path): replaces any file there, in one step.
rename_path = os.replace
remove_file = os.unlink


class OpenFolder:
    """The operations on one folder. A name in it is never followed if it is a link.

    If the folder is removed meanwhile, it reads as empty, and nothing can be created in it.
    """

    def __init__(self, path: str, *, follow: bool = False) -> None:
        self.path = path
        try:
            self._descriptor = os.open(path, _FOLLOW_FOLDER if follow else _OPEN_FOLDER)
        except OSError as error:
            if error.errno in (errno.ELOOP, errno.ENOTDIR) and os.path.islink(path):
                raise NotADirectoryError(
                    errno.ENOTDIR, "Found a symlink where a folder should be", path
                ) from None
            raise

    def close(self) -> None:
        """This also releases the folder's lock."""
        os.close(self._descriptor)

    def try_lock(self, *, shared: bool = False) -> bool:
        """Take the lock on the folder itself if it is free, without waiting."""
        return try_lock(self._descriptor, shared=shared)

    def unlock(self) -> None:
        unlock(self._descriptor)

    def sync(self) -> None:
        """Make the names in this folder durable."""
        sync(self._descriptor)

    def own_status(self) -> os.stat_result:
        return os.fstat(self._descriptor)

    def names(self) -> list[str]:
        return os.listdir(self._descriptor)

    def status(self, name: str) -> os.stat_result | None:
        """What has this name; None if nothing does."""
        try:
            return os.lstat(name, dir_fd=self._descriptor)
        except FileNotFoundError:
            return None

    def open_to_read(self, name: str) -> int:
        """Open whatever has this name, without waiting. A link raises ELOOP."""
        return os.open(name, _READ_FILE, dir_fd=self._descriptor)

    def create(self, name: str, *, exclusive: bool) -> int:
        """Open a private file to read and write. If `exclusive`, it must be new."""
        flags = os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW | (os.O_EXCL if exclusive else 0)
        return os.open(name, flags, 0o600, dir_fd=self._descriptor)

    def create_folder(self, name: str) -> None:
        os.mkdir(name, 0o700, dir_fd=self._descriptor)

    def rename(self, name: str, target: "OpenFolder", new_name: str) -> None:
        """Move a file in one step, replacing any file of the new name. The caller syncs."""
        os.replace(name, new_name, src_dir_fd=self._descriptor, dst_dir_fd=target._descriptor)

    def remove(self, name: str) -> None:
        """Remove whatever has this name. The caller syncs."""
        status = self.status(name)
        if status and stat.S_ISDIR(status.st_mode):
            import shutil  # Rarely needed, and slow to import.

            shutil.rmtree(name, dir_fd=self._descriptor)
        elif status:
            with suppress(FileNotFoundError):
                os.unlink(name, dir_fd=self._descriptor)

    def remove_itself(self) -> None:
        """Raises unless the folder is empty."""
        os.rmdir(self.path)

    def hold(self, name: str) -> int | None:
        """A descriptor that puts off the freeing of a file which is about to be replaced."""
        if sys.platform == "linux":
            with suppress(OSError):
                return os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=self._descriptor)
        return None


def open_path(path: str, flags: int) -> int:
    """As `os.open`, for a private file that may be removed while it is open."""
    return os.open(path, flags, 0o600)


def status_of(path: str) -> os.stat_result | None:
    """What is at a path, without following a link; None if nothing can be found there."""
    try:
        return os.lstat(path)
    except OSError:
        return None


def folder_id(path: str) -> str | None:
    """What a folder keeps when renamed, and no later one gets. None if the disk cannot say."""
    with suppress(OSError):
        descriptor = os.open(path, _FOLLOW_FOLDER)
        try:
            # An inode's number alone is soon given out again.
            status = os.fstat(descriptor)
            if sys.platform == "linux":
                birth = int.from_bytes(fcntl.ioctl(descriptor, _GET_GENERATION, bytes(8)), "little")
            else:
                birth = int(getattr(status, "st_birthtime", 0) * 1e6)
            return f"{status.st_ino} {birth}" if birth else None
        finally:
            os.close(descriptor)
    return None


def file_system_of(path: str) -> str:
    """The kind of file system that a path is on, such as `nfs4`, as far as the system says."""
    real, kind = os.path.realpath(path) + "/", "unnamed"
    with suppress(OSError), open("/proc/self/mounts", errors="replace") as table:
        mounts = (line.split()[1:3] for line in table)
        for folder, mounted in sorted(mounts, key=lambda mount: len(mount[0])):
            if real.startswith(folder.replace("\\040", " ").rstrip("/") + "/"):
                kind = mounted
    return kind


def name_on_disk(folder: str, name: str) -> str | None:
    """The spelling of the file that a disk which ignores case takes this name for."""
    names = os.listdir(folder)
    twins = (other for other in names if other.lower() == name.lower())
    return name if name in names else next(twins, None)


def is_safe_name(name: str) -> bool:
    """Whether a file can have this name, and it stands for no device and no other name."""
    return True


def copy_mode(status: os.stat_result, descriptor: int) -> None:
    """Give a file the permissions of the one that it will replace."""
    os.fchmod(descriptor, stat.S_IMODE(status.st_mode))


def start_sync(descriptor: int) -> None:
    """Have the disk begin on a file without waiting, so that `sync` finds less to do."""
    if sys.platform == "linux":
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


def sync(descriptor: int) -> None:
    """Wait until a file's bytes would survive a power loss."""
    if sys.platform == "darwin":
        # There, fsync leaves the data in the drive's cache. Some network disks lack the full kind.
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):
                raise
    os.fsync(descriptor)


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    """Lock a file if it is free, until this descriptor is closed or its holder dies."""
    kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def unlock(descriptor: int) -> None:
    fcntl.flock(descriptor, fcntl.LOCK_UN)


def read_attribute(descriptor: int, name: str) -> bytes | None:
    """An extended attribute. None if the file has no such one, or the disk has none at all."""
    try:
        return getxattr(descriptor, name)  # type: ignore[no-any-return, unused-ignore]
    except OSError:
        return None


def write_attribute(descriptor: int, name: str, value: bytes) -> None:
    """Set an extended attribute, if the disk can hold it. The file's next sync makes it durable."""
    with suppress(OSError):
        setxattr(descriptor, name, value)


@cache
def allow_open_files(count: int) -> int:
    """Raise the limit on open files towards `count`, and say how many of those are allowed."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = count if hard == resource.RLIM_INFINITY else min(count, hard)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return wanted
