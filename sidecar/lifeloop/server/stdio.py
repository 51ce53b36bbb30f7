"""The three standard streams, used so that none can stall the sidecar.

None is made non-blocking, since that flag would leak to whoever shares the descriptor.
"""

import logging
import os
import queue
import select
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from lifeloop.storage.folder import write_all
from lifeloop_protocol.limits import KIB, MIB

STDIN, STDOUT, STDERR = 0, 1, 2
READ_BYTES = 64 * KIB
MAX_QUEUED_LOG_LINES = 256


def read_input() -> bytes:
    """The next bytes, or none at the end of input."""
    while True:
        try:
            return os.read(STDIN, READ_BYTES)
        except BlockingIOError:  # The host made it non-blocking.
            select.select((STDIN,), (), ())
        except OSError:  # A terminal that hung up, or a socket that was reset.
            return b""


class Output:
    """Owns stdout. Anything else that prints, from here on, goes to stderr.

    Callers hold `lock`, and `on_progress` is called with it held.
    """

    def __init__(self, lock: threading.Lock, on_progress: Callable[[], None]) -> None:
        self._descriptor = os.dup(STDOUT)
        os.dup2(STDERR, STDOUT)
        self._parts: deque[bytes | memoryview] = deque()
        self._more = threading.Condition(lock)
        self._draining = False
        self.queued_bytes = 0
        self.written_bytes = 0
        self.closed = False
        threading.Thread(target=self._drain_forever, args=[on_progress], daemon=True).start()

    def add(self, parts: tuple[bytes, bytes]) -> None:
        size = len(parts[0]) + len(parts[1])
        if self.queued_bytes + size > select.PIPE_BUF:
            self.flush()  # The host can be reading these while we work on the next.
        if not self.closed:
            self._parts += parts
            self.queued_bytes += size

    def flush(self) -> None:
        if not self._parts or self._draining:
            return
        # A write this small to a ready pipe cannot block, and skipping the thread halves a get.
        if (
            self.queued_bytes <= select.PIPE_BUF
            and select.select((), (self._descriptor,), (), 0)[1]
        ):
            data = b"".join(self._parts)
            self._parts.clear()
            self._account(self._write(data))
        else:
            self._draining = True
            self._more.notify()

    def _drain_forever(self, on_progress: Callable[[], None]) -> None:
        while True:
            with self._more:
                self._more.wait_for(lambda: self._draining)
                data = self._take()
            written = self._write(data)
            with self._more:
                self._account(written)
                self._draining = bool(self._parts)
                on_progress()

    def _take(self) -> bytes:
        taken, room = [], MIB
        while self._parts and room:
            part = self._parts.popleft()
            if len(part) > room:
                view = memoryview(part)
                part = view[:room]
                self._parts.appendleft(view[room:])
            taken.append(part)
            room -= len(part)
        return b"".join(taken)

    def _write(self, data: bytes) -> int | None:
        """How many bytes went out, or None if the reader has gone."""
        view = memoryview(data)
        while view:
            try:
                view = view[os.write(self._descriptor, view) :]
            except BlockingIOError:  # The host made it non-blocking.
                select.select((), (self._descriptor,), (), 1)
            except OSError:
                return None
        return len(data)

    def _account(self, written: int | None) -> None:
        if written is None:
            self.closed, self.queued_bytes = True, 0
            self._parts.clear()
        else:
            self.queued_bytes -= written
            self.written_bytes += written


class StderrLog(logging.Handler):
    """Logs from a thread of its own, and drops lines when nobody reads them."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.Queue[str] = queue.Queue(MAX_QUEUED_LOG_LINES)
        threading.Thread(target=self._write_forever, daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(queue.Full):
            self._lines.put_nowait(f"lifeloop: {self.format(record)[: 8 * KIB]}\n")

    def flush(self) -> None:
        deadline = time.monotonic() + 0.1
        while self._lines.unfinished_tasks and time.monotonic() < deadline:
            time.sleep(0.002)

    def _write_forever(self) -> None:
        while True:
            line = self._lines.get()
            with suppress(OSError):
                write_all(STDERR, line.encode(errors="backslashreplace"))
            self._lines.task_done()
