"""Finds the command that the arguments name, and runs it."""

from lifeloop.cli.builtin import OWN_COMMANDS
from lifeloop.cli.collector import collect_as_usual
from lifeloop.cli.methods import run_method, words_of
from lifeloop.cli.output import STDERR, print_bytes
from lifeloop.cli.parser import flag_for
from lifeloop.config import SETTINGS, without_secrets
from lifeloop.core.binding import AnyRoute
from lifeloop.routing.table import routes_under
from lifeloop.version import __version__
from lifeloop_protocol.errors import InvalidParams

_SETTING_FLAGS = [flag_for(name) for name in SETTINGS]
_LONG_LIVED = ("serve", "mcp", "proxy", "board")


def run_command(arguments: list[str]) -> int:
    """Gives the exit status."""
    words: list[str] = []
    settings: list[str] = []  # These may stand anywhere, even before the command.
    rest = list(arguments)
    while rest:
        flag, equals, _ = rest[0].partition("=")
        if flag in _SETTING_FLAGS:
            count = 1 if equals else 2
            settings += rest[:count]
            del rest[:count]
            continue
        if flag.startswith("-"):
            break
        words.append(rest.pop(0))
        if words[0] in _LONG_LIVED:
            collect_as_usual()
        if words[0] in OWN_COMMANDS:
            return OWN_COMMANDS[words[0]](settings + rest)
        if route := _route_named(words):
            return run_method(route, settings + rest)
    if rest[:1] == ["--version"]:
        print_bytes(f"lifeloop {__version__}\n".encode())
        return 0
    return _show_group(words, settings + rest)


def _route_named(words: list[str]) -> AnyRoute | None:
    """The command with just these words, or None if they only begin the names of some."""
    below = [route for route in routes_under(words[0]) if words_of(route)[: len(words)] == words]
    if not below:
        group = " ".join(["lifeloop", *words[:-1]])
        reason = f"{group} has no command {without_secrets(words[-1])!r}; see `{group} --help`"
        from lifeloop.cli.help import commands_like  # It loads every family.

        if similar := commands_like(words):
            reason += f", or try {' or '.join(f'`lifeloop {each}`' for each in similar)}"
        raise InvalidParams(reason, field="command")
    return below[0] if words_of(below[0]) == words else None


def _show_group(words: list[str], arguments: list[str]) -> int:
    """No command was named, which is bad usage unless help was asked for."""
    from lifeloop.cli.help import group_parser

    parser = group_parser(words)
    parser.read(arguments)  # Exits on --help.
    print_bytes(parser.format_help().encode(), STDERR)
    return 2
