"""Runs a connection on anyio, and ends it when its host is gone or says so."""

import logging
import os
import signal
import threading

import anyio
import anyio.to_thread

from lifeloop.core.context import Context
from lifeloop.server.connection import Connection
from lifeloop.server.stdio import StderrLog

log = logging.getLogger(__name__)

WATCH_INTERVAL_S = 0.2
# How long accepted work may go on after a signal, and replies lie unread after the end of input.
SIGNAL_GRACE_S = 5
UNREAD_GRACE_S = 60


def serve(context: Context, parent_pid: int) -> int:
    """Serve stdio until it ends. The status is 0 if every accepted request was dealt with."""
    logging.basicConfig(handlers=[StderrLog()], format="%(message)s")
    logging.captureWarnings(True)
    context.long_lived = True
    connection = Connection(context)

    def give_up(crash: threading.ExceptHookArgs) -> None:
        # Without one of its threads the sidecar would hang, and a host notices only an exit.
        log.error("internal error", exc_info=crash.exc_value)
        connection.abandon()

    threading.excepthook = give_up
    return 0 if anyio.run(_serve, connection, parent_pid) else 1


async def _serve(connection: Connection, parent_pid: int) -> bool:
    async with anyio.create_task_group() as watchers:
        watchers.start_soon(_stop_on_signal, connection)
        watchers.start_soon(_watch_host, connection, parent_pid)
        finished = await anyio.to_thread.run_sync(connection.run)
        watchers.cancel_scope.cancel()
    return finished


async def _stop_on_signal(connection: Connection) -> None:
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        await anext(signals)
        connection.stop()
        with anyio.move_on_after(SIGNAL_GRACE_S):
            await anext(signals)
    connection.abandon()


async def _watch_host(connection: Connection, parent_pid: int) -> None:
    """A dead host's other children may hold our pipes open, so their end is not enough."""
    output, written, unread_s = connection.output, 0, 0.0
    while unread_s < UNREAD_GRACE_S:
        await anyio.sleep(WATCH_INTERVAL_S)
        if os.getppid() != parent_pid:
            connection.stop()
        stuck = output.queued_bytes and output.written_bytes == written
        unread_s = unread_s + WATCH_INTERVAL_S if stuck and connection.input_ended else 0
        written = output.written_bytes
    log.warning("giving up: the input has ended and nobody reads the replies")
    connection.abandon()
