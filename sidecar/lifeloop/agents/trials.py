"""Runs installed commands as their host would, for `doctor`. Each run has a deadline.

Invariant: only a command of the shape that `setup` writes is ever run, and it leaves nothing.
"""

import os
import subprocess  # noqa: TID251
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import IO, Any, cast

import msgspec
from msgspec import Struct

from lifeloop.core.context import Context
from lifeloop.core.failures import as_lifeloop_error
from lifeloop.hosts.catalog import setup_of
from lifeloop.hosts.command_lines import Verb, through_launcher
from lifeloop.hosts.conversation import Said
from lifeloop.hosts.hook_contract import TRIAL_VARIABLE
from lifeloop.hosts.setup_contract import HOOK_TIMEOUT_S
from lifeloop.journal.recording import Recorder
from lifeloop.journal.writing import Write, write_now
from lifeloop.project.git_layout import upward
from lifeloop.project.locate import Project
from lifeloop.storage.folder import TEMPORARY_PREFIX
from lifeloop.system.paths import spelled
from lifeloop.system.processes import ProcessTree
from lifeloop.system.streams import write_stream
from lifeloop.version import __version__
from lifeloop_protocol.limits import MIB

SERVER_DEADLINE_S = 30
_MAX_COMPLAINT_BYTES = 600
_GREETING = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "lifeloop doctor", "version": __version__},
}


class TrialFailed(Exception):
    """Its text says how the command ended."""


class Installation(Struct, frozen=True):
    """What `lifeloop doctor --probe` says of itself."""

    version: str
    interpreter: str
    state_dir: str
    # Why it cannot store a prompt on that folder's disk, if it cannot.
    cannot_write: str | None = None


def this_installation(context: Context) -> Installation:
    state_dir, fault = context.settings.state_dir, None
    try:
        _try_a_write(context, next(filter(os.path.lexists, upward(state_dir)), "/"))
    except Exception as error:
        fault = as_lifeloop_error(error).reason
    return Installation(__version__, sys.executable, state_dir, fault)


def _try_a_write(context: Context, folder: str) -> None:
    """Record a prompt in a journal of its own, which is then removed."""
    with (
        tempfile.TemporaryDirectory(prefix=TEMPORARY_PREFIX, dir=folder) as scratch,
        closing(context.in_folder(spelled(scratch))) as trial,
    ):
        recorder = Recorder(trial, Project(scratch, scratch), "trial", is_past=True)
        write_now(trial, Write([recorder.said(Said("prompt", "A trial"), trial.clock())]))


class _Streams(Struct, frozen=True):
    to_it: IO[bytes]
    from_it: IO[bytes]

    def send(self, value: object) -> None:
        write_stream(self.to_it.fileno(), msgspec.json.encode(value) + b"\n")

    def receive(self) -> Any:
        return msgspec.json.decode(self.from_it.readline(MIB), type=dict)


class Trials(Struct, frozen=True):
    host: str
    # Where the host would be started.
    folder: str

    def find_installation(self, verb: Verb) -> Installation:
        """The Lifeloop that the hook or the server gets, found in the same way."""
        command = through_launcher(verb, ["doctor", "--probe", self.host])
        with self._running(verb, command, HOOK_TIMEOUT_S) as streams:
            streams.to_it.close()
            return msgspec.convert(streams.receive(), Installation)

    def send_event(self, command: list[str]) -> None:
        with self._running("hook", command, HOOK_TIMEOUT_S) as streams:
            streams.send(setup_of(self.host).trial_event(self.folder))
            streams.to_it.close()
            streams.receive()
            streams.from_it.read(MIB)  # Let it end by itself, and close its databases.

    def count_tools(self, command: list[str]) -> int:
        with self._running("mcp", command, SERVER_DEADLINE_S) as streams:
            streams.send({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": _GREETING})
            streams.receive()
            streams.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
            streams.send({"jsonrpc": "2.0", "id": 2, "method": "tools/list"})
            match streams.receive():
                case {"result": {"tools": [_, *_] as tools}}:
                    return len(tools)
            raise TrialFailed("it listed no tools")

    def _environment(self, verb: Verb) -> dict[str, str]:
        setup, given = setup_of(self.host), dict(os.environ)
        if verb == "mcp" and setup.server_variables is not None:
            given = {name: given[name] for name in setup.server_variables if name in given}
        if setup.start_folder_variable:
            given[setup.start_folder_variable] = self.folder
        return given | {TRIAL_VARIABLE: "1"}

    @contextmanager
    def _running(self, verb: Verb, command: list[str], deadline_s: float) -> Iterator[_Streams]:
        """The command's streams. An answer that is missing or unreadable becomes TrialFailed.

        The command and its children are ended at the deadline, or on leaving.
        """
        with tempfile.TemporaryFile() as stderr:
            try:
                tree = ProcessTree(
                    command,
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=stderr,
                    cwd=self.folder,
                    env=self._environment(verb),
                )
            except OSError as error:
                raise TrialFailed(f"{command[0]} cannot be run: {error.strerror}") from None
            overdue = threading.Event()

            def end_as_overdue() -> None:
                overdue.set()
                tree.kill()

            timer = threading.Timer(deadline_s, end_as_overdue)
            with tree.root as process:
                timer.start()
                try:
                    yield _Streams(cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout))
                except (BrokenPipeError, msgspec.DecodeError, UnicodeError):
                    if overdue.is_set():
                        raise TrialFailed(f"it gave no answer within {deadline_s} s") from None
                    stderr.seek(max(0, stderr.seek(0, os.SEEK_END) - _MAX_COMPLAINT_BYTES))
                    said = " ".join(stderr.read().decode(errors="replace").split())
                    raise TrialFailed(f"it said: {said}" if said else "it gave no answer") from None
                finally:
                    timer.cancel()
                    tree.kill()
