"""The standard streams, as `system.streams` describes them.

A console takes no bytes but in its code page. Python's raw stream for one translates UTF-8, so all
reading and writing goes through `open`, which picks that stream where it is due.
"""

import errno
import io
import msvcrt
import os
import sys
import time
from typing import Any

assert sys.platform == "win32"

SMALL_WRITE_BYTES = 512
# Windows cannot `select` on a pipe.
_POLL_S = 0.001
_ENABLE_VIRTUAL_TERMINAL_PROCESSING = 4


def prepare_streams() -> None:
    for descriptor, stream in enumerate((sys.stdin, sys.stdout, sys.stderr)):
        if stream is None:
            # A closed stdin must fail to read, or a put would store an empty blob.
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
        msvcrt.setmode(descriptor, os.O_BINARY)


def is_terminal(descriptor: int) -> bool:
    """`isatty` alone is also true of NUL."""
    if not os.isatty(descriptor):
        return False
    with open(descriptor, "wb" if descriptor else "rb", buffering=0, closefd=False) as stream:
        return type(stream) is not io.FileIO


def read_some(descriptor: int, max_bytes: int) -> bytes:
    with open(descriptor, "rb", buffering=0, closefd=False) as stream:
        return stream.read(max_bytes)


def write_stream(descriptor: int, data: bytes) -> None:
    if is_terminal(descriptor) and b"\x1b" in data:
        _obey_escapes(descriptor)
    unwritten = memoryview(data)
    try:
        with open(descriptor, "wb", buffering=0, closefd=False) as stream:
            while unwritten:
                unwritten = unwritten[stream.write(unwritten) :]
    except OSError as error:
        if error.errno == errno.EINVAL:  # How Windows reports a pipe without a reader.
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from None
        raise


def _obey_escapes(descriptor: int) -> None:
    import win32console  # Most commands never need it.

    console: Any = win32console.PyConsoleScreenBufferType(msvcrt.get_osfhandle(descriptor))
    console.SetConsoleMode(console.GetConsoleMode() | _ENABLE_VIRTUAL_TERMINAL_PROCESSING)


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
