"""Starting programs, as `system.processes` describes it."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

assert sys.platform != "win32"


def start_unseen(arguments: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    return subprocess.Popen(arguments, **options)


def start_apart(arguments: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    return subprocess.Popen(arguments, start_new_session=True, **options)


class ProcessTree:
    def __init__(self, arguments: Sequence[str], **options: Any) -> None:
        self.root = start_apart(arguments, **options)

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.root.pid, signal.SIGKILL)
