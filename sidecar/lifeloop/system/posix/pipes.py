"""The sidecar's pipes, as `system.pipes` describes them."""

import os
import select
import sys

assert sys.platform != "win32"

# The most that a pipe with any room is sure to take at once.
SMALL_WRITE_BYTES = select.PIPE_BUF


def take_stdio() -> tuple[int, int]:
    stdout = os.dup(1)
    os.dup2(2, 1)
    return 0, stdout


def has_room(descriptor: int) -> bool:
    _, writable, _ = select.select((), (descriptor,), (), 0)
    return bool(writable)


def wait_to_read(descriptor: int) -> None:
    select.select((descriptor,), (), ())


def wait_to_write(descriptor: int) -> None:
    select.select((), (descriptor,), (), 1)
