"""The sidecar's pipes, as `system.pipes` describes them. Windows cannot `select` on one."""

import os
import sys
import time

assert sys.platform == "win32"

SMALL_WRITE_BYTES = 512
_POLL_S = 0.001


def take_stdio() -> tuple[int, int]:
    stdin, stdout = os.dup(0), os.dup(1)
    os.dup2(2, 1)
    # While a thread waits to read a pipe, any other use of it waits too. A library that looks at
    # stdin as it loads would hang, so stdin becomes the null device.
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return stdin, stdout


def has_room(descriptor: int) -> bool:
    """Never sure, since Windows has no documented way to ask."""
    return False


def wait_to_read(descriptor: int) -> None:
    time.sleep(_POLL_S)


def wait_to_write(descriptor: int) -> None:
    time.sleep(_POLL_S)
