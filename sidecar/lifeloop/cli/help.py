"""Help in finding a command: the lists of them, a guess at a wrong one, and completion."""

import argparse
import os
import textwrap
from difflib import get_close_matches

import argcomplete

from lifeloop.cli.commands import EXIT_USAGE, OWN_COMMANDS, routes_beginning
from lifeloop.cli.methods import example_of, method_parser, words_of
from lifeloop.cli.output import STDERR, print_bytes
from lifeloop.cli.parser import MAX_HELP_COLUMNS, Parser
from lifeloop.config import without_secrets
from lifeloop.core.binding import Named
from lifeloop.routing import GROUPS, all_routes, routes_under
from lifeloop_protocol.errors import InvalidParams

_INTRODUCTION = "Keeps what an agent or editor needs after a restart, a crash or a compaction."
_FIRST_EXAMPLES = [
    "echo hello | lifeloop continuation put --thread chat-7 --key draft",
    "lifeloop continuation get --thread chat-7 --key draft",
    "lifeloop continuation --help",
]
_EXAMPLES_PER_GROUP = 3
_MAX_SUGGESTIONS = 3


def show_help(words: list[str], arguments: list[str]) -> int:
    """These words name no command, which is bad usage unless help was asked for."""
    if words and not routes_beginning(words):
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
        parser = _listing(words, _INTRODUCTION, _top_commands(), _FIRST_EXAMPLES)
        parser.add_argument("--version", action="store_true", help="print the version and exit")
        return parser
    routes = routes_beginning(words)
    commands = {" ".join(words_of(route)[len(words) :]): route.method.summary for route in routes}
    examples = [example_of(route) for route in routes[:_EXAMPLES_PER_GROUP]]
    return _listing(words, GROUPS[words[0]].summary, commands, examples)


def _commands_like(words: list[str]) -> list[str]:
    """A few commands that a person who typed these words, the last being wrong, may have meant."""
    every = [[name] for name in OWN_COMMANDS] + [words_of(route) for route in all_routes()]
    *group, wrong = words
    neighbours = {each[len(group)] for each in every if each[: len(group)] == group}
    misspelt = [[*group, word] for word in get_close_matches(wrong, neighbours, cutoff=0.75)]
    elsewhere = [each[: each.index(wrong) + 1] for each in every if wrong in each]
    return list(dict.fromkeys(map(" ".join, misspelt + elsewhere)))[:_MAX_SUGGESTIONS]


def _top_commands() -> dict[str, str]:
    commands = {name: command.function.__doc__ or "" for name, command in OWN_COMMANDS.items()}
    for group in GROUPS.values():
        if group.summary:
            commands[f"{group.name} ..."] = group.summary
        else:
            commands |= {" ".join(words_of(each)): each.method.summary for each in group.routes()}
    return commands


def _listing(
    words: list[str], introduction: str, commands: dict[str, str], examples: list[str]
) -> Parser:
    indent = max(map(len, commands)) + 4
    lines = [
        textwrap.fill(
            summary,
            MAX_HELP_COLUMNS - 2,
            initial_indent=f"  {name}".ljust(indent),
            subsequent_indent=" " * indent,
        )
        for name, summary in commands.items()
    ]
    parser = Parser(
        words,
        usage="%(prog)s COMMAND [flags]",
        description="\n".join([introduction, "", "commands:", *lines]).strip(),
        epilog="\n  ".join(["examples:", *examples]),
    )
    parser.add_settings()
    return parser


def completion_parser() -> Parser:
    example = 'eval "$(lifeloop completion bash)"'
    parser = Parser(["completion"], description=completion.__doc__, epilog=f"example:\n  {example}")
    parser.add_argument("shell", choices=["bash", "zsh", "fish"], help="The shell to print it for.")
    parser.add_settings()
    return parser


def completion(arguments: list[str]) -> int:
    """Print a script that makes your shell complete Lifeloop's commands and flags."""
    shell = completion_parser().read(arguments)["shell"]
    print_bytes(argcomplete.shellcode(["lifeloop"], shell=shell).encode())
    return 0


def complete() -> int:
    """Answer that script, from a tree of parsers. Only the branch that was typed is built."""
    typed = os.environ.get("COMP_LINE", "").split()
    parsers: dict[tuple[str, ...], Parser | None] = {
        (name,): None for name in (*OWN_COMMANDS, *GROUPS)
    }
    for word in typed:
        if word in OWN_COMMANDS:
            parsers[word,] = Named(f"{OWN_COMMANDS[word].name}_parser")()
        parsers |= {tuple(words_of(route)): method_parser(route) for route in routes_under(word)}
    root = argparse.ArgumentParser(parents=[_group_settings()])
    _add_branches(root, parsers)
    argcomplete.autocomplete(root, always_complete_options=True)
    return 0


def _group_settings() -> Parser:
    parser = Parser([], add_help=False)
    parser.add_settings()
    return parser


def _add_branches(
    parser: argparse.ArgumentParser, below: dict[tuple[str, ...], Parser | None]
) -> None:
    branches = parser.add_subparsers()
    for word in dict.fromkeys(words[0] for words in below):
        leaf = below.get((word,))
        branch = branches.add_parser(word, parents=[leaf] if leaf else [], add_help=False)
        if deeper := {
            words[1:]: each for words, each in below.items() if words[0] == word and words[1:]
        }:
            _add_branches(branch, deeper)
