"""Finds the command that the arguments name, runs it, and reports its error if it has one."""

import os
from itertools import takewhile

from lifeloop.cli.methods import run_method, words_of
from lifeloop.cli.output import STDERR, STDOUT, print_json, print_lines
from lifeloop.cli.parser import Parser
from lifeloop.config import flag_for
from lifeloop.core.binding import AnyRoute, Named
from lifeloop.core.failures import as_lifeloop_error
from lifeloop.routing import routes_under
from lifeloop.system.streams import is_terminal
from lifeloop.version import __version__
from lifeloop_protocol.errors import BadRequest, Refusal

# The first two promise that nothing changed. After a failure, a write may have taken effect.
EXIT_REFUSED, EXIT_USAGE, EXIT_FAILED = 1, 2, 3

# The commands that are not methods. Beside each function is NAME_parser, which makes its parser.
OWN_COMMANDS = {
    name: Named(f"lifeloop.cli.{module}.{name}")
    for module, names in {
        "help": ["completion"],
        "methods": ["call"],
        "own.hook": ["hook"],
        "own.mcp": ["mcp"],
        "own.run": ["run"],
        "own.screens": ["memory", "board"],
        "own.servers": ["serve", "proxy"],
        "own.setup": ["setup", "doctor"],
        "own.verify": ["verify"],
    }.items()
    for name in names
}
_show_help = Named("lifeloop.cli.help.show_help")
_complete = Named("lifeloop.cli.help.complete")
_explain = Named("lifeloop.cli.refusals.explain")


def run_command(words: list[str], arguments: list[str]) -> int:
    """Run the command that begins with `words`, and give its exit status."""
    try:
        return int(_complete()) if "_ARGCOMPLETE" in os.environ else _run(words, arguments)
    except BrokenPipeError:
        raise
    except Exception as problem:
        error = as_lifeloop_error(problem)
    if _is_for_a_person(words, arguments):
        print_lines(_explain(error, words if is_known(words) else words[:-1]), STDERR)
    else:
        print_json(error.envelope, STDERR)
    if isinstance(error, BadRequest):
        return EXIT_USAGE
    return EXIT_REFUSED if isinstance(error, Refusal) else EXIT_FAILED


def _run(words: list[str], arguments: list[str]) -> int:
    if words and words[0] in OWN_COMMANDS:
        return int(OWN_COMMANDS[words[0]](arguments))
    if route := route_named(words):
        return run_method(route, arguments)
    if not (arguments and is_known(words)):
        return int(_show_help(words, []))
    if arguments[0].startswith("-"):  # Settings may stand anywhere, so they move past the word.
        parser = Parser(words, add_help=False)
        parser.add_command()
        namespace, others = parser.parse_known_args(arguments)
        given = vars(namespace)
        if "--version" in others:
            print_lines([f"lifeloop {__version__}"])
            return 0
        if others or "command" not in given:
            return int(_show_help(words, others))
        word, *rest = given.pop("command")
        arguments = [word, *(f"{flag_for(name)}={value}" for name, value in given.items()), *rest]
    return run_command([*words, arguments[0]], arguments[1:])


def _is_for_a_person(words: list[str], arguments: list[str]) -> bool:
    """A pipe, `--json`, and a specification that fixes a command's streams all ask for JSON."""
    if not (is_terminal(STDOUT) and is_terminal(STDERR)):
        return False
    route = route_named(words)
    return not (route and route.streams) and "--json" not in takewhile("--".__ne__, arguments)


def routes_beginning(words: list[str]) -> list[AnyRoute]:
    routes = routes_under(words[0]) if words else []
    return [route for route in routes if words_of(route)[: len(words)] == words]


def route_named(words: list[str]) -> AnyRoute | None:
    return next((route for route in routes_beginning(words) if words_of(route) == words), None)


def is_known(words: list[str]) -> bool:
    """Whether some command begins with these words."""
    return not words or " ".join(words) in OWN_COMMANDS or bool(routes_beginning(words))
