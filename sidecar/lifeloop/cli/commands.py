"""Finds the command that the arguments name, and runs it. Method `a.b_c` is `lifeloop a b-c`."""

import os
from collections.abc import Callable
from typing import Any

from lifeloop.cli import builtin as agent_commands
from lifeloop.cli.flags import add_flags, flags_of, params_from
from lifeloop.cli.output import STDERR, print_bytes, print_result, read_stdin
from lifeloop.cli.parser import Parser, flag_for
from lifeloop.cli.raw_streams import SPECIFIED, STREAM_NOTES
from lifeloop.config import SETTINGS, load_settings, without_secrets
from lifeloop.core.binding import AnyRoute
from lifeloop.core.context import Context
from lifeloop.routing import find_route
from lifeloop.routing.invoke import invoke
from lifeloop.routing.table import routes_under
from lifeloop.version import __version__
from lifeloop_protocol.errors import InvalidParams, LimitExceeded

_SETTING_FLAGS = [flag_for(name) for name in SETTINGS]


def words_of(route: AnyRoute) -> list[str]:
    return route.method.name.replace("_", "-").split(".")


def run_command(arguments: list[str]) -> int:
    words: list[str] = []
    settings: list[str] = []  # These may stand anywhere, even before the command.
    rest = list(arguments)
    while rest:
        if rest[0].partition("=")[0] in _SETTING_FLAGS:
            count = 1 if "=" in rest[0] else 2
            settings, rest = settings + rest[:count], rest[count:]
            continue
        if rest[0].startswith("-"):
            break
        words.append(rest.pop(0))
        if words[0] in OWN_COMMANDS:
            return OWN_COMMANDS[words[0]](settings + rest)
        below = [r for r in routes_under(words[0]) if words_of(r)[: len(words)] == words]
        if not below:
            group = " ".join(["lifeloop", *words[:-1]])
            reason = f"{group} has no command {without_secrets(words[-1])!r}; see `{group} --help`"
            raise InvalidParams(reason, field="command")
        if words_of(below[0]) == words:
            return _run_method(below[0], settings + rest)
    if rest[:1] == ["--version"]:
        print_bytes(f"lifeloop {__version__}\n".encode())
        return 0
    from lifeloop.cli.help import group_parser

    parser = group_parser(words, OWN_COMMANDS)
    parser.read(settings + rest)
    print_bytes(parser.format_help().encode(), STDERR)
    return 2


def _run_method(route: AnyRoute, arguments: list[str]) -> int:
    method, words = route.method, words_of(route)
    description = f"{method.description}\n\n{STREAM_NOTES.get(method.name, '')}".strip()
    example = " ".join(["lifeloop", *words, method.example]).strip()
    parser = Parser(words, description=description, epilog=f"example:\n  {example}")
    from_stdin = {"blob": b""} if method.name == "continuation.put" else {}
    flags = flags_of(method, without=from_stdin)
    add_flags(parser, flags)
    required = [f"{flag_for(flag.name)} ..." for flag in flags if flag.required]
    parser.usage = " ".join(["%(prog)s", *required, "[flags]"])
    if method.name not in SPECIFIED:
        parser.add_argument("--json", action="store_true", help="Print JSON even on a terminal.")
    parser.add_settings()
    given = parser.read(arguments)
    context = Context(load_settings(given))
    params = params_from(method, flags, given, **from_stdin)
    if method.name in SPECIFIED:
        SPECIFIED[method.name](route, context, params)
        return 0
    return _run_and_print(route, context, params, readable="json" not in given)


def _run_and_print(route: AnyRoute, context: Context, params: Any, *, readable: bool) -> int:
    if os.isatty(STDERR):
        from lifeloop.cli.progress import showing_progress

        with showing_progress(context):
            result = invoke(context, route, params)
    else:
        result = invoke(context, route, params)
    print_result(result, readable=readable and route.method.effect == "read")
    # A verdict that a script can branch on, as `lifeloop check` gives.
    return 0 if getattr(result, "ok", True) else 1


def _call(arguments: list[str]) -> int:
    """Run any method with JSON params, and print its result."""
    parser = Parser(
        ["call"],
        description=_call.__doc__,
        epilog="""examples:\n  lifeloop call continuation.list '{"thread": "chat-7"}'\n"""
        "  lifeloop call continuation.put - < request.json",
    )
    parser.add_argument("method", metavar="METHOD", help="A name such as sidecar.info.")
    parser.add_argument("params", metavar="JSON", nargs="?", help="Params, or - to read stdin.")
    parser.add_settings()
    given = parser.read(arguments)
    context = Context(load_settings(given))
    route = find_route(given["method"])
    encoded = os.fsencode(given.get("params", ""))
    if encoded == b"-":
        most = context.limits.max_frame_bytes
        encoded = read_stdin(most)
        if len(encoded) > most:
            raise LimitExceeded("The params are too large", limit="max_frame_bytes", max=most)
    params = route.method.decode(encoded.removeprefix("\ufeff".encode()).strip())
    return _run_and_print(route, context, params, readable=False)


def _serve(arguments: list[str]) -> int:
    """Answer JSON-RPC 2.0 on stdin and stdout until the input ends."""
    parent_pid = os.getppid()  # Before the slow imports, during which the parent might die.
    parser = Parser(
        ["serve"],
        description=f"{_serve.__doc__} Send one JSON value a line, or Content-Length frames.",
        epilog="example:\n"
        """  echo '{"jsonrpc": "2.0", "id": 1, "method": "sidecar.info"}' | lifeloop serve""",
    )
    parser.add_settings()
    context = Context(load_settings(parser.read(arguments)))
    from lifeloop.server.lifetime import serve

    return serve(context, parent_pid)


# Commands that are not methods.
OWN_COMMANDS: dict[str, Callable[[list[str]], int]] = {
    "serve": _serve,
    "call": _call,
    "setup": agent_commands.setup,
    "hook": agent_commands.hook,
    "mcp": agent_commands.mcp,
}
