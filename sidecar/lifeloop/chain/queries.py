"""Reads and changes the stored records, inside one transaction. No rule about turns is here.

An expired record stays while it has a child, and is looked at again when a child goes. So a live
turn keeps its whole history, and nothing is ever counted or copied along a chain. A record also
stays while it is held, for a turn that was begun from it and is not yet committed.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Literal, NamedTuple

import msgspec
from msgspec import DecodeError, Raw, Struct

from lifeloop.chain import pieces
from lifeloop.chain.checksums import Columns, head_ending, is_intact
from lifeloop.chain.folding import is_folded, is_key, items_among, keys_among, parts_of_input
from lifeloop.chain.items import Item, item_key, item_keys, join_parts, split_items
from lifeloop.chain.packing import packed, unpacked
from lifeloop.core.clock import milliseconds
from lifeloop.storage.sql.transaction import PartLock, Row, Tx
from lifeloop_protocol import chain as wire
from lifeloop_protocol.errors import StorageFailure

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
_ANCESTORS = _ANCESTRY.format("record." + _COLUMNS.replace(", ", ", record.")) + "ORDER BY step"
_ANCESTORS_TURNS = _ANCESTRY.format(f"step, {TURN_COLUMNS}")
_BRANCH = """
WITH RECURSIVE branch (response_id) AS (
    SELECT response_id FROM chain_records WHERE response_id = ?
    UNION
    SELECT child.response_id FROM branch
    JOIN chain_records AS child ON child.parent_id = branch.response_id)
SELECT response_id FROM branch
"""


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
    # How much longer its input is when it is unfolded.
    folded_bytes: int = 0
    # As parts; see `Folding.fields`.
    response_fields: list[Raw] = []
    # Only where its expiry does not tell.
    stored_at: int | None = None


class Record(Struct):
    """A reservation or a stored turn, without its items."""

    response_id: str
    # The scope's key, from `placement.scope_key`.
    scope: str
    parent_id: str | None
    # Its place in its chain, from 1; or 0 while it is a reservation.
    depth: int
    expires_at: int
    # The bytes that it counts for against the store's limit. Its pieces count for themselves.
    size: int
    details: RecordDetails

    @property
    def is_committed(self) -> bool:
        """Whether it is a stored turn, and no longer a reservation."""
        return self.depth != 0

    @property
    def whole_size(self) -> int:
        """Its size with its input unfolded."""
        return self.size + self.details.folded_bytes

    @property
    def stored_at(self) -> int | None:
        """About when it was stored. Unknown for one that an earlier release stored for ever."""
        if self.details.stored_at or self.expires_at == NEVER:
            return self.details.stored_at
        return max(self.expires_at - (self.details.policy.ttl_s or 0) * 1000, 0) or None

    @property
    def is_connection_local(self) -> bool:
        return self.details.policy.mode == "connection_local"


class TurnItems(Struct):
    """One turn's items: two JSON arrays."""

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
_decode_fields = msgspec.json.Decoder(dict[str, Raw]).decode


def _record(row: Row) -> Record:
    """A record from a row of `_COLUMNS`."""
    response_id, scope, parent_id, depth, expires_at, size, head = row
    details = decode_details(unpacked(head))
    return Record(response_id, scope, parent_id, depth, expires_at, size, details)


def unpacked_turn(row: Row) -> Columns:
    """A turn's columns from a row of `TURN_COLUMNS`."""
    head, input_items, output_items = row[-3:]
    if not (type(input_items) is bytes and is_folded(input_items)):
        return row
    return *row[:-3], unpacked(head), input_items, unpacked(output_items)


def keys_named(details: RecordDetails, input_items: bytes) -> list[str]:
    """The keys of the pieces that a turn names itself."""
    folded = parts_of_input(input_items) if is_folded(input_items) else []
    return keys_among(folded + details.response_fields)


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
        records = map(_record, self.tx.run(_ANCESTORS, response_id, most).fetchall())
        return list(takewhile(lambda record: record.scope == scope, records))

    def _stored_turns(self, response_id: str, count: int) -> list[Columns]:
        """`count` turns, verified and oldest first: a record's ancestors, and last itself."""
        rows = self.tx.run(_ANCESTORS_TURNS, response_id, count).fetchall()
        turns = [unpacked_turn(row[1:]) for row in sorted(rows, reverse=True)]
        for columns in turns:
            if not is_intact(columns):
                raise StorageFailure(f"The turn {columns[0]} is damaged; run `lifeloop check`")
        return turns

    def turn_items(self, response_id: str, count: int = 1) -> list[TurnItems]:
        """The items of `count` turns, oldest first: a record's ancestors', and last its own."""
        stored = self._stored_turns(response_id, count)
        turns = [TurnItems(*columns[-2:]) for columns in stored]
        if folded := [at for at, turn in enumerate(turns) if is_folded(turn.input_items)]:
            scope = stored[0][1]
            each_parts = [parts_of_input(turns[at].input_items) for at in folded]
            for at, items in zip(folded, pieces.unfold(self.tx, scope, each_parts), strict=True):
                turns[at].input_items = join_parts(map(bytes, items))
        return turns

    def response_fields(self, record: Record) -> dict[str, Raw] | None:
        if not record.details.response_fields:
            return None
        [objects] = pieces.unfold(self.tx, record.scope, [record.details.response_fields])
        return {name: value for each in objects for name, value in _decode_fields(each).items()}

    def own_items(self, scope: str, holder: str) -> list[Raw]:
        """The items that a turn or a piece holds itself, and is indexed by."""
        if is_key(holder):
            return pieces.own_items(self.tx, scope, holder)
        [(*_, input_items, output_items)] = self._stored_turns(holder, 1)
        return items_among(parts_of_input(input_items)) + split_items(output_items)

    def holders_of(self, scope: str, item_id: str, most: int) -> list[tuple[str, bool]]:
        """Any `most` of the turns and pieces with such an item, and whether each is a live turn.

        The deepest turn comes first, and the pieces last.
        """
        rows = self.tx.run(
            "SELECT -coalesce(depth, 0), item.response_id, coalesce(expires_at, 0)"
            " FROM chain_items AS item"
            " LEFT JOIN chain_records AS record ON record.response_id = item.response_id"
            " WHERE item_key = ? LIMIT ?",
            item_key(scope, item_id),
            most,
        ).fetchall()
        return [(holder, expires_at > self.now) for _, holder, expires_at in sorted(rows)]

    def live_folded_ids(self, scope: str) -> list[str]:
        """The scope's live turns whose input is folded, the last to expire first."""
        query = "SELECT response_id FROM chain_records WHERE is_folded = 1 AND scope = ?"
        query += " AND expires_at > ? ORDER BY expires_at DESC"
        return self.tx.column(query, scope, self.now)

    def folded_inputs(self, response_ids: Iterable[str]) -> Iterator[bytes]:
        query = "SELECT input_items FROM chain_records WHERE is_folded = 1 AND response_id IN"
        return (folded for (folded,) in pieces.rows_for(self.tx, query, response_ids))

    def holds(self, scope: str, item_id: str, response_id: str) -> bool:
        """Whether a record has such an item."""
        query = "SELECT 1 FROM chain_items WHERE item_key = ? AND response_id = ?"
        return bool(self.tx.value(query, item_key(scope, item_id), response_id))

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
        records, size = self.tx.run(query).fetchall()[0]
        return Usage(records, size + sum(shared for _, shared in self.shared_sizes()))

    def shared_sizes(self, prefix: str = "") -> Iterator[Row]:
        """The scope and the size of each piece whose scope's key begins with some hex digits."""
        query = "SELECT scope, size FROM chain_pieces WHERE scope LIKE ?"
        return self.tx.stream(query, f"{prefix}%")

    def records(self, prefix: str, *, children_first: bool = False) -> Iterator[Record]:
        """Every record whose scope's key begins with some hex digits."""
        query = f"SELECT {_COLUMNS} FROM chain_records WHERE scope LIKE ?"
        order = " ORDER BY depth DESC" if children_first else ""
        return map(_record, self.tx.stream(query + order, f"{prefix}%"))

    def branch(self, response_id: str) -> set[str]:
        """The ids of a record and of all that follow from it."""
        return set(self.tx.column(_BRANCH, response_id))

    def has_child(self, response_id: str) -> bool:
        query = "SELECT 1 FROM chain_records WHERE parent_id = ? LIMIT 1"
        return bool(self.tx.value(query, response_id))

    def live_turn_count(self) -> int:
        query = "SELECT count(*) FROM chain_records WHERE depth > 0 AND expires_at > ?"
        return int(self.tx.value(query, self.now))

    def _add_usage(self, slot: int | None, records: int, size: int) -> None:
        update = "UPDATE chain_usage SET records = records + ?, bytes = bytes + ?"
        if slot is None:
            self.tx.run(update, records, size)
        else:
            self.tx.run(f"{update} WHERE slot = ?", records, size, slot)

    def take_pieces(
        self, record: Record, input_items: bytes, body_of: Callable[[str], bytes]
    ) -> int:
        """Store the pieces of a turn that is about to be saved. Gives the bytes that they add."""
        keys = keys_named(record.details, input_items)
        added = pieces.take(self.tx, record.scope, keys, body_of) if keys else 0
        if added:
            self._add_usage(self.usage_slot(), 0, added)
        return added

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
            head = head[:-1] + head_ending((*ids, *numbers), head, input_items, output_items)
        if is_folded(input_items):
            head, output_items = packed(head), packed(output_items)
        slot = self.usage_slot()
        with self.tx.together():
            self.tx.run(
                "INSERT INTO chain_records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
                " ON CONFLICT (response_id) DO UPDATE SET parent_id = excluded.parent_id,"
                " depth = excluded.depth, expires_at = excluded.expires_at,"
                " review_at = excluded.review_at, size = excluded.size, head = excluded.head,"
                " input_items = excluded.input_items, output_items = excluded.output_items,"
                " is_folded = excluded.is_folded",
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
                int(is_folded(input_items)),
            )
            self._add_usage(slot, 0 if was_reserved else 1, record.size)
        if keys := item_keys(record.scope, items):
            rows = [(key, record.response_id) for key in keys]
            self.tx.run_many("INSERT INTO chain_items VALUES (?, ?)", rows)

    def remove(self, response_id: str) -> int:
        """Delete a record if it exists, and have `reclaim` look again at the parent it kept.

        Gives the bytes freed, which include those of the pieces that only it named.
        """
        rows = self.tx.run(
            "SELECT scope, parent_id, size, head, CASE WHEN is_folded = 1 THEN input_items END,"
            " EXISTS (SELECT 1 FROM chain_records WHERE parent_id = ?)"
            " FROM chain_records WHERE response_id = ?",
            response_id,
            response_id,
        ).fetchall()
        if not rows:
            return 0
        [(scope, parent_id, size, head, folded, has_children)] = rows
        keys = []
        with suppress(DecodeError, TypeError):  # A damaged turn must be erasable too.
            keys = keys_named(decode_details(unpacked(head)), folded or b"")
        size += pieces.release(self.tx, keys)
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
        return int(size)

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
            if self.has_child(due):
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
