"""Signals, as `system.signals` describes them."""

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

assert sys.platform != "win32"


def on_termination(handler: Callable[[int], None]) -> None:
    def handle(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        handler(number)

    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, handle)


def die_of(number: int) -> None:
    with suppress(OSError):  # SIGKILL has no handler to reset.
        signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def end_at_interrupt() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def set_deadline(
    seconds: float, tidying_s: float, say: Callable[[], None], error: type[BaseException]
) -> None:
    def give_up(number: int, frame: object) -> None:
        signal.signal(signal.SIGALRM, lambda number, frame: os._exit(1))
        say()
        raise error

    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, seconds, tidying_s)
