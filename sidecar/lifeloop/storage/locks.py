"""The one lock: `flock`, which the kernel releases when its holder dies.

A lock belongs to an open descriptor, so each holder opens its own, and closing it unlocks.
"""

import fcntl

from lifeloop.clock import attempts
from lifeloop_protocol.errors import StorageFailure


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def unlock(descriptor: int) -> None:
    fcntl.flock(descriptor, fcntl.LOCK_UN)


class Lock:
    """Holds a lock for a `with` block. A stopped holder keeps its own, so waiting has an end."""

    def __init__(self, descriptor: int, path: str, wait_s: float, *, shared: bool = False) -> None:
        self._descriptor = descriptor
        self._path = path
        self._wait_s = wait_s
        self._shared = shared

    def __enter__(self) -> None:
        for _ in attempts(self._wait_s):
            if try_lock(self._descriptor, shared=self._shared):
                return
        raise StorageFailure(
            f"Another process held the lock on {self._path} for {self._wait_s:g} s;"
            " it may be stopped or stuck"
        )

    def __exit__(self, *error: object) -> None:
        unlock(self._descriptor)
