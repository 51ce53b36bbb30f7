"""The way to the backend: a client's request sent on, and the answer's headers passed back."""

from collections.abc import Iterable
from contextlib import suppress

import httpx
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Send

from lifeloop.proxy.errors import BackendRefusal, bad_backend, no_such_path
from lifeloop.proxy.options import Options
from lifeloop.proxy.upstream.framing import read_whole
from lifeloop.proxy.upstream.network import proxy_for, trusted_certificates

_MAX_REDIRECTS = 5
_CONNECT_TIMEOUT_S = 10
# Below the five seconds after which common servers close an idle connection under us.
_KEEP_ALIVE_S = 2

Header = tuple[bytes, bytes]
# These describe one connection, and are not passed on to the next.
_HOP_HEADERS = {
    b"alt-svc",
    b"connection",
    b"expect",
    b"host",
    b"keep-alive",
    b"proxy-authenticate",
    b"proxy-authorization",
    b"sec-websocket-extensions",
    b"sec-websocket-key",
    b"sec-websocket-protocol",
    b"sec-websocket-version",
    b"te",
    b"trailer",
    b"transfer-encoding",
    b"upgrade",
}
# These describe one body, and are wrong for a rewritten one.
_ENCODING_HEADERS = {b"content-encoding", b"content-length"}
_BODY_HEADERS = _ENCODING_HEADERS | {b"accept-encoding", b"content-type"}


class Backend:
    def __init__(self, options: Options) -> None:
        self._url = httpx.URL(options.backend_url)
        self._base_path = self._url.raw_path.partition(b"?")[0].rstrip(b"/") or b"/v1"
        wait_s = options.backend_timeout_s
        certificates = trusted_certificates(self._url)
        self._http = httpx.AsyncClient(
            timeout=httpx.Timeout(wait_s, connect=min(wait_s, _CONNECT_TIMEOUT_S)),
            limits=httpx.Limits(max_keepalive_connections=20, keepalive_expiry=_KEEP_ALIVE_S),
            verify=certificates,
            proxy=proxy_for(self._url, certificates),
            trust_env=False,
        )

    async def aclose(self) -> None:
        await self._http.aclose()

    async def pass_on(self, request: Request) -> httpx.Response:
        """Send a request on as it came. The answer's body is still to be read."""
        headers = _passable(request.headers.raw)
        return await self._send(request, request.method, headers, request.state.sent_body)

    async def post(self, request: HTTPConnection, body: bytes) -> httpx.Response:
        """As `pass_on`, with other JSON for a body. Raises the answer if it is an error."""
        headers = _passable(request.headers.raw, but=_BODY_HEADERS)
        headers += [(b"content-type", b"application/json"), (b"accept-encoding", b"identity")]
        answer = await self._send(request, "POST", headers, body)
        if not answer.is_success:
            headers = _passable(answer.headers.raw, but=_ENCODING_HEADERS | {b"location"})
            raise BackendRefusal(answer.status_code, headers, await read_whole(answer))
        return answer

    async def _send(
        self, request: HTTPConnection, method: str, headers: list[Header], body: bytes
    ) -> httpx.Response:
        """Follows redirects itself, since a client that did so would leave its history behind."""
        url = self._url_for(request)
        for _ in range(1 + _MAX_REDIRECTS):
            # Not built by the client, which would add the cookies that other callers were given.
            outgoing = httpx.Request(method, url, headers=headers, content=body)
            answer = await self._http.send(outgoing, stream=True)
            request.state.cleanup.push_async_callback(answer.aclose)
            if answer.next_request is None:
                return answer
            _check_redirect(url, answer.next_request.url)
            url = answer.next_request.url
            if answer.status_code == 303:  # The result is to be fetched there.
                method, headers, body = "GET", _passable(headers, but=_ENCODING_HEADERS), b""
        raise bad_backend(f"redirected more than {_MAX_REDIRECTS} times")

    def _url_for(self, request: HTTPConnection) -> httpx.URL:
        """Our `/v1` stands for the backend's base URL, and our root for what is above its `/v1`."""
        path: bytes = request.scope["raw_path"]
        if {".", ".."} & set(request.scope["path"].split("/")):
            raise no_such_path()
        if path.startswith(b"/v1/"):
            path = self._base_path + path.removeprefix(b"/v1")
        elif self._base_path.endswith(b"/v1"):
            path = self._base_path.removesuffix(b"/v1") + path
        else:
            raise no_such_path()
        query = b"&".join(filter(None, (self._url.query, request.scope["query_string"])))
        try:
            return self._url.copy_with(raw_path=path + b"?" + query if query else path)
        except httpx.InvalidURL:
            raise no_such_path() from None


def _check_redirect(old: httpx.URL, new: httpx.URL) -> None:
    """The caller's key goes only to the server that was named, or to that host over TLS."""
    is_upgrade = (old.scheme, new.scheme) == ("http", "https")
    if new.host != old.host or not (is_upgrade or (new.scheme, new.port) == (old.scheme, old.port)):
        elsewhere = f"{new.scheme}://{new.netloc.decode()}"
        raise bad_backend(f"redirects to {elsewhere}. If you trust that, give it as --backend")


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
