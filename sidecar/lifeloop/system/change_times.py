"""When a file last changed, by a stamp that ordinary programs do not set back.

That is `st_ctime` on POSIX. On Windows `st_ctime` is the file's creation, so NTFS is asked.
No function here follows a link.

- `status_of` is `os.lstat`, for a path of any length.
- `changed_at_ns` is one file's change time. It raises as `os.lstat` does.
- `change_times` gives that of each path under a folder, in seconds, or None for a missing one.
- `unseen_by_git` picks, among tracked paths, those whose change git may have missed.
"""

import sys

if sys.platform == "win32":
    from lifeloop.system.windows.change_times import (
        change_times,
        changed_at_ns,
        status_of,
        unseen_by_git,
    )
else:
    from lifeloop.system.posix.change_times import (
        change_times,
        changed_at_ns,
        status_of,
        unseen_by_git,
    )

__all__ = ["change_times", "changed_at_ns", "status_of", "unseen_by_git"]
