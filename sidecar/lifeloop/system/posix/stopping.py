"""Requests to end, as `system.stopping` describes them."""

import asyncio
import signal
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager

import anyio

assert sys.platform != "win32"


def stop_signals() -> AbstractContextManager[AsyncIterator[int]]:
    # A hang-up that `nohup` has had ignored stays so.
    hang_up = [signal.SIGHUP] if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN else []
    return anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, *hang_up)


def call_when_terminated(function: Callable[[], None]) -> None:
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, function)
