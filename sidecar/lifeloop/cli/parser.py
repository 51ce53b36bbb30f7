"""An argument parser whose mistakes are envelopes like any other."""

import argparse
import os
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from lifeloop.cli.output import STDOUT, print_bytes
from lifeloop.config import SETTINGS, variable_for, without_secrets
from lifeloop_protocol.errors import InvalidParams, printable

# By the first word of a setting's name: the one family that it bears on.
_USERS = {"chain": "chain", "max": "continuation"}


def flag_for(field: str) -> str:
    return "--" + field.replace("_", "-")


class _Formatter(argparse.HelpFormatter):
    def __init__(self, prog: str) -> None:
        # Without a width, argparse imports shutil to find one, on every run.
        width = os.get_terminal_size(STDOUT).columns if os.isatty(STDOUT) else 0
        super().__init__(prog, max_help_position=30, width=min(width or 100, 100) - 2)

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        """Wrap prose, and leave indented lines, which are examples and tables, as they are."""
        fill = super()._fill_text
        lines = text.splitlines()
        return "\n".join(line if line[:1] == " " else fill(line, width, indent) for line in lines)


class Parser(argparse.ArgumentParser):
    def __init__(self, words: Sequence[str], **details: Any) -> None:
        super().__init__(
            " ".join(["lifeloop", *words]),
            formatter_class=_Formatter,
            allow_abbrev=False,  # Or a mistyped --ttl would pass for --ttl-s.
            argument_default=argparse.SUPPRESS,
            **details,
        )

    def add_settings(self) -> None:
        """Every command takes them all, so that one alias serves; its help shows those it uses."""
        group, command = self.add_argument_group("settings"), "".join(self.prog.split()[1:2])
        for name, meaning in SETTINGS.items():
            users = _USERS.get(name.partition("_")[0])
            is_used = users is None or command in ("serve", "call", users)
            help_text = f"{meaning} Also ${variable_for(name)}." if is_used else argparse.SUPPRESS
            metavar = {"state_dir": "DIR", "database_url": "URL"}.get(name, "N")
            group.add_argument(flag_for(name), metavar=metavar, help=help_text)

    def read(self, arguments: Sequence[str]) -> dict[str, Any]:
        """Parse, taking `--key -x` as a value: keys and text may begin with a dash."""
        known = self._option_string_actions
        joined: list[str] = []
        for argument in arguments:
            action = known.get(joined[-1]) if joined else None
            if action and action.nargs is None and argument not in known:
                joined[-1] += f"={argument}"
            else:
                joined.append(argument)
        return vars(self.parse_args(joined))

    def print_help(self, file: object = None) -> None:
        print_bytes(self.format_help().encode())

    def error(self, message: str) -> NoReturn:
        flag = re.search(r"--([\w-]+)", message)
        field = printable(flag[1]).replace("-", "_") if flag else "command"
        raise InvalidParams(f"{without_secrets(message)}; see `{self.prog} --help`", field=field)
