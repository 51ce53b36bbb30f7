"""The wall clock decides expiry; the monotonic clock bounds waiting."""

import os
import time
from collections.abc import Callable, Iterator

# Seconds since the epoch.
Clock = Callable[[], float]

system_clock: Clock = time.time


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


def iso_time(epoch_s: float) -> str:
    """A time in UTC, as JavaScript writes it: 2026-03-02T09:00:06.000Z."""
    seconds, fraction = divmod(milliseconds(epoch_s), 1000)
    return time.strftime(f"%Y-%m-%dT%H:%M:%S.{fraction:03}Z", time.gmtime(seconds))


def attempts(wait_s: float) -> Iterator[None]:
    """Paces a retry loop: it yields at once, then after short pauses until the deadline."""
    yield
    deadline = time.monotonic() + wait_s
    pause_s = 0.0002
    while time.monotonic() < deadline:
        # Jitter keeps waiters from polling in step with each other.
        time.sleep(pause_s * (0.5 + os.urandom(1)[0] / 256))
        pause_s = min(2 * pause_s, 0.005)
        yield
