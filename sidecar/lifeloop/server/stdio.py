"""The channel on stdin and stdout.

Neither is made non-blocking, since that flag would leak to whoever shares the descriptor. The host
may have set it, though, so both kinds work.
"""

import os
import select

from lifeloop_protocol.limits import KIB

STDIN = 0
STDOUT = 1
STDERR = 2
READ_BYTES = 64 * KIB


class StdioChannel:
    """Takes stdout for itself: anything else that prints, from here on, goes to stderr.

    It stays open until the process exits, since a thread may still be waiting on it.
    """

    def __init__(self) -> None:
        self._stdout = os.dup(STDOUT)
        os.dup2(STDERR, STDOUT)

    def read(self) -> bytes:
        while True:
            try:
                return os.read(STDIN, READ_BYTES)
            except BlockingIOError:
                select.select((STDIN,), (), ())
            except OSError:  # A terminal that hung up, or a socket that was reset.
                return b""

    def write(self, data: bytes) -> bool:
        unwritten: bytes | memoryview = data
        while True:
            try:
                written = os.write(self._stdout, unwritten)
            except BlockingIOError:
                select.select((), (self._stdout,), (), 1)
                continue
            except OSError:
                return False
            if written == len(unwritten):
                return True
            unwritten = memoryview(unwritten)[written:]

    def has_room(self) -> bool:
        _, writable, _ = select.select((), (self._stdout,), (), 0)
        return bool(writable)
