"""Frees replaced files on a thread of its own, so that no reply waits for that.

The rename that replaces a file also frees its blocks, which can take as long as a sync. If the file
is held open, the work is put off until it is closed.
"""

import os
import threading
import time
from collections import deque
from contextlib import suppress

from lifeloop.core.context import Context
from lifeloop.storage.folder import Folder

# How many files may wait to be freed. Past this, a writer frees its own.
_MAX_WAITING = 256
# Waking the thread for each write would cost half of what it saves, so it lets some gather.
_GATHER_S = 0.01


class Disposal:
    """A connection's writers share one. A one-shot command holds nothing, since it ends anyway."""

    def __init__(self, context: Context) -> None:
        self._is_running = context.long_lived
        self._waiting: deque[int] = deque()
        self._has_work = threading.Event()
        if self._is_running:
            threading.Thread(target=self._free_until_stopped, daemon=True).start()
            context.closers.append(self._stop)

    def hold(self, folder: Folder, name: str, held: list[int]) -> None:
        """Keep whatever has this name from being freed, until `held` is released."""
        if self._is_running and (descriptor := folder.hold(name)) is not None:
            held.append(descriptor)

    def release(self, held: list[int]) -> None:
        self._waiting.extend(held)
        if len(self._waiting) > _MAX_WAITING or not self._is_running:
            self._free_all()
        elif held and not self._has_work.is_set():
            self._has_work.set()

    def _free_until_stopped(self) -> None:
        while self._is_running:
            self._has_work.wait()
            time.sleep(_GATHER_S)
            self._has_work.clear()
            self._free_all()

    def _free_all(self) -> None:
        with suppress(IndexError):
            while True:
                os.close(self._waiting.popleft())

    def _stop(self) -> None:
        self._is_running = False
        self._has_work.set()
