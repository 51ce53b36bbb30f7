"""Keeps one task's calls ahead of those made after them, even when the sidecar is replaced.

A call that a dead sidecar never took is tried on the next. By then a later call may have gone
there, and an earlier write that followed it would undo it. Such a call is not tried again.
"""

from itertools import count

from lifeloop.client.transport import Transport


class Order:
    """Numbers the calls of one event loop, and notes the latest that each sidecar was given."""

    def __init__(self) -> None:
        self._numbers = count(1)
        self._transport: Transport | None = None
        self._latest = 0
        self._latest_write = 0

    def next_number(self) -> int:
        return next(self._numbers)

    def admit(self, number: int, transport: Transport, *, writes: bool) -> bool:
        """Whether a call may go to this sidecar now. Reads may pass each other."""
        if transport is not self._transport:
            self._transport, self._latest, self._latest_write = transport, 0, 0
        if number < (self._latest if writes else self._latest_write):
            return False
        self._latest = max(self._latest, number)
        if writes:
            self._latest_write = number
        return True
