"""`lifeloop hook`, and its deadline."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from lifeloop.agents.hook import HOOK
from lifeloop.cli.output import STDERR, json_line, print_bytes, print_json, read_stdin
from lifeloop.cli.state_folders import settings_for
from lifeloop.config import SETTINGS
from lifeloop.core.clock import system_clock
from lifeloop.core.context import Context
from lifeloop.core.failures import as_lifeloop_error
from lifeloop.hosts.catalog import HOSTS
from lifeloop.hosts.command_lines import options_in
from lifeloop.hosts.hook_contract import HookRequest
from lifeloop.routing import invoke
from lifeloop.system.paths import abspath
from lifeloop.system.signals import set_deadline
from lifeloop_protocol.errors import LimitExceeded, check_limit
from lifeloop_protocol.identifiers import check_identifiers
from lifeloop_protocol.limits import MIB

if TYPE_CHECKING:
    from lifeloop.cli.parser import Parser

# Inside the ten seconds that `setup` asks a host to wait.
DEADLINE_S = 8
# How long the hook may take to tidy up once its deadline has passed.
_TIDYING_S = 0.2
MAX_EVENT_BYTES = 64 * MIB
# Whatever went wrong, the status is this: a host takes 2 as an order to block what it was doing.
EXIT_FAILED = 1


class _Overdue(BaseException):
    """Not an Exception, so that nothing which tolerates a failure swallows it."""


def hook_parser() -> "Parser":
    from lifeloop.cli.parser import Parser  # Slow to load, and an installed hook does without.

    example = """echo '{"hook_event_name": "SessionStart", "cwd": "."}' | lifeloop hook"""
    parser = Parser(["hook"], hook.__doc__, example)
    parser.add_argument("--host", choices=sorted(HOSTS), help="The agent that sent it.")
    parser.add_switch("--user", "It was added by `setup --user`.")
    parser.add_spec_flag()
    return parser


def installed_flags(arguments: list[str]) -> dict[str, Any] | None:
    """What the parser would give, if the flags are such as `setup` writes."""
    pairs = [each for each in arguments if each != "--user"]
    given: dict[str, Any] | None = options_in(pairs, ("host", "spec", *SETTINGS))
    if given is None or given.get("host") not in HOSTS:
        return None
    check_identifiers(spec=given.get("spec"))
    return given | {"user": True} if "--user" in arguments else given


def hook(arguments: list[str]) -> int:
    """Answer a coding agent's hook event on stdin: keep its journal, and give it the brief."""
    return answer_here(arguments, None, os.urandom(8).hex(), system_clock())


def answer_here(arguments: list[str], event: bytes | None, event_id: str, at_epoch_s: float) -> int:
    """Answer in this process, within the deadline. With no event, it is read from stdin."""
    try:
        given = installed_flags(arguments) or hook_parser().read(arguments)
        context = Context(settings_for("hook", given))
        _set_deadline(DEADLINE_S, spent_s=context.clock() - at_epoch_s)
        context.shorten_deadline = _set_deadline
        event = read_stdin(MAX_EVENT_BYTES) if event is None else event
        place: dict[str, Any] = {"folder": _working_folder(), "variables": dict(os.environ)}
        request = HookRequest(event=event, event_id=event_id, at_epoch_s=at_epoch_s, **place)
        with answering(context, given, request) as (status, output, complaint):
            print_bytes(output)
            print_bytes(complaint, STDERR)
        context.close()  # Here, so that the deadline covers it.
    except _Overdue:
        return EXIT_FAILED
    except Exception as error:
        print_json(as_lifeloop_error(error).envelope, STDERR)
        return EXIT_FAILED
    finally:
        _set_deadline(0)
    return status


@contextmanager
def answering(
    context: Context, given: dict[str, Any], request: HookRequest
) -> Iterator[tuple[int, bytes, bytes]]:
    """The hook's status, stdout and stderr, for the block to pass on. What can wait comes after."""
    try:
        check_limit("max_event_bytes", len(request.event), MAX_EVENT_BYTES, "The event")
        spec = given.get("spec", "default")
        request = replace(request, host=given.get("host"), spec=spec, is_users="user" in given)
        reply = invoke(context, HOOK, request)
    except Exception as error:
        yield EXIT_FAILED, b"", _line(as_lifeloop_error(error).envelope)
        return
    warning = reply.ignored and {"warning": "event_ignored", "message": reply.ignored}
    yield 0, _line(reply.value), _line(warning)
    for job in reply.afterwards:
        job()


def _line(value: object) -> bytes:
    """The server cannot see where a hook prints, so every line is made fit for a terminal."""
    return json_line(value, for_terminal=True) if value else b""


def _working_folder() -> str:
    with suppress(FileNotFoundError):  # The agent may have removed it.
        return abspath(".")
    return "."


def _set_deadline(seconds: float, spent_s: float = 0) -> None:
    """After `seconds`, say so and unwind. With 0, there is no deadline any more."""

    def say() -> None:
        reason = f"The hook gave up at its deadline of {seconds:g} s; try `lifeloop doctor`"
        print_json(LimitExceeded(reason, limit="hook_deadline_s", max=seconds).envelope, STDERR)

    set_deadline(seconds and max(seconds - spent_s, _TIDYING_S), _TIDYING_S, say, _Overdue)
