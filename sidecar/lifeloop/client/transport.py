"""What a client needs of one sidecar: to submit requests, to know that it lives, and to close it.

Requests and replies are lines of JSON, matched by id. One thread writes and another reads, so no
caller ever blocks on the sidecar.
"""

import logging
import re
import subprocess
import threading
from concurrent.futures import Future, InvalidStateError
from contextlib import closing, suppress
from itertools import count
from queue import SimpleQueue
from typing import IO, Any, Literal, cast

import msgspec
from msgspec import Raw, Struct

from lifeloop_protocol.errors import ERRORS, BadRequest, LifeloopError, Refusal, printable

EXIT_WAIT_S = 5
# How long a sidecar whose output has ended may take to exit by itself, with its own status.
LAST_WAIT_S = 0.5
MAX_LOGGED_BYTES = 2000
_USUAL_START = b'{"jsonrpc"'
_REORDERED_START = re.compile(rb'\{"(?:id|result|error)"')

log = logging.getLogger("lifeloop.client")


class ErrorBody(Struct):
    """A JSON-RPC error. Its `data` is the envelope."""

    code: int
    message: str
    data: dict[str, Any]

    def as_exception(self) -> LifeloopError:
        fields = dict(self.data)
        name = fields.pop("error")
        if name in ERRORS:
            return ERRORS[name](**fields)
        # A newer sidecar's. Its code says whose fault it was, and its message what to do.
        base = Refusal if self.code > 0 else BadRequest
        next_step = self.message.removeprefix(f"{fields.get('reason', '').rstrip('.')}. ")
        unknown = type(
            base.__name__, (base,), {"name": name, "code": self.code, "next_step": next_step}
        )
        return cast(LifeloopError, unknown(**fields))


class Reply(Struct):
    """A JSON-RPC response. The result stays undecoded, since only the caller knows its type."""

    jsonrpc: Literal["2.0"]
    id: int | None
    result: Raw = Raw()
    error: ErrorBody | None = None


def _reply_start(line: bytes) -> int:
    """Where a reply seems to start, or else the line's length."""
    if _USUAL_START in line:
        return line.index(_USUAL_START)
    found = b'"jsonrpc"' in line and _REORDERED_START.search(line)
    return found.start() if found else len(line)


def _reply_in(line: bytes) -> Reply | None:
    """The reply that a line holds. Whatever else is there, such as a shell's banner, is logged."""
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        reply = msgspec.json.decode(line, type=Reply)
        if reply.result or reply.error:
            return reply
    # Text that was printed with no line break has the next reply on its line.
    start = _reply_start(line)
    stray, rest = line[:start], line[start:]
    if text := stray.strip()[:MAX_LOGGED_BYTES].decode(errors="replace"):
        log.warning("The sidecar's command printed: %s", printable(text))
    if stray and rest:
        return _reply_in(rest)
    if rest:  # Not quoted, since it may be a piece of what the user stored.
        log.warning("The sidecar sent %d bytes that are no whole reply", len(line))
    return None


class Ended(Exception):
    """The sidecar ended before it replied. `sent` tells whether it may have seen the request."""

    def __init__(self, *, sent: bool) -> None:
        self.sent = sent


class _Unsent(Struct):
    request_id: int
    line: bytes
    future: Future[Reply]


class Transport:
    """Takes over a sidecar whose stdin and stdout are pipes. Safe to share between threads."""

    def __init__(self, child: subprocess.Popen[bytes]) -> None:
        self.child = child
        self._ids = count(1)
        self._lock = threading.Lock()
        self._ended = False
        # The numbers of the latest call and of the latest write that were admitted.
        self._latest = self._latest_write = 0
        self._unanswered: dict[int, Future[Reply]] = {}
        # None tells the writer to end the sidecar's input.
        self._unsent: SimpleQueue[_Unsent | None] = SimpleQueue()
        self._writer = threading.Thread(target=self._write_requests, daemon=True)
        self._reader = threading.Thread(target=self._read_replies, daemon=True)
        self._writer.start()
        self._reader.start()

    def admit(self, number: int, *, writes: bool) -> bool:
        """Whether one of an event loop's numbered calls may still come. Reads may pass each other.

        A call that a dead sidecar never took is tried on the next. By then a later call may have
        gone there, and an earlier write that followed it would undo it.
        """
        if number < (self._latest if writes else self._latest_write):
            return False
        self._latest = max(self._latest, number)
        if writes:
            self._latest_write = number
        return True

    def submit(self, method: str, params: object) -> Future[Reply]:
        """Queue a request. Its future gets the reply, or fails with `Ended`.

        The future is running from when the request starts to be sent. Until then, cancelling it
        withdraws the request.
        """
        future: Future[Reply] = Future()
        request_id = next(self._ids)
        request = {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}
        # Raw JSON among the params may hold line breaks, which can only be whitespace.
        line = msgspec.json.encode(request).replace(b"\n", b" ")
        with self._lock:
            if self._ended:
                raise Ended(sent=False)
            self._unanswered[request_id] = future
            self._unsent.put(_Unsent(request_id, line, future))
        return future

    def is_alive(self) -> bool:
        return not self._ended and self.child.poll() is None

    def close(self) -> None:
        """Let the sidecar finish what it was sent, and kill it if that takes too long."""
        self._unsent.put(None)
        self._wait_or_kill(EXIT_WAIT_S)
        # The garbage collector may close a forgotten client on any thread, even the reader.
        if threading.current_thread() is not self._reader:
            self._reader.join(EXIT_WAIT_S)

    def _wait_or_kill(self, wait_s: float) -> None:
        try:
            self.child.wait(wait_s)
        except subprocess.TimeoutExpired:
            self.child.kill()

    def _write_requests(self) -> None:
        """The writer thread. If the sidecar has gone, the reader is the one to report it."""
        with suppress(OSError), closing(cast(IO[bytes], self.child.stdin)) as stdin:
            while request := self._unsent.get():
                if request.future.set_running_or_notify_cancel():
                    stdin.writelines((request.line, b"\n"))
                    stdin.flush()
                else:
                    self._unanswered.pop(request.request_id, None)
                del request  # An idle writer must not keep a large request alive.

    def _read_replies(self) -> None:
        """The reader thread."""
        with closing(cast(IO[bytes], self.child.stdout)) as stdout:
            for line in stdout:
                reply = _reply_in(line)
                if reply and reply.id and (future := self._unanswered.pop(reply.id, None)):
                    future.set_result(reply)
        self._fail_unanswered()

    def _fail_unanswered(self) -> None:
        """Make sure that the sidecar is gone, and only then tell those who wait for it."""
        with self._lock:
            self._ended = True
        self._unsent.put(None)
        self._wait_or_kill(LAST_WAIT_S)
        self.child.wait()
        # Once the writer has ended, a future that is not running was surely never sent.
        self._writer.join(EXIT_WAIT_S)
        for future in list(self._unanswered.values()):
            with suppress(InvalidStateError):  # Its caller withdrew it.
                future.set_exception(Ended(sent=future.running()))


# What can go wrong between the client and its sidecar. The sidecar's own errors are separate.


class ClientError(Exception):
    """No answer that the client can use came from the sidecar."""


class NoReply(ClientError):
    """Nothing changed: the request was a read, or was never sent. It is safe to repeat."""


class OutcomeUnknown(ClientError):
    """A write was sent and never answered. Read to learn whether it took effect."""
