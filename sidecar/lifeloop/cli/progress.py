"""A running count on the terminal, for jobs that last long enough to need one."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from lifeloop.cli.output import STDERR, print_bytes
from lifeloop.core.context import Context

REFRESH_S = 0.2
_ERASE_LINE = "\r\x1b[K"


@contextmanager
def showing_progress(context: Context) -> Iterator[None]:
    counts: Counter[str] = Counter()
    first_due = due = time.monotonic() + REFRESH_S

    def count(label: str) -> None:
        nonlocal due
        counts[label] += 1
        if time.monotonic() >= due:
            due = time.monotonic() + REFRESH_S
            print_bytes(f"{_ERASE_LINE}{label}: {counts[label]:,}".encode(), STDERR)

    context.progress = count
    try:
        yield
    finally:
        if due != first_due:
            print_bytes(_ERASE_LINE.encode(), STDERR)
