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

from lifeloop.client import AsyncClient, Client, OutcomeUnknown
from lifeloop_protocol import continuation as wire
from lifeloop_protocol.errors import NotFound, PreconditionFailed, StorageFailure
from lifeloop_protocol.method import Method, P, R

StateDir = str | os.PathLike[str] | None
AnyClient = Client | AsyncClient | None

# Each failure means that another writer has succeeded.
MAX_CONFLICTS = 1000
_NUMBER_DIGITS = 12
_PAGE_GROWTH = 8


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
                raise StorageFailure(damaged.reason)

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
        for tries in count(1):
            try:
                if self.swap(thread, key, old, change(old)):
                    return
            except OutcomeUnknown:
                if tries > 1:
                    raise
            if tries == MAX_CONFLICTS:
                raise PreconditionFailed(f"Others keep changing {thread}/{key}")
            old = self.blob(thread, key)


class Log:
    """The batches of JSON values that were appended under one prefix, each as one entry."""

    def __init__(self, store: Store, thread: str, prefix: str) -> None:
        self._store, self.thread, self.prefix = store, thread, prefix

    def append(self, values: list[Any]) -> str:
        request = wire.Append(
            thread=self.thread,
            prefix=self.prefix,
            blob=to_json(values),
            operation_id=os.urandom(16).hex(),
        )
        return self._store.call_repeatable(wire.APPEND, request).key

    def batches(
        self, *, reverse: bool = False, first_page: int | None = None
    ) -> Iterator[tuple[wire.ListedKey, list[Any]]]:
        """Each entry with its values. The oldest may have been trimmed, but none between two."""
        request = wire.List(
            thread=self.thread,
            prefix=self.prefix,
            reverse=reverse,
            limit=first_page,
            include_blobs=True,
        )
        previous = None
        for row in self._store.rows(request):
            number = self.number_of(row.key)
            if previous is not None and abs(number - previous) > 1:
                missing = f"{self.prefix}{min(number, previous) + 1:0{_NUMBER_DIGITS}}"
                raise StorageFailure(
                    f"{self.thread} lacks its entry {missing}. Import it from a backup, or put []"
                    " under that key to go on without it"
                )
            previous = number
            yield row, from_json(self.thread, row.key, row.blob, list)

    def number_of(self, key: str) -> int:
        digits = key.removeprefix(self.prefix)[:_NUMBER_DIGITS]
        if not digits.isdecimal():
            raise StorageFailure(f"{self.thread}/{key} was not appended by this adapter")
        return int(digits)


def to_json(value: object) -> bytes:
    """Not msgspec's, which refuses half of a surrogate pair. A tool's cut output can hold one."""
    return json.dumps(value, separators=(",", ":")).encode()


def from_json(thread: str, key: str, blob: bytes | None, kind: type) -> Any:
    """An entry's value. A disk without checksums shows its damage only here."""
    with suppress(ValueError):
        if isinstance(value := json.loads(blob or b""), kind):
            return value
    raise StorageFailure(f"{thread}/{key} is damaged: it is not a JSON {kind.__name__}")
