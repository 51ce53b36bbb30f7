"""Signals, as `system.signals` describes them. Windows has only the console's, and no alarm."""

import _thread
import os
import signal
import sys
import threading
from collections.abc import Callable

assert sys.platform == "win32"

# STATUS_CONTROL_C_EXIT, as the signed number that `_exit` takes.
_ENDED_FROM_THE_CONSOLE = 0xC000013A - 2**32
# Nothing outside the process can send this one, so it is free to stand for the deadline.
_DEADLINE_SIGNAL = signal.SIGTERM

_timers: list[threading.Timer] = []


def on_termination(handler: Callable[[int], None]) -> None:
    """Never calls it: a termination gives no warning here.

    Ctrl-Break is left to end us at once, since a handler could not run while we wait on a pipe.
    """


def die_of(number: int) -> None:
    os._exit(_ENDED_FROM_THE_CONSOLE)


def end_at_interrupt() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def set_deadline(
    seconds: float, tidying_s: float, say: Callable[[], None], error: type[BaseException]
) -> None:
    def unwind(number: int, frame: object) -> None:
        raise error

    def give_up() -> None:
        # The main thread may be in a wait that nothing interrupts, so this thread does the saying.
        _call_after(tidying_s, lambda: os._exit(1))
        say()
        _thread.interrupt_main(_DEADLINE_SIGNAL)

    while _timers:
        _timers.pop().cancel()
    signal.signal(_DEADLINE_SIGNAL, unwind if seconds else signal.SIG_IGN)
    if seconds:
        _call_after(seconds, give_up)


def _call_after(seconds: float, function: Callable[[], None]) -> None:
    timer = threading.Timer(seconds, function)
    timer.daemon = True
    _timers.append(timer)
    timer.start()
