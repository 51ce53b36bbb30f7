"""Starting programs, as `system.processes` describes it."""

import os
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

assert sys.platform == "win32"

from lifeloop.system.windows.programs import start


def start_unseen(arguments: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    return start(arguments, creationflags=_without_window(), **options)


def start_apart(arguments: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    return start(arguments, creationflags=_apart(), **options)


class ProcessTree:
    def __init__(self, arguments: Sequence[str], **options: Any) -> None:
        from lifeloop.system.windows.jobs import Job  # Slow to load, and a hook never needs it.

        self._job = Job(arguments, _apart(), **options)
        self.root = self._job.root

    def kill(self) -> None:
        self._job.kill()


def _apart() -> int:
    return subprocess.CREATE_NEW_PROCESS_GROUP | _without_window()


def _without_window() -> int:
    """A child shares our console. If we have none it gets its own, which must not show."""
    try:
        os.close(os.open("CONOUT$", os.O_WRONLY))
    except OSError:
        return subprocess.CREATE_NO_WINDOW
    return 0
