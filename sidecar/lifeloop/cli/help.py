"""Help in finding a command: the lists of them, a guess at a wrong one, and completion."""

import os
import textwrap
from argparse import ArgumentParser
from difflib import get_close_matches

import argcomplete

from lifeloop.cli.commands import EXIT_USAGE, OWN_COMMANDS, is_known, route_named, routes_beginning
from lifeloop.cli.methods import example_of, method_parser, words_of
from lifeloop.cli.output import STDERR, print_bytes, screen_columns
from lifeloop.cli.parser import MAX_HELP_COLUMNS, Parser
from lifeloop.config import without_secrets
from lifeloop.core.binding import Named
from lifeloop.routing import GROUPS, all_routes
from lifeloop_protocol.errors import InvalidParams

_OVERVIEW = """\
Keeps what an agent or editor needs after a restart, a crash or a compaction.

connect a coding agent:
  setup, doctor        Add Lifeloop to its settings; check the connection
  hook, mcp            What the agent then runs
look back:
  resume, recall       Say where the work stands; search what was said
  memory, journal ...  Read, pin and erase past sessions
plan and prove:
  notebook ...         A project's focus, requirements and plans
  work ..., board      Todos that several agents share; a live screen of them
  run, verify          Run a command as proof; check finished todos again
look after it:
  check, repair        Find damage; mend it
  export, import       Back up; restore
  adopt, completion    Follow a moved project; complete commands in your shell
build on it:
  continuation ...     Any bytes, kept by thread and key
  chain ..., proxy     Responses API conversations; a server that keeps them
  serve, call          JSON-RPC on stdio; one method, with JSON params
  sidecar ..., rpc ... The settings in force; the methods as OpenRPC"""
_EXAMPLES_PER_GROUP = 3
_MAX_SUGGESTIONS = 3
_OTHER_NAMES = {
    "search": "recall",
    "find": "recall",
    "install": "setup",
    "uninstall": "setup --undo",
}


def show_help(words: list[str], arguments: list[str]) -> int:
    """These words name no command, which is bad usage unless help was asked for."""
    if not is_known(words):
        group = " ".join(["lifeloop", *words[:-1]])
        reason = f"{group} has no command {without_secrets(words[-1])!r}; see `{group} --help`"
        if similar := _commands_like(words):
            reason += f", or try {' or '.join(f'`lifeloop {each}`' for each in similar)}"
        raise InvalidParams(reason, field="command")
    parser = _group_parser(words)
    parser.read(arguments)  # Exits on --help.
    print_bytes(parser.format_help().encode(), STDERR)
    return EXIT_USAGE


def _group_parser(words: list[str]) -> Parser:
    """A parser whose help lists the commands that begin with `words`."""
    if not words:
        parser = Parser(words, _OVERVIEW, "lifeloop work --help", usage="COMMAND [flags]")
        parser.add_switch("--version", "print the version and exit")
        return parser
    routes = routes_beginning(words)
    commands = {" ".join(words_of(route)[len(words) :]): route.method.summary for route in routes}
    indent = max(map(len, commands)) + 4
    width = min(screen_columns(), MAX_HELP_COLUMNS) - 2
    lines = [
        textwrap.fill(f"  {name}".ljust(indent) + summary, width, subsequent_indent=" " * indent)
        for name, summary in commands.items()
    ]
    description = "\n".join([GROUPS[words[0]].summary, "", "commands:", *lines]).strip()
    examples = map(example_of, routes[:_EXAMPLES_PER_GROUP])
    return Parser(words, description, *examples, usage="COMMAND [flags]")


def _commands_like(words: list[str]) -> list[str]:
    """A few commands that a person who typed these words, the last being wrong, may have meant."""
    *group, wrong = words
    if wrong in _OTHER_NAMES and group in ([], ["journal"]):
        return [_OTHER_NAMES[wrong]]
    misspelt = [[*group, e] for e in get_close_matches(wrong, _words_after(group), cutoff=0.75)]
    every = [[name] for name in OWN_COMMANDS] + list(map(words_of, all_routes()))
    elsewhere = [each[: each.index(wrong) + 1] for each in every if wrong in each]
    elsewhere.sort(key=lambda each: each[0] != words[0])
    return list(dict.fromkeys(map(" ".join, misspelt + elsewhere)))[:_MAX_SUGGESTIONS]


def _words_after(group: list[str]) -> list[str]:
    if not group:
        return [*OWN_COMMANDS, *GROUPS]
    return list(dict.fromkeys(words_of(route)[len(group)] for route in routes_beginning(group)))


def completion_parser() -> Parser:
    example = 'eval "$(lifeloop completion bash)"'
    parser = Parser(["completion"], completion.__doc__, example, usage="SHELL")
    parser.add_argument("shell", choices=["bash", "zsh", "fish"], help="The shell to print it for.")
    return parser


def completion(arguments: list[str]) -> int:
    """Print a script that makes your shell complete Lifeloop's commands and flags."""
    shell = completion_parser().read(arguments)["shell"]
    print_bytes(argcomplete.shellcode(["lifeloop"], shell=shell).encode())
    return 0


def complete() -> int:
    """Answer that script, with the parser of the command or group that has been typed so far."""
    line = os.environ["COMP_LINE"][: int(os.environ["COMP_POINT"])]
    words: list[str] = []
    typed = ArgumentParser(add_help=False)
    for word in line.split(" ")[1:-1]:
        if is_known([*words, word]):
            words.append(word)
            typed.add_argument(word, choices=[word])
    route, own = route_named(words), OWN_COMMANDS.get(" ".join(words))
    if route:
        parser = method_parser(route)
    elif own:
        parser = Named(f"{own.name}_parser")()
    else:
        parser = Parser(words)
        parser.add_argument("command", choices=_words_after(words))
    whole = ArgumentParser(parents=[typed, parser], add_help=False)
    argcomplete.autocomplete(whole, always_complete_options=bool(route or own))
    return 0
