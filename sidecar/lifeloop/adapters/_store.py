"""What the adapters share: a client, whole reads of a range, and ordered logs of JSON batches.

Invariant: a read gives every entry of its range in order, or raises. It never passes over one.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import count
from typing import Any

from msgspec.structs import replace

from lifeloop.client import AsyncClient, Client, ClientError, OutcomeUnknown
from lifeloop_protocol import continuation as wire
from lifeloop_protocol.errors import LifeloopError, NotFound, PreconditionFailed, StorageFailure
from lifeloop_protocol.method import Method, P, R

StateDir = str | os.PathLike[str] | None
AnyClient = Client | AsyncClient | None

# Each failure means that another writer has succeeded.
MAX_CONFLICTS = 1000
_NUMBER_DIGITS = 12
_PAGE_GROWTH = 8


class Damage(StorageFailure):
    """A read found an entry damaged or missing."""

    next_step = "With a backup, `lifeloop repair` mends damage, and `lifeloop import` a loss."


@lru_cache(maxsize=16)
def _shared_client(state_dir: str | None, *surroundings: object) -> Client:
    """Hosts make an adapter for each request, and a sidecar for each would be slow and large."""
    return Client(state_dir)


class Store:
    """The continuation methods, as adapters need them. Every call blocks."""

    def __init__(self, state_dir: StateDir, client: AnyClient) -> None:
        if client is None:
            folder = None if state_dir is None else os.path.abspath(os.path.expanduser(state_dir))
            settings = (
                item
                for item in os.environ.items()
                if item[0].startswith(("LIFELOOP_", "XDG_", "HOME"))
            )
            client = _shared_client(folder, os.getpid(), *settings)
        elif state_dir is not None:
            raise TypeError("Give state_dir or client, not both")
        elif isinstance(client, AsyncClient):
            link, client = client._link, Client()  # noqa: SLF001
            client._link = link  # noqa: SLF001
        self.client = client

    def call_repeatable(self, method: Method[P, R], params: P) -> R:
        """Make a write that is harmless twice, and repeat it if the sidecar dies meanwhile."""
        try:
            return self.client.call(method, params)
        except OutcomeUnknown:
            return self.client.call(method, params)

    def put(self, thread: str, key: str, blob: bytes) -> None:
        self.call_repeatable(wire.PUT, wire.Put(thread=thread, key=key, blob=blob))

    def pages(self, request: wire.List) -> Iterator[wire.Listing]:
        """A whole range. Its `limit` is only the first page's, for a caller who may stop early."""
        while True:
            yield (page := self.client.call(wire.LIST, request))
            if not page.next_cursor:
                return
            limit = request.limit and request.limit * _PAGE_GROWTH
            request = replace(request, cursor=page.next_cursor, limit=limit)

    def rows(self, request: wire.List) -> Iterator[wire.ListedKey]:
        """The entries of those pages. It raises on coming to a damaged one."""
        for page in self.pages(request):
            damaged = page.skipped[0] if page.skipped else None
            for row in page.keys:
                if damaged and (row.key < damaged.key) == request.reverse:
                    break
                yield row
            if damaged:
                raise Damage(damaged.reason)

    def threads(self, prefix: str) -> Iterator[str]:
        cursor = None
        while True:
            page = self.client.threads(prefix=prefix, cursor=cursor)
            yield from (each.thread for each in page.threads)
            if not (cursor := page.next_cursor):
                return

    def keys(self, thread: str, prefix: str = "") -> list[str]:
        """The keys of a thread's entries, damaged or not."""
        listing = self.client.list(thread, prefix=prefix)
        return [row.key for row in listing.keys] + [row.key for row in listing.skipped]

    def blob(self, thread: str, key: str) -> bytes | None:
        with suppress(NotFound):
            return self.client.get(thread, key).blob
        return None

    def swap(self, thread: str, key: str, old: bytes | None, new: bytes) -> bool:
        """Store `new` if the entry still holds `old`, or is absent for None."""
        digest = None if old is None else hashlib.sha256(old).hexdigest()
        with suppress(PreconditionFailed):
            self.client.put(thread, key, new, if_sha256=digest, if_absent=old is None)
            return True
        return False

    def update(
        self, thread: str, key: str, change: Callable[[bytes | None], bytes], old: bytes | None
    ) -> None:
        """Change an entry that probably holds `old`. The change must be harmless twice."""
        has_died = False
        for tries in count(1):
            try:
                if self.swap(thread, key, old, change(old)):
                    return
            except OutcomeUnknown:
                if has_died:
                    raise
                has_died = True
            if tries == MAX_CONFLICTS:
                raise PreconditionFailed(f"Others keep changing {thread}/{key}")
            old = self.blob(thread, key)


class Log:
    """The batches of JSON values that were appended under one prefix, each as one entry.

    Entries are numbered from 1, and a batch that begins with null replaces all before it. One more
    entry notes the last number. So a loss shows at either end, as it does between two entries.
    """

    def __init__(self, store: Store, thread: str, prefix: str) -> None:
        self._store, self.thread, self.prefix = store, thread, prefix
        self._note = f"last.{prefix}number"

    def append(self, values: list[Any]) -> str:
        request = wire.Append(
            thread=self.thread,
            prefix=self.prefix,
            blob=to_json(values),
            operation_id=os.urandom(16).hex(),
        )
        key = self._store.call_repeatable(wire.APPEND, request).key
        # The batch is stored, and a failure now would have the caller send it again.
        with suppress(ClientError, LifeloopError):
            self._store.put(self.thread, self._note, to_json(self.number_of(key)))
            try:
                self._store.client.stat(self.thread, key)
            except NotFound:  # Another host has cleared the log meanwhile.
                self._store.client.drop(self.thread, self._note)
        return key

    def replace(self, values: list[Any]) -> None:
        """Put one batch in the place of all. If killed, it leaves the old values or the new."""
        key = self.append([None, *values])
        trim = wire.DropRange(thread=self.thread, prefix=self.prefix, keep_last=0, before=key)
        self._store.call_repeatable(wire.DROP_RANGE, trim)

    def newest_first(
        self, first_page: int | None = None
    ) -> Iterator[tuple[wire.ListedKey, list[Any]]]:
        """Each entry that still counts, with its values."""
        request = wire.List(
            thread=self.thread,
            prefix=self.prefix,
            reverse=True,
            limit=first_page,
            include_blobs=True,
        )
        noted = expected = self._noted_number()
        for row in self._store.rows(request):
            if (number := self.number_of(row.key)) < expected:
                break
            yield row, (batch := from_json(self.thread, row.key, row.blob, list))
            if batch[:1] == [None]:
                return
            expected = number - 1
        was_cleared = expected == noted and self._noted_number() < noted
        if expected and not was_cleared:
            raise Damage(
                f"{self.thread} lacks its entry {self.prefix}{expected:0{_NUMBER_DIGITS}}. To go on"
                " without it, put [] under that key, or [null] to give up all before it too"
            )

    def _noted_number(self) -> int:
        """The last entry has at least this number. It is 0 if the note is absent or damaged."""
        with suppress(StorageFailure, ValueError):
            return int(self._store.blob(self.thread, self._note) or 0)
        return 0

    def number_of(self, key: str) -> int:
        digits = key.removeprefix(self.prefix)[:_NUMBER_DIGITS]
        if not digits.isdecimal():
            raise Damage(f"{self.thread}/{key} was not appended by this adapter")
        return int(digits)


def to_json(value: object) -> bytes:
    """Not msgspec's, which refuses half of a surrogate pair. A tool's cut output can hold one."""
    return json.dumps(value, separators=(",", ":")).encode()


def from_json(thread: str, key: str, blob: bytes | None, kind: type) -> Any:
    """An entry's value. A disk without checksums shows its damage only here."""
    with suppress(ValueError):
        if isinstance(value := json.loads(blob or b""), kind):
            return value
    raise Damage(f"{thread}/{key} is damaged: it is not a JSON {kind.__name__}")
