"""The real client's transport, joined to a connection in memory or to a test's own process."""

import subprocess
import sys
import threading
from contextlib import suppress
from queue import SimpleQueue
from types import SimpleNamespace

from lifeloop.client import Client
from lifeloop.client.transport import Transport
from lifeloop.server.connection import Connection
from lifeloop_protocol.framing import LineFraming

_open_in_memory = []


def client_over(open_transport, **options):
    """A client that calls `open_transport` where it would spawn a sidecar."""
    client = Client(**options)
    client._link.open_transport = open_transport
    return client


class _Channel:
    """One end of a pair in memory. It holds whatever is written, so a write never waits."""

    def __init__(self, incoming, outgoing):
        self.read, self._send = incoming.get, outgoing.put

    def write(self, data):
        if data:  # An empty piece would read as the end.
            self._send(data)
        return True

    def has_room(self):
        return True

    def close(self):
        self._send(b"")


def _stdin(send, close):
    """Stands in for a child's input, and gives `send` each line without its break."""
    return SimpleNamespace(writelines=lambda parts: send(parts[0]), flush=lambda: None, close=close)


class _Thread:
    """Stands in for a child process: a real `Connection`, on a thread of this one."""

    def __init__(self, context):
        there, back = SimpleQueue(), SimpleQueue()
        self._client_end, self._server_end = _Channel(back, there), _Channel(there, back)
        self._connection = Connection(context, self._server_end)
        self._status = None
        self.stdin = _stdin(
            lambda line: self._client_end.write(line + b"\n"), self._client_end.close
        )
        self.stdout = self._lines()
        self.kill = self._connection.abandon
        self._server = threading.Thread(target=self._serve, args=[context], daemon=True)
        self._server.start()

    def _serve(self, context):
        self._status = 0 if self._connection.run() else 1
        context.close()
        self._server_end.close()

    def _lines(self):
        framing = LineFraming(sys.maxsize)
        while data := self._client_end.read():
            yield from framing.feed(data)

    def poll(self):
        return self._status

    def wait(self, wait_s=None):
        self._server.join(wait_s)
        if self._server.is_alive():
            raise subprocess.TimeoutExpired("the connection", wait_s)


class MemoryTransport(Transport):
    """To a real `Connection` in this process. Only the pipes are replaced."""

    def __init__(self, context):
        self.context = context
        super().__init__(_Thread(context))
        _open_in_memory.append(self)


def close_memory_transports():
    """End every connection in memory, and so its threads and its context's."""
    while _open_in_memory:
        transport = _open_in_memory.pop()
        transport.close()
        transport.context.close()


class SharedPipesTransport(Transport):
    """To a `RawProcess`, in its framing.

    It reads one frame for each that it writes, so between calls a test may use the pipes itself.
    """

    def __init__(self, raw):
        process, reply_is_due = raw.process, SimpleQueue()

        def send(line):
            raw.send(line)
            reply_is_due.put(True)

        def end_input():
            reply_is_due.put(False)
            process.stdin.close()

        def replies():
            with suppress(EOFError):
                while reply_is_due.get():
                    yield raw.receive_bytes()

        life = {"poll": process.poll, "wait": process.wait, "kill": process.kill}
        super().__init__(SimpleNamespace(stdin=_stdin(send, end_input), stdout=replies(), **life))
