"""What every kind of log comes down to: calls being made, and calls ending."""

import re
import shlex
from collections.abc import Callable, Iterator
from typing import Protocol

import msgspec
from msgspec import Raw, Struct

from lifeloop_protocol.evidence import Outcome

ABSENT = Raw()
SHELL_TOOLS = {"bash", "shell", "powershell"}
_is_shell = re.compile(r"(.*/)?(ba|da|fi|k|z)?sh").fullmatch


class Use(Struct, gc=False):
    id: str
    name: str
    input: Raw

    def command(self) -> str | None:
        if self.name.lower() not in SHELL_TOOLS:
            return None
        try:
            words = _decode_input(self.input).command
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return None
        if isinstance(words, str):
            return words
        if len(words) == 3 and words[1] in ("-c", "-lc") and _is_shell(words[0]):
            return words[2]
        return shlex.join(words)


class End(Struct, gc=False):
    id: str
    outcome: Outcome
    output: Raw
    # When it ended: epoch milliseconds or an ISO time.
    at: float | str | None


class _ShellInput(Struct, gc=False):
    command: str | list[str]


_decode_input = msgspec.json.Decoder(_ShellInput).decode

# Checks a path before it is opened, and gives it back resolved.
Fence = Callable[[str], str]


class Log(Protocol):
    path: str
    session_id: str

    def events(self) -> Iterator[Use | End]: ...

    def children(self, fence: Fence) -> "list[Log]":
        """The logs of its sub-agents. Known only once `events` has been read to the end."""
