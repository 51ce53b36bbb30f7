"""Where a record lives, in the database or in this sidecar's memory, and making room there."""

import hashlib
import re
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import lru_cache
from typing import TypeVar

import msgspec
from msgspec.structs import astuple

from lifeloop.chain.store.queries import LOCK, NeedsWholeStore, Table, scope_lock
from lifeloop.chain.store.records import Record
from lifeloop.chain.store.schema import MEMORY_SCHEMA, SCHEMA, SERVER_SCHEMA, USAGE_SLOTS
from lifeloop.core.context import Context
from lifeloop.storage.sql.databases import Databases
from lifeloop.storage.sql.sqlite import Memory
from lifeloop.storage.sql.transaction import Database
from lifeloop_protocol.chain import Policy, Scope
from lifeloop_protocol.errors import (
    InvalidPolicy,
    PreviousResponseNotFound,
    StorageLimitExceeded,
    StoreClosed,
)
from lifeloop_protocol.limits import MIB

_MAX_CLOSED_REMEMBERED = 10_000
_ID = re.compile(r"resp_[A-Za-z0-9_-]{22,507}").fullmatch
T = TypeVar("T")

# More than the one record that a turn adds, so that expired ones cannot pile up.
RECLAIM_PER_RESERVE = 8
_RECLAIM_WHEN_FULL = 2000
_MEMORY_MAX_RECORDS = 10_000
_MEMORY_MAX_BYTES = 256 * MIB
# A record is small if the store could hold this many of its size.
_SMALL_RECORDS_PER_STORE = 1024
# A reservation never asks for more than this share of the store to be free.
_MOST_KEPT_FREE = 1 / 128
_HOW_TO_FREE = (
    "`lifeloop chain list` shows what it holds, and `lifeloop chain purge` frees it"
    " (the methods chain.list and chain.purge)"
)


def is_response_id(text: str) -> bool:
    """Whether text has the form of a response id: `resp_` and then unpadded base64."""
    # No base64 text leaves one character over.
    return bool(_ID(text)) and (len(text) - len("resp_")) % 4 != 1


@lru_cache(maxsize=256)
def scope_key(scope: Scope) -> str:
    """The digest that a scope's records are stored under.

    It is empty for a blank scope, which no record has.
    """
    parts = [part or "" for part in astuple(scope)]
    if not "".join(parts).strip():
        return ""
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:32]


class Stores:
    """The two places for records, and the choice between them. A connection has one."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.databases = Databases(context, SCHEMA, SERVER_SCHEMA)
        self.persistent = self.databases.current
        # Made when the first connection-local record comes.
        self.memory: Database | None = None
        # The keys of closed connections' scopes, as a set that keeps its order.
        self._closed: OrderedDict[str, None] = OrderedDict()

    def for_policy(self, policy: Policy) -> Database:
        """The store that a policy asks for. Raises InvalidPolicy for one that cannot be kept."""
        if policy.mode not in (None, "", "persistent", "connection_local"):
            raise InvalidPolicy("mode must be persistent or connection_local", field="mode")
        for field in ("ttl_s", "max_record_bytes"):
            if (getattr(policy, field) or 0) < 0:
                raise InvalidPolicy(f"{field} must not be negative", field=field)
        if policy.mode != "connection_local":
            return self.persistent
        if not self._context.long_lived:
            raise InvalidPolicy(
                "A connection_local record lives in the memory of `lifeloop serve`,"
                " and would end with this one-shot command",
                field="mode",
            )
        self.memory = self._context.shared(_memory)
        return self.memory

    def holding(self, key: str, response_id: str) -> Database:
        """The store to look in for a record: memory if it is there, else the database."""
        if self.memory:
            with self.memory.read() as tx:
                if Table(tx).find(response_id, "AND scope = ?", key):
                    return self.memory
        return self.persistent

    def live(self, key: str, response_id: str) -> Record | None:
        """The reservation or turn with this id, from either store."""
        with self.holding(key, response_id).read() as tx:
            return Table(tx).live(key, response_id)

    def checked_key(self, scope: Scope, response_id: str | None = None) -> str:
        """The scope's key. Raises if the scope is closed, or it and the id can name no record."""
        key = scope_key(scope)
        if not key or not (response_id is None or is_response_id(response_id)):
            raise PreviousResponseNotFound
        if key in self._closed:
            raise StoreClosed
        return key

    def close(self, key: str) -> None:
        """Refuse this scope from now on."""
        self._closed[key] = None
        if len(self._closed) > _MAX_CLOSED_REMEMBERED:
            self._closed.popitem(last=False)


def _memory(context: Context) -> Database:
    return Memory(context, MEMORY_SCHEMA)


def require_committed(found: Iterable[Record | None]) -> Record:
    """The first record that was found, if it is a turn. To a reader, a reservation is not found."""
    record = next(filter(None, found), None)
    if record is None or not record.is_committed:
        raise PreviousResponseNotFound
    return record


class Tables(ExitStack):
    """The stores that a chain may lie in, newest turns first. Each is opened when first needed."""

    def __init__(self, *places: Table | Database | None) -> None:
        super().__init__()
        self._places = list(filter(None, places))

    def __iter__(self) -> Iterator[Table]:
        for at, place in enumerate(self._places):
            if not isinstance(place, Table):
                place = self._places[at] = Table(self.enter_context(place.read()))
            yield place

    def ancestry(self, newest: Record, most: int) -> Iterator[tuple[Table, list[Record]]]:
        """Each store's part of a turn's chain, newest first, and at most `most` turns of it."""
        wanted: str | None = newest.response_id
        for table in self:
            if records := table.ancestry(newest.scope, wanted or "", min(most, newest.depth)):
                yield table, records
                if not (wanted := records[-1].parent_id):
                    return


def write_in_scope(database: Database, key: str, change: Callable[[Table], T]) -> T:
    """Make a change to one scope in a transaction. A first try may be rolled back.

    A write locks its scope alone, so on PostgreSQL writes in different scopes overlap. The limits
    still hold exactly. Each write has one of `USAGE_SLOTS` rows to count in, so only that many can
    be unseen by another, and each may add only one small record. A write goes ahead if all those
    fit. If not, it starts again with the whole store to itself, and sees the exact count.
    """
    try:
        with database.write(scope_lock(key)) as tx:
            return change(Table(tx, is_alone=not tx.writes_overlap))
    except NeedsWholeStore:
        with database.write(LOCK) as tx:
            return change(Table(tx))


def make_room(
    context: Context, table: Table, record: Record, *, is_new: bool, pieces_bytes: int = 0
) -> None:
    """Free enough space to save `record`, or refuse. It is new unless it fills a reservation.

    Its new pieces, of `pieces_bytes`, must be stored already, or making room might free the others.
    """
    most_records, most_bytes = context.limits.chain_max_records, context.limits.chain_max_bytes
    needed_bytes = record.size
    if record.is_connection_local:
        most_records = min(most_records, _MEMORY_MAX_RECORDS)
        most_bytes = min(most_bytes, _MEMORY_MAX_BYTES)
    elif not record.is_committed:
        # Room for the largest items and response_fields, so that no model runs for nothing.
        largest_turn = 2 * context.limits.chain_max_record_bytes
        needed_bytes = min(largest_turn, int(most_bytes * _MOST_KEPT_FREE))

    if not table.is_alone:
        small_bytes = most_bytes // _SMALL_RECORDS_PER_STORE
        table.usage_slot()  # First, so that this write is one of those that the others allow for.
        records, size = table.usage()
        is_small = record.size + pieces_bytes <= small_bytes
        all_fit = records + USAGE_SLOTS <= most_records
        if not (is_small and all_fit and size + USAGE_SLOTS * small_bytes <= most_bytes):
            raise NeedsWholeStore
        return

    def shortage() -> tuple[str, int] | None:
        records, size = table.usage()
        if is_new and records >= most_records:
            return "chain_max_records", most_records
        if needed_bytes and size + needed_bytes > most_bytes:
            return "chain_max_bytes", most_bytes
        return None

    sweeps = _RECLAIM_WHEN_FULL // RECLAIM_PER_RESERVE
    while passed := shortage():
        if sweeps:
            sweeps = sweeps - 1 if table.reclaim(RECLAIM_PER_RESERVE) else 0
        elif record.is_connection_local and (oldest := table.oldest_in_memory(record.scope)):
            # Memory is a cache: a connection gives up its own oldest turns, and never another's.
            table.remove(oldest)
        else:
            limit, most = passed
            cure = "" if record.is_connection_local else _HOW_TO_FREE
            reason = f"The store is full: it would pass {limit}. {cure}".strip()
            raise StorageLimitExceeded(reason, limit=limit, max=most)
