"""The blocking client.

Invariant: a write is sent at most once. Only a read, or a request that never left, is tried again.
"""

import os
import sys
import threading
import time
import weakref
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, Self, TypedDict, Unpack

import msgspec

from lifeloop.client.errors import ClientError, NoReply, OutcomeUnknown
from lifeloop.client.process import Ended, Reply, SidecarProcess
from lifeloop_protocol import continuation as wire
from lifeloop_protocol.errors import ERRORS, InternalError
from lifeloop_protocol.method import Method, P, R

# -P keeps files in the working folder from being imported in place of ours.
_OUR_COMMAND = (sys.executable, "-P", "-m", "lifeloop")
# Set by the async client, so that waiting for a thread counts against the timeout.
called_at: ContextVar[float | None] = ContextVar("called_at", default=None)


class Options(TypedDict, total=False):
    max_blob_bytes: int
    database_url: str
    timeout_s: float
    command: Sequence[str]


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
    """Safe to share between threads. The sidecar starts on first use, and again if it dies."""

    def __init__(
        self, state_dir: str | os.PathLike[str] | None = None, **options: Unpack[Options]
    ) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unknown options: {', '.join(sorted(unknown))}")
        self._timeout_s = options.get("timeout_s", 30)
        self._command = [*options.get("command", _OUR_COMMAND), "serve"]
        if state_dir is not None:
            self._command += ["--state-dir", os.path.abspath(os.path.expanduser(state_dir))]
        if "max_blob_bytes" in options:
            self._command += ["--max-blob-bytes", str(options["max_blob_bytes"])]
        # In the environment, where `ps` does not show its password.
        url = options.get("database_url")
        self._variables = {} if url is None else {"LIFELOOP_DATABASE_URL": url}
        self._lock = threading.Lock()
        self._closed = False
        self._sidecar: SidecarProcess | None = None
        self._finalizer: weakref.finalize[[], Client] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Let the sidecar finish what it was sent, and see that it has exited."""
        with self._lock:
            self._closed = True
        if self._finalizer:
            self._finalizer()

    def call(self, method: Method[P, R], params: P, *, timeout_s: float | None = None) -> R:
        """Call any method. Its errors are raised as the classes in `lifeloop_protocol.errors`."""
        reply = self._exchange(method, params, self._timeout_s if timeout_s is None else timeout_s)
        if reply.error:
            fields = reply.error.data
            raise ERRORS.get(fields.pop("error"), InternalError)(**fields)
        return msgspec.json.decode(reply.result, type=method.result)

    def put(
        self, thread: str, key: str, blob: bytes, **options: Unpack[PutOptions]
    ) -> wire.Written:
        if isinstance(blob, str):  # It would travel as it is, and be taken for base64.
            raise TypeError("blob must be bytes; encode the text first")
        return self.call(wire.PUT, wire.Put(thread=thread, key=key, blob=blob, **options))

    def get(self, thread: str, key: str, **options: Unpack[GetOptions]) -> wire.Entry:
        return self.call(wire.GET, wire.Get(thread=thread, key=key, **options))

    def stat(
        self, thread: str, key: str, *, require_client_id: str | None = None
    ) -> wire.EntryStat:
        params = wire.Stat(thread=thread, key=key, require_client_id=require_client_id)
        return self.call(wire.STAT, params)

    def drop(self, thread: str, key: str, **options: Unpack[DropOptions]) -> wire.Done:
        return self.call(wire.DROP, wire.Drop(thread=thread, key=key, **options))

    def list(self, thread: str) -> wire.Listing:
        return self.call(wire.LIST, wire.List(thread=thread))

    def drop_thread(self, thread: str) -> wire.ThreadDropped:
        return self.call(wire.DROP_THREAD, wire.DropThread(thread=thread))

    def threads(self, *, limit: int = 100, cursor: str | None = None) -> wire.ThreadPage:
        return self.call(wire.THREADS, wire.Threads(limit=limit, cursor=cursor))

    def gc(self, *, dry_run: bool = False) -> wire.Collected:
        return self.call(wire.GC, wire.Gc(dry_run=dry_run))

    def _exchange(self, method: Method[Any, Any], params: object, timeout_s: float) -> Reply:
        deadline = (called_at.get() or time.monotonic()) + min(timeout_s, threading.TIMEOUT_MAX / 2)
        if time.monotonic() >= deadline:
            raise NoReply(f"{method.name} could not be sent within {timeout_s:g} s")
        writes = method.effect != "read"
        for _ in range(2):
            sidecar = self._running_sidecar()
            try:
                future = sidecar.submit(method.name, params)
                return future.result(max(0, deadline - time.monotonic()))
            except TimeoutError:
                problem = f"{method.name} got no reply within {timeout_s:g} s"
                sent = not future.cancel()
                raise (OutcomeUnknown if writes and sent else NoReply)(problem) from None
            except Ended as ended:
                problem = f"the sidecar ended (status {sidecar.child.poll()}) during {method.name}"
                if writes and ended.sent:
                    raise OutcomeUnknown(problem) from None
        raise NoReply(problem)

    def _running_sidecar(self) -> SidecarProcess:
        with self._lock:
            if self._closed:
                raise ClientError("the client is closed")
            if self._sidecar is None or not self._sidecar.is_alive():
                if self._finalizer:
                    self._finalizer.detach()
                try:
                    self._sidecar = SidecarProcess(self._command, os.environ | self._variables)
                except OSError as error:
                    raise NoReply(f"cannot start the sidecar: {error}") from error
                self._finalizer = weakref.finalize(self, self._sidecar.close)
            return self._sidecar
