"""Replies on their way out. Only the writer thread ever waits for the client to read."""

import threading
from collections import deque
from collections.abc import Callable

from lifeloop.server.channel import Channel
from lifeloop.system.streams import SMALL_WRITE_BYTES
from lifeloop_protocol.limits import KIB, MIB

# A large reply goes in slices, so that its progress shows and it is never copied whole.
_SLICE_BYTES = MIB
# Waking the client costs more than a get, so replies that are ready together go out this many at a
# time. Up to this much is also written without the writer thread.
_BUNDLE_BYTES = 32 * KIB


class Outbox:
    """A queue of framed replies in front of a channel.

    Every method but `write_until_closed` is called with the connection's `lock` held.
    """

    def __init__(self, channel: Channel, lock: threading.Lock) -> None:
        self._channel = channel
        self._parts: deque[bytes | memoryview] = deque()
        self._wake_writer = threading.Condition(lock)
        # While true, the writer thread alone may write, which keeps the bytes in order.
        self._writer_is_busy = False
        self.queued_bytes = 0
        self.written_bytes = 0
        self.closed = False

    def add(self, parts: tuple[bytes, bytes]) -> None:
        """Queue one frame, given in two parts so that a large payload need not be copied."""
        first, second = parts
        size = len(first) + len(second)
        if self.queued_bytes + size > _BUNDLE_BYTES:
            self.flush()  # The client can be reading these while we work on the next.
        if not self.closed:
            self._parts += parts
            self.queued_bytes += size

    def send_alone(self, parts: tuple[bytes, bytes]) -> bool:
        """With nothing queued, write a small frame at once. Otherwise queue it, and give False."""
        first, second = parts
        size = len(first) + len(second)
        if size > SMALL_WRITE_BYTES or not self._channel.has_room():
            self.add(parts)
        elif self._channel.write(first + second):
            self.written_bytes += size
            return True
        else:
            self.close()
        return False

    def flush(self) -> None:
        """Write what is queued if that takes no waiting, and otherwise hand it to the writer."""
        if not self._parts or self._writer_is_busy:
            return
        # Skipping the writer thread halves the time of a get.
        if self.queued_bytes <= _BUNDLE_BYTES:
            data = b"".join(self._parts)
            self._parts.clear()
            sent = 0
            while sent < len(data) and self._channel.has_room():
                piece = data[sent : sent + SMALL_WRITE_BYTES]
                sent += len(piece)
                self._record_write(len(piece), self._channel.write(piece))
                if self.closed:
                    return
            if sent == len(data):
                return
            self._parts.append(data[sent:])
        self._writer_is_busy = True
        self._wake_writer.notify()

    def close(self) -> None:
        """Drop what is queued and whatever comes later, and let the writer thread end."""
        self.closed = True
        self.queued_bytes = 0
        self._parts.clear()
        self._wake_writer.notify()

    def write_until_closed(self, on_progress: Callable[[], None]) -> None:
        """The writer thread. After each write it calls `on_progress`, with the lock held."""
        while True:
            with self._wake_writer:
                self._wake_writer.wait_for(lambda: self._writer_is_busy or self.closed)
                if self.closed:
                    return
                data = self._take_slice()
            delivered = self._channel.write(data)
            with self._wake_writer:
                self._record_write(len(data), delivered)
                self._writer_is_busy = bool(self._parts)
                on_progress()

    def _take_slice(self) -> bytes:
        taken = []
        room = _SLICE_BYTES
        while self._parts and room:
            part = self._parts.popleft()
            if len(part) > room:
                view = memoryview(part)
                part = view[:room]
                self._parts.appendleft(view[room:])
            taken.append(part)
            room -= len(part)
        return b"".join(taken)

    def _record_write(self, size: int, delivered: bool) -> None:
        if delivered:
            self.queued_bytes -= size
            self.written_bytes += size
        else:
            self.close()
