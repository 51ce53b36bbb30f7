"""What a host's `log.py` gives. Every log comes down to calls being made, and calls ending."""

import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Protocol, runtime_checkable

import msgspec
from msgspec import Raw, Struct

from lifeloop.formats.jsonl import Gap
from lifeloop.shell.programs import script_in
from lifeloop.system.shell import Shell
from lifeloop_protocol.evidence import Outcome

ABSENT = Raw()
# Epoch milliseconds, an ISO time, or nothing if the log does not say.
Time = float | str | None
# Checks a path before it is opened, and gives it back with its symlinks resolved.
PathGuard = Callable[[str], str]

# Codex puts this before a script for PowerShell.
_ASKING_FOR_UTF8 = (
    r"\A(try \{ )?\[Console\]::OutputEncoding=\[System\.Text\.Encoding\]::UTF8"
    r"(?(1) \} catch \{\}|;)\n"
)


class _ShellInput(Struct, gc=False):
    command: str | list[str]


_decode_shell_input = msgspec.json.Decoder(_ShellInput).decode


class Command(Struct, frozen=True, gc=False):
    text: str
    shell: Shell


class ToolUse(Struct, gc=False):
    """A call being made. Its input stays undecoded until it is wanted: most calls never are."""

    id: str
    name: str
    input: Raw
    # Whether the tool is the host's shell, whose input has a `command`.
    is_shell: bool = False
    # When it began, and in which folder, if the log says.
    at: Time = None
    cwd: str | None = None
    # The one that ran it, unless the command is a list of words that says so itself.
    shell: Shell = "sh"

    def command(self) -> Command | None:
        """The command line, if this is a shell call."""
        if not self.is_shell:
            return None
        try:
            words = _decode_shell_input(self.input).command
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return None
        if isinstance(words, str):
            return Command(words, self.shell)
        text, shell = script_in(words) or (shlex.join(words), "sh")
        return Command(re.sub(_ASKING_FOR_UTF8, "", text) if shell == "powershell" else text, shell)


class ToolEnd(Struct, gc=False):
    """The end of the call that has the same id."""

    id: str
    outcome: Outcome
    output: Raw
    at: Time
    # The folder that the call began in, where the log knows better by now.
    cwd: str | None = None
    # Whether the host saw tests fail, though the line as a whole succeeded.
    hid_failure: bool = False


LogEvent = ToolUse | ToolEnd | Gap


def epoch_s(at: Time) -> float | None:
    if isinstance(at, str):
        with suppress(ValueError, OverflowError):
            return datetime.fromisoformat(at).timestamp()
        return None
    return at / 1000 if at else None


class Log(Protocol):
    """One session's log, or one sub-agent's."""

    path: str
    session_id: str
    # How long after something has happened the host may take to write it here.
    lag_s: float

    def events(self, start: int = 0) -> Iterator[LogEvent]:
        """What it holds from the byte offset `start` on. A call may be announced twice."""

    def children(self, guard: PathGuard) -> "list[Log]":
        """The logs of its sub-agents. They are known only once `events` has been read whole."""

    def count_prompts(self) -> int:
        """How many prompts the user has sent."""


class Extent(Struct, frozen=True):
    """How far a log has been written."""

    # In the offsets that `Log.events` takes.
    size: int
    modified_s: float


@runtime_checkable
class SharesItsFile(Protocol):
    """A log whose file holds other sessions too, so that the file's size and time say little."""

    def extent(self) -> Extent: ...


def extent_of(log: Log) -> Extent:
    if isinstance(log, SharesItsFile):
        return log.extent()
    status = os.stat(log.path)
    return Extent(status.st_size, status.st_mtime)


class LogFormat(Struct, frozen=True):
    # From a path and the session's id, if the log does not say it. None if it is another host's.
    open: Callable[[str, str], Log | None]
