"""One sidecar process. Two threads own its pipes, so that no caller ever blocks on one."""

import subprocess
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from itertools import count
from queue import SimpleQueue
from typing import IO, Any, cast

import msgspec
from msgspec import Raw, Struct

EXIT_WAIT_S = 5


class ErrorBody(Struct):
    data: dict[str, Any]


class Reply(Struct):
    id: int | None
    result: Raw = Raw()
    error: ErrorBody | None = None


class Ended(Exception):
    def __init__(self, *, sent: bool) -> None:
        self.sent = sent


class SidecarProcess:
    """A request's future is running from when it starts to be sent; until then, cancel works."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        # Its own session, so that Ctrl-C reaches the host alone, which may still want to save.
        self.child = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
            env=environment,
        )
        self._ids = count(1)
        self._lock = threading.Lock()
        self._waiting: dict[int, Future[Reply]] | None = {}  # None once it has ended.
        self._outbox: SimpleQueue[tuple[Future[Reply], bytes] | None] = SimpleQueue()
        self._writer = threading.Thread(target=self._write_requests, daemon=True)
        self._reader = threading.Thread(target=self._read_replies, daemon=True)
        self._writer.start()
        self._reader.start()

    def is_alive(self) -> bool:
        return self._waiting is not None and self.child.poll() is None

    def submit(self, method: str, params: object) -> Future[Reply]:
        future: Future[Reply] = Future()
        request_id = next(self._ids)
        request = {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}
        # Raw JSON among the params may hold line breaks, which can only be whitespace.
        line = msgspec.json.encode(request).replace(b"\n", b" ")
        with self._lock:
            if self._waiting is None:
                raise Ended(sent=False)
            self._waiting[request_id] = future
            self._outbox.put((future, line))
        return future

    def close(self) -> None:
        self._outbox.put(None)
        try:
            self.child.wait(EXIT_WAIT_S)
        except subprocess.TimeoutExpired:
            self.child.kill()
        if threading.current_thread() is not self._reader:
            self._reader.join(EXIT_WAIT_S)

    def _write_requests(self) -> None:
        with suppress(OSError), cast(IO[bytes], self.child.stdin) as stdin:
            for future, line in iter(self._outbox.get, None):
                if future.set_running_or_notify_cancel():
                    stdin.writelines((line, b"\n"))
                    stdin.flush()

    def _read_replies(self) -> None:
        waiting = self._waiting
        assert waiting is not None
        with suppress(msgspec.DecodeError), cast(IO[bytes], self.child.stdout) as stdout:
            for line in stdout:
                reply = msgspec.json.decode(line, type=Reply)
                if future := waiting.pop(reply.id or 0, None):
                    future.set_result(reply)
        with self._lock:
            self._waiting = None
        self._outbox.put(None)
        with suppress(subprocess.TimeoutExpired):
            self.child.wait(0.5)
        self.child.kill()
        self.child.wait()
        self._writer.join(EXIT_WAIT_S)
        for future in waiting.values():
            with suppress(InvalidStateError):  # Its caller withdrew it.
                future.set_exception(Ended(sent=future.running()))
