"""What every request passes through: who may ask, how much, and for how long.

Behind the gate an HTTP handler has the whole body, and is cancelled as soon as its client hangs up.
It leaves what must be undone on `request.state.cleanup`, which runs however the request ends.
"""

import zlib
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from urllib.parse import SplitResult, urlsplit

import anyio
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lifeloop.proxy.errors import ApiError
from lifeloop.proxy.options import Options, is_loopback

_GZIP_OR_DEFLATE = 32 + zlib.MAX_WBITS


class Gate:
    """ASGI middleware. On loopback, or once told whom to admit, it refuses all other web pages."""

    def __init__(self, app: ASGIApp, options: Options, *, on_loopback: bool) -> None:
        self._app = app
        self._options = options
        self._checks_host = on_loopback or bool(options.allowed_hosts)
        self._checks_origin = self._checks_host or bool(options.allowed_origins)
        # Only requests from admitted origins are given to it.
        self._serve_page = CORSMiddleware(
            self._serve,
            allow_origin_regex=".*",
            allow_methods=["*"],
            allow_headers=["*"],
            allow_private_network=True,
            expose_headers=["*"],
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        is_socket = scope["type"] == "websocket"
        is_foreign = not all(self._admits(origin, headers) for origin in headers.getlist("origin"))
        app: ASGIApp
        if self._checks_host and not self._admits_host(headers.get("host", "")):
            message = "Host must be localhost, a loopback address, or one given to --allow-host."
            app = ApiError(403, "foreign_host", message).response()
        # A browser lets any page read from a WebSocket, so its origin is checked on any address.
        elif is_foreign and (self._checks_origin or is_socket):
            message = "Requests from other sites' pages are refused. See --allow-origin."
            app = ApiError(403, "foreign_origin", message).response()
        elif is_socket:
            app = self._app
        else:
            app = self._serve_page if "origin" in headers and not is_foreign else self._serve
        await app(scope, receive, send)

    def _admits_host(self, host: str) -> bool:
        name = _split(f"//{host}").hostname
        return is_loopback(name) or name in self._options.allowed_hosts

    def _admits(self, origin: str, headers: Headers) -> bool:
        """Whether a page is on this machine, was served through us, or is allowed by a flag."""
        url = _split(origin.lower())
        is_ours = bool(url.netloc) and url.netloc == headers.get("host", "").lower()
        is_allowed = self._options.allowed_origins & {origin.lower(), f"{url.scheme}://*"}
        return is_loopback(url.hostname) or is_ours or bool(is_allowed)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            request.state.sent_body = await self._read_body(request)
            request.state.body = self._inflated(request)
        except ApiError as refusal:
            await refusal.response()(scope, receive, send)
        except ClientDisconnect:
            pass
        else:
            async with cleaning_up(request):
                await self._serve_until_hang_up(scope, receive, send)

    async def _read_body(self, request: Request) -> bytes:
        check_request_size(int(request.headers.get("content-length", 0)), self._options)
        body = bytearray()
        with anyio.move_on_after(self._options.client_timeout_s):
            async for chunk in request.stream():
                body += chunk
                check_request_size(len(body), self._options)
            return bytes(body)
        raise ApiError(408, "request_timeout", "The request's body did not arrive in time.")

    def _inflated(self, request: Request) -> bytes:
        body: bytes = request.state.sent_body
        encoding = request.headers.get("content-encoding", "identity").lower()
        if encoding == "identity":
            return body
        if encoding not in ("gzip", "deflate"):
            raise ApiError(415, "unsupported_encoding", "Send the body plain, or with gzip.")
        inflater = zlib.decompressobj(_GZIP_OR_DEFLATE)
        with suppress(zlib.error):
            body = inflater.decompress(body, self._options.max_request_bytes + 1)
            check_request_size(len(body), self._options)
            if inflater.eof and not inflater.unused_data:
                return body
        raise ApiError(400, "invalid_encoding", f"The body is not one whole piece of {encoding}.")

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


@asynccontextmanager
async def cleaning_up(request: HTTPConnection) -> AsyncIterator[None]:
    """Give a request a new `state.cleanup`, and run it at the end, even if that is cancelled."""
    request.state.cleanup = cleanup = AsyncExitStack()
    try:
        yield
    finally:
        with anyio.CancelScope(shield=True):
            await cleanup.aclose()


def check_request_size(size: int, options: Options) -> None:
    if size > (most := options.max_request_bytes):
        raise ApiError(413, "request_too_large", f"The request is over {most} bytes.")


def _split(url: str) -> SplitResult:
    try:
        return urlsplit(url)
    except ValueError:
        return urlsplit("")
