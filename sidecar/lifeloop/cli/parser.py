"""An argument parser whose mistakes are envelopes like any other."""

import argparse
import re
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

from lifeloop.cli.output import print_bytes, screen_columns
from lifeloop.config import SETTINGS, flag_for, variable_for, without_secrets
from lifeloop_protocol.errors import InvalidParams, printable
from lifeloop_protocol.identifiers import check_identifiers

MAX_HELP_COLUMNS = 100
# Put into text that argparse would drop, or take for `-h`. No real argument can hold it.
_GUARD = "\0"


def _unguarded(text: str) -> str:
    return text.replace(_GUARD, "")


class Parser(argparse.ArgumentParser):
    """The parser of the command `lifeloop WORDS...`.

    Every command takes all the settings, so that one alias serves. Its help shows those it uses.
    """

    def __init__(
        self,
        words: Sequence[str],
        description: str | None = None,
        *examples: str,
        usage: str = "[flags]",
        add_help: bool = True,
    ) -> None:
        self._width = min(screen_columns(), MAX_HELP_COLUMNS) - 2
        super().__init__(
            " ".join(["lifeloop", *words]),
            usage=f"%(prog)s {usage}",
            description=description,
            epilog="\n  ".join(["examples:" if examples[1:] else "example:", *examples]),
            # Without a width, argparse imports shutil to find one, on every run.
            formatter_class=partial(
                argparse.RawDescriptionHelpFormatter, max_help_position=30, width=self._width
            ),
            add_help=add_help,
            allow_abbrev=False,  # Or a mistyped --ttl would pass for --ttl-s.
            argument_default=argparse.SUPPRESS,
        )
        self.register("type", None, _unguarded)
        section = self.add_argument_group("settings")
        for name, setting in SETTINGS.items():
            meaning = f"{setting.meaning} (default: {setting.default}). Also ${variable_for(name)}."
            if setting.commands and not (words and words[0] in setting.commands):
                meaning = argparse.SUPPRESS
            section.add_argument(flag_for(name), metavar=setting.metavar, help=meaning)

    def add_switch(self, flag: str, meaning: str) -> None:
        self.add_argument(flag, action="store_true", help=meaning)

    def add_output_flags(self) -> None:
        self.add_switch("--json", "Print JSON even on a terminal.")
        meaning = "Print only this field of the result. Dots reach inside, as in todos.0.text."
        self.add_argument("--field", metavar="NAME", help=meaning)

    def add_project_flag(self) -> None:
        self.add_argument("--project", help="A folder in the project; the working one if left out.")

    def add_spec_flag(self) -> None:
        def checked(spec: str) -> str:  # Now, and not on every later call.
            check_identifiers(spec=spec)
            return spec

        self.add_argument("--spec", type=checked, help="Which of the project's notebooks.")

    def add_command(self) -> None:
        """Take the first word that is no flag of ours, and all that follows it, as `command`."""
        self.add_argument("command", nargs=argparse.PARSER, help=argparse.SUPPRESS).required = False

    def read(self, arguments: Sequence[str]) -> dict[str, Any]:
        return vars(self.parse_args(self._with_values_joined(arguments)))

    def read_with_words(self, arguments: Sequence[str]) -> tuple[dict[str, Any], list[str]]:
        """The flags, and the words that belong to none. After `--`, every argument is a word."""
        joined = self._with_values_joined(arguments)
        given, rest = self.parse_known_args([re.sub("^(?=-h.)", _GUARD, each) for each in joined])
        rest = list(map(_unguarded, rest))
        end = rest.index("--") if "--" in rest else len(rest)
        if unknown := [each for each in rest[:end] if re.match(r"--[\w-]+(=|\Z)", each)]:
            self.error(f"unrecognized arguments: {' '.join(unknown)}")
        return vars(given), rest[:end] + rest[end + 1 :]

    def _with_values_joined(self, arguments: Sequence[str]) -> list[str]:
        """So that argparse takes `--key -x` as a value: keys and text may begin with a dash."""
        takes_value = {flag: e.nargs is None for e in self._actions for flag in e.option_strings}
        joined: list[str] = []
        for at, argument in enumerate(arguments):
            if joined and takes_value.get(joined[-1]) and argument not in takes_value:
                joined[-1] += f"={argument}"
            elif argument == "--":
                return [*joined, *arguments[at:]]
            else:
                joined.append(argument)
            if joined[-1].endswith("=--"):
                joined[-1] += _GUARD
        return joined

    def format_help(self) -> str:
        """Prose is wrapped. Indented lines are examples and tables, and stay as they are."""
        import textwrap

        self.description = "\n".join(
            line if line.startswith(" ") else textwrap.fill(line, self._width)
            for line in (self.description or "").splitlines()
        )
        return super().format_help()

    def print_help(self, file: object = None) -> None:
        print_bytes(self.format_help().encode())

    def error(self, message: str) -> NoReturn:
        flag = re.search(r"--([\w-]+)", message)
        field = printable(flag[1]).replace("-", "_") if flag else "command"
        raise InvalidParams(f"{without_secrets(message)}; see `{self.prog} --help`", field=field)
