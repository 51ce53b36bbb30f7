"""A process that can be killed with all that it has started, such as a wrapper's children."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Any

_DYING_WAIT_S = 10


class Process(subprocess.Popen[bytes]):
    was_killed = False

    def __init__(self, arguments: list[str], **options: Any) -> None:
        super().__init__(arguments, start_new_session=sys.platform != "win32", **options)

    def kill_tree(self) -> None:
        if self.returncode is None:
            self.was_killed = True
            _kill_tree(self.pid)


if sys.platform == "win32":
    import psutil

    def _kill_tree(pid: int) -> None:
        with suppress(psutil.NoSuchProcess):
            root = psutil.Process(pid)
            tree = [*root.children(recursive=True), root]
            for process in tree:
                with suppress(psutil.Error):
                    process.kill()
            psutil.wait_procs(tree, _DYING_WAIT_S)  # Until then, they hold their files.

else:

    def _kill_tree(pid: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
