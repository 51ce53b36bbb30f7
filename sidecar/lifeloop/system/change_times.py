"""When a file last changed, by a stamp that ordinary programs do not set back.

That is `st_ctime` on POSIX. On Windows `st_ctime` is the file's creation, so NTFS is asked.
No function here follows a link.

- `status_of` is `os.lstat`, for a path of any length.
- `changed_at_ns` is one file's change time. It raises as `os.lstat` does.
- `change_times` gives that of each path under a folder, in seconds, or None for a missing one.
- `unseen_by_git` picks, among tracked paths, those whose change git may have missed.
"""

import os
import sys
from collections.abc import Callable, Iterable

if sys.platform == "win32":
    from lifeloop.system.windows.change_times import *  # noqa: F403
else:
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
