"""Runs the command on a pseudo-terminal."""

import os
import pty
import subprocess
from contextlib import suppress

from support.doors import LIFELOOP


def on_terminal(*arguments, prefix=(), typed=""):
    ours, theirs = pty.openpty()
    command = [*prefix, LIFELOOP, *map(str, arguments)]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "160"}
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        os.write(ours, typed.encode())
        shown = b""
        with suppress(OSError):  # Linux ends a terminal's output with EIO.
            while data := os.read(ours, 65536):
                shown += data
    os.close(ours)
    return shown.decode()
