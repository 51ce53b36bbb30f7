"""Ages out the small files that the state folder keeps for each session and project.

Whoever adds to such a folder sweeps it, at most once a day, so none grows for ever and no job has
to be scheduled. A file's age is the time since it was written or `renew`ed. Nothing is synced: a
removal that a crash undoes is made again.
"""

import os
from collections.abc import Callable
from contextlib import suppress

from lifeloop.core.context import Context
from lifeloop.storage.folder import Folder

DAY_S = 24 * 3600
KEEP_S = 90 * DAY_S
# So that a backlog never holds up a hook. The next sweep, which is then due at once, goes on.
MAX_REMOVALS = 500


def renew(path: str) -> None:
    """Mark a file as still in use."""
    with suppress(OSError):
        os.utime(path)


def sweep(
    context: Context, folder_name: str, is_needed: Callable[[str], bool] = lambda path: False
) -> None:
    """Remove what is old, and not needed, from one folder of the state folder. It never fails."""
    path = f"{context.settings.state_dir}/{folder_name}"
    # Its time is that of the last whole sweep.
    marker = f"{path}/.swept"
    now_s = context.clock()
    with suppress(OSError):
        if abs(now_s - os.path.getmtime(marker)) < DAY_S:
            return
    with suppress(OSError), Folder(path, follow=True) as folder:
        removals = 0
        for name in folder.names():
            status = folder.status(name)
            if status and now_s - status.st_mtime > KEEP_S and not is_needed(f"{path}/{name}"):
                with suppress(OSError):  # One that cannot go must not keep the others.
                    folder.remove(name)
                    removals += 1
            if removals == MAX_REMOVALS:
                return
        os.close(folder.create(".swept", exclusive=False))
        os.utime(marker, (now_s, now_s))
