"""Files on Windows, where they differ from those of `posix.files`.

- A folder works by path, in the form that Windows takes as it is, at any length.
- Our files are opened so that others may still rename or delete them. Other programs' often are
  not, and a file that is open at all cannot be replaced, so those steps are tried until a deadline.
- A folder cannot be locked. Its lock is a file inside it that only one holder can open, and that
  Windows deletes on closing, even if the holder was killed. It is never shared.
"""

import errno
import msvcrt
import os
import re
import stat
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

assert sys.platform == "win32"

import pywintypes
import win32api
import win32con
import win32file
import winerror

from lifeloop.system.windows.paths import for_the_system, leads_elsewhere

T = TypeVar("T")

BUSY_WAIT_S = 5
# Opening a file that is being deleted is "denied" too, but only for a moment.
_DENIED_WAIT_S = 0.1
_KEPT_OPEN = f"Another program kept it open for {BUSY_WAIT_S} s, or it may not be changed"
_FOLDER_LOCK = ".lifeloop-lock"
_SHARE_ALL = win32file.FILE_SHARE_READ | win32file.FILE_SHARE_WRITE | win32file.FILE_SHARE_DELETE
# A locked byte cannot be read, so ours lies far past the end of any file.
_LOCKED_BYTE_HIGH = 2**30
# Devices, even with an extension; names that lose their end; and what no name may hold.
_UNSAFE_NAME = re.compile(
    r"\A(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|\Z)"
    r"|[. ]\Z|[<>:\"/\\|?*\x00-\x1f]",
    re.IGNORECASE,
)
_moving_a_position = threading.Lock()

sync = os.fsync


def _call(path: str, function: Callable[..., T], *arguments: Any) -> T:
    """Call a function, with pywin32's error raised as Python's own."""
    try:
        return function(*arguments)
    except pywintypes.error as error:
        raise OSError(None, error.strerror, path, error.winerror) from None


def _patiently(
    path: str, function: Callable[..., T], *arguments: Any, denied_wait_s: float = BUSY_WAIT_S
) -> T:
    """As `_call`, tried again while a reader or a virus scanner has the file open."""
    waits_s = {
        winerror.ERROR_SHARING_VIOLATION: BUSY_WAIT_S,
        winerror.ERROR_ACCESS_DENIED: denied_wait_s,
    }
    started = time.monotonic()
    while True:
        try:
            return _call(path, function, *arguments)
        except PermissionError as error:
            waited_s = time.monotonic() - started
            if waited_s >= waits_s.get(error.winerror, 0):
                if waited_s >= BUSY_WAIT_S:
                    error.strerror = _KEPT_OPEN
                error.filename = path
                raise
            time.sleep(min(0.001 + waited_s / 4, 0.05))


def _open(native_path: str, flags: int, attributes: int = 0, share: int = _SHARE_ALL) -> int:
    may_write = flags & (os.O_WRONLY | os.O_RDWR)
    access = win32file.GENERIC_READ | (win32file.GENERIC_WRITE if may_write else 0)
    disposition = win32file.OPEN_EXISTING
    if flags & os.O_CREAT:
        disposition = win32file.CREATE_NEW if flags & os.O_EXCL else win32file.OPEN_ALWAYS
    create_file: Any = win32file.CreateFileW  # Its stub has the wrong types.
    handle = create_file(native_path, access, share, None, disposition, attributes, None)
    return msvcrt.open_osfhandle(handle.Detach(), os.O_NOINHERIT)


def _replace(native_path: str, new_native_path: str) -> None:
    flags = win32file.MOVEFILE_REPLACE_EXISTING | win32file.MOVEFILE_WRITE_THROUGH
    win32file.MoveFileExW(native_path, new_native_path, flags)


def _lstat(native_path: str) -> os.stat_result:
    """A junction is given the mode of a symlink, so that nobody takes it for a folder."""
    status = os.lstat(native_path)
    return os.stat_result((stat.S_IFLNK, *status[1:])) if leads_elsewhere(status) else status


class OpenFolder:
    def __init__(self, path: str, *, follow: bool = False) -> None:
        self.path = path
        self._lock: int | None = None
        self._is_gone = False
        name = os.path.basename(path)
        if name not in ("", ".", "..") and not is_safe_name(name):
            raise FileNotFoundError(errno.ENOENT, "Windows allows no such name", path)
        self._native = for_the_system(path).rstrip("\\")
        look = os.stat if follow else _lstat
        # With its last backslash, a drive is its top folder and not the device.
        itself = f"{self._native}\\" if self._native.endswith(":") else self._native
        self._status = _patiently(path, look, itself, denied_wait_s=_DENIED_WAIT_S)
        if stat.S_ISLNK(self._status.st_mode):
            raise NotADirectoryError(
                errno.ENOTDIR, "Found a symlink where a folder should be", path
            )
        if not stat.S_ISDIR(self._status.st_mode):
            raise NotADirectoryError(errno.ENOTDIR, "Not a directory", path)

    def _at(self, name: str) -> str:
        if self._is_gone:
            raise FileNotFoundError(errno.ENOENT, "The folder was removed", name)
        if not is_safe_name(name):
            raise FileNotFoundError(errno.ENOENT, "Windows allows no such name", name)
        return f"{self._native}\\{name}"

    def close(self) -> None:
        self.unlock()

    def try_lock(self, *, shared: bool = False) -> bool:
        try:
            self._lock = _patiently(_FOLDER_LOCK, self._open_lock)
        except FileNotFoundError:
            self._is_gone = True  # Another folder may take its name, and is not ours to change.
            return True
        return self._lock is not None

    def _open_lock(self) -> int | None:
        passing = win32file.FILE_FLAG_DELETE_ON_CLOSE | win32file.FILE_ATTRIBUTE_TEMPORARY
        try:
            return _open(self._at(_FOLDER_LOCK), os.O_CREAT, passing, share=0)
        except pywintypes.error as error:
            if error.winerror != winerror.ERROR_SHARING_VIOLATION:
                raise
            return None

    def unlock(self) -> None:
        if self._lock is not None:
            lock, self._lock = self._lock, None
            os.close(lock)

    def sync(self) -> None:
        """NTFS can flush a folder that we may write. Elsewhere the rename's own flush must do."""
        try:
            descriptor = _open(f"{self._native}\\", os.O_RDWR, win32file.FILE_FLAG_BACKUP_SEMANTICS)
        except pywintypes.error:
            return
        try:
            _call(self.path, win32file.FlushFileBuffers, msvcrt.get_osfhandle(descriptor))
        except OSError as error:
            cannot = winerror.ERROR_INVALID_FUNCTION, winerror.ERROR_NOT_SUPPORTED
            if error.winerror not in (*cannot, winerror.ERROR_ACCESS_DENIED):
                raise
        finally:
            os.close(descriptor)

    def own_status(self) -> os.stat_result:
        return self._status

    def names(self) -> list[str]:
        with suppress(FileNotFoundError):
            if not self._is_gone:
                return [name for name in os.listdir(f"{self._native}\\") if name != _FOLDER_LOCK]
        return []

    def status(self, name: str) -> os.stat_result | None:
        try:
            return _patiently(name, _lstat, self._at(name), denied_wait_s=_DENIED_WAIT_S)
        except FileNotFoundError:
            return None

    def open_to_read(self, name: str) -> int:
        status = self.status(name)
        if status and stat.S_ISLNK(status.st_mode):
            raise OSError(errno.ELOOP, "It is a link", name)
        even_a_folder = win32file.FILE_FLAG_BACKUP_SEMANTICS
        return _patiently(
            name, _open, self._at(name), os.O_RDONLY, even_a_folder, denied_wait_s=_DENIED_WAIT_S
        )

    def create(self, name: str, *, exclusive: bool) -> int:
        flags = os.O_RDWR | os.O_CREAT | (os.O_EXCL if exclusive else 0)
        return _patiently(name, _open, self._at(name), flags)

    def create_folder(self, name: str) -> None:
        _patiently(name, os.mkdir, self._at(name), 0o700)

    def rename(self, name: str, target: "OpenFolder", new_name: str) -> None:
        status = target.status(new_name)
        if status and stat.S_ISDIR(status.st_mode):
            raise IsADirectoryError(errno.EISDIR, "Is a directory", new_name)
        _patiently(new_name, _replace, self._at(name), target._at(new_name))

    def remove(self, name: str) -> None:
        status = self.status(name)
        with suppress(FileNotFoundError):
            if status and stat.S_ISDIR(status.st_mode):
                import shutil  # Rarely needed, and slow to import.

                _patiently(name, shutil.rmtree, self._at(name))
            elif status:
                _patiently(name, os.unlink, self._at(name))

    def remove_itself(self) -> None:
        _patiently(self.path, os.rmdir, self._native)

    def hold(self, name: str) -> int | None:
        """Holding a file here would keep it from being replaced."""
        return None


def open_path(path: str, flags: int) -> int:
    return _patiently(path, _open, for_the_system(path), flags, denied_wait_s=_DENIED_WAIT_S)


def rename_path(path: str, new_path: str) -> None:
    _patiently(path, _replace, for_the_system(path), for_the_system(new_path))


def remove_file(path: str) -> None:
    _patiently(path, os.unlink, for_the_system(path))


def status_of(path: str) -> os.stat_result | None:
    with suppress(OSError):
        if is_safe_name(os.path.basename(path)):
            return _lstat(for_the_system(path))
    return None


def folder_id(path: str) -> str | None:
    with suppress(OSError):
        status = os.stat(path)
        born_ns = getattr(status, "st_birthtime_ns", status.st_ctime_ns)
        return f"{status.st_ino} {born_ns}" if status.st_ino else None
    return None


def file_system_of(path: str) -> str:
    with suppress(pywintypes.error):
        return str(win32api.GetVolumeInformation(win32file.GetVolumePathName(path))[4])
    return "unnamed"


def name_on_disk(folder: str, name: str) -> str | None:
    """Windows looks it up, so the cost does not grow with the folder."""
    with suppress(FileNotFoundError):
        for found in _call(folder, win32file.FindFilesW, f"{for_the_system(folder)}\\{name}"):
            return str(found[8])
    return None


def is_safe_name(name: str) -> bool:
    return not _UNSAFE_NAME.search(name)


def read_at(descriptor: int, length: int, position: int) -> bytes:
    with _moving_a_position:
        before = os.lseek(descriptor, 0, os.SEEK_CUR)
        try:
            os.lseek(descriptor, position, os.SEEK_SET)
            return os.read(descriptor, length)
        finally:
            os.lseek(descriptor, before, os.SEEK_SET)


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    kind = win32con.LOCKFILE_FAIL_IMMEDIATELY | (0 if shared else win32con.LOCKFILE_EXCLUSIVE_LOCK)
    try:
        _call(
            "", win32file.LockFileEx, msvcrt.get_osfhandle(descriptor), kind, 1, 0, _locked_byte()
        )
    except OSError as error:
        if error.winerror != winerror.ERROR_LOCK_VIOLATION:
            raise
        return False
    return True


def unlock(descriptor: int) -> None:
    _call("", win32file.UnlockFileEx, msvcrt.get_osfhandle(descriptor), 1, 0, _locked_byte())


def _locked_byte() -> Any:
    place = pywintypes.OVERLAPPED()
    place.OffsetHigh = _LOCKED_BYTE_HIGH
    return place


def copy_mode(status: os.stat_result, descriptor: int) -> None:
    """A file takes its permissions from its folder."""


def start_sync(descriptor: int) -> None:
    """Windows has no way to ask for this."""


def read_attribute(descriptor: int, name: str) -> bytes | None:
    """Windows has no extended attributes that an ordinary program can use."""
    return None


def write_attribute(descriptor: int, name: str, value: bytes) -> None:
    """See `read_attribute`."""


def allow_open_files(count: int) -> int:
    """The C runtime already allows 8,192."""
    return min(count, 8192)
