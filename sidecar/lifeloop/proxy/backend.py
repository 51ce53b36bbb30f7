"""The way to the backend: a client's request sent on, and the answer read within limits."""

from collections.abc import AsyncIterator, Iterable
from contextlib import aclosing, suppress
from typing import cast

import httpx
from httpx_sse import EventSource, ServerSentEvent
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Send

from lifeloop.proxy.errors import ApiError, bad_backend
from lifeloop.proxy.options import MAX_BODY_BYTES, Options, is_loopback

CONNECT_TIMEOUT_S = 10
# Below the five seconds after which common servers close an idle connection under us.
KEEP_ALIVE_S = 2

Header = tuple[bytes, bytes]
# These describe one connection, and are not passed on to the next.
_HOP_HEADERS = {
    b"connection",
    b"expect",
    b"host",
    b"keep-alive",
    b"proxy-authenticate",
    b"proxy-authorization",
    b"te",
    b"trailer",
    b"transfer-encoding",
    b"upgrade",
}
# These describe one body, and are wrong for a rewritten one.
_BODY_HEADERS = {b"accept-encoding", b"content-encoding", b"content-length", b"content-type"}


class Backend:
    def __init__(self, options: Options) -> None:
        self._url = httpx.URL(options.backend_url)
        self._base_path = self._url.raw_path.partition(b"?")[0].rstrip(b"/") or b"/v1"
        wait_s = options.backend_timeout_s
        self._http = httpx.AsyncClient(
            timeout=httpx.Timeout(wait_s, connect=min(wait_s, CONNECT_TIMEOUT_S)),
            limits=httpx.Limits(max_keepalive_connections=20, keepalive_expiry=KEEP_ALIVE_S),
            # $HTTP_PROXY would take a key that is meant for this machine elsewhere.
            trust_env=not is_loopback(self._url.host),
        )

    async def aclose(self) -> None:
        await self._http.aclose()

    async def pass_on(self, request: Request) -> httpx.Response:
        """Send a request on as it came. The answer's body is still to be read."""
        return await self._send(request, _passable(request.headers.raw), request.state.body)

    async def post(self, request: Request, body: bytes) -> httpx.Response:
        """As `pass_on`, with other JSON for a body."""
        headers = _passable(request.headers.raw, but=_BODY_HEADERS)
        headers += [(b"content-type", b"application/json"), (b"accept-encoding", b"identity")]
        return await self._send(request, headers, body)

    async def _send(self, request: Request, headers: list[Header], body: bytes) -> httpx.Response:
        # Not built by the client, which would add the cookies that other callers were given.
        outgoing = httpx.Request(
            request.method, self._url_for(request), headers=headers, content=body
        )
        answer = await self._http.send(outgoing, stream=True)
        request.state.cleanup.push_async_callback(answer.aclose)
        return answer

    def _url_for(self, request: Request) -> httpx.URL:
        """Our `/v1` stands for the backend's base URL, and our root for what is above its `/v1`."""
        path: bytes = request.scope["raw_path"]
        nowhere = ApiError(404, "unknown_url", "No such path. The base URL ends in /v1.")
        if {".", ".."} & set(request.scope["path"].split("/")):
            raise nowhere
        if path.startswith(b"/v1/"):
            path = self._base_path + path.removeprefix(b"/v1")
        elif self._base_path.endswith(b"/v1"):
            path = self._base_path.removesuffix(b"/v1") + path
        else:
            raise nowhere
        query = b"&".join(filter(None, (self._url.query, request.scope["query_string"])))
        try:
            return self._url.copy_with(raw_path=path + b"?" + query if query else path)
        except httpx.InvalidURL:
            raise nowhere from None


def _passable(headers: Iterable[Header], *, but: Iterable[bytes] = ()) -> list[Header]:
    dropped = _HOP_HEADERS.union(but)
    return [(name.lower(), value) for name, value in headers if name.lower() not in dropped]


class _Relayed(StreamingResponse):
    async def stream_response(self, send: Send) -> None:
        # If the backend breaks off, so do we: the server then drops the client's connection.
        with suppress(httpx.HTTPError):
            await super().stream_response(send)


def relayed(answer: httpx.Response) -> Response:
    """The backend's answer for the client: its status, headers and bytes, as they arrive."""
    response = _Relayed(answer.aiter_raw(), answer.status_code)
    response.raw_headers = _passable(answer.headers.raw)
    return response


def with_headers_of(answer: httpx.Response, response: Response) -> Response:
    """Give a rewritten answer the backend's headers, such as its request id and rate limits."""
    response.raw_headers += _passable(answer.headers.raw, but=_BODY_HEADERS)
    return response


class _Bounded(httpx.AsyncByteStream):
    """Stands in for an answer's body, and fails once too much of it is held unused."""

    def __init__(self, answer: httpx.Response) -> None:
        self._body = cast(httpx.AsyncByteStream, answer.stream)
        self.held_bytes = 0
        answer.stream = self

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._body:
            self.held_bytes += len(chunk)
            if self.held_bytes > MAX_BODY_BYTES:
                raise bad_backend(f"sent over {MAX_BODY_BYTES} bytes in one piece")
            yield chunk

    async def aclose(self) -> None:
        await self._body.aclose()


async def read_whole(answer: httpx.Response) -> bytes:
    _Bounded(answer)
    return await answer.aread()


def is_event_stream(answer: httpx.Response) -> bool:
    return "text/event-stream" in answer.headers.get("content-type", "")


async def read_events(answer: httpx.Response) -> AsyncIterator[ServerSentEvent]:
    body = _Bounded(answer)
    answer.encoding = "utf-8-sig"  # An event stream is always UTF-8, and may begin with a BOM.
    async with aclosing(EventSource(answer).aiter_sse()) as events:
        async for event in events:
            body.held_bytes = 0
            yield event
