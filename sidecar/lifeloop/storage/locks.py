"""The one lock: `flock`, which the kernel releases when its holder dies.

A lock belongs to an open descriptor, so each holder opens its own, and closing it unlocks.
"""

import fcntl

from lifeloop.core.clock import attempts
from lifeloop_protocol.errors import StorageFailure


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    """Take the lock if it is free, without waiting."""
    kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def acquire(descriptor: int, path: str, wait_s: float, *, shared: bool = False) -> None:
    """Take the lock, or fail after `wait_s`, since a stopped holder would keep it for ever."""
    for _ in attempts(wait_s):
        if try_lock(descriptor, shared=shared):
            return
    raise StorageFailure(
        f"Another process held the lock on {path} for {wait_s:g} s; it may be stopped or stuck"
    )


def unlock(descriptor: int) -> None:
    fcntl.flock(descriptor, fcntl.LOCK_UN)
