"""Finds the command that the arguments name, and runs it. An error is one line and a status."""

import os

from lifeloop.cli.methods import run_method, words_of
from lifeloop.cli.output import print_bytes, print_error
from lifeloop.cli.parser import Parser, flag_for
from lifeloop.core.binding import AnyRoute, Named
from lifeloop.core.failures import as_lifeloop_error
from lifeloop.routing import routes_under
from lifeloop.version import __version__
from lifeloop_protocol.errors import BadRequest, Refusal

# The first two promise that nothing changed. After a failure, a write may have taken effect.
EXIT_REFUSED, EXIT_USAGE, EXIT_FAILED = 1, 2, 3

# The commands that are not methods. A function's docstring is its command's summary.
OWN_COMMANDS = {
    name.rpartition(".")[2]: Named(f"lifeloop.cli.{name}")
    for name in (
        *("own.servers.serve", "methods.call", "own.run.run", "own.verify.verify"),
        *("own.screens.memory", "own.screens.board"),
        *("own.servers.proxy", "own.setup.setup", "own.setup.doctor", "own.hook.hook"),
        *("own.mcp.mcp", "help.completion"),
    )
}
_show_help = Named("lifeloop.cli.help.show_help")
_complete = Named("lifeloop.cli.help.complete")


def status_of(arguments: list[str]) -> int:
    try:
        return int(_complete() if "_ARGCOMPLETE" in os.environ else run_command([], arguments))
    except BrokenPipeError:
        raise
    except Exception as problem:
        error = as_lifeloop_error(problem)
    print_error(error)
    if isinstance(error, BadRequest):
        return EXIT_USAGE
    return EXIT_REFUSED if isinstance(error, Refusal) else EXIT_FAILED


def run_command(words: list[str], arguments: list[str], settings: tuple[str, ...] = ()) -> int:
    """Run the command that begins with `words`. Settings may stand anywhere, even before it."""
    if words and words[0] in OWN_COMMANDS:
        return int(OWN_COMMANDS[words[0]]([*settings, *arguments]))
    below = routes_beginning(words) if words else []
    if below and words_of(below[0]) == words:
        return run_method(below[0], [*settings, *arguments])
    if (words and not below) or not arguments:
        return int(_show_help(words, []))
    if arguments[0].startswith("-"):
        parser = Parser(words, add_help=False)
        parser.add_settings()
        parser.add_command()
        namespace, others = parser.parse_known_args(arguments)
        given = vars(namespace)
        if "--version" in others:
            print_bytes(f"lifeloop {__version__}\n".encode())
            return 0
        if others or "command" not in given:
            return int(_show_help(words, others))
        arguments = given.pop("command")
        settings += tuple(f"{flag_for(name)}={value}" for name, value in given.items())
    return run_command([*words, arguments[0]], arguments[1:], settings)


def routes_beginning(words: list[str]) -> list[AnyRoute]:
    return [route for route in routes_under(words[0]) if words_of(route)[: len(words)] == words]
