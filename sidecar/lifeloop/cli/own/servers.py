"""The commands that serve others: `serve` and `proxy`. Each loads its server last."""

import os
import re
from argparse import ArgumentTypeError
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from lifeloop.cli.output import print_lines
from lifeloop.cli.parser import Parser
from lifeloop.config import as_variables, load_settings
from lifeloop.core.context import Context
from lifeloop.core.failures import require_extra
from lifeloop.proxy import options
from lifeloop.system.processes import Host

_MAX_TIMEOUT_S = 86_400


def serve_parser() -> Parser:
    description = f"{serve.__doc__} Send one JSON value a line, or Content-Length frames."
    example = """echo '{"jsonrpc": "2.0", "id": 1, "method": "sidecar.info"}' | lifeloop serve"""
    return Parser(["serve"], description, example)


def serve(arguments: list[str]) -> int:
    """Answer JSON-RPC 2.0 on stdin and stdout until the input ends."""
    host = Host()  # Before the slow imports, during which the host might die.
    context = Context(load_settings(serve_parser().read(arguments)))
    from lifeloop.server import lifetime

    return lifetime.serve(context, host)


def proxy(arguments: list[str]) -> int:
    """Give a stateless Responses API backend a durable previous_response_id."""
    given = proxy_parser().read(arguments)
    settings = load_settings(given)
    require_extra("proxy")
    from lifeloop.proxy import server

    os.environ.update(as_variables(given))  # For the sidecar that the proxy starts.
    chosen = options.Options(
        backend_url=given["backend"],
        host=given["host"],
        port=given["port"],
        backend_timeout_s=given["backend_timeout_s"],
        client_timeout_s=given["client_timeout_s"],
        max_request_bytes=given["max_request_bytes"],
        allowed_origins=frozenset(given.get("allow_origin") or ()),
        allowed_hosts=frozenset(given.get("allow_host") or ()),
        principal=given["principal"],
        max_turn_bytes=settings.limits.chain_max_record_bytes,
        max_depth=settings.limits.chain_max_depth,
    )
    server.serve(chosen, lambda base_url: print_lines([base_url]))
    return 0


def proxy_parser() -> Parser:
    description = f"{proxy.__doc__} Its first line of output is the base URL to give a client."
    example = "lifeloop proxy --backend http://127.0.0.1:8080/v1"
    parser = Parser(["proxy"], description, example, usage="--backend URL [flags]")

    def add(flag: str, metavar: str, read: Any, meaning: str, **more: Any) -> None:
        parser.add_argument(flag, metavar=metavar, type=read, help=meaning, **more)

    def add_number(flag: str, least: int, most: int, default: int, meaning: str) -> None:
        add(flag, "N", _between(least, most), f"{meaning} (default: {default}).", default=default)

    add("--backend", "URL", _base_url, "The backend's base URL.", required=True)
    meaning = "The address to listen on (default: %(default)s)."
    add("--host", "HOST", _host, meaning, default=options.DEFAULT_HOST)
    meaning = "Admit this origin's pages too, such as tauri://localhost or vscode-webview://*."
    add("--allow-origin", "ORIGIN", _origin, meaning, action="append")
    meaning = "Answer to this name too, such as host.docker.internal."
    add("--allow-host", "NAME", _host_name, meaning, action="append")
    meaning = "Whose turns a request sees: its key's (the default), everyone's, or a header's."
    add("--principal", "key|shared|header:NAME", _principal, meaning, default="key")
    add_number("--port", 0, 65535, options.DEFAULT_PORT, "The port; 0 picks a free one")
    meaning = "How long the backend may be silent"
    add_number("--backend-timeout-s", 1, _MAX_TIMEOUT_S, options.DEFAULT_BACKEND_TIMEOUT_S, meaning)
    meaning = "How long a client may take to send, or to read on"
    add_number("--client-timeout-s", 1, _MAX_TIMEOUT_S, options.DEFAULT_CLIENT_TIMEOUT_S, meaning)
    most_bytes = options.MAX_BODY_BYTES
    add_number("--max-request-bytes", 1, most_bytes, most_bytes, "The largest request to accept")
    return parser


def _between(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not (text.strip().isdecimal() and least <= int(text) <= most):
            raise ArgumentTypeError(f"must be a whole number from {least} to {most}")
        return int(text)

    return number


def _host(text: str) -> str:
    # To a socket, a blank means every address, which an unset shell variable must not ask for.
    if not (host := text.strip().strip("[]")):
        raise ArgumentTypeError("must be an address, such as 127.0.0.1")
    return host


def _origin(text: str) -> str:
    origin = text.strip().lower()
    # A webview's origin holds a random id. The web's own schemes get no such wildcard.
    if not re.fullmatch(r"[\w+.-]+://[\w.:\[\]-]*/?|(?!https?:)[\w+.-]+://\*|null", origin):
        raise ArgumentTypeError("must be an origin, such as https://app.example or app://*")
    # As a browser sends it: with no slash at the end, and without its scheme's own port.
    origin = origin if origin.endswith("://") else origin.removesuffix("/")
    return origin.removesuffix(":443" if origin.startswith("https:") else ":80")


def _host_name(text: str) -> str:
    name = text.strip().lower()
    if not (found := re.fullmatch(r"([\w.-]+)(?::\d+)?|\[?([\da-f:]+?)(?:\](?::\d+)?)?", name)):
        raise ArgumentTypeError("must be a name or an address, such as host.docker.internal")
    return found[1] or found[2]


def _principal(text: str) -> str:
    if not re.fullmatch(r"key|shared|header:[A-Za-z0-9_-]+", text):
        raise ArgumentTypeError("must be key, shared or header:NAME")
    return text


def _base_url(text: str) -> str:
    with suppress(ValueError):
        url = urlsplit(text.strip())
        if "@" in url.netloc:
            raise ArgumentTypeError("must hold no credentials, since each caller's key is sent on")
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return url.geturl()
    raise ArgumentTypeError("must be a URL such as http://127.0.0.1:8080/v1")
