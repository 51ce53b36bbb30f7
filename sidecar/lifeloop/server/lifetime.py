"""Serves stdin and stdout, and ends when the host is gone or says so.

anyio's event loop watches for signals and for the host's death. No request passes through it: the
connection has threads of its own.
"""

import logging
import queue
import threading
from contextlib import suppress

import anyio
import anyio.to_thread

from lifeloop.core.clock import attempts
from lifeloop.core.context import Context
from lifeloop.server.channel import StdioChannel
from lifeloop.server.connection import Connection
from lifeloop.system.processes import Host
from lifeloop.system.stopping import stop_signals
from lifeloop.system.streams import write_stream
from lifeloop_protocol.limits import KIB

log = logging.getLogger(__name__)

WATCH_INTERVAL_S = 0.2
# How long accepted requests may go on running after a signal.
SIGNAL_GRACE_S = 5
# How long replies may lie unread after the end of input.
_UNREAD_GRACE_S = 60

STDERR = 2
_MAX_QUEUED_LINES = 256
MAX_LINE_CHARS = 8 * KIB
_FLUSH_WAIT_S = 0.1


def serve(context: Context, host: Host) -> int:
    """Serve stdio until it ends. The status is 0 if every accepted request was dealt with."""
    logging.basicConfig(handlers=[_StderrLog()], format="%(message)s")
    logging.captureWarnings(True)
    context.long_lived = True
    connection = Connection(context, StdioChannel())

    def give_up(crash: threading.ExceptHookArgs) -> None:
        # Without one of its threads the sidecar would hang, and a host notices only an exit.
        log.error("internal error", exc_info=crash.exc_value)
        connection.abandon()

    threading.excepthook = give_up
    return 0 if anyio.run(_run_watched, connection, host) else 1


async def _run_watched(connection: Connection, host: Host) -> bool:
    async with anyio.create_task_group() as watchers:
        watchers.start_soon(_stop_on_signal, connection)
        watchers.start_soon(_watch_host, connection, host)
        finished = await anyio.to_thread.run_sync(connection.run)
        watchers.cancel_scope.cancel()
    return finished


async def _stop_on_signal(connection: Connection) -> None:
    """Stop at the first signal. Give up at a second, or when the grace has run out."""
    with stop_signals() as signals:
        await anext(signals)
        connection.stop()
        with anyio.move_on_after(SIGNAL_GRACE_S):
            await anext(signals)
    connection.abandon()


async def _watch_host(connection: Connection, host: Host) -> None:
    """Stop when the host dies, and give up on last replies that nobody reads.

    A dead host's other children may hold our pipes open, so the end of input is not enough.
    """
    outbox = connection.outbox
    written_before = 0
    unread_s = 0.0
    while unread_s < _UNREAD_GRACE_S:
        await anyio.sleep(WATCH_INTERVAL_S)
        if host.is_gone():
            connection.stop()
        is_stuck = outbox.queued_bytes > 0 and outbox.written_bytes == written_before
        unread_s = unread_s + WATCH_INTERVAL_S if is_stuck and connection.input_ended else 0
        written_before = outbox.written_bytes
    log.warning("giving up: the input has ended and nobody reads the replies")
    connection.abandon()


class _StderrLog(logging.Handler):
    """The sidecar's log, which cannot stall it even if nobody reads stderr.

    It writes from a thread of its own, and drops lines when too many are waiting.
    """

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.Queue[str] = queue.Queue(_MAX_QUEUED_LINES)
        threading.Thread(target=self._write_forever, daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(queue.Full):
            self._lines.put_nowait(f"lifeloop: {self.format(record)[:MAX_LINE_CHARS]}\n")

    def flush(self) -> None:
        """Give the last lines a moment to get out. `logging` calls this at exit."""
        for _ in attempts(_FLUSH_WAIT_S):
            if not self._lines.unfinished_tasks:
                return

    def _write_forever(self) -> None:
        while True:
            line = self._lines.get()
            with suppress(OSError):
                write_stream(STDERR, line.encode(errors="backslashreplace"))
            self._lines.task_done()
