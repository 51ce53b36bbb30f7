"""How a process with an event loop is asked to end.

- `stop_signals` is a context manager. It gives, as an async iterator of signal numbers, each
  request to end: Ctrl-C, a termination, or the loss of the terminal.
- `call_when_terminated` has the running loop call a function at a termination.
"""

import asyncio
import signal
import sys
from collections.abc import AsyncIterator, Callable

import anyio

if sys.platform != "win32":
    from contextlib import AbstractContextManager

    def stop_signals() -> AbstractContextManager[AsyncIterator[int]]:
        # A hang-up that `nohup` has had ignored stays so.
        hang_up = [signal.SIGHUP] if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN else []
        return anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, *hang_up)

    def call_when_terminated(function: Callable[[], None]) -> None:
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, function)

else:  # The requests are the console's events.
    import math
    import time
    from collections.abc import Iterator
    from contextlib import contextmanager, suppress

    import win32api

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
