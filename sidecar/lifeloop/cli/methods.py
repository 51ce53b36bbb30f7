"""Runs a method of the table as a command. Method `a.b_c` is `lifeloop a b-c`."""

import os
from typing import Any

from lifeloop.cli.flags import Flag, add_flags, flags_of, params_from, with_positional_as_flag
from lifeloop.cli.output import STDERR, print_result
from lifeloop.cli.parser import Parser, flag_for
from lifeloop.cli.raw_streams import describe_streams, run_with_streams
from lifeloop.config import load_settings
from lifeloop.core.binding import AnyRoute
from lifeloop.core.context import Context
from lifeloop.routing.invoke import invoke


def words_of(route: AnyRoute) -> list[str]:
    return route.method.name.replace("_", "-").split(".")


def example_of(route: AnyRoute) -> str:
    return " ".join(["lifeloop", *words_of(route), route.method.example]).strip()


def run_method(route: AnyRoute, arguments: list[str]) -> int:
    streams = route.streams
    # A stand-in, so that bad flags are refused before stdin is read.
    from_stdin = {streams.stdin: b""} if streams and streams.stdin else {}
    flags = flags_of(route.method, without=from_stdin)
    if route.positional:
        arguments = with_positional_as_flag(flags, route.positional, arguments)
    given = _parser_for(route, flags).read(arguments)
    context = Context(load_settings(given))
    params = params_from(route.method, flags, given, **from_stdin)
    if streams:
        run_with_streams(context, route, streams, params)
        return 0
    return run_and_print(context, route, params, readable="json" not in given)


def _parser_for(route: AnyRoute, flags: list[Flag]) -> Parser:
    description = route.method.description
    if route.streams:
        description = f"{description}\n\n{describe_streams(route.streams)}".strip()
    required = [route.positional.upper()] if route.positional else []
    required += [
        f"{flag_for(flag.name)} ..."
        for flag in flags
        if flag.required and flag.name != route.positional
    ]
    parser = Parser(
        words_of(route),
        usage=" ".join(["%(prog)s", *required, "[flags]"]),
        description=description,
        epilog=f"example:\n  {example_of(route)}",
    )
    add_flags(parser, flags)
    if not route.streams:
        parser.add_argument("--json", action="store_true", help="Print JSON even on a terminal.")
    parser.add_settings()
    return parser


def run_and_print(context: Context, route: AnyRoute, params: Any, *, readable: bool) -> int:
    """Gives the exit status. With `readable`, a look-up on a terminal is laid out for a person."""
    if os.isatty(STDERR):
        from lifeloop.cli.progress import showing_progress

        with showing_progress(context):
            result = invoke(context, route, params)
    else:
        result = invoke(context, route, params)
    print_result(result, readable=readable and route.method.effect == "read", prose=route.prose)
    # A verdict that a script can branch on, as `lifeloop check` gives.
    return 0 if getattr(result, "ok", True) else 1
