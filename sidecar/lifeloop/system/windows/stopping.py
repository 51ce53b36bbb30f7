"""Requests to end, as `system.stopping` describes them. Here they are the console's events."""

import asyncio
import math
import signal
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress

import anyio
import win32api

assert sys.platform == "win32"

# As long as Windows waits for a process whose console is closing.
_CLOSING_WAIT_S = 5


@contextmanager
def stop_signals() -> Iterator[AsyncIterator[int]]:
    sender, receiver = anyio.create_memory_object_stream[int](math.inf)

    def send() -> None:
        with suppress(anyio.ClosedResourceError):
            sender.send_nowait(signal.SIGINT)

    with sender, receiver:
        call_when_terminated(send)
        yield receiver


def call_when_terminated(function: Callable[[], None]) -> None:
    loop = asyncio.get_running_loop()

    def handle(event: int) -> bool:
        """Windows calls this on a new thread."""
        with suppress(RuntimeError):  # The loop has closed, so we are ending already.
            loop.call_soon_threadsafe(function)
        if event not in (signal.CTRL_C_EVENT, signal.CTRL_BREAK_EVENT):
            time.sleep(_CLOSING_WAIT_S)  # We are killed as soon as this returns.
        return True

    # Never removed, since removing it would wait for a call that is under way.
    win32api.SetConsoleCtrlHandler(handle, True)
