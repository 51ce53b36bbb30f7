"""The bytes between a connection and its client: on stdin and stdout."""

import os
from typing import Protocol

from lifeloop.system.streams import has_room, take_stdio, wait_to_read, wait_to_write
from lifeloop_protocol.limits import KIB

_READ_BYTES = 64 * KIB


class Channel(Protocol):
    """A stream of bytes each way. One thread may read while another writes.

    It knows nothing of frames. Whoever opened a channel closes it, and a connection never does.
    """

    def read(self) -> bytes:
        """Wait for the next bytes. Empty means that the input has ended."""

    def write(self, data: bytes) -> bool:
        """Write all of `data`, waiting if need be. False if the other side has gone."""

    def has_room(self) -> bool:
        """Whether a write of up to `SMALL_WRITE_BYTES` is sure not to wait."""


class StdioChannel:
    """Takes stdout for itself: anything else that prints, from here on, goes to stderr.

    It stays open until the process exits, since a thread may still be waiting on it. Neither
    descriptor is made non-blocking, since that flag would leak to whoever shares it. The host may
    have set it, though, so both kinds work.
    """

    def __init__(self) -> None:
        self._stdin, self._stdout = take_stdio()

    def read(self) -> bytes:
        while True:
            try:
                return os.read(self._stdin, _READ_BYTES)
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
