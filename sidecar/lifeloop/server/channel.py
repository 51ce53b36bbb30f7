"""What a connection needs of the bytes between it and its client, and a pair held in memory."""

from queue import SimpleQueue
from typing import Protocol


class Channel(Protocol):
    """A stream of bytes each way. One thread may read while another writes.

    It knows nothing of frames. Whoever opened a channel closes it, and a connection never does.
    """

    def read(self) -> bytes:
        """Wait for the next bytes. Empty means that the input has ended."""

    def write(self, data: bytes) -> bool:
        """Write all of `data`, waiting if need be. False if the other side has gone."""

    def has_room(self) -> bool:
        """Whether a write of up to `pipes.SMALL_WRITE_BYTES` is sure not to wait."""


class MemoryChannel:
    """One end of `memory_pair`. It holds whatever is written, so a write never waits."""

    def __init__(self, incoming: SimpleQueue[bytes], outgoing: SimpleQueue[bytes]) -> None:
        self._incoming = incoming
        self._outgoing = outgoing

    def read(self) -> bytes:
        return self._incoming.get()

    def write(self, data: bytes) -> bool:
        if data:  # An empty piece would read as the end.
            self._outgoing.put(data)
        return True

    def has_room(self) -> bool:
        return True

    def close(self) -> None:
        """End the other side's input. This side can still read."""
        self._outgoing.put(b"")


def memory_pair() -> tuple[MemoryChannel, MemoryChannel]:
    """Two joined channels, for running a client and a connection in one process."""
    there: SimpleQueue[bytes] = SimpleQueue()
    back: SimpleQueue[bytes] = SimpleQueue()
    return MemoryChannel(back, there), MemoryChannel(there, back)
