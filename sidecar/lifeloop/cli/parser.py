"""An argument parser whose mistakes are envelopes like any other."""

import argparse
import os
import re
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

from lifeloop.cli.output import STDOUT, print_bytes
from lifeloop.config import SETTINGS, variable_for, without_secrets
from lifeloop.routing import GROUPS
from lifeloop.system.streams import is_terminal
from lifeloop_protocol.errors import InvalidParams, printable
from lifeloop_protocol.identifiers import check_identifiers

MAX_HELP_COLUMNS = 100
# Put into text that argparse would drop, or take for `-h`. No real argument can hold it.
_GUARD = "\0"


def flag_for(field: str) -> str:
    return "--" + field.replace("_", "-")


def _unguarded(text: str) -> str:
    return text.replace(_GUARD, "")


class Parser(argparse.ArgumentParser):
    """The parser of the command `lifeloop WORDS...`."""

    def __init__(self, words: Sequence[str], **details: Any) -> None:
        self._words = words
        # By each of its spellings, whether a flag takes one value.
        self._takes_value: dict[str, bool] = {}
        columns = os.get_terminal_size(STDOUT).columns if is_terminal(STDOUT) else 0
        self._width = min(columns or MAX_HELP_COLUMNS, MAX_HELP_COLUMNS) - 2
        super().__init__(
            " ".join(["lifeloop", *words]),
            # Without a width, argparse imports shutil to find one, on every run.
            formatter_class=partial(
                argparse.RawDescriptionHelpFormatter, max_help_position=30, width=self._width
            ),
            allow_abbrev=False,  # Or a mistyped --ttl would pass for --ttl-s.
            argument_default=argparse.SUPPRESS,
            **details,
        )
        self.register("type", None, _unguarded)

    def add_argument(self, *names: Any, **details: Any) -> argparse.Action:
        return self._noted(super().add_argument(*names, **details))

    def _noted(self, action: argparse.Action) -> argparse.Action:
        self._takes_value |= dict.fromkeys(action.option_strings, action.nargs is None)
        return action

    def add_settings(self, *, show_all: bool = False) -> None:
        """Every command takes them all, so that one alias serves; its help shows those it uses."""
        section = self.add_argument_group("settings")
        for name, setting in SETTINGS.items():
            help_text = argparse.SUPPRESS
            if self._shows(name, show_all):
                help_text = f"{setting.meaning} Also ${variable_for(name)}."
            self._noted(
                section.add_argument(flag_for(name), metavar=setting.metavar, help=help_text)
            )

    def _shows(self, setting: str, show_all: bool) -> bool:
        """Whether this command's help lists the setting."""
        command = self._words[0] if self._words else ""
        if commands := SETTINGS[setting].commands:
            return command in commands
        return show_all or not any(
            setting.startswith(group.own_settings) and group.name != command
            for group in GROUPS.values()
        )

    def add_output_flags(self, *, has_json: bool = True) -> None:
        if has_json:
            self.add_argument("--json", action="store_true", help="Print JSON even on a terminal.")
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
        joined: list[str] = []
        for at, argument in enumerate(arguments):
            if joined and self._takes_value.get(joined[-1]) and argument not in self._takes_value:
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
