"""The three standard streams, used so that none can stall the event loop.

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

import anyio
import anyio.lowlevel
import anyio.to_thread

from lifeloop.storage.folder import write_all
from lifeloop_protocol.limits import KIB, MIB

STDIN, STDOUT, STDERR = 0, 1, 2
READ_BYTES = 256 * KIB
MAX_QUEUED_LOG_LINES = 256


class Input:
    def __init__(self) -> None:
        self._can_wait = True

    async def read(self) -> bytes:
        """The next bytes, or none at the end of input."""
        if self._can_wait:
            try:
                await anyio.wait_readable(STDIN)
            except OSError:  # A regular file or /dev/null, which is always ready.
                self._can_wait = False
        else:
            await anyio.lowlevel.checkpoint()
        try:
            return os.read(STDIN, READ_BYTES)
        except BlockingIOError:
            return await self.read()
        except OSError:  # A terminal that hung up, or a socket that was reset.
            return b""


class Output:
    """Owns stdout. Anything else that prints, from here on, goes to stderr."""

    def __init__(self) -> None:
        self._descriptor = os.dup(STDOUT)
        os.dup2(STDERR, STDOUT)
        self._parts: deque[bytes | memoryview] = deque()
        self._more = anyio.Event()
        self._own_thread = anyio.CapacityLimiter(1)
        self.queued_bytes = 0
        self.written_bytes = 0
        self.closed = False

    def add(self, parts: tuple[bytes, bytes]) -> None:
        if not self.closed:
            self._parts += parts
            self.queued_bytes += len(parts[0]) + len(parts[1])

    def flush(self) -> None:
        if not self._parts or self._more.is_set():
            return
        # A write this small to a ready pipe cannot block, and skipping the thread halves a get.
        if (
            self.queued_bytes <= select.PIPE_BUF
            and select.select((), (self._descriptor,), (), 0)[1]
        ):
            self._account(self._write(self._take()))
        else:
            self._more.set()

    async def drain_forever(self, on_progress: Callable[[], None]) -> None:
        while True:
            await self._more.wait()
            while self._parts:
                self._account(
                    await anyio.to_thread.run_sync(
                        self._write, self._take(), abandon_on_cancel=True, limiter=self._own_thread
                    )
                )
                on_progress()
            self._more = anyio.Event()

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
