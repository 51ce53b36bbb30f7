"""Help for `lifeloop` itself and for each group of commands."""

import textwrap
from collections.abc import Callable, Mapping

from lifeloop.cli.commands import words_of
from lifeloop.cli.parser import Parser
from lifeloop.routing import all_routes

_INTRODUCTION = "Keeps what an agent or editor needs after a restart, a crash or a compaction."
_FAMILIES = {
    "continuation": "Opaque blobs, kept by thread and key.",
    "notebook": "A project's focus, requirements, plans and proof.",
    "work": "Goals and todos that several agents share.",
    "chain": "Responses linked by previous_response_id.",
}
_FIRST_EXAMPLES = [
    "echo hello | lifeloop continuation put --thread chat-7 --key draft",
    "lifeloop continuation get --thread chat-7 --key draft",
    "lifeloop continuation --help",
]


def group_parser(words: list[str], own: Mapping[str, Callable[[list[str]], int]]) -> Parser:
    commands = {} if words else {name: command.__doc__ or "" for name, command in own.items()}
    examples = []
    for route in all_routes():
        path = words_of(route)
        if path[: len(words)] != words:
            continue
        if not words and path[0] in _FAMILIES:
            commands[f"{path[0]} ..."] = _FAMILIES[path[0]]
        else:
            commands[" ".join(path[len(words) :])] = route.method.summary
            examples.append(" ".join(["lifeloop", *path, route.method.example]).strip())
    width = max(map(len, commands)) + 4
    lines = [
        textwrap.fill(
            summary, 98, initial_indent=f"  {name}".ljust(width), subsequent_indent=" " * width
        )
        for name, summary in commands.items()
    ]
    introduction = _FAMILIES.get(words[0], "") if words else _INTRODUCTION
    parser = Parser(
        words,
        usage="%(prog)s COMMAND [flags]",
        description="\n".join([introduction, "", "commands:", *lines]).strip(),
        epilog="\n  ".join(["examples:", *(examples[:3] if words else _FIRST_EXAMPLES)]),
    )
    if not words:
        parser.add_argument("--version", action="store_true", help="print the version and exit")
    parser.add_settings()
    return parser
