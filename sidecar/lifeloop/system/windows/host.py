"""The process that started us.

Our parent's id never changes, and may be given to another process, so `psutil` tells processes by
their start times too. And the parent may be a launcher: `lifeloop.exe` starts a virtual
environment's `python.exe`, which starts the real one. The host is the first process above those. To
it, the launcher is the sidecar, so the end of any of them counts.
"""

import os
import sys
from contextlib import suppress

import psutil
import win32api
import win32con
import win32process

assert sys.platform == "win32"

_LAUNCHERS = {"lifeloop.exe", "py.exe", "pyw.exe"}


class Host:
    def __init__(self) -> None:
        self._watched: list[psutil.Process] = []
        with suppress(psutil.Error, win32api.error, OSError):  # What we may not see is no launcher.
            process = psutil.Process().parent()
            while process:
                self._watched.append(process)
                process = process.parent() if _is_launcher(process.pid) else None

    def is_gone(self) -> bool:
        return not all(process.is_running() for process in self._watched)


def _is_launcher(pid: int) -> bool:
    # Not `psutil`'s `exe`, which rests on an undocumented call that Wine lacks.
    rights = win32con.PROCESS_QUERY_INFORMATION | win32con.PROCESS_VM_READ
    program = win32process.GetModuleFileNameEx(win32api.OpenProcess(rights, False, pid), 0)
    if os.path.basename(program).lower() in _LAUNCHERS:
        return True
    return sys.prefix != sys.base_prefix and os.path.samefile(program, sys.executable)
