"""`lifeloop completion SHELL`. The shell's script only asks us, so it never goes out of date."""

import argparse
import re
from collections.abc import Callable, Mapping

from lifeloop.cli.methods import run_method, words_of
from lifeloop.cli.output import print_bytes
from lifeloop.cli.parser import HAND_OVER, Parser, ParserHandedOver
from lifeloop.routing.table import GROUPS, routes_under

OwnCommands = Mapping[str, Callable[[list[str]], int]]

_ASK = "--after"
_SCRIPTS = {
    "bash": """_lifeloop() {
    local offered=$(lifeloop completion --after "${COMP_WORDS[@]:1:COMP_CWORD-1}" 2> /dev/null)
    COMPREPLY=($(compgen -W "$offered" -- "${COMP_WORDS[COMP_CWORD]}"))
}
complete -o default -F _lifeloop lifeloop
""",
    "zsh": """_lifeloop() {
    local offered=$(lifeloop completion --after "${(@)words[2,CURRENT-1]}" 2> /dev/null)
    compadd -- ${(f)offered} || _files
}
compdef _lifeloop lifeloop
""",
    "fish": """function __lifeloop_offers
    lifeloop completion --after (commandline -opc)[2..] 2> /dev/null
end
complete -c lifeloop -a '(__lifeloop_offers)'
""",
}


def run_completion(arguments: list[str], description: str, own: OwnCommands) -> int:
    if arguments[:1] == [_ASK]:  # The script's question: what may follow these words?
        print_bytes("".join(f"{word}\n" for word in _offers(arguments[1:], own)).encode())
        return 0
    example = 'eval "$(lifeloop completion bash)"'
    parser = Parser(["completion"], description=description, epilog=f"example:\n  {example}")
    parser.add_argument("shell", choices=list(_SCRIPTS), help="The shell whose script to print.")
    parser.add_settings()
    print_bytes(_SCRIPTS[parser.read(arguments)["shell"]].encode())
    return 0


def _offers(typed: list[str], own: OwnCommands) -> list[str]:
    if not typed:
        return [*own, *GROUPS]
    try:
        if typed[0] in own:
            own[typed[0]]([HAND_OVER])
        for route in routes_under(typed[0]):
            if typed[: len(words_of(route))] == words_of(route):
                run_method(route, [HAND_OVER])
    except ParserHandedOver as handed:
        return _offers_of(handed.parser, typed[-1])
    paths = [words_of(route) for route in routes_under(typed[0])]
    return list(dict.fromkeys(path[len(typed)] for path in paths if path[: len(typed)] == typed))


def _offers_of(parser: Parser, last_word: str) -> list[str]:
    """A flag's values if one is awaited, or else the command's flags and fixed words."""
    offers: list[str] = []
    for action in parser.arguments:
        if last_word in action.option_strings and action.nargs is None:
            listed = re.fullmatch(r"\{(.*)\}", str(action.metavar))
            return listed[1].split(",") if listed else list(map(str, action.choices or ()))
        if action.help != argparse.SUPPRESS:
            offers += action.option_strings or map(str, action.choices or ())
    return offers
