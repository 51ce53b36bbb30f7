"""Reads and changes the stored records, inside one transaction. No rule about turns is here.

An expired record stays while it has a child, and is looked at again when a child goes. So a live
turn keeps its whole history, and nothing is ever counted or copied along a chain. A record also
stays while it is held, for a turn that was begun from it and is not yet committed.
"""

import hashlib
import os
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any, Literal, NamedTuple
from zlib import crc32

import msgspec
from msgspec import Struct

from lifeloop.chain.items import Item
from lifeloop.core.clock import milliseconds
from lifeloop.storage.sql.transaction import PartLock, Row, Schema, Tx
from lifeloop_protocol import chain as wire
from lifeloop_protocol.errors import StorageFailure

# A depth of 0 is a reservation. Times are in milliseconds. `head` holds a RecordDetails as JSON.
# `review_at` is when `reclaim` should next look at the record: its expiry, the end of its hold,
# or NEVER once it has expired and only a child keeps it. `chain_items` finds a turn by a key: that
# of an item in it, or that of the break which took its parent.
_VERSION_1 = """
CREATE TABLE chain_records (
    response_id TEXT PRIMARY KEY, scope TEXT NOT NULL, parent_id TEXT, depth BIGINT NOT NULL,
    expires_at BIGINT NOT NULL, review_at BIGINT NOT NULL, size BIGINT NOT NULL,
    head BYTEA NOT NULL, input_items BYTEA NOT NULL, output_items BYTEA NOT NULL);
CREATE INDEX chain_records_by_parent ON chain_records (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX chain_records_by_review ON chain_records (review_at);
CREATE TABLE chain_items (
    item_key TEXT, response_id TEXT, PRIMARY KEY (item_key, response_id)) WITHOUT ROWID;
CREATE INDEX chain_items_by_response ON chain_items (response_id);
CREATE TABLE chain_usage (records BIGINT NOT NULL, bytes BIGINT NOT NULL);
INSERT INTO chain_usage VALUES (0, 0);
"""
USAGE_SLOTS = 64
# PostgreSQL counts usage in several rows, so that overlapping writes each have their own. The lock
# is LOCK, by its number: it waits out any write of version 1, which would add to every row.
_SERVER_VERSION_2 = """
SELECT pg_advisory_xact_lock(21234997474584161);
ALTER TABLE chain_usage ADD COLUMN slot BIGINT PRIMARY KEY DEFAULT 0;
INSERT INTO chain_usage SELECT 0, 0, generate_series(1, 63);
"""
SCHEMA = Schema("chain", (_VERSION_1,))
SERVER_SCHEMA = Schema("chain", (_VERSION_1, _SERVER_VERSION_2))
# Only in memory are records looked up by their scope.
MEMORY_SCHEMA = Schema(
    "chain", (_VERSION_1, "CREATE INDEX chain_records_by_scope ON chain_records (scope)")
)
# As a time: later than any other.
NEVER = 2**53
# The lock on the whole store. Most writes take only their `scope_lock`.
LOCK = "chain"

_COLUMNS = "response_id, scope, parent_id, depth, expires_at, size, head"
# What a turn's checksum covers, in its order.
TURN_COLUMNS = """record.response_id, scope, coalesce(record.parent_id, ''), depth, expires_at,
    size, head, input_items, output_items
"""
_ANCESTRY = """
WITH RECURSIVE walk (response_id, parent_id, step) AS (
    SELECT response_id, parent_id, 1 FROM chain_records WHERE response_id = ?
    UNION ALL
    SELECT record.response_id, record.parent_id, step + 1 FROM walk
    JOIN chain_records AS record ON record.response_id = walk.parent_id WHERE step < ?)
SELECT {} FROM walk JOIN chain_records AS record ON record.response_id = walk.response_id
"""
_FIELD = b',"crc32":'

# A turn's id, scope, parent's id or "", depth, expiry, size, head, input and output.
Columns = Sequence[Any]


class NeedsWholeStore(Exception):
    """A write cannot be made beside others, and must start again under `LOCK`."""


def scope_lock(scope: str) -> PartLock:
    """The lock that a write must have to change any record of a scope."""
    return PartLock(LOCK, scope)


class RecordDetails(Struct, kw_only=True, omit_defaults=True):
    """What a record says about its turn. It is small, and is read without the items."""

    policy: wire.Policy
    # While it is a reservation: when the record that it becomes will expire.
    record_expires_at: int = 0
    sha256: str = ""
    status: Literal["completed", "incomplete"] = "completed"
    item_count: int = 0
    lineage: wire.Lineage = wire.Lineage()
    requirements: wire.Requirements = wire.Requirements()
    native_requirements: tuple[wire.NativeRequirement, ...] = ()
    native_references: tuple[wire.NativeReference, ...] = ()


class Record(Struct):
    """A reservation or a stored turn, without its items."""

    response_id: str
    # The scope's key, from `placement.scope_key`.
    scope: str
    parent_id: str | None
    # Its place in its chain, from 1; or 0 while it is a reservation.
    depth: int
    expires_at: int
    # The bytes that it counts for against the limits.
    size: int
    details: RecordDetails

    @property
    def is_committed(self) -> bool:
        """Whether it is a stored turn, and no longer a reservation."""
        return self.depth != 0

    @property
    def is_connection_local(self) -> bool:
        return self.details.policy.mode == "connection_local"


class TurnItems(NamedTuple):
    """One turn's items as they are stored: two JSON arrays."""

    input_items: bytes
    output_items: bytes


class Epoch(NamedTuple):
    """What changes whenever a chain of one scope may have lost a turn."""

    # A repair makes a new store, without the turns that were damaged.
    store_id: str
    # The key of the latest removal of a turn whose children are still stored.
    latest_break: str | None


class Usage(NamedTuple):
    """How much a store holds, reservations and expired records included."""

    records: int
    size: int


decode_details = msgspec.json.Decoder(RecordDetails).decode


def _record(row: Row) -> Record:
    """A record from a row of `_COLUMNS`."""
    response_id, scope, parent_id, depth, expires_at, size, details = row
    return Record(response_id, scope, parent_id, depth, expires_at, size, decode_details(details))


def _item_key(scope: str, item_id: str) -> str:
    """What an item is indexed under: of one length whatever its id, and apart for each scope."""
    return hashlib.sha256(f"{scope}{item_id}".encode()).hexdigest()[:32]


class Table:
    """One store's records, for the length of one transaction."""

    def __init__(self, tx: Tx, *, is_alone: bool = True) -> None:
        self.tx = tx
        # False if writes to other scopes may be under way.
        self.is_alone = is_alone
        self._usage_slot: int | None = None
        self.now = milliseconds(tx.now)

    def find(self, response_id: str) -> Record | None:
        """The record with this id, in any scope, and whether or not it has expired."""
        query = f"SELECT {_COLUMNS} FROM chain_records WHERE response_id = ?"
        rows = self.tx.run(query, response_id).fetchall()
        return _record(rows[0]) if rows else None

    def live(self, scope: str, response_id: str) -> Record | None:
        """The record with this id, if it is in this scope and has not expired."""
        query = f"SELECT {_COLUMNS} FROM chain_records WHERE response_id = ?"
        query += " AND scope = ? AND expires_at > ?"
        rows = self.tx.run(query, response_id, scope, self.now).fetchall()
        return _record(rows[0]) if rows else None

    def live_or_held(self, scope: str, response_id: str) -> Record | None:
        """As `live`, or else the record if it has expired while it is held."""
        query = f"SELECT {_COLUMNS} FROM chain_records WHERE response_id = ? AND scope = ?"
        query += " AND (expires_at > ? OR (review_at > ? AND review_at < ?))"
        rows = self.tx.run(query, response_id, scope, self.now, self.now, NEVER).fetchall()
        return _record(rows[0]) if rows else None

    def hold(self, scope: str, response_id: str, until: int) -> bool:
        """Keep a record from being reclaimed before a time. False if it is gone already."""
        query = "UPDATE chain_records SET review_at = ? WHERE response_id = ? AND scope = ?"
        return bool(self.tx.run(query, until, response_id, scope).rowcount)

    def epoch(self, scope: str) -> Epoch:
        query = (
            "SELECT store_id,"
            " (SELECT max(item_key) FROM chain_items WHERE item_key BETWEEN ? AND ?)"
            " FROM lifeloop_schema WHERE family = 'chain'"
        )
        return Epoch(*self.tx.run(query, f"{scope}/", f"{scope}/~").fetchall()[0])

    def note_break(self, scope: str, removed_id: str) -> None:
        """File a removed turn's children under a new key, which goes when the last of them does.

        Its number makes it the scope's latest. Numbers recur, so its end is random.
        """
        latest = self.epoch(scope).latest_break
        number = int(latest.split("/")[-2]) + 1 if latest else 1
        self.tx.run(
            "INSERT INTO chain_items SELECT ?, response_id FROM chain_records WHERE parent_id = ?",
            f"{scope}/{number:016}/{os.urandom(8).hex()}",
            removed_id,
        )

    def ancestry(self, scope: str, response_id: str, most: int) -> list[Record]:
        """A record and its ancestors, newest first: `most` at most, and none past the scope."""
        columns = ", ".join(f"record.{column}" for column in _COLUMNS.split(", "))
        query = _ANCESTRY.format(columns) + "ORDER BY step"
        records = map(_record, self.tx.run(query, response_id, most).fetchall())
        return list(takewhile(lambda record: record.scope == scope, records))

    def turn_items(self, response_id: str, count: int = 1) -> list[TurnItems]:
        """The items of `count` turns, oldest first: a record's ancestors', and last its own."""
        query = _ANCESTRY.format(f"step, {TURN_COLUMNS}")
        turns = []
        for row in sorted(self.tx.run(query, response_id, count).fetchall(), reverse=True):
            columns = row[1:]
            if not is_intact(columns):
                raise StorageFailure(f"The turn {columns[0]} is damaged; run `lifeloop check`")
            turns.append(TurnItems(*columns[-2:]))
        return turns

    def holders_of(self, scope: str, item_id: str, most: int) -> list[tuple[str, bool]]:
        """Any `most` of the records with such an item, deepest first, and whether each is live."""
        rows = self.tx.run(
            "SELECT -depth, record.response_id, expires_at FROM chain_items AS item"
            " JOIN chain_records AS record ON record.response_id = item.response_id"
            " WHERE item_key = ? LIMIT ?",
            _item_key(scope, item_id),
            most,
        ).fetchall()
        return [(response_id, expires_at > self.now) for _, response_id, expires_at in sorted(rows)]

    def holds(self, scope: str, item_id: str, response_id: str) -> bool:
        """Whether a record has such an item."""
        query = "SELECT 1 FROM chain_items WHERE item_key = ? AND response_id = ?"
        return bool(self.tx.value(query, _item_key(scope, item_id), response_id))

    def usage(self) -> Usage:
        """The running totals, which every write keeps up to date."""
        query = "SELECT sum(records), sum(bytes) FROM chain_usage"
        return Usage(*map(int, self.tx.run(query).fetchall()[0]))

    def usage_slot(self) -> int | None:
        """The row that this write counts in, and has to itself. None where there is only one."""
        if self.tx.writes_overlap and self._usage_slot is None:
            query = "SELECT slot FROM chain_usage LIMIT 1 FOR UPDATE SKIP LOCKED"
            self._usage_slot = self.tx.value(query)
            if self._usage_slot is None:
                raise NeedsWholeStore
        return self._usage_slot

    def recounted_usage(self) -> Usage:
        """What `usage` should be, added up from every record."""
        query = "SELECT count(*), coalesce(sum(size), 0) FROM chain_records"
        return Usage(*self.tx.run(query).fetchall()[0])

    def live_turn_count(self) -> int:
        query = "SELECT count(*) FROM chain_records WHERE depth > 0 AND expires_at > ?"
        return int(self.tx.value(query, self.now))

    def _add_usage(self, slot: int | None, records: int, size: int) -> None:
        update = "UPDATE chain_usage SET records = records + ?, bytes = bytes + ?"
        if slot is None:
            self.tx.run(update, records, size)
        else:
            self.tx.run(f"{update} WHERE slot = ?", records, size, slot)

    def save(
        self,
        record: Record,
        input_items: bytes = b"[]",
        output_items: bytes = b"[]",
        items: Iterable[Item] = (),
        *,
        was_reserved: bool = False,
    ) -> None:
        """Store a record, in place of its reservation if any, and index `items` by their ids."""
        head = msgspec.json.encode(record.details)
        if record.is_committed:
            ids = (record.response_id, record.scope, record.parent_id or "")
            numbers = (record.depth, record.expires_at, record.size)
            head = head_with_checksum((*ids, *numbers, head, input_items, output_items))
        slot = self.usage_slot()
        with self.tx.together():
            self.tx.run(
                "INSERT INTO chain_records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
                " ON CONFLICT (response_id) DO UPDATE SET parent_id = excluded.parent_id,"
                " depth = excluded.depth, expires_at = excluded.expires_at,"
                " review_at = excluded.review_at, size = excluded.size, head = excluded.head,"
                " input_items = excluded.input_items, output_items = excluded.output_items",
                record.response_id,
                record.scope,
                record.parent_id,
                record.depth,
                record.expires_at,
                record.expires_at,  # As review_at.
                record.size,
                head,
                input_items,
                output_items,
            )
            self._add_usage(slot, 0 if was_reserved else 1, record.size)
        keys = {
            _item_key(record.scope, item.id) for item in items if item.id and not item.is_reference
        }
        if keys:
            rows = [(key, record.response_id) for key in keys]
            self.tx.run_many("INSERT INTO chain_items VALUES (?, ?)", rows)

    def remove(self, response_id: str) -> None:
        """Delete a record if it exists, and have `reclaim` look again at the parent it kept."""
        rows = self.tx.run(
            "SELECT scope, parent_id, size,"
            " EXISTS (SELECT 1 FROM chain_records WHERE parent_id = ?)"
            " FROM chain_records WHERE response_id = ?",
            response_id,
            response_id,
        ).fetchall()
        if not rows:
            return
        [(scope, parent_id, size, has_children)] = rows
        if has_children:
            self.note_break(scope, response_id)
        self.tx.run("DELETE FROM chain_records WHERE response_id = ?", response_id)
        self.tx.run("DELETE FROM chain_items WHERE response_id = ?", response_id)
        self._add_usage(self.usage_slot(), -1, -size)
        self.tx.run(
            "UPDATE chain_records SET review_at = expires_at"
            " WHERE response_id = ? AND review_at = ? AND review_at != expires_at",
            parent_id,
            NEVER,
        )

    def reclaim(self, most: int) -> bool:
        """Look at up to `most` expired records, and delete the childless. True if more may wait."""
        query = "SELECT response_id, scope FROM chain_records WHERE review_at <= ?"
        query += " ORDER BY review_at LIMIT 1"
        locked_scopes: set[str] = set()
        looked_at = 0
        while looked_at < most:
            rows = self.tx.run(query, self.now).fetchall()
            if not rows:
                return False
            [(due, scope)] = rows
            if not self.is_alone and scope not in locked_scopes:
                # Waiting for another scope could deadlock, so a busy one is left to a later sweep.
                if len(locked_scopes) == most or not self.tx.try_lock(scope_lock(scope)):
                    return True
                locked_scopes.add(scope)
                continue  # Its last write may have changed what is due.
            looked_at += 1
            if self.tx.value("SELECT 1 FROM chain_records WHERE parent_id = ? LIMIT 1", due):
                self.tx.run(
                    "UPDATE chain_records SET review_at = ? WHERE response_id = ?", NEVER, due
                )
            else:
                self.remove(due)
        return True

    def ids_in_memory(self, scope: str) -> list[str]:
        """A scope's ids, newest first. For the store in memory alone: only SQLite has a rowid."""
        query = "SELECT response_id FROM chain_records WHERE scope = ? ORDER BY rowid DESC"
        return self.tx.column(query, scope)

    def oldest_turn_in_memory(self, scope: str) -> str | None:
        """The id of the scope's oldest stored turn. For the store in memory alone."""
        query = "SELECT response_id FROM chain_records WHERE scope = ? AND depth > 0"
        response_id: str | None = self.tx.value(f"{query} ORDER BY rowid LIMIT 1", scope)
        return response_id


# The checksum of a stored turn, which is the last field of its head's JSON.
#
# It covers the bytes as stored. The head's `sha256` cannot serve: that is a digest of the request,
# parts of which are not kept. A turn that release 0.1.0 stored has no checksum, and is unchecked.


def head_with_checksum(columns: Columns) -> bytes:
    """The turn's head, with the right checksum in place of any that it has."""
    *numbers_and_ids, head, input_items, output_items = columns
    head = head_without_checksum(head)
    checksum = crc32(head, crc32(msgspec.json.encode(numbers_and_ids)))
    checksum = crc32(output_items, crc32(input_items, checksum))
    return b'%b%b"%08x"}' % (head[:-1], _FIELD, checksum)


def head_without_checksum(head: bytes) -> bytes:
    before, field, _ = head.rpartition(_FIELD)
    return before + b"}" if field else head


def is_intact(columns: Columns) -> bool:
    """Whether a turn agrees with its checksum, or has none."""
    *_, head, input_items, output_items = columns
    if not (type(head) is type(input_items) is type(output_items) is bytes):
        return False
    return _FIELD not in head or head == head_with_checksum(columns)
