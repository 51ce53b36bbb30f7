"""The proxy's life: check the store, listen, say where, and serve until a signal."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import aclosing, suppress
from typing import Any

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from lifeloop.client import AsyncClient
from lifeloop.proxy.app import Proxy
from lifeloop.proxy.gate import Gate
from lifeloop.proxy.options import Options, is_loopback
from lifeloop.proxy.streaming import HEARTBEAT_S
from lifeloop.proxy.upstream.backend import Backend
from lifeloop_protocol import chain
from lifeloop_protocol.errors import InvalidParams, PreviousResponseNotFound
from lifeloop_protocol.limits import MIB

# How long open requests may go on after a signal.
_SHUTDOWN_WAIT_S = 5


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
    async with aclosing(Backend(options)) as backend, AsyncClient() as sidecar:
        await _check_store(sidecar)
        application = Proxy(sidecar, backend, options).application()
        config = uvicorn.Config(
            Gate(application, options, on_loopback=is_loopback(address)),
            http=_with_deadlines(options.client_timeout_s),
            ws=_socket_with_deadlines(options.client_timeout_s),
            # A message that is a little too large is read, so that it can be told why it fails.
            ws_max_size=options.max_request_bytes + MIB,
            ws_per_message_deflate=False,
            ws_ping_interval=HEARTBEAT_S,
            # Some clients answer a ping only when they next read, which may be after a long tool.
            ws_ping_timeout=None,
            lifespan="off",
            log_level="warning",
            access_log=False,
            # The backend's own are passed on.
            server_header=False,
            date_header=False,
            timeout_graceful_shutdown=2 * _SHUTDOWN_WAIT_S,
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
        await asyncio.wait([stopping], timeout=_SHUTDOWN_WAIT_S)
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

        def handle_websocket_upgrade(self, event: Any) -> None:
            self._check.cancel()
            super().handle_websocket_upgrade(event)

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


def _socket_with_deadlines(wait_s: float) -> type[WebSocketsSansIOProtocol]:
    """uvicorn's WebSocket, which by itself waits for ever to send its last bytes."""

    class Protocol(WebSocketsSansIOProtocol):
        def on_task_complete(self, task: asyncio.Task[None]) -> None:
            super().on_task_complete(task)
            if self in self.connections:
                self.loop.call_later(wait_s, self.transport.abort)

    return Protocol
