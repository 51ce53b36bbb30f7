"""The blocking client: typed calls, and short forms of the continuation methods."""

import os
from contextlib import suppress
from typing import Self, TypedDict, Unpack

from lifeloop.client.call import Call
from lifeloop.client.link import Link, Options
from lifeloop_protocol import continuation as wire
from lifeloop_protocol.errors import StorageFailure
from lifeloop_protocol.method import Method, P, R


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


class AppendOptions(TypedDict, total=False):
    operation_id: str | None
    client_id: str | None
    ttl_s: int | None


class ListOptions(TypedDict, total=False):
    prefix: str
    after: str | None
    before: str | None
    reverse: bool
    limit: int | None
    include_blobs: bool
    cursor: str | None


def _checked(blob: bytes) -> bytes:
    if isinstance(blob, str):  # It would travel as it is, and be taken for base64.
        raise TypeError("blob must be bytes; encode the text first")
    return blob


def blobs_in(page: wire.Listing) -> list[bytes]:
    """A page's blobs, unless it has passed over a damaged one. Not public."""
    if page.skipped:
        raise StorageFailure(page.skipped[0].reason)
    return [row.blob or b"" for row in page.keys]


class Client:
    """Calls a sidecar's methods, and waits for each result. Safe to share between threads.

    The sidecar starts on first use, and again if it dies.
    """

    def __init__(
        self, state_dir: str | os.PathLike[str] | None = None, **options: Unpack[Options]
    ) -> None:
        self._link = Link(state_dir, options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Let the sidecar finish what it was sent, and see that it has exited."""
        self._link.close()

    def call(self, method: Method[P, R], params: P, *, timeout_s: float | None = None) -> R:
        """Call any method. Its errors are raised as the classes in `lifeloop_protocol.errors`."""
        call = Call(self._link, method, params, timeout_s)
        for future in call.attempts():
            with suppress(TimeoutError):
                future.exception(call.remaining_s())  # Waits, without raising what it failed with.
        return call.result()

    def put(
        self, thread: str, key: str, blob: bytes, **options: Unpack[PutOptions]
    ) -> wire.Written:
        """Store a blob under a thread and key. It is on disk when this returns."""
        return self.call(wire.PUT, wire.Put(thread=thread, key=key, blob=_checked(blob), **options))

    def append(
        self, thread: str, prefix: str, blob: bytes, **options: Unpack[AppendOptions]
    ) -> wire.Appended:
        """Store a blob under a prefix's next key. It is on disk when this returns."""
        params = wire.Append(thread=thread, prefix=prefix, blob=_checked(blob), **options)
        return self.call(wire.APPEND, params)

    def read_all(self, thread: str, prefix: str) -> list[bytes]:
        """Every blob under a prefix, in order of key. A damaged one raises `StorageFailure`."""
        page = self.list(thread, prefix=prefix, include_blobs=True)
        blobs = blobs_in(page)
        while cursor := page.next_cursor:
            page = self.list(thread, prefix=prefix, include_blobs=True, cursor=cursor)
            blobs += blobs_in(page)
        return blobs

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

    def list(self, thread: str, **options: Unpack[ListOptions]) -> wire.Listing:
        """List a thread's live entries, or one page of a range of them."""
        return self.call(wire.LIST, wire.List(thread=thread, **options))

    def drop_range(
        self, thread: str, prefix: str, *, keep_last: int, before: str | None = None
    ) -> wire.RangeDropped:
        """Remove all but the last entries under a prefix."""
        params = wire.DropRange(thread=thread, prefix=prefix, keep_last=keep_last, before=before)
        return self.call(wire.DROP_RANGE, params)

    def drop_thread(self, thread: str) -> wire.ThreadDropped:
        """Remove all of a thread's entries."""
        return self.call(wire.DROP_THREAD, wire.DropThread(thread=thread))

    def threads(
        self, *, prefix: str = "", limit: int = 100, cursor: str | None = None
    ) -> wire.ThreadPage:
        """List one page of the threads."""
        return self.call(wire.THREADS, wire.Threads(prefix=prefix, limit=limit, cursor=cursor))

    def gc(self, *, dry_run: bool = False) -> wire.Collected:
        """Remove expired entries, and the files that killed writers left."""
        return self.call(wire.GC, wire.Gc(dry_run=dry_run))
