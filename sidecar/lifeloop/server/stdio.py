"""The channel on stdin and stdout.

Neither is made non-blocking, since that flag would leak to whoever shares the descriptor. The host
may have set it, though, so both kinds work.
"""

import os

from lifeloop.system.pipes import has_room, take_stdio, wait_to_read, wait_to_write
from lifeloop_protocol.limits import KIB

READ_BYTES = 64 * KIB


class StdioChannel:
    """Takes stdout for itself: anything else that prints, from here on, goes to stderr.

    It stays open until the process exits, since a thread may still be waiting on it.
    """

    def __init__(self) -> None:
        self._stdin, self._stdout = take_stdio()

    def read(self) -> bytes:
        while True:
            try:
                return os.read(self._stdin, READ_BYTES)
            except BlockingIOError:
                wait_to_read(self._stdin)
            except OSError:  # A terminal that hung up, or a socket that was reset.
                return b""

    def write(self, data: bytes) -> bool:
        unwritten: bytes | memoryview = data
        while True:
            try:
                written = os.write(self._stdout, unwritten)
            except BlockingIOError:
                wait_to_write(self._stdout)
                continue
            except OSError:
                return False
            if written == len(unwritten):
                return True
            unwritten = memoryview(unwritten)[written:]

    def has_room(self) -> bool:
        return has_room(self._stdout)
