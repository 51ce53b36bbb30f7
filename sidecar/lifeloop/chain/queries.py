"""Reads and changes the stored records, inside one transaction. No rule about turns is here.

An expired record stays while it has a child, and is looked at again when a child goes. So a live
turn keeps its whole history, and nothing is ever counted or copied along a chain.
"""

import hashlib
from collections.abc import Iterable
from itertools import takewhile
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from lifeloop.chain.items import Item, split_items
from lifeloop.core.clock import milliseconds
from lifeloop.storage.sql.transaction import Row, Schema, Tx
from lifeloop_protocol import chain as wire

# A depth of 0 is a reservation. Times are in milliseconds. `head` holds a RecordDetails as JSON.
# `review_at` is when `reclaim` should next look at the record.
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
SCHEMA = Schema("chain", (_VERSION_1,))
# As a time: later than any other.
NEVER = 2**53
# Usage is one row, so every write to the family takes this one lock.
LOCK = "chain"

_COLUMNS = "response_id, scope, parent_id, depth, expires_at, size, head"
_ANCESTRY = """
WITH RECURSIVE walk (response_id, parent_id, step) AS (
    SELECT response_id, parent_id, 1 FROM chain_records WHERE response_id = ?
    UNION ALL
    SELECT record.response_id, record.parent_id, step + 1 FROM walk
    JOIN chain_records AS record ON record.response_id = walk.parent_id WHERE step < ?)
SELECT {} FROM walk JOIN chain_records AS record ON record.response_id = walk.response_id
"""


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

    def __init__(self, tx: Tx) -> None:
        self.tx = tx
        self.now = milliseconds(tx.now)
        self._items: dict[str, dict[str | None, Item]] = {}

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

    def ancestry(self, scope: str, response_id: str, most: int) -> list[Record]:
        """A record and its ancestors, newest first: `most` at most, and none past the scope."""
        columns = ", ".join(f"record.{column}" for column in _COLUMNS.split(", "))
        query = _ANCESTRY.format(columns) + "ORDER BY step"
        records = map(_record, self.tx.run(query, response_id, most).fetchall())
        return list(takewhile(lambda record: record.scope == scope, records))

    def turn_items(self, response_id: str, count: int = 1) -> list[TurnItems]:
        """The items of `count` turns, oldest first: a record's ancestors', and last its own."""
        query = _ANCESTRY.format("step, input_items, output_items")
        rows = self.tx.run(query, response_id, count).fetchall()
        return [TurnItems(inputs, outputs) for _step, inputs, outputs in sorted(rows, reverse=True)]

    def holders_of(self, scope: str, item_id: str) -> list[tuple[str, bool]]:
        """The records with such an item, deepest first, and whether each is live."""
        rows = self.tx.run(
            "SELECT record.response_id, expires_at FROM chain_items AS item"
            " JOIN chain_records AS record ON record.response_id = item.response_id"
            " WHERE item_key = ? ORDER BY depth DESC, record.response_id",
            _item_key(scope, item_id),
        ).fetchall()
        return [(response_id, expires_at > self.now) for response_id, expires_at in rows]

    def item(self, response_id: str, item_id: str) -> Item | None:
        """The item with this id in a stored turn. A mere reference to it does not count."""
        if response_id not in self._items:
            [turn] = self.turn_items(response_id)
            encoded = split_items(turn.input_items) + split_items(turn.output_items)
            items = (Item(bytes(raw)) for raw in encoded)
            # One record at a time: references mostly come in runs, and records are large.
            self._items = {response_id: {item.id: item for item in items if not item.is_reference}}
        return self._items[response_id].get(item_id)

    def usage(self) -> Usage:
        """The running totals, which every write keeps up to date."""
        return Usage(*self.tx.run("SELECT records, bytes FROM chain_usage").fetchall()[0])

    def recounted_usage(self) -> Usage:
        """What `usage` should be, added up from every record."""
        query = "SELECT count(*), coalesce(sum(size), 0) FROM chain_records"
        return Usage(*self.tx.run(query).fetchall()[0])

    def live_turn_count(self) -> int:
        query = "SELECT count(*) FROM chain_records WHERE depth > 0 AND expires_at > ?"
        return int(self.tx.value(query, self.now))

    def _add_usage(self, records: int, size: int) -> None:
        self.tx.run(
            "UPDATE chain_usage SET records = records + ?, bytes = bytes + ?", records, size
        )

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
                msgspec.json.encode(record.details),
                input_items,
                output_items,
            )
            self._add_usage(0 if was_reserved else 1, record.size)
        keys = {
            _item_key(record.scope, item.id) for item in items if item.id and not item.is_reference
        }
        if keys:
            rows = [(key, record.response_id) for key in keys]
            self.tx.run_many("INSERT INTO chain_items VALUES (?, ?)", rows)

    def remove(self, response_id: str) -> None:
        """Delete a record if it exists, and have `reclaim` look again at the parent it kept."""
        query = "SELECT parent_id, size FROM chain_records WHERE response_id = ?"
        rows = self.tx.run(query, response_id).fetchall()
        if not rows:
            return
        [(parent_id, size)] = rows
        self.tx.run("DELETE FROM chain_records WHERE response_id = ?", response_id)
        self.tx.run("DELETE FROM chain_items WHERE response_id = ?", response_id)
        self._add_usage(-1, -size)
        self.tx.run(
            "UPDATE chain_records SET review_at = expires_at"
            " WHERE response_id = ? AND review_at != expires_at",
            parent_id,
        )

    def reclaim(self, most: int) -> bool:
        """Look at up to `most` expired records, and delete the childless. True if more may wait."""
        query = "SELECT response_id FROM chain_records WHERE review_at <= ?"
        query += " ORDER BY review_at LIMIT 1"
        for _ in range(most):
            if (due := self.tx.value(query, self.now)) is None:
                return False
            if self.tx.value("SELECT 1 FROM chain_records WHERE parent_id = ? LIMIT 1", due):
                self.tx.run(
                    "UPDATE chain_records SET review_at = ? WHERE response_id = ?", NEVER, due
                )
            else:
                self.remove(due)
        return True

    def ids_in_memory(self, scope: str, *, only_committed: bool = False) -> list[str]:
        """A scope's ids, oldest first. For the store in memory alone: only SQLite has a rowid."""
        query = "SELECT response_id, depth FROM chain_records WHERE scope = ? ORDER BY rowid"
        rows = self.tx.run(query, scope).fetchall()
        return [response_id for response_id, depth in rows if depth > 0 or not only_committed]


def referred_to(
    reference: Item, tables: Iterable[Table], scope: str, in_chain: set[str]
) -> Item | None:
    """The item that a reference names, or None.

    Some backends reuse ids, so a turn of the chain itself is preferred to any other live turn.
    """
    item_id = reference.id or ""
    holders = [
        (table, response_id)
        for table in tables
        for response_id, is_live in table.holders_of(scope, item_id)
        if is_live or response_id in in_chain
    ]
    if not holders:
        return None
    holders_in_chain = [
        (table, response_id) for table, response_id in holders if response_id in in_chain
    ]
    table, response_id = (holders_in_chain or holders)[0]
    return table.item(response_id, item_id)
