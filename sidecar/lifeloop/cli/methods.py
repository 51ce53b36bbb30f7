"""Runs a method of the table as a command. Method `a.b_c` is `lifeloop a b-c`."""

from contextlib import suppress
from typing import Any

from lifeloop.cli.fields import add_field_flag, check_field, print_field
from lifeloop.cli.flags import Flag, add_flags, flags_of, params_from, with_positional_as_flag
from lifeloop.cli.output import STDERR, STDOUT, print_json, print_result
from lifeloop.cli.parser import Parser, flag_for
from lifeloop.cli.raw_streams import describe_streams, run_with_streams
from lifeloop.config import load_settings
from lifeloop.core.binding import AnyRoute
from lifeloop.core.context import Context
from lifeloop.routing.invoke import invoke
from lifeloop.system.streams import is_terminal
from lifeloop_protocol.errors import InvalidParams, LifeloopError, NotPermitted


def words_of(route: AnyRoute) -> list[str]:
    return route.method.name.replace("_", "-").split(".")


def example_of(route: AnyRoute) -> str:
    return " ".join(["lifeloop", *words_of(route), route.method.example]).strip()


def run_method(route: AnyRoute, arguments: list[str]) -> int:
    streams = route.streams
    # A stand-in, so that bad flags are refused before stdin is read.
    from_stdin = {streams.stdin: b""} if streams and streams.stdin else {}
    flags = flags_of(route.method, without=from_stdin)
    for flag in flags:
        flag.required &= flag.name != route.users_name
    if route.positional:
        arguments = with_positional_as_flag(flags, route.positional, arguments)
    given = _parser_for(route, flags).read(arguments)
    assumed = None if route.users_name in given else route.users_name
    if assumed:
        given[assumed] = users_name(assumed)
    context = Context(load_settings(given))
    params = params_from(route.method, flags, given, **from_stdin)
    if streams:
        run_with_streams(context, route, streams, params)
        return 0
    try:
        return run_and_print(
            context, route, params, readable="json" not in given, field=given.get("field")
        )
    except NotPermitted as refusal:
        if assumed and refusal.fields.get("field") == assumed:
            reason = f"{refusal.reason}. That is your login name; {flag_for(assumed)} gives another"
            raise NotPermitted(reason, **refusal.fields) from refusal
        raise


def users_name(field: str) -> str:
    """The name in which a person acts if they leave out the flag for `field`."""
    from lifeloop.hosts.catalog import session_of_shell
    from lifeloop.project.user import user_name

    # An agent must not come to act in its user's name merely by leaving a flag out.
    if session_of_shell():
        raise InvalidParams(f"In an agent's shell, {flag_for(field)} must be given", field=field)
    return user_name()


def _parser_for(route: AnyRoute, flags: list[Flag]) -> Parser:
    description = route.method.description
    if route.streams:
        description = f"{description}\n\n{describe_streams(route.streams)}".strip()
    required = [
        flag.name.upper() if flag.required else f"[{flag.name.upper()}]"
        for flag in flags
        if flag.name == route.positional
    ]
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
        add_field_flag(parser)
    parser.add_settings()
    return parser


def run_and_print(
    context: Context, route: AnyRoute, params: Any, *, readable: bool, field: str | None = None
) -> int:
    """Gives the exit status. With `readable`, what goes to a terminal is laid out for a person."""
    if field is not None:
        check_field(route.method.result, field)
    if is_terminal(STDERR):
        from lifeloop.cli.progress import showing_progress

        with showing_progress(context):
            result = invoke(context, route, params)
    else:
        result = invoke(context, route, params)
    if route.gives_lease:
        from lifeloop.cli.session_leases import note_claim

        with suppress(LifeloopError):  # The claim is made, and its lease must be printed.
            note_claim(context, params, result)
    # A verdict that a script can branch on, as `lifeloop check` gives.
    is_ok = getattr(result, "ok", True)
    has_changed = route.method.effect != "read" and not getattr(params, "dry_run", False)
    if field is not None:
        print_field(result, field)
        for warning in getattr(result, "warnings", ()):
            print_json(warning, STDERR)
    elif readable and has_changed and is_ok and is_terminal(STDOUT):
        from lifeloop.cli.one_line import print_one_line

        print_one_line(
            words_of(route), result, route.outcome(params, result) if route.outcome else None
        )
    else:
        print_result(result, readable=readable, prose=route.prose)
    return 0 if is_ok else 1
