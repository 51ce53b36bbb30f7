"""The blocking client: typed calls, timeouts and restarts, on top of a transport.

Invariant: a write is sent at most once. Only a read, or a request that never left, is tried again.
"""

import os
import sys
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, Self, TypedDict, Unpack

import msgspec

from lifeloop.client.errors import ClientError, NoReply, OutcomeUnknown
from lifeloop.client.process import spawn
from lifeloop.client.transport import Ended, Reply, Transport
from lifeloop_protocol import continuation as wire
from lifeloop_protocol.method import Method, P, R

DEFAULT_TIMEOUT_S = 30
MAX_TRIES = 2
# -P keeps files in the working folder from being imported in place of ours.
_OUR_COMMAND = (sys.executable, "-P", "-m", "lifeloop")
# When the async client was called, so that its wait for a thread counts against the timeout.
called_at: ContextVar[float | None] = ContextVar("called_at", default=None)


class Options(TypedDict, total=False):
    """The keyword arguments of both clients."""

    max_blob_bytes: int
    database_url: str
    timeout_s: float
    command: Sequence[str]
    cwd: str | os.PathLike[str]


class DropOptions(TypedDict, total=False):
    require_client_id: str | None
    if_sha256: str | None


class GetOptions(DropOptions, total=False):
    offset: int
    length: int | None


class PutOptions(DropOptions, total=False):
    client_id: str | None
    ttl_s: int | None
    if_absent: bool


class Client:
    """Calls a sidecar's methods, and waits for each result. Safe to share between threads.

    The sidecar starts on first use, and again if it dies.
    """

    def __init__(
        self, state_dir: str | os.PathLike[str] | None = None, **options: Unpack[Options]
    ) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unknown options: {', '.join(sorted(unknown))}")
        self._timeout_s = options.get("timeout_s", DEFAULT_TIMEOUT_S)
        self._open_transport = _spawner(state_dir, options)
        self._lock = threading.Lock()
        self._closed = False
        self._transport: Transport | None = None
        # Runs once: at `close`, when the client is collected, or at exit.
        self._close_transport: weakref.finalize[[], Client] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Let the sidecar finish what it was sent, and see that it has exited."""
        with self._lock:
            self._closed = True
        if self._close_transport:
            self._close_transport()

    def call(self, method: Method[P, R], params: P, *, timeout_s: float | None = None) -> R:
        """Call any method. Its errors are raised as the classes in `lifeloop_protocol.errors`."""
        reply = self._exchange(method, params, self._timeout_s if timeout_s is None else timeout_s)
        if reply.error:
            raise reply.error.as_exception()
        return msgspec.json.decode(reply.result, type=method.result)

    def put(
        self, thread: str, key: str, blob: bytes, **options: Unpack[PutOptions]
    ) -> wire.Written:
        """Store a blob under a thread and key. It is on disk when this returns."""
        if isinstance(blob, str):  # It would travel as it is, and be taken for base64.
            raise TypeError("blob must be bytes; encode the text first")
        return self.call(wire.PUT, wire.Put(thread=thread, key=key, blob=blob, **options))

    def get(self, thread: str, key: str, **options: Unpack[GetOptions]) -> wire.Entry:
        """Read an entry, with its blob."""
        return self.call(wire.GET, wire.Get(thread=thread, key=key, **options))

    def stat(
        self, thread: str, key: str, *, require_client_id: str | None = None
    ) -> wire.EntryStat:
        """Describe an entry, without its blob."""
        params = wire.Stat(thread=thread, key=key, require_client_id=require_client_id)
        return self.call(wire.STAT, params)

    def drop(self, thread: str, key: str, **options: Unpack[DropOptions]) -> wire.Done:
        """Remove an entry, if there is one."""
        return self.call(wire.DROP, wire.Drop(thread=thread, key=key, **options))

    def list(self, thread: str) -> wire.Listing:
        """List a thread's live entries."""
        return self.call(wire.LIST, wire.List(thread=thread))

    def drop_thread(self, thread: str) -> wire.ThreadDropped:
        """Remove all of a thread's entries."""
        return self.call(wire.DROP_THREAD, wire.DropThread(thread=thread))

    def threads(self, *, limit: int = 100, cursor: str | None = None) -> wire.ThreadPage:
        """List one page of the threads."""
        return self.call(wire.THREADS, wire.Threads(limit=limit, cursor=cursor))

    def gc(self, *, dry_run: bool = False) -> wire.Collected:
        """Remove expired entries, and the files that killed writers left."""
        return self.call(wire.GC, wire.Gc(dry_run=dry_run))

    def _exchange(self, method: Method[Any, Any], params: object, timeout_s: float) -> Reply:
        """Send a request and wait for its reply. If the sidecar ends, try one more where safe."""
        started_at = called_at.get() or time.monotonic()
        # The cap lets a caller pass infinity, which a lock's wait refuses.
        deadline = started_at + min(timeout_s, threading.TIMEOUT_MAX / 2)
        if time.monotonic() >= deadline:
            raise NoReply(f"{method.name} could not be sent within {timeout_s:g} s")
        writes = method.effect != "read"
        for _ in range(MAX_TRIES):
            transport = self._live_transport()
            try:
                future = transport.submit(method.name, params)
                return future.result(max(0, deadline - time.monotonic()))
            except TimeoutError:
                problem = f"{method.name} got no reply within {timeout_s:g} s"
                sent = not future.cancel()
                if writes and sent:
                    raise OutcomeUnknown(problem) from None
                raise NoReply(problem) from None
            except Ended as ended:
                status = transport.exit_status()
                problem = f"the sidecar ended (status {status}) during {method.name}"
                if writes and ended.sent:
                    raise OutcomeUnknown(problem) from None
        raise NoReply(problem)

    def _live_transport(self) -> Transport:
        """The transport in use, or a new one if there is none or its sidecar has ended."""
        with self._lock:
            if self._closed:
                raise ClientError("the client is closed")
            if self._transport is None or not self._transport.is_alive():
                if self._close_transport:
                    self._close_transport.detach()
                try:
                    self._transport = self._open_transport()
                except OSError as error:
                    raise NoReply(f"cannot start the sidecar: {error}") from error
                self._close_transport = weakref.finalize(self, self._transport.close)
            return self._transport


def client_over(
    open_transport: Callable[[], Transport], *, timeout_s: float = DEFAULT_TIMEOUT_S
) -> Client:
    """A client that calls `open_transport` where it would spawn a sidecar. Not public."""
    client = Client(timeout_s=timeout_s)
    client._open_transport = open_transport  # noqa: SLF001
    return client


def _spawner(state_dir: str | os.PathLike[str] | None, options: Options) -> Callable[[], Transport]:
    """A function that spawns a sidecar with a client's settings."""
    command = [*options.get("command", _OUR_COMMAND), "serve"]
    if state_dir is not None:
        command += ["--state-dir", os.path.abspath(os.path.expanduser(state_dir))]
    if "max_blob_bytes" in options:
        command += ["--max-blob-bytes", str(options["max_blob_bytes"])]
    variables = {}
    if (url := options.get("database_url")) is not None:
        # In the environment, where `ps` does not show its password.
        variables["LIFELOOP_DATABASE_URL"] = url
    # Fixed now, so that a sidecar which is started later works on the same project.
    folder = None
    with suppress(FileNotFoundError):  # The working folder has been removed.
        folder = os.path.abspath(os.path.expanduser(options.get("cwd", ".")))
        if os.sep in command[0]:
            command[0] = os.path.abspath(command[0])
    return partial(spawn, command, variables, folder)
