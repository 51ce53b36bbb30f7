"""Waiting for a lock, which the system releases when its holder dies.

A lock belongs to an open file or folder, so each holder opens its own, and closing it unlocks.
"""

from collections.abc import Callable

from lifeloop.core.clock import attempts
from lifeloop.system.files import try_lock
from lifeloop_protocol.errors import StorageFailure


def acquire(descriptor: int, path: str, wait_s: float) -> None:
    """Take a file's lock, or fail after `wait_s`."""
    wait_for_lock(lambda: try_lock(descriptor), path, wait_s)


def wait_for_lock(try_once: Callable[[], bool], path: str, wait_s: float) -> None:
    """The wait has an end, since a stopped holder would keep its lock for ever."""
    for _ in attempts(wait_s):
        if try_once():
            return
    raise StorageFailure(
        f"Another process held the lock on {path} for {wait_s:g} s; it may be stopped or stuck"
    )
