"""The standard streams, as `system.streams` describes them."""

import os
import select
import sys

assert sys.platform != "win32"

# The most that a pipe with any room is sure to take at once.
SMALL_WRITE_BYTES = select.PIPE_BUF

is_terminal = os.isatty
read_some = os.read


def prepare_streams() -> None:
    for descriptor, stream in enumerate((sys.stdin, sys.stdout, sys.stderr)):
        if stream is None:
            # A closed stdin must fail to read, or a put would store an empty blob.
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def write_stream(descriptor: int, data: bytes) -> None:
    unwritten = memoryview(data)
    while unwritten:
        unwritten = unwritten[os.write(descriptor, unwritten) :]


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
