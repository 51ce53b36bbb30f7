"""Runs a method of the table as a command. Method `a.b_c` is `lifeloop a b-c`."""

import os
import time
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

from msgspec.structs import asdict, replace

from lifeloop.cli.flags import Flag, add_flags, check_field, flags_of, params_from
from lifeloop.cli.output import STDERR, print_bytes, print_json, print_result, read_stdin
from lifeloop.cli.parser import Parser
from lifeloop.config import flag_for, load_settings
from lifeloop.core.binding import AnyRoute, Named, Streams
from lifeloop.core.context import Context
from lifeloop.routing import find_route, group_of, invoke
from lifeloop.system.streams import is_terminal
from lifeloop_protocol.errors import InvalidParams, LifeloopError, LimitExceeded, NotPermitted

_REFRESH_S = 0.2
_BAR_CHARS = 30
_ERASE_LINE = "\r\x1b[K"
_OF_NO_PROJECT = ("continuation", "chain", "sidecar", "rpc")
# Most commands do without these.
_settings_for = Named("lifeloop.cli.state_folders.settings_for")
_view_of_call = Named("lifeloop.cli.readable.view_of_call")
_agrees_to_erase = Named("lifeloop.cli.readable.agrees_to_erase")
_operator = Named("lifeloop.agents.callers.operator")
_note_claim = Named("lifeloop.agents.callers.note_claim")


def words_of(route: AnyRoute) -> list[str]:
    return route.method.name.replace("_", "-").split(".")


def example_of(route: AnyRoute) -> str:
    return " ".join(["lifeloop", *words_of(route), route.method.example]).strip()


def run_method(route: AnyRoute, arguments: list[str]) -> int:
    streams, flags = route.streams, _flags_of(route)
    given = _read(method_parser(route, flags), flags, route.positional, arguments)
    assumed = None if route.users_name in given else route.users_name
    if assumed:
        given[assumed] = _operator(None)
    # A stand-in, so that bad flags are refused before stdin is read.
    from_stdin = {streams.stdin: b""} if streams and streams.stdin else {}
    params = params_from(route.method, flags, given, **from_stdin)
    context = _context_for(route, given, params)
    if streams:
        return _run_with_streams(context, route, streams, params)
    if route.method.name == "journal.forget" and not _agrees_to_erase(params):
        return 1
    try:
        return run_and_print(context, route, params, given)
    except NotPermitted as refusal:
        if assumed and refusal.fields.get("field") == assumed:
            reason = f"{refusal.reason}. That is your login name; {flag_for(assumed)} gives another"
            raise NotPermitted(reason, **refusal.fields) from refusal
        raise


def _read(
    parser: Parser, flags: list[Flag], positional: str | None, arguments: list[str]
) -> dict[str, Any]:
    """The flags' values by name. The words that belong to no flag go to the positional one."""
    flag = next((each for each in flags if each.name == positional), None)
    if flag is None:
        return parser.read(arguments)
    given, words = parser.read_with_words(arguments)
    name = flag.name
    if words and flag.repeated:
        given[name] = [*words, *given.get(name, ())]
    elif words and name in given:
        raise InvalidParams(f"Give {name} alone or after {flag_for(name)}, not both", field=name)
    elif words:
        given[name] = " ".join(words)
    elif flag.required and name not in given:
        parser.error(f"the following arguments are required: {flag_for(name)}")
    return given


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
    flags, streams = flags or _flags_of(route), route.streams
    description = route.method.description
    if streams and streams.stdin:
        description += f"\n\nThe {streams.stdin} is read from stdin."
    elif streams and streams.stdout:
        description += f"\n\nThe {streams.stdout} goes to stdout, and its metadata to stderr."
    usage: list[str] = []
    for flag in flags:
        if flag.name == route.positional:
            usage.insert(0, flag.name.upper() if flag.required else f"[{flag.name.upper()}]")
        elif flag.required:
            usage.append(f"{flag_for(flag.name)} ...")
    usage.append("[flags]")
    parser = Parser(words_of(route), description, example_of(route), usage=" ".join(usage))
    add_flags(parser, flags, route.positional)
    if not streams:
        parser.add_output_flags()
    return parser


def run_and_print(context: Context, route: AnyRoute, params: Any, given: dict[str, Any]) -> int:
    """Run a method, print its result as the flags ask, and give the exit status."""
    check_field(route.method.result, given.get("field"))
    if operator_id := getattr(params, "operator_id", None):
        _operator(operator_id)
    with _showing_progress(context) if is_terminal(STDERR) else nullcontext():
        result = invoke(context, route, params)
    if route.gives_lease:
        with suppress(LifeloopError):  # The claim is made, and its lease must be printed.
            _note_claim(context, params, result)
    print_result(result, given, partial(_view_of_call, route, params, result, given))
    # A verdict that a script can branch on, as `lifeloop check` gives.
    return 0 if getattr(result, "ok", True) else 1


def _run_with_streams(context: Context, route: AnyRoute, streams: Streams, params: Any) -> int:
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
    return 0


@contextmanager
def _showing_progress(context: Context) -> Iterator[None]:
    """A running count or a bar on the terminal, for jobs that last long enough to need one."""
    counts: Counter[str] = Counter()
    first_due = due = time.monotonic() + _REFRESH_S

    def show(text: str, *, at_once: bool = False) -> None:
        nonlocal due
        if at_once or time.monotonic() >= due:
            due = time.monotonic() + _REFRESH_S
            print_bytes(f"{_ERASE_LINE}{text}".encode(), STDERR)

    def count(label: str) -> None:
        counts[label] += 1
        show(f"{label}: {counts[label]:,}")

    def show_bar(share: float) -> None:
        bar = ("█" * int(share * _BAR_CHARS)).ljust(_BAR_CHARS, "░")
        show(f"{bar} {share:.0%}", at_once=share in (0, 1))

    context.progress, context.share_done = count, show_bar
    try:
        yield
    finally:
        if due != first_due:
            show("", at_once=True)


def call_parser() -> Parser:
    parser = Parser(
        ["call"],
        call.__doc__,
        """lifeloop call continuation.list '{"thread": "chat-7"}'""",
        "lifeloop call continuation.put - < request.json",
        usage="METHOD [JSON] [flags]",
    )
    parser.add_argument("method", metavar="METHOD", help="A name such as sidecar.info.")
    parser.add_argument("params", metavar="JSON", nargs="?", help="Params, or - to read stdin.")
    parser.add_output_flags()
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
    return run_and_print(_context_for(route, given, params), route, params, given | {"json": True})
