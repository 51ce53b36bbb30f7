"""How a command is interrupted from outside, and by its own deadline.

Windows has only the console's signals, and no alarm.
"""

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

# Windows's STATUS_CONTROL_C_EXIT, as the signed number that `_exit` takes.
_ENDED_FROM_THE_CONSOLE = 0xC000013A - 2**32


def on_termination(handler: Callable[[int], None]) -> None:
    """Call `handler` in the main thread, with the number of a signal that asks us to end.

    The same signal then ends us outright. On Windows a termination gives no warning, and Ctrl-Break
    is left to end us at once, since a handler could not run while we wait on a pipe.
    """

    def handle(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        handler(number)

    if sys.platform != "win32":
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, handle)


def die_of(number: int) -> None:
    """End this process as that signal would have."""
    if sys.platform == "win32":
        os._exit(_ENDED_FROM_THE_CONSOLE)
    with suppress(OSError):  # SIGKILL has no handler to reset.
        signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def end_at_interrupt() -> None:
    """Make Ctrl-C end this process at once, without a `KeyboardInterrupt`."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


if sys.platform != "win32":

    def set_deadline(
        seconds: float, tidying_s: float, say: Callable[[], None], error: type[BaseException]
    ) -> None:
        """Replace any earlier deadline; 0 means none.

        When it passes, `say` is called and `error` is raised in the main thread. If the deadline is
        still set `tidying_s` later, the process exits with status 1.
        """

        def give_up(number: int, frame: object) -> None:
            signal.signal(signal.SIGALRM, lambda number, frame: os._exit(1))
            say()
            raise error

        signal.signal(signal.SIGALRM, give_up)
        signal.setitimer(signal.ITIMER_REAL, seconds, tidying_s)

else:
    import _thread
    import threading

    # Nothing outside the process can send this one, so it is free to stand for the deadline.
    _DEADLINE_SIGNAL = signal.SIGTERM

    _timers: list[threading.Timer] = []

    def set_deadline(
        seconds: float, tidying_s: float, say: Callable[[], None], error: type[BaseException]
    ) -> None:
        def unwind(number: int, frame: object) -> None:
            raise error

        def give_up() -> None:
            # The main thread may be in a wait that nothing interrupts, so this one says it.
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
