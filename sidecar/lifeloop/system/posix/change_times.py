"""Change times from `stat`, as `system.change_times` says."""

import os
from collections.abc import Callable, Iterable

status_of = os.lstat


def changed_at_ns(path: str | bytes) -> int:
    return os.lstat(path).st_ctime_ns


def change_times(folder: str, paths: Iterable[bytes]) -> dict[bytes, float | None]:
    times: dict[bytes, float | None] = {}
    top = os.open(folder, os.O_RDONLY)
    try:
        for path in paths:
            try:
                times[path] = os.lstat(path, dir_fd=top).st_ctime
            except (FileNotFoundError, NotADirectoryError):
                times[path] = None
    finally:
        os.close(top)
    return times


def unseen_by_git(folder: str, tracked: Callable[[], list[bytes]]) -> list[bytes]:
    """Git compares change times itself."""
    return []
