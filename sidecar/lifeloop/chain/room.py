"""Runs each write under the right lock, and keeps the store within its limits.

A write locks its scope alone, so on PostgreSQL writes in different scopes overlap. The limits
still hold exactly. Each write has one of `USAGE_SLOTS` rows to count in, so only that many can be
unseen by another, and each may add only one small record. A write goes ahead if there is room for
them all. If not, it starts again with the whole store to itself, where it sees the exact count.
"""

from collections.abc import Callable
from typing import TypeVar

from lifeloop.chain.queries import LOCK, USAGE_SLOTS, NeedsWholeStore, Record, Table, scope_lock
from lifeloop.core.context import Context
from lifeloop.storage.sql.transaction import Database
from lifeloop_protocol import errors
from lifeloop_protocol.limits import MIB

T = TypeVar("T")

# More than the one record that a turn adds, so that expired ones cannot pile up.
RECLAIM_PER_RESERVE = 8
RECLAIM_WHEN_FULL = 2000
MEMORY_MAX_RECORDS = 10_000
MEMORY_MAX_BYTES = 256 * MIB
# A record is small if the store could hold this many of its size.
_SMALL_RECORDS_PER_STORE = 1024


def write_in_scope(database: Database, key: str, change: Callable[[Table], T]) -> T:
    """Make a change to one scope in a transaction. A first try may be rolled back."""
    try:
        with database.write(scope_lock(key)) as tx:
            return change(Table(tx, is_alone=not tx.writes_overlap))
    except NeedsWholeStore:
        with database.write(LOCK) as tx:
            return change(Table(tx))


def make_room(context: Context, table: Table, record: Record, *, is_new: bool) -> None:
    """Free enough space to save `record`, or refuse. It is new unless it fills a reservation."""
    most_records = context.limits.chain_max_records
    most_bytes = context.limits.chain_max_bytes
    if record.is_connection_local:
        most_records = min(most_records, MEMORY_MAX_RECORDS)
        most_bytes = min(most_bytes, MEMORY_MAX_BYTES)

    if not table.is_alone:
        _require_room_for_all(table, record, most_records, most_bytes)
        return

    def shortage() -> errors.StorageLimitExceeded | None:
        usage = table.usage()
        if is_new and usage.records >= most_records:
            return limit_exceeded("chain_max_records", most_records)
        if record.size and usage.size + record.size > most_bytes:
            return limit_exceeded("chain_max_bytes", most_bytes)
        return None

    if not shortage():
        return
    for _ in range(RECLAIM_WHEN_FULL // RECLAIM_PER_RESERVE):
        if not shortage():
            return
        more_may_wait = table.reclaim(RECLAIM_PER_RESERVE)
        if not more_may_wait:
            break
    if record.is_connection_local:
        # Memory is a cache: a connection gives up its own oldest turns, and never another's.
        while shortage() and (oldest := table.oldest_turn_in_memory(record.scope)):
            table.remove(oldest)
    if refusal := shortage():
        raise refusal


def _require_room_for_all(table: Table, record: Record, most_records: int, most_bytes: int) -> None:
    """Raise NeedsWholeStore unless this record fits beside all that other writes may be adding."""
    small_bytes = most_bytes // _SMALL_RECORDS_PER_STORE
    table.usage_slot()  # First, so that this write is one of those that the others allow for.
    usage = table.usage()
    if (
        record.size > small_bytes
        or usage.records + USAGE_SLOTS > most_records
        or usage.size + USAGE_SLOTS * small_bytes > most_bytes
    ):
        raise NeedsWholeStore


def limit_exceeded(limit: str, most: int) -> errors.StorageLimitExceeded:
    return errors.StorageLimitExceeded(f"It would pass {limit}", limit=limit, max=most)
