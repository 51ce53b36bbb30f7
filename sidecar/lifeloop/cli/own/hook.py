"""`lifeloop hook`, and its deadline."""

import os
from contextlib import suppress

from lifeloop.agents.hook import HOOK
from lifeloop.cli.output import print_error, print_json, read_stdin
from lifeloop.cli.parser import Parser
from lifeloop.cli.state_folders import settings_for
from lifeloop.core.context import Context
from lifeloop.core.failures import as_lifeloop_error
from lifeloop.hosts.catalog import HOSTS
from lifeloop.hosts.hook_contract import HookRequest
from lifeloop.routing import invoke
from lifeloop.system.paths import abspath
from lifeloop.system.signals import set_deadline
from lifeloop_protocol.errors import LimitExceeded, check_limit
from lifeloop_protocol.limits import MIB

# Inside the ten seconds that `setup` asks a host to wait.
DEADLINE_S = 8
# How long the hook may take to tidy up once its deadline has passed.
TIDYING_S = 0.2
MAX_EVENT_BYTES = 64 * MIB


class _Overdue(BaseException):
    """Not an Exception, so that nothing which tolerates a failure swallows it."""


def hook_parser() -> Parser:
    example = """echo '{"hook_event_name": "SessionStart", "cwd": "."}' | lifeloop hook"""
    parser = Parser(["hook"], description=hook.__doc__, epilog=f"example:\n  {example}")
    parser.add_argument("--host", choices=sorted(HOSTS), help="The agent that sent it.")
    parser.add_argument("--user", action="store_true", help="It was added by `setup --user`.")
    parser.add_spec_flag()
    parser.add_settings()
    return parser


def hook(arguments: list[str]) -> int:
    """Answer a coding agent's hook event on stdin: keep its journal, and give it the brief."""
    try:
        given = hook_parser().read(arguments)
        context = Context(settings_for("hook", given))
        _set_deadline(DEADLINE_S)
        context.shorten_deadline = _set_deadline
        event = read_stdin(MAX_EVENT_BYTES)
        check_limit("max_event_bytes", len(event), MAX_EVENT_BYTES, "The event")
        request = HookRequest(
            event=event,
            at_epoch_s=context.clock(),
            folder=_working_folder(),
            variables=dict(os.environ),
            host=given.get("host"),
            spec=given.get("spec", "default"),
            is_users="user" in given,
        )
        if answer := invoke(context, HOOK, request).value:
            print_json(answer)
        context.close()  # Here, so that the deadline covers it.
    except _Overdue:
        return 1
    except Exception as error:
        # Whatever it was, the status is 1: a host takes 2 as an order to block what it was doing.
        print_error(as_lifeloop_error(error))
        return 1
    finally:
        _set_deadline(0)
    return 0


def _working_folder() -> str:
    with suppress(FileNotFoundError):  # The agent may have removed it.
        return abspath(".")
    return "."


def _set_deadline(seconds: float) -> None:
    """After `seconds`, say so and unwind. With 0, there is no deadline any more."""

    def say() -> None:
        reason = f"The hook gave up at its deadline of {seconds:g} s; try `lifeloop doctor`"
        print_error(LimitExceeded(reason, limit="hook_deadline_s", max=seconds))

    set_deadline(seconds, TIDYING_S, say, _Overdue)
