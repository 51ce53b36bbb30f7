"""One call, from its request to its result. It decides what to do next, and its client waits.

Invariant: a write is sent at most once. Only a read, or a request that never left, is tried again.
"""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any, Generic

import msgspec

from lifeloop.client.link import Link
from lifeloop.client.transport import ClientError, Ended, NoReply, OutcomeUnknown, Reply
from lifeloop_protocol.method import Method, R

MAX_TRIES = 2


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

    def attempts(self, number: int = 0) -> Iterator[Future[Reply]]:
        """Send the request. If the sidecar ends, send it to one more where that is safe.

        An event loop numbers its calls, and they then keep their order across a restart.
        """
        name = self._method.name
        if not self.remaining_s():
            raise NoReply(f"{name} could not be sent within {self._timeout_s:g} s")
        writes = self._method.effect != "read"
        problem = ""
        for _ in range(MAX_TRIES):
            transport = self._link.live_transport()
            if number and not transport.admit(number, writes=writes):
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
                problem = f"the sidecar ended (status {transport.child.poll()}) during {name}"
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
