"""What every request passes through: who may ask, how much, and for how long.

Behind the gate a handler has the whole body, and is cancelled as soon as its client hangs up. It
leaves what must be undone on `request.state.cleanup`, which runs however the request ends.
"""

from contextlib import AsyncExitStack, suppress
from urllib.parse import urlsplit

import anyio
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lifeloop.proxy.errors import ApiError
from lifeloop.proxy.options import Options, is_loopback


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
