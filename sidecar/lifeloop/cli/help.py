"""Help for `lifeloop` itself and for each group of commands."""

import textwrap
from difflib import get_close_matches

from lifeloop.cli.builtin import OWN_COMMANDS
from lifeloop.cli.methods import example_of, words_of
from lifeloop.cli.parser import MAX_HELP_COLUMNS, Parser
from lifeloop.routing.table import GROUPS, all_routes, routes_under

_INTRODUCTION = "Keeps what an agent or editor needs after a restart, a crash or a compaction."
_FIRST_EXAMPLES = [
    "echo hello | lifeloop continuation put --thread chat-7 --key draft",
    "lifeloop continuation get --thread chat-7 --key draft",
    "lifeloop continuation --help",
]
_EXAMPLES_PER_GROUP = 3
_MAX_SUGGESTIONS = 3


def group_parser(words: list[str]) -> Parser:
    """A parser whose help lists the commands that begin with `words`."""
    if not words:
        parser = _listing(words, _INTRODUCTION, _top_commands(), _FIRST_EXAMPLES)
        parser.add_argument("--version", action="store_true", help="print the version and exit")
        return parser
    routes = [route for route in routes_under(words[0]) if words_of(route)[: len(words)] == words]
    commands = {" ".join(words_of(route)[len(words) :]): route.method.summary for route in routes}
    examples = [example_of(route) for route in routes[:_EXAMPLES_PER_GROUP]]
    return _listing(words, GROUPS[words[0]].summary, commands, examples)


def commands_like(words: list[str]) -> list[str]:
    """A few commands that a person who typed these words, the last being wrong, may have meant."""
    every = [[name] for name in OWN_COMMANDS] + [words_of(route) for route in all_routes()]
    *group, wrong = words
    neighbours = {each[len(group)] for each in every if each[: len(group)] == group}
    misspelt = [[*group, word] for word in get_close_matches(wrong, neighbours, cutoff=0.75)]
    elsewhere = [each[: each.index(wrong) + 1] for each in every if wrong in each]
    return list(dict.fromkeys(map(" ".join, misspelt + elsewhere)))[:_MAX_SUGGESTIONS]


def _top_commands() -> dict[str, str]:
    commands = {name: command.__doc__ or "" for name, command in OWN_COMMANDS.items()}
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
