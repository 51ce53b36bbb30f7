"""One call, from its request to its result. It decides what to do next, and its client waits.

Invariant: a write is sent at most once. Only a read, or a request that never left, is tried again.
"""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from itertools import count
from typing import Any, Generic

import msgspec

from lifeloop.client.link import Link
from lifeloop.client.transport import ClientError, Ended, NoReply, OutcomeUnknown, Reply, Transport
from lifeloop_protocol.method import Method, R

MAX_TRIES = 2


# Keeps one task's calls ahead of those made after them, even when the sidecar is replaced.
#
# A call that a dead sidecar never took is tried on the next. By then a later call may have gone
# there, and an earlier write that followed it would undo it. Such a call is not tried again.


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


class Call(Generic[R]):
    """Wait for each future of `attempts`, for at most `remaining_s`, and then take `result`."""

    def __init__(
        self, link: Link, method: Method[Any, R], params: object, timeout_s: float | None
    ) -> None:
        if isinstance(method, str):
            raise TypeError(
                f"Pass the method's constant and its params struct from lifeloop_protocol, not the"
                f" name {method!r}; the reference gives each method's Python names"
            )
        self._link = link
        self._method = method
        self._params = params
        self._timeout_s = link.timeout_s if timeout_s is None else timeout_s
        # The cap lets a caller pass infinity, which a lock's wait refuses.
        self._deadline = time.monotonic() + min(self._timeout_s, threading.TIMEOUT_MAX / 2)

    def remaining_s(self) -> float:
        return max(0, self._deadline - time.monotonic())

    def attempts(self, order: Order | None = None) -> Iterator[Future[Reply]]:
        """Send the request. If the sidecar ends, send it to one more where that is safe."""
        name = self._method.name
        if not self.remaining_s():
            raise NoReply(f"{name} could not be sent within {self._timeout_s:g} s")
        writes = self._method.effect != "read"
        number = order.next_number() if order else 0
        problem = ""
        for _ in range(MAX_TRIES):
            transport = self._link.live_transport()
            if order and not order.admit(number, transport, writes=writes):
                raise NoReply(f"{problem}, and a later call has gone to the next")
            try:
                future = transport.submit(name, self._params)
                yield future
                self._reply = future.result(timeout=0)
                return
            except TimeoutError:
                problem = f"{name} got no reply within {self._timeout_s:g} s"
                sent = not future.cancel()
                if writes and sent:
                    raise OutcomeUnknown(problem) from None
                raise NoReply(problem) from None
            except Ended as ended:
                problem = f"the sidecar ended (status {transport.exit_status()}) during {name}"
                if writes and ended.sent:
                    raise OutcomeUnknown(problem) from None
        raise NoReply(problem)

    def result(self) -> R:
        if self._reply.error:
            raise self._reply.error.as_exception()
        try:
            return self._method.decode_result(self._reply.result)
        except msgspec.ValidationError as error:
            raise ClientError(
                f"{self._method.name} succeeded, but this client cannot read its result: {error}."
                " Use a sidecar that is no older than the client"
            ) from None
