"""Runs a command, as `system.relay` describes it.

Output to a pipe or a file passes through a pipe of ours, with a thread for each. A console is
handed over as it is, so that colours and prompts work, and what is printed there is not seen. The
console itself sends Ctrl-C to the command. If we are killed, so is the command.
"""

import ctypes
import msvcrt
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from ctypes.wintypes import HANDLE
from typing import Any

import win32pipe

assert sys.platform == "win32"

from lifeloop.system.windows.jobs import Job
from lifeloop.system.windows.streams import is_terminal, write_stream

_STDOUT, _STDERR = 1, 2
# Large, so that a command which prints much seldom has to wait for our next look.
_PIPE_BYTES = 1024 * 1024
# A pipe cannot be waited on with a timeout, so it is looked at this often while it is empty.
_POLL_S = 0.005


class _Outlet:
    """The way from one of the command's streams to the same one of ours."""

    def __init__(self, target: int) -> None:
        self._target = target
        ends: Any = win32pipe.CreatePipe(None, _PIPE_BYTES)  # type: ignore[arg-type]
        ours, theirs = ends
        self._ours = msvcrt.open_osfhandle(ours.Detach(), os.O_RDONLY)
        self.theirs = msvcrt.open_osfhandle(theirs.Detach(), os.O_WRONLY)

    def pass_on(self, see: Callable[[bytes], None], exited: threading.Event) -> None:
        """Until the command has exited, though a process that it left may hold the pipe open."""
        with suppress(OSError, win32pipe.error):  # Either end may have gone.
            is_last_look = False
            while not is_last_look:
                is_last_look = exited.is_set()
                _, waiting_bytes, _ = win32pipe.PeekNamedPipe(msvcrt.get_osfhandle(self._ours), 0)
                if waiting_bytes:
                    data = os.read(self._ours, waiting_bytes)
                    see(data)
                    write_stream(self._target, data)
                else:
                    exited.wait(_POLL_S)
        os.close(self._ours)


class Relay:
    def __init__(self, arguments: Sequence[str]) -> None:
        outlets = {each: _Outlet(each) for each in (_STDOUT, _STDERR) if not is_terminal(each)}
        streams = {target: outlet.theirs for target, outlet in outlets.items()}
        if len(outlets) == 2 and _is_one_stream():  # One way keeps the two in order.
            streams[_STDERR] = streams[_STDOUT]
        self._outlets = outlets.values()
        for number in (signal.SIGINT, signal.SIGBREAK):
            signal.signal(number, lambda number, frame: None)
        self._job = Job(
            arguments,
            stdin=0,
            stdout=streams.get(_STDOUT, _STDOUT),
            stderr=streams.get(_STDERR, _STDERR),
        )
        for outlet in self._outlets:
            os.close(outlet.theirs)

    def wait(self, see: Callable[[bytes], None]) -> int:
        exited = threading.Event()
        threads = [
            threading.Thread(target=outlet.pass_on, args=(see, exited)) for outlet in self._outlets
        ]
        for thread in threads:
            thread.start()
        # No deadline: how long the command and our reader may take is their user's business.
        status = self._job.root.wait()
        self._job.release()
        exited.set()
        for thread in threads:
            thread.join()
        return status


def _is_one_stream() -> bool:
    """As after `2>&1`. To `os.path.sameopenfile`, all pipes are the same."""
    handles = (HANDLE(msvcrt.get_osfhandle(each)) for each in (_STDOUT, _STDERR))
    return bool(ctypes.WinDLL("kernelbase").CompareObjectHandles(*handles))


def end_as(status: int) -> int:
    """A status has 32 bits, and Python exits with a signed one."""
    return ctypes.c_int32(status).value
