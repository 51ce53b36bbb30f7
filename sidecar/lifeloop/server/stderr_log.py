"""The sidecar's log, which cannot stall it even if nobody reads stderr."""

import logging
import queue
import threading
import time
from contextlib import suppress

from lifeloop.system.streams import write_stream
from lifeloop_protocol.limits import KIB

STDERR = 2
MAX_QUEUED_LINES = 256
MAX_LINE_CHARS = 8 * KIB
FLUSH_WAIT_S = 0.1


class StderrLog(logging.Handler):
    """Writes from a thread of its own, and drops lines when too many are waiting."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.Queue[str] = queue.Queue(MAX_QUEUED_LINES)
        threading.Thread(target=self._write_forever, daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(queue.Full):
            self._lines.put_nowait(f"lifeloop: {self.format(record)[:MAX_LINE_CHARS]}\n")

    def flush(self) -> None:
        """Give the last lines a moment to get out. `logging` calls this at exit."""
        deadline = time.monotonic() + FLUSH_WAIT_S
        while self._lines.unfinished_tasks and time.monotonic() < deadline:
            time.sleep(0.002)

    def _write_forever(self) -> None:
        while True:
            line = self._lines.get()
            with suppress(OSError):
                write_stream(STDERR, line.encode(errors="backslashreplace"))
            self._lines.task_done()
