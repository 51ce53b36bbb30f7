"""`lifeloop run`: runs a command and records it. Nothing else in Lifeloop runs what it is given."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from lifeloop.cli.output import STDERR, print_bytes, print_warning
from lifeloop.cli.parser import Parser
from lifeloop.cli.state_folders import settings_for
from lifeloop.core.context import Context
from lifeloop.core.failures import as_lifeloop_error
from lifeloop.proof.failures import NOT_RECORDED
from lifeloop.proof.runs import Recording
from lifeloop.shell.outputs import READ_CHARS
from lifeloop.system.processes import Relay, end_as
from lifeloop.upkeep.following import follow

# What a shell reports for a program that cannot be run, and for one that is not found.
CANNOT_RUN, NOT_FOUND = 126, 127

_IN_A_SANDBOX = "In an agent's sandbox, run the command by itself: the hook will see it."
_UNQUOTED = "Put the command's words after `--`, unquoted, as in: lifeloop run -- sh check.sh"


def run_parser() -> Parser:
    description = f"{run.__doc__} Its streams, exit status and signals pass through."
    parser = Parser(
        ["run"], description, "lifeloop run -- make test", usage="[flags] -- COMMAND ..."
    )
    parser.add_command()
    return parser


def run(arguments: list[str]) -> int:
    """Run a command, and record it so that a step or a todo can cite it as proof."""
    parser = run_parser()
    given = vars(parser.parse_args([] if arguments == ["--"] else arguments))
    command = given.get("command", [])
    command = command[1:] if command[:1] == ["--"] else command
    if not command:
        parser.error("Give a command after --")
    context = Context(settings_for("run", given))
    recording = None
    with _warning_of_failure():
        follow(context, None, may_write=True)
        recording = Recording(context, command)
    status, output_end = _run_through(command)
    if recording:
        with _warning_of_failure():
            recording.finish(status, output_end)
    context.close()  # We may be about to die of the command's signal.
    return end_as(status)


def _run_through(command: Sequence[str]) -> tuple[int, bytes]:
    """The command's status, negative for a signal that ended it, and the end of what it printed."""
    try:
        relay = Relay(command)
    except OSError as error:
        complaint = os.fsencode(f"lifeloop run: {command[0]}: {error.strerror}\n")
        if isinstance(error, FileNotFoundError) and " " in command[0]:
            complaint += f"{_UNQUOTED}\n".encode()
        print_bytes(complaint, STDERR)
        return NOT_FOUND if isinstance(error, FileNotFoundError) else CANNOT_RUN, complaint
    output_end = bytearray()

    def keep_end(data: bytes) -> None:
        output_end.extend(data)
        del output_end[:-READ_CHARS]

    return relay.wait(keep_end), bytes(output_end)


@contextmanager
def _warning_of_failure() -> Iterator[None]:
    """The command runs, and its status is ours, even if it cannot be recorded."""
    try:
        yield
    except Exception as error:
        print_warning(NOT_RECORDED, f"{as_lifeloop_error(error).reason}. {_IN_A_SANDBOX}")
