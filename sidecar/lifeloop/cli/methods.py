"""Runs a method of the table as a command. Method `a.b_c` is `lifeloop a b-c`."""

import os
import time
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from msgspec.structs import asdict, replace

from lifeloop.cli.flags import Flag, add_flags, check_field, flags_of, params_from
from lifeloop.cli.output import (
    STDERR,
    STDOUT,
    print_bytes,
    print_field,
    print_json,
    print_one_line,
    print_result,
    read_stdin,
)
from lifeloop.cli.parser import Parser, flag_for
from lifeloop.config import load_settings
from lifeloop.core.binding import AnyRoute, Named, Streams
from lifeloop.core.context import Context
from lifeloop.routing import find_route, group_of, invoke
from lifeloop.system.streams import is_terminal
from lifeloop_protocol.errors import InvalidParams, LifeloopError, LimitExceeded, NotPermitted

REFRESH_S = 0.2
BAR_CHARS = 30
_OF_NO_PROJECT = ("continuation", "chain", "sidecar", "rpc")
_settings_for = Named("lifeloop.cli.state_folders.settings_for")
_ERASE_LINE = "\r\x1b[K"


def words_of(route: AnyRoute) -> list[str]:
    return route.method.name.replace("_", "-").split(".")


def example_of(route: AnyRoute) -> str:
    return " ".join(["lifeloop", *words_of(route), route.method.example]).strip()


def run_method(route: AnyRoute, arguments: list[str]) -> int:
    streams, flags = route.streams, _flags_of(route)
    parser = method_parser(route, flags)
    if name := route.positional:
        given, words = parser.read_with_words(arguments)
        if words and any(flag.name == name and flag.repeated for flag in flags):
            given[name] = [*words, *given.get(name, ())]
        elif words and name in given:
            raise InvalidParams(
                f"Give {name} alone or after {flag_for(name)}, not both", field=name
            )
        elif words:
            given[name] = " ".join(words)
        elif name not in given and any(flag.name == name and flag.required for flag in flags):
            parser.error(f"the following arguments are required: {flag_for(name)}")
    else:
        given = parser.read(arguments)
    assumed = None if route.users_name in given else route.users_name
    if assumed:
        from lifeloop.cli.caller import users_name  # It loads work, and every host.

        given[assumed] = users_name(assumed)
    # A stand-in, so that bad flags are refused before stdin is read.
    from_stdin = {streams.stdin: b""} if streams and streams.stdin else {}
    params = params_from(route.method, flags, given, **from_stdin)
    context = _context_for(route, given, params)
    if streams:
        _run_with_streams(context, route, streams, params)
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


def _context_for(route: AnyRoute, given: dict[str, Any], params: object) -> Context:
    if group_of(route.method.name) in _OF_NO_PROJECT:
        return Context(load_settings(given))
    return Context(_settings_for(route.method.name, given, params))


def _flags_of(route: AnyRoute) -> list[Flag]:
    from_stdin = [route.streams.stdin] if route.streams and route.streams.stdin else []
    flags = flags_of(route.method, without=from_stdin)
    for flag in flags:
        flag.required &= flag.name != route.users_name
    return flags


def method_parser(route: AnyRoute, flags: list[Flag] | None = None) -> Parser:
    flags = flags or _flags_of(route)
    description = route.method.description
    if route.streams:
        description = f"{description}\n\n{_describe_streams(route.streams)}".strip()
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
    add_flags(
        parser,
        [
            replace(flag, required=False) if flag.name == route.positional else flag
            for flag in flags
        ],
    )
    if not route.streams:
        parser.add_output_flags()
    parser.add_settings()
    return parser


def run_and_print(
    context: Context, route: AnyRoute, params: Any, *, readable: bool, field: str | None = None
) -> int:
    """Gives the exit status. With `readable`, what goes to a terminal is laid out for a person."""
    if field is not None:
        check_field(route.method.result, field)
    if is_terminal(STDERR):
        with _showing_progress(context):
            result = invoke(context, route, params)
    else:
        result = invoke(context, route, params)
    if route.gives_lease:
        from lifeloop.cli.caller import note_claim

        with suppress(LifeloopError):  # The claim is made, and its lease must be printed.
            note_claim(context, params, result)
    # A verdict that a script can branch on, as `lifeloop check` gives.
    is_ok = getattr(result, "ok", True)
    has_changed = route.method.effect != "read" and not getattr(params, "dry_run", False)
    if field is not None:
        print_field(result, field)
        for warning in getattr(result, "warnings", ()):
            print_json(warning, STDERR)
    elif readable and has_changed and is_ok and not route.is_report and is_terminal(STDOUT):
        print_one_line(
            words_of(route), result, route.outcome(params, result) if route.outcome else None
        )
    else:
        print_result(result, readable=readable, prose=route.prose)
    return 0 if is_ok else 1


def _describe_streams(streams: Streams) -> str:
    """A sentence for the command's help, if it needs one."""
    if streams.stdin:
        return f"The {streams.stdin} is read from stdin."
    if streams.stdout:
        return f"The {streams.stdout} goes to stdout, and its metadata to stderr."
    return ""


def _run_with_streams(context: Context, route: AnyRoute, streams: Streams, params: Any) -> None:
    """Run a command whose streams a specification fixes."""
    if streams.stdin:
        params = replace(params, **{streams.stdin: read_stdin(context.limits.max_blob_bytes)})
    result = invoke(context, route, params)
    if streams.warnings:
        field, warning = streams.warnings
        for item in getattr(result, field):
            print_json({"warning": warning, **asdict(item)}, STDERR)
        result = replace(result, **{field: ()})
    if streams.stdout:
        metadata = asdict(result)
        print_bytes(metadata.pop(streams.stdout))
        print_json(metadata, STDERR)
    else:
        print_json(result)


@contextmanager
def _showing_progress(context: Context) -> Iterator[None]:
    """A running count or a bar on the terminal, for jobs that last long enough to need one."""
    counts: Counter[str] = Counter()
    first_due = due = time.monotonic() + REFRESH_S

    def count(label: str) -> None:
        nonlocal due
        counts[label] += 1
        if time.monotonic() >= due:
            due = time.monotonic() + REFRESH_S
            print_bytes(f"{_ERASE_LINE}{label}: {counts[label]:,}".encode(), STDERR)

    def show_bar(share: float) -> None:
        nonlocal due
        if time.monotonic() >= due or share in (0, 1):
            due = time.monotonic() + REFRESH_S
            bar = ("█" * int(share * BAR_CHARS)).ljust(BAR_CHARS, "░")
            print_bytes(f"{_ERASE_LINE}{bar} {share:.0%}".encode(), STDERR)

    context.progress, context.share_done = count, show_bar
    try:
        yield
    finally:
        if due != first_due:
            print_bytes(_ERASE_LINE.encode(), STDERR)


def call_parser() -> Parser:
    parser = Parser(
        ["call"],
        description=call.__doc__,
        epilog="""examples:\n  lifeloop call continuation.list '{"thread": "chat-7"}'\n"""
        "  lifeloop call continuation.put - < request.json",
    )
    parser.add_argument("method", metavar="METHOD", help="A name such as sidecar.info.")
    parser.add_argument("params", metavar="JSON", nargs="?", help="Params, or - to read stdin.")
    parser.add_output_flags(has_json=False)
    parser.add_settings(show_all=True)
    return parser


def call(arguments: list[str]) -> int:
    """Run any method with JSON params, and print its result."""
    given = call_parser().read(arguments)
    most = load_settings(given).limits.max_frame_bytes
    route = find_route(given["method"])
    encoded = os.fsencode(given.get("params", ""))
    if encoded == b"-":
        encoded = read_stdin(most)
        if len(encoded) > most:
            raise LimitExceeded("The params are too large", limit="max_frame_bytes", max=most)
    params = route.method.decode(encoded.removeprefix(BOM_UTF8).strip())
    context = _context_for(route, given, params)
    return run_and_print(context, route, params, readable=False, field=given.get("field"))
