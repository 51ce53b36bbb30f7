"""Change times from NTFS, as `system.change_times` says.

Python's `stat` does not give them, and pywin32 rounds them to milliseconds.
"""

import ctypes
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from ctypes.wintypes import DWORD, HANDLE, LPCWSTR, LPVOID

assert sys.platform == "win32"

from lifeloop.system.windows.paths import for_the_system

_READ_ATTRIBUTES, _SHARE_ALL, _OPEN_EXISTING = 0x80, 7, 3
_FOLDERS_TOO, _NOT_FOLLOWING = 0x02000000, 0x00200000
_NO_HANDLE = HANDLE(-1).value
_BASIC_INFO = 0
# Git's index may hold names that no file can have here, such as `a?b`.
_INVALID_NAME = 123
# Windows counts ticks of 100 ns from the year 1601.
_TICK_NS, _TICKS_BEFORE_1970 = 100, 116_444_736 * 10**9

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateFileW.argtypes = (LPCWSTR, DWORD, DWORD, LPVOID, DWORD, DWORD, HANDLE)
_kernel.CreateFileW.restype = HANDLE
_kernel.GetFileInformationByHandleEx.argtypes = (HANDLE, ctypes.c_int, LPVOID, DWORD)
_kernel.CloseHandle.argtypes = (HANDLE,)


class _Stamps(ctypes.Structure):
    """FILE_BASIC_INFO."""

    _fields_ = (
        ("created", ctypes.c_int64),
        ("read", ctypes.c_int64),
        ("written", ctypes.c_int64),
        ("changed", ctypes.c_int64),
        ("attributes", DWORD),
    )


def _stamps_of(path: str | bytes) -> _Stamps:
    name, flags = for_the_system(os.fsdecode(path)), _FOLDERS_TOO | _NOT_FOLLOWING
    handle = _kernel.CreateFileW(
        name, _READ_ATTRIBUTES, _SHARE_ALL, None, _OPEN_EXISTING, flags, None
    )
    if handle == _NO_HANDLE:
        code = ctypes.get_last_error()
        raise FileNotFoundError(name) if code == _INVALID_NAME else ctypes.WinError(code)
    try:
        stamps = _Stamps()
        if not _kernel.GetFileInformationByHandleEx(
            handle, _BASIC_INFO, ctypes.byref(stamps), ctypes.sizeof(stamps)
        ):
            raise ctypes.WinError(ctypes.get_last_error())
        return stamps
    finally:
        _kernel.CloseHandle(handle)


def status_of(path: str | bytes) -> os.stat_result:
    try:
        return os.lstat(for_the_system(os.fsdecode(path)))
    except OSError as error:
        if error.winerror == _INVALID_NAME:
            raise FileNotFoundError(path) from None
        raise


def changed_at_ns(path: str | bytes) -> int:
    stamps = _stamps_of(path)
    # FAT keeps no change time, and a copy may inherit its source's.
    ticks: int = max(stamps.changed or stamps.written, stamps.created)
    return (ticks - _TICKS_BEFORE_1970) * _TICK_NS


def change_times(folder: str, paths: Iterable[bytes]) -> dict[bytes, float | None]:
    times: dict[bytes, float | None] = dict.fromkeys(paths)
    for path in times:
        with suppress(FileNotFoundError, NotADirectoryError):
            times[path] = changed_at_ns(f"{folder}/{os.fsdecode(path)}") / 1e9
    return times


def unseen_by_git(folder: str, tracked: Callable[[], list[bytes]]) -> list[bytes]:
    """Git for Windows goes by size and time of writing, which a program may have set back."""
    suspects = []
    for path in tracked():
        with suppress(FileNotFoundError, NotADirectoryError):
            stamps = _stamps_of(f"{folder}/{os.fsdecode(path)}")
            if stamps.changed > stamps.written:
                suspects.append(path)
    return suspects
