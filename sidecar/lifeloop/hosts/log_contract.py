"""What a host's `log.py` gives. One reader serves proofs, catching up and importing."""

import os
import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from datetime import datetime

import msgspec
from msgspec import Raw, Struct

from lifeloop.formats.jsonl import Gap, load
from lifeloop.hosts.conversation import Said, Talk, Time
from lifeloop.shell.call import Call
from lifeloop.shell.programs import script_in
from lifeloop.storage.files import read_text
from lifeloop.system.shell import Shell
from lifeloop_protocol.errors import LifeloopError
from lifeloop_protocol.evidence import Outcome

ABSENT = Raw()
_MAX_PLAN_BYTES = 2**20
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
        except (ValueError, RecursionError):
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
    # False if the user, a rule or a hook refused it.
    has_run: bool = True
    branch: str = ""


Events = Iterator[ToolUse | ToolEnd | Gap | Talk]


class Opening(Struct, frozen=True):
    """What the start of a log tells of its session."""

    # For a sub-agent's log, the id of the session that started it.
    session_id: str
    # Where the host was started, and when.
    folder: str | None = None
    at: Time = None
    is_scripted: bool = False
    # Whether it is known to begin with a copy of another log.
    is_fork: bool = False


def epoch_s(at: Time) -> float | None:
    with suppress(ValueError, OverflowError):
        if at:
            return datetime.fromisoformat(at).timestamp() if isinstance(at, str) else at / 1000
    return None


class Extent(Struct, frozen=True):
    """How far a log has been written."""

    # In the offsets that `Log.events` takes.
    size: int
    modified_s: float


class Log(ABC):
    """One session's log, or one sub-agent's."""

    path: str
    session_id: str
    # How long after something has happened the host may take to write it here.
    lag_s = 0.0

    @abstractmethod
    def events(self, start: int = 0, *, with_talk: bool = False) -> Events:
        """Its calls from the byte offset `start` on. A call may be announced, or end, twice.

        `with_talk` adds what was said, with each message of the agent's as a reply.
        """

    def opening(self) -> Opening:
        return Opening(self.session_id)

    def children(self, guard: PathGuard) -> "list[Log]":
        """The logs of its sub-agents. They are known only once `events` has been read whole."""
        return []

    def extent(self) -> Extent:
        status = os.stat(self.path)
        return Extent(status.st_size, status.st_mtime)


def count_prompts(log: Log) -> int:
    """How many prompts the user has sent."""
    said = (event for event in log.events(with_talk=True) if type(event) is Said)
    return len({each.log_id or at for at, each in enumerate(said) if each.kind == "prompt"})


def logged_call(use: ToolUse, end: ToolEnd | None, session_id: str) -> Call:
    command = use.command() or Command("", "sh")
    return Call(
        call_id=use.id,
        session_id=session_id,
        command=command.text,
        shell=command.shell,
        cwd=end.cwd if end and end.cwd else use.cwd,
        started_at_epoch_s=epoch_s(use.at),
        ended_at_epoch_s=epoch_s(end.at) if end else None,
        outcome=end.outcome if end else "unknown",
        hid_failure=bool(end and end.hid_failure),
    )


def text_of(output: Raw) -> str:
    """A call's output, which is a string or a list of blocks."""
    value = load(output)
    if not isinstance(value, list):
        return value if isinstance(value, str) else ""
    return "\n".join(str(block.get("text", "")) for block in value if isinstance(block, dict))


def plan_in(path: str) -> str:
    """The text of a plan that a host keeps in a file, or nothing if that has gone."""
    with suppress(LifeloopError, ValueError):
        return (path.endswith(".md") and read_text(path, _MAX_PLAN_BYTES)) or ""
    return ""


class LogFormat(Struct, frozen=True):
    # From a path and the session's id, if the log does not say it. None if it is another host's.
    open: Callable[[str, str], Log | None]
    # Every log that the host keeps for this user. Folders that they may be of help to tell whose.
    find: Callable[[Collection[str]], Iterator[Log]] = lambda folders: iter(())
