"""The proxy's life: check the store, listen, say where, and serve until a signal."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import AsyncExitStack, aclosing, suppress
from typing import Any
from urllib.parse import urlsplit

import anyio
import uvicorn
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from lifeloop.client import AsyncClient
from lifeloop.proxy.app import Proxy
from lifeloop.proxy.backend import Backend
from lifeloop.proxy.errors import ApiError
from lifeloop.proxy.options import Options, is_loopback
from lifeloop_protocol import chain
from lifeloop_protocol.errors import InvalidParams, PreviousResponseNotFound

# How long open requests may go on after a signal.
SHUTDOWN_WAIT_S = 5


def serve(options: Options, announce: Callable[[str], None]) -> None:
    """Run the proxy. `announce` gets its base URL, once a request to it would be answered."""
    with _listen(options.host, options.port) as listener:
        asyncio.run(_serve(listener, options, announce))


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        reason = f"Cannot listen on {host}, port {port}: {error.strerror}"
        raise InvalidParams(reason, field="port") from None
    # Connections inherit this. Without it, a small event can wait 40 ms for company.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def _serve(
    listener: socket.socket, options: Options, announce: Callable[[str], None]
) -> None:
    address, port = listener.getsockname()[:2]
    async with AsyncClient() as sidecar, aclosing(Backend(options)) as backend:
        await _check_store(sidecar)
        application = Proxy(sidecar, backend, options).application()
        config = uvicorn.Config(
            Gate(application, options, local_only=is_loopback(address)),
            http=_with_deadlines(options.client_timeout_s),
            ws="none",
            lifespan="off",
            log_level="warning",
            access_log=False,
            # The backend's own are passed on.
            server_header=False,
            date_header=False,
            timeout_graceful_shutdown=2 * SHUTDOWN_WAIT_S,
        )
        announce(
            f"http://[{address}]:{port}/v1" if ":" in address else f"http://{address}:{port}/v1"
        )
        await _Server(config, backend).serve([listener])


class _Server(uvicorn.Server):
    """Ends late requests by leaving the backend, so that each gets its error and frees its id."""

    def __init__(self, config: uvicorn.Config, backend: Backend) -> None:
        super().__init__(config)
        self._backend = backend

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        stopping = asyncio.create_task(super().shutdown(sockets))
        await asyncio.wait([stopping], timeout=SHUTDOWN_WAIT_S)
        await self._backend.aclose()
        await stopping


async def _check_store(sidecar: AsyncClient) -> None:
    """Look up an id that cannot exist, so that a store which does not open stops us now."""
    nothing = chain.GetResponse(scope=chain.Scope(principal_id="-"), response_id="resp_" + "A" * 22)
    with suppress(PreviousResponseNotFound):
        await sidecar.call(chain.GET, nothing)


def _with_deadlines(wait_s: float) -> type[H11Protocol]:
    """uvicorn's HTTP, which by itself waits for ever for headers, and to send its last bytes."""

    class Protocol(H11Protocol):
        _check: asyncio.TimerHandle

        def connection_made(self, transport: Any) -> None:
            super().connection_made(transport)
            self._check_later()

        def on_response_complete(self) -> None:
            self._check.cancel()
            self._check_later()
            super().on_response_complete()

        def connection_lost(self, exc: Exception | None) -> None:
            self._check.cancel()
            super().connection_lost(exc)

        def _check_later(self) -> None:
            self._check = self.loop.call_later(wait_s, self._drop_unless_serving)

        def _drop_unless_serving(self) -> None:
            if self.cycle is None or self.cycle.response_complete or self.transport.is_closing():
                self.transport.abort()
            else:
                self._check_later()

    return Protocol


# What every request passes through: who may ask, how much, and for how long.
#
# Behind the gate a handler has the whole body, and is cancelled as soon as its client hangs up. It
# leaves what must be undone on `request.state.cleanup`, which runs however the request ends.


class Gate:
    """ASGI middleware. With `local_only`, it refuses what a foreign web page could send."""

    def __init__(self, app: ASGIApp, options: Options, *, local_only: bool) -> None:
        self._app = app
        self._options = options
        self._local_only = local_only

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            if self._local_only:
                _check_local(request.headers)
            request.state.body = await self._read_body(request)
        except ApiError as refusal:
            await refusal.response()(scope, receive, send)
            return
        except ClientDisconnect:
            return
        request.state.cleanup = cleanup = AsyncExitStack()
        try:
            await self._serve_until_hang_up(scope, receive, send)
        finally:
            with anyio.CancelScope(shield=True):
                await cleanup.aclose()

    async def _read_body(self, request: Request) -> bytes:
        most = self._options.max_request_bytes
        too_large = ApiError(413, "request_too_large", f"The request is over {most} bytes.")
        if int(request.headers.get("content-length", 0)) > most:
            raise too_large
        body = bytearray()
        with anyio.move_on_after(self._options.client_timeout_s):
            async for chunk in request.stream():
                body += chunk
                if len(body) > most:
                    raise too_large
            return bytes(body)
        raise ApiError(408, "request_timeout", "The request's body did not arrive in time.")

    async def _serve_until_hang_up(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with anyio.create_task_group() as tasks:

            async def cancel_on_hang_up() -> None:
                await receive()  # The body has been read, so only the disconnect is left.
                tasks.cancel_scope.cancel()

            async def send_or_give_up(message: Message) -> None:
                with anyio.move_on_after(self._options.client_timeout_s) as wait:
                    await send(message)
                if wait.cancelled_caught:  # A client that has stopped reading is as good as gone.
                    tasks.cancel_scope.cancel()

            tasks.start_soon(cancel_on_hang_up)
            await self._app(scope, _nothing_more, send_or_give_up)
            tasks.cancel_scope.cancel()


async def _nothing_more() -> Message:
    """A handler's `receive`. The gate alone listens to the client."""
    while True:
        await anyio.sleep_forever()


def _check_local(headers: Headers) -> None:
    """Refuse a web page's request, whether it comes across origins or through a rebound name."""
    if not _names_this_machine(f"//{headers.get('host', '')}"):
        raise ApiError(403, "foreign_host", "Host must be localhost or a loopback address.")
    if not all(map(_names_this_machine, headers.getlist("origin"))):
        raise ApiError(403, "foreign_origin", "Requests from other sites' pages are refused.")


def _names_this_machine(url: str) -> bool:
    with suppress(ValueError):
        return is_loopback(urlsplit(url).hostname)
    return False
