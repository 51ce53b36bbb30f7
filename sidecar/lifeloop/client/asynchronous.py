"""The client for asyncio and trio. A pending call is a waiting task, and takes no thread."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from functools import wraps
from importlib import import_module
from itertools import count
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack, cast

import anyio
import anyio.lowlevel
import anyio.to_thread

from lifeloop.client.blocking import Client, blobs_in
from lifeloop.client.call import Call
from lifeloop.client.link import Link, Options
from lifeloop.client.transport import Reply
from lifeloop_protocol.method import Method, P, R

Arguments = ParamSpec("Arguments")
T = TypeVar("T")


def _awaitable(
    short_form: Callable[Concatenate[Client, Arguments], T],
) -> "Callable[Concatenate[AsyncClient, Arguments], Coroutine[Any, Any, T]]":
    """A short form of `Client` as one of `AsyncClient`, with the same signature."""

    @wraps(short_form)
    async def method(self: Any, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> T:
        # A short form only returns `self.call(...)`, which here is a coroutine.
        return await cast(Awaitable[T], short_form(self, *args, **kwargs))

    return method


class AsyncClient:
    """`Client` for async code, with the same arguments. Safe to share between tasks."""

    def __init__(
        self, state_dir: str | os.PathLike[str] | None = None, **options: Unpack[Options]
    ) -> None:
        self._link = Link(state_dir, options)
        self._numbers = count(1)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Let the sidecar finish what it was sent, and see that it has exited."""
        with anyio.CancelScope(shield=True):
            # Its own limiter, since the host's threads may all be taken.
            await anyio.to_thread.run_sync(self._link.close, limiter=anyio.CapacityLimiter(1))

    async def call(self, method: Method[P, R], params: P, *, timeout_s: float | None = None) -> R:
        """Call any method. Its errors are raised as the classes in `lifeloop_protocol.errors`."""
        await anyio.lowlevel.checkpoint_if_cancelled()
        call = Call(self._link, method, params, timeout_s)
        for future in call.attempts(next(self._numbers)):
            await _wait(future, call.remaining_s())
        return call.result()

    async def read_all(self, thread: str, prefix: str) -> list[bytes]:
        """Every blob under a prefix, in order of key. A damaged one raises `StorageFailure`."""
        page = await self.list(thread, prefix=prefix, include_blobs=True)
        blobs = blobs_in(page)
        while cursor := page.next_cursor:
            page = await self.list(thread, prefix=prefix, include_blobs=True, cursor=cursor)
            blobs += blobs_in(page)
        return blobs

    put = _awaitable(Client.put)
    append = _awaitable(Client.append)
    get = _awaitable(Client.get)
    stat = _awaitable(Client.stat)
    drop = _awaitable(Client.drop)
    list = _awaitable(Client.list)
    drop_range = _awaitable(Client.drop_range)
    drop_thread = _awaitable(Client.drop_thread)
    threads = _awaitable(Client.threads)
    gc = _awaitable(Client.gc)


async def _wait(future: Future[Reply], wait_s: float) -> None:
    """Wait until the transport's reader has settled a future, or until the time is up."""
    settled = anyio.Event()
    call_soon = _way_into_this_loop()

    def wake(_: object) -> None:
        with suppress(RuntimeError):  # The loop has ended.
            call_soon(settled.set)

    future.add_done_callback(wake)
    try:
        with anyio.move_on_after(wait_s):
            await settled.wait()
    except anyio.get_cancelled_exc_class():
        future.cancel()  # Withdraws the request, unless it has been sent.
        raise


def _way_into_this_loop() -> Callable[[Callable[[], None]], object]:
    """How another thread has the running loop call a function. anyio's own way would block it."""
    with suppress(RuntimeError):
        return asyncio.get_running_loop().call_soon_threadsafe
    return import_module("trio").lowlevel.current_trio_token().run_sync_soon  # type: ignore[no-any-return]
