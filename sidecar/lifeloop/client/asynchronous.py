"""The client for asyncio and trio. Each call is the blocking client's, made in a worker thread."""

import os
import time
from collections.abc import Callable, Coroutine
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

import anyio
import anyio.to_thread

from lifeloop.client.blocking import Client, Options, called_at
from lifeloop_protocol.method import Method, P, R

Arguments = ParamSpec("Arguments")
T = TypeVar("T")

MAX_CALLS_IN_FLIGHT = 64


def _awaitable(
    blocking: Callable[Concatenate[Client, Arguments], T],
) -> "Callable[Concatenate[AsyncClient, Arguments], Coroutine[Any, Any, T]]":
    """A method of `Client` as one of `AsyncClient`, with the same signature."""

    @wraps(blocking)
    async def method(
        self: "AsyncClient", /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> T:
        return await self._in_thread(partial(blocking, self._client, *args, **kwargs))

    return method


class AsyncClient:
    """`Client` for async code, with the same arguments. Safe to share between tasks."""

    def __init__(
        self, state_dir: str | os.PathLike[str] | None = None, **options: Unpack[Options]
    ) -> None:
        self._client = Client(state_dir, **options)
        # Our own, so that a stuck sidecar takes none of the host's threads.
        self._threads: anyio.CapacityLimiter | None = None

    async def _in_thread(self, call: Callable[[], T]) -> T:
        if self._threads is None:  # Made here, since a limiter may need a running event loop.
            self._threads = anyio.CapacityLimiter(MAX_CALLS_IN_FLIGHT)
        now = time.monotonic()

        def timed() -> T:
            called_at.set(now)
            return call()

        # A cancelled task stops waiting at once. Its request may still take effect.
        return await anyio.to_thread.run_sync(timed, abandon_on_cancel=True, limiter=self._threads)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Let the sidecar finish what it was sent, and see that it has exited."""
        with anyio.CancelScope(shield=True):
            # Its own limiter, since calls that wait on a stuck sidecar may hold every other thread.
            await anyio.to_thread.run_sync(self._client.close, limiter=anyio.CapacityLimiter(1))

    async def call(self, method: Method[P, R], params: P, *, timeout_s: float | None = None) -> R:
        """Call any method. Its errors are raised as the classes in `lifeloop_protocol.errors`."""
        return await self._in_thread(
            partial(self._client.call, method, params, timeout_s=timeout_s)
        )

    put = _awaitable(Client.put)
    get = _awaitable(Client.get)
    stat = _awaitable(Client.stat)
    drop = _awaitable(Client.drop)
    list = _awaitable(Client.list)
    drop_thread = _awaitable(Client.drop_thread)
    threads = _awaitable(Client.threads)
    gc = _awaitable(Client.gc)


def async_client_over(client: Client) -> AsyncClient:
    """An async client that makes its calls through `client`, and closes it. Not public."""
    wrapper = AsyncClient()
    wrapper._client = client  # noqa: SLF001
    return wrapper
