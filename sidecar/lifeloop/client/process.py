"""The transport to a sidecar in a child process, over its stdin and stdout."""

import os
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, cast

from lifeloop.client.transport import Transport
from lifeloop.system.processes import start_apart


class ProcessTransport(Transport):
    """Takes over a child whose stdin and stdout are pipes."""

    def __init__(self, child: subprocess.Popen[bytes]) -> None:
        self._child = child
        self._stdin = cast(IO[bytes], child.stdin)
        self._stdout = cast(IO[bytes], child.stdout)
        super().__init__()

    def exit_status(self) -> int | None:
        return self._child.poll()

    def _write_line(self, line: bytes) -> None:
        self._stdin.writelines((line, b"\n"))
        self._stdin.flush()

    def _end_input(self) -> None:
        self._stdin.close()

    def _read_lines(self) -> Iterable[bytes]:
        return self._stdout

    def _wait_or_kill(self, wait_s: float) -> None:
        try:
            self._child.wait(wait_s)
        except subprocess.TimeoutExpired:
            self._child.kill()

    def _release(self) -> None:
        self._stdout.close()
        self._child.wait()


def spawn(command: Sequence[str], variables: Mapping[str, str], folder: str | None) -> Transport:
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
    return ProcessTransport(child)
