"""A client's way to its sidecar, which it starts on first use and again after a death."""

import os
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TypedDict

from lifeloop.client.transport import ClientError, NoReply, Transport
from lifeloop.system.processes import start_apart

DEFAULT_TIMEOUT_S = 30
# -P keeps files in the working folder from being imported in place of ours.
_OUR_COMMAND = (sys.executable, "-P", "-m", "lifeloop")


class Options(TypedDict, total=False):
    """The keyword arguments of both clients."""

    max_blob_bytes: int
    database_url: str
    timeout_s: float
    command: Sequence[str]
    cwd: str | os.PathLike[str]


class Link:
    """Safe to share between threads. The sidecar ends when this is closed or collected."""

    def __init__(self, state_dir: str | os.PathLike[str] | None, options: Options) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unknown options: {', '.join(sorted(unknown))}")
        self.timeout_s = options.get("timeout_s", DEFAULT_TIMEOUT_S)
        self.open_transport = _spawner(state_dir, options)
        self._lock = threading.Lock()
        self._closed = False
        self._transport: Transport | None = None
        # Runs once: at `close`, when the link is collected, or at exit.
        self._close_transport: weakref.finalize[[], Link] | None = None

    def close(self) -> None:
        """Let the sidecar finish what it was sent, and see that it has exited."""
        with self._lock:
            self._closed = True
        if self._close_transport:
            self._close_transport()

    def live_transport(self) -> Transport:
        """The transport in use, or a new one if there is none or its sidecar has ended."""
        with self._lock:
            if self._closed:
                raise ClientError("the client is closed")
            if self._transport is None or not self._transport.is_alive():
                if self._close_transport:
                    self._close_transport.detach()
                try:
                    self._transport = self.open_transport()
                except OSError as error:
                    raise NoReply(f"cannot start the sidecar: {error}") from error
                self._close_transport = weakref.finalize(self, self._transport.close)
            return self._transport


def _spawner(state_dir: str | os.PathLike[str] | None, options: Options) -> Callable[[], Transport]:
    """A function that spawns a sidecar with a client's settings."""
    command = [*options.get("command", _OUR_COMMAND), "serve"]
    if state_dir is not None:
        command += ["--state-dir", os.path.abspath(os.path.expanduser(state_dir))]
    if "max_blob_bytes" in options:
        command += ["--max-blob-bytes", str(options["max_blob_bytes"])]
    variables = {}
    if (url := options.get("database_url")) is not None:
        # In the environment, where `ps` does not show its password.
        variables["LIFELOOP_DATABASE_URL"] = url
    # Fixed now, so that a sidecar which is started later works on the same project.
    folder = None
    with suppress(FileNotFoundError):  # The working folder has been removed.
        folder = os.path.abspath(os.path.expanduser(options.get("cwd", ".")))
        if os.path.dirname(command[0]):
            command[0] = os.path.abspath(command[0])
    return partial(_spawn, command, variables, folder)


def _spawn(command: Sequence[str], variables: Mapping[str, str], folder: str | None) -> Transport:
    """Start a sidecar in a folder, with `variables` added to our environment."""
    if folder and os.path.isdir(folder):
        return _spawn_in(folder, command, variables)
    import shutil
    import tempfile

    # The folder is gone, so the sidecar gets one that is gone too. It can still keep blobs, and
    # cannot mistake another project for the client's.
    doomed = tempfile.mkdtemp()
    try:
        transport = _spawn_in(doomed, command, variables)
        try:
            os.rmdir(doomed)
        except OSError:  # Not every system lets a working folder be removed.
            transport.close()
            raise FileNotFoundError(f"there is no folder {folder}") from None
        return transport
    finally:
        shutil.rmtree(doomed, ignore_errors=True)


def _spawn_in(folder: str, command: Sequence[str], variables: Mapping[str, str]) -> Transport:
    # Apart, so that Ctrl-C reaches the host alone, which may still want to save.
    child = start_apart(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=folder,
        env={**os.environ, **variables},
    )
    return Transport(child)
