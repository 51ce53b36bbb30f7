"""Frees replaced files on a thread of its own, so that no reply waits for that.

The rename that replaces a file also frees its blocks, which can take as long as a sync. If the file
is held open, the work is put off until it is closed.
"""

import os
import threading
from contextlib import suppress
from queue import Full, Queue

from lifeloop.core.context import Context
from lifeloop.storage.folder import Folder

# How many lists of files may wait to be freed. Past this, a writer frees its own.
_MAX_WAITING = 4


class Disposal:
    """A connection's writers share one. A one-shot command holds nothing, since it ends anyway."""

    def __init__(self, context: Context) -> None:
        self._is_running = context.long_lived
        # An empty list tells the thread to end.
        self._waiting: Queue[list[int]] = Queue(_MAX_WAITING)
        if self._is_running:
            threading.Thread(target=self._free_until_stopped, daemon=True).start()
            context.closers.append(self._stop)

    def hold(self, folder: Folder, name: str, held: list[int]) -> None:
        """Keep whatever has this name from being freed, until `held` is released."""
        if self._is_running and (descriptor := folder.hold(name)) is not None:
            held.append(descriptor)

    def release(self, held: list[int]) -> None:
        try:
            if held:
                self._waiting.put_nowait(held)
        except Full:
            _close_all(held)

    def _free_until_stopped(self) -> None:
        while held := self._waiting.get():
            _close_all(held)

    def _stop(self) -> None:
        self._is_running = False
        with suppress(Full):  # It is a daemon, so it cannot delay the exit.
            self._waiting.put_nowait([])


def _close_all(descriptors: list[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)
