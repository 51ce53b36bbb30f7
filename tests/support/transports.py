"""The real client's transport, joined to a connection in memory or to a test's own process."""

import sys
import threading
from contextlib import suppress
from queue import SimpleQueue

from lifeloop.client.link import ProcessTransport
from lifeloop.client.transport import Transport
from lifeloop.server.channel import memory_pair
from lifeloop.server.connection import Connection
from lifeloop_protocol.framing import LineFraming

_open_in_memory = []


class MemoryTransport(Transport):
    """To a real `Connection` in this process. Only the pipes are replaced."""

    def __init__(self, context):
        self.context = context
        self._client_end, self._server_end = memory_pair()
        self._connection = Connection(context, self._server_end)
        self._context = context
        self._status = None
        self._server = threading.Thread(target=self._serve, daemon=True)
        self._server.start()
        super().__init__()
        _open_in_memory.append(self)

    def _serve(self):
        self._status = 0 if self._connection.run() else 1
        self._context.close()
        self._server_end.close()

    def exit_status(self):
        return self._status

    def _write_line(self, line):
        self._client_end.write(line + b"\n")

    def _end_input(self):
        self._client_end.close()

    def _read_lines(self):
        framing = LineFraming(sys.maxsize)
        while data := self._client_end.read():
            yield from framing.feed(data)

    def _wait_or_kill(self, wait_s):
        self._server.join(wait_s)
        self._connection.abandon()


def close_memory_transports():
    """End every connection in memory, and so its threads and its context's."""
    while _open_in_memory:
        transport = _open_in_memory.pop()
        transport.close()
        transport.context.close()


class SharedPipesTransport(ProcessTransport):
    """To a `RawProcess`, in its framing.

    It reads one frame for each that it writes, so between calls a test may use the pipes itself.
    """

    def __init__(self, raw):
        self._raw = raw
        self._reply_is_due = SimpleQueue()
        super().__init__(raw.process)

    def _write_line(self, line):
        self._raw.send(line)
        self._reply_is_due.put(True)

    def _end_input(self):
        self._reply_is_due.put(False)
        super()._end_input()

    def _read_lines(self):
        with suppress(EOFError):
            while self._reply_is_due.get():
                yield self._raw.receive_bytes()
