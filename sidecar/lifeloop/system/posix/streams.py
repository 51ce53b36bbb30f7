"""The standard streams, as `system.streams` describes them."""

import os
import sys
from os import isatty as is_terminal
from os import read as read_some

assert sys.platform != "win32"

__all__ = ["is_terminal", "prepare_streams", "read_some", "write_stream"]


def prepare_streams() -> None:
    for descriptor, stream in enumerate((sys.stdin, sys.stdout, sys.stderr)):
        if stream is None:
            # A closed stdin must fail to read, or a put would store an empty blob.
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def write_stream(descriptor: int, data: bytes) -> None:
    unwritten = memoryview(data)
    while unwritten:
        unwritten = unwritten[os.write(descriptor, unwritten) :]
