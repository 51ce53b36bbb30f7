"""A program in a job object, which is how Windows holds a process with all that it starts."""

import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast

import psutil
import win32api
import win32con
import win32job

assert sys.platform == "win32"

from lifeloop.system.windows.programs import start


class Job:
    """Its processes are killed when ours ends, however that comes about, unless it is released."""

    def __init__(self, arguments: Sequence[str], creationflags: int = 0, **options: Any) -> None:
        job = win32job.CreateJobObject(None, "")  # type: ignore[func-returns-value]
        self._job = cast(int, job)
        self._limit(win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)
        # Suspended, so that it starts nothing before it is in the job.
        self.root: subprocess.Popen[bytes] = start(
            arguments, creationflags=creationflags | win32con.CREATE_SUSPENDED, **options
        )
        with suppress(win32api.error):  # A sandbox may forbid it. The program runs all the same.
            rights = win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE
            process = win32api.OpenProcess(rights, False, self.root.pid)
            win32job.AssignProcessToJobObject(self._job, process)
        psutil.Process(self.root.pid).resume()

    def kill(self) -> None:
        win32job.TerminateJobObject(self._job, 1)
        self.root.kill()

    def release(self) -> None:
        """Let what is still running outlive us."""
        self._limit(0)

    def _limit(self, flags: int) -> None:
        kind = win32job.JobObjectExtendedLimitInformation
        limits = win32job.QueryInformationJobObject(self._job, kind)
        # A program that asks to leave the job, as a build's daemon may, would otherwise not start.
        limits["BasicLimitInformation"]["LimitFlags"] = (
            flags | win32job.JOB_OBJECT_LIMIT_BREAKAWAY_OK
        )
        win32job.SetInformationJobObject(self._job, kind, limits)
