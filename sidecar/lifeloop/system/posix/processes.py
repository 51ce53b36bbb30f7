"""Other processes, as `system.processes` describes them."""

import os
import select
import signal
import subprocess
import sys
import termios
import tty
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

assert sys.platform != "win32"

from lifeloop.system.posix.streams import write_stream
from lifeloop.system.signals import die_of

_STDOUT, _STDERR = 1, 2
_READ_BYTES = 64 * 1024
# More than a pipe can hold. Past it, what comes is from a process that the command left running.
_MAX_READS_AFTER_EXIT = 32
_EXIT_POLL_S = 0.05
_PASSED_ON = (signal.SIGHUP, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)
_FROM_THE_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)


def start_unseen(arguments: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    return subprocess.Popen(arguments, **options)


def start_apart(arguments: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    return subprocess.Popen(arguments, start_new_session=True, **options)


class ProcessTree:
    def __init__(self, arguments: Sequence[str], **options: Any) -> None:
        self.root = start_apart(arguments, **options)

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.root.pid, signal.SIGKILL)


class Host:
    """When the process that started us ends, we get another parent."""

    def __init__(self) -> None:
        self._pid = os.getppid()

    def is_gone(self) -> bool:
        return os.getppid() != self._pid


class _Outlet:
    """The way from one of the command's streams to the same one of ours."""

    def __init__(self, target: int) -> None:
        self.target = target
        self.ours, self.theirs = os.openpty() if os.isatty(target) else os.pipe()
        if os.isatty(target):
            tty.setraw(self.theirs)  # Our own terminal turns LF into CRLF, and once is enough.
            self.copy_size()

    def fileno(self) -> int:
        return self.ours

    def copy_size(self) -> None:
        with suppress(termios.error):
            termios.tcsetwinsize(self.ours, termios.tcgetwinsize(self.target))

    def pass_on(self) -> bytes:
        """Pass on what is waiting, and give it. Nothing means that this way has closed."""
        with suppress(OSError):  # A terminal ends with EIO, and our own reader may have gone.
            if data := os.read(self.ours, _READ_BYTES):
                write_stream(self.target, data)
                return data
        os.close(self.ours)
        return b""

    def hand_over(self) -> None:
        """A process that the command left running would die at its next line, with no reader.

        The reader that is left for it ends when it does.
        """
        quiet = subprocess.DEVNULL
        with suppress(OSError):
            reader = start_apart(["cat"], stdin=self.ours, stdout=self.target, stderr=quiet)
            reader.returncode = 0  # We are about to exit, and will never wait for it.


class Relay:
    """Output passes through a pipe, or through a terminal of our making if ours is one.

    So the command still prints colours and progress. Signals sent to us are sent on to it.
    """

    def __init__(self, arguments: Sequence[str]) -> None:
        self._outlets = outlets = [_Outlet(_STDOUT)]
        if not os.path.sameopenfile(_STDOUT, _STDERR):  # Otherwise one way keeps the two in order.
            outlets.append(_Outlet(_STDERR))
        # Descriptors that we were given stay open for it, as make's job server needs.
        self._child = subprocess.Popen(
            arguments, stdout=outlets[0].theirs, stderr=outlets[-1].theirs, close_fds=False
        )
        for outlet in outlets:
            os.close(outlet.theirs)
        for number in (*_PASSED_ON, *_FROM_THE_KEYBOARD):
            signal.signal(number, self._pass_on_signal)
        signal.signal(signal.SIGWINCH, self._resize)

    def _pass_on_signal(self, number: int, frame: object) -> None:
        # The terminal sends a key's signal to the command itself, which must not get it twice.
        if not (number in _FROM_THE_KEYBOARD and _is_in_foreground()):
            self._child.send_signal(number)

    def _resize(self, number: int, frame: object) -> None:
        for outlet in self._outlets:
            outlet.copy_size()

    def wait(self, see: Callable[[bytes], None]) -> int:
        reads_left = _MAX_READS_AFTER_EXIT
        while self._outlets and reads_left:
            has_exited = self._child.poll() is not None
            ready, _, _ = select.select(self._outlets, (), (), _EXIT_POLL_S)
            if has_exited and not ready:
                break
            for outlet in ready:
                if data := outlet.pass_on():
                    see(data)
                else:
                    self._outlets.remove(outlet)
            if has_exited:
                reads_left -= 1
        for outlet in self._outlets:
            outlet.hand_over()
        # The one wait without a deadline: how long the command may take is its user's business.
        return self._child.wait()


def _is_in_foreground() -> bool:
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def end_as(status: int) -> int:
    if status >= 0:
        return status
    die_of(-status)
    return 128 - status
