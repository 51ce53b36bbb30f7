"""Reads and changes the stored records, inside one transaction. No rule about turns is here.

An expired record stays while it has a child, and is looked at again when a child goes. So a live
turn keeps its whole history, and nothing is ever counted or copied along a chain. A record also
stays while it is held, for a turn that was begun from it and is not yet committed.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from msgspec import DecodeError, Raw

from lifeloop.chain.items import item_key, split_items
from lifeloop.chain.store import pieces
from lifeloop.chain.store.folding import is_folded, is_key, keys_among, parts_of_input, unfolded
from lifeloop.chain.store.packing import packed, unpacked
from lifeloop.chain.store.records import NEVER, Record, TurnRow, decode_head, record_of
from lifeloop.core.clock import milliseconds
from lifeloop.storage.sql.transaction import PartLock, Tx
from lifeloop_protocol.errors import StorageFailure

# The lock on the whole store. Most writes take only their `scope_lock`.
LOCK = "chain"

_COLUMNS = "response_id, scope, coalesce(parent_id, ''), depth, expires_at, size, head"
TURN_COLUMNS = f"{_COLUMNS}, input_items, output_items"
_ANCESTRY = """
WITH RECURSIVE walk (id, next_id, step) AS (
    SELECT response_id, parent_id, 1 FROM chain_records WHERE response_id = ?
    UNION ALL
    SELECT response_id, parent_id, step + 1 FROM walk
    JOIN chain_records ON response_id = next_id WHERE step < ?)
SELECT {} FROM walk JOIN chain_records ON response_id = id
"""
_ANCESTORS = _ANCESTRY.format(_COLUMNS) + "ORDER BY step"
_ANCESTORS_TURNS = _ANCESTRY.format(f"step, {TURN_COLUMNS}")
_SAVE = """
INSERT INTO chain_records (response_id, scope, parent_id, depth, expires_at, size, head,
    input_items, output_items, review_at, is_folded)
VALUES (?, ?, nullif(?, ''), ?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (response_id) DO UPDATE SET parent_id = excluded.parent_id, depth = excluded.depth,
    expires_at = excluded.expires_at, size = excluded.size, head = excluded.head,
    input_items = excluded.input_items, output_items = excluded.output_items,
    review_at = excluded.review_at, is_folded = excluded.is_folded
"""


class NeedsWholeStore(Exception):
    """A write cannot be made beside others, and must start again under `LOCK`."""


def scope_lock(scope: str) -> PartLock:
    """The lock that a write must have to change any record of a scope."""
    return PartLock(LOCK, scope)


class TurnItems(NamedTuple):
    inputs: list[Raw]
    outputs: list[Raw]


class Epoch(NamedTuple):
    """What changes whenever a chain of one scope may have lost a turn."""

    # A repair makes a new store, without the turns that were damaged.
    store_id: str
    # The key of the latest removal of a turn whose children are still stored.
    latest_break: str | None


class Table:
    """One store's records, for the length of one transaction."""

    def __init__(self, tx: Tx, *, is_alone: bool = True) -> None:
        self.tx = tx
        # False if writes to other scopes may be under way.
        self.is_alone = is_alone
        self._usage_slot: int | None = None
        self.now = milliseconds(tx.now)

    def find(self, response_id: str, condition: str = "", *arguments: object) -> Record | None:
        """The record with this id. With no condition, it may be in any scope, and expired."""
        query = f"SELECT {_COLUMNS} FROM chain_records WHERE response_id = ? {condition}"
        rows = self.tx.run(query, response_id, *arguments).fetchall()
        return record_of(rows[0]) if rows else None

    def live(self, scope: str, response_id: str) -> Record | None:
        """The record with this id, if it is in this scope and has not expired."""
        return self.find(response_id, "AND scope = ? AND expires_at > ?", scope, self.now)

    def live_or_held(self, scope: str, response_id: str) -> Record | None:
        """As `live`, or else the record if it has expired while it is held."""
        condition = "AND scope = ? AND (expires_at > ? OR (review_at > ? AND review_at < ?))"
        return self.find(response_id, condition, scope, self.now, self.now, NEVER)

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
        records = map(record_of, self.tx.run(_ANCESTORS, response_id, most).fetchall())
        return list(takewhile(lambda record: record.scope == scope, records))

    def _stored_turns(self, response_id: str, count: int) -> list[TurnRow]:
        """`count` turns, verified and oldest first: a record's ancestors, and last itself."""
        rows = self.tx.run(_ANCESTORS_TURNS, response_id, count).fetchall()
        turns = [TurnRow.from_columns(row[1:]) for row in sorted(rows, reverse=True)]
        for turn in turns:
            if not turn.is_intact():
                reason = f"The turn {turn.response_id} is damaged; run `lifeloop check`"
                raise StorageFailure(reason)
        return turns

    def turn_items(self, newest: Record, count: int = 1) -> list[TurnItems]:
        """The items of `count` turns, oldest first: a record's ancestors', and last its own."""
        rows = self._stored_turns(newest.response_id, count)
        turns = [
            TurnItems(parts_of_input(row.input_items), split_items(row.output_items))
            for row in rows
        ]
        folded = [turn for turn, row in zip(turns, rows, strict=True) if is_folded(row.input_items)]
        keys = [key for turn in folded for key in keys_among(turn.inputs)]
        bodies = pieces.read(self.tx, newest.scope, keys, set())
        for turn in folded:
            turn.inputs[:] = list(unfolded(turn.inputs, bodies))
        return turns

    def own_items(self, scope: str, holder: str) -> list[Raw]:
        """The items that a turn or a piece holds itself, and is indexed by."""
        if is_key(holder):
            return pieces.own_items(self.tx, scope, holder)
        return self._stored_turns(holder, 1)[0].own_items()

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

    def holds(self, scope: str, item_id: str, response_id: str) -> bool:
        """Whether a record has such an item."""
        query = "SELECT 1 FROM chain_items WHERE item_key = ? AND response_id = ?"
        return bool(self.tx.value(query, item_key(scope, item_id), response_id))

    def usage(self) -> tuple[int, int]:
        """How many records and bytes the store holds, reservations and expired ones included."""
        query = "SELECT sum(records), sum(bytes) FROM chain_usage"
        [(records, size)] = self.tx.run(query).fetchall()
        return int(records), int(size)

    def usage_slot(self) -> int | None:
        """The row that this write counts in, and has to itself. None where there is only one."""
        if self.tx.writes_overlap and self._usage_slot is None:
            query = "SELECT slot FROM chain_usage LIMIT 1 FOR UPDATE SKIP LOCKED"
            self._usage_slot = self.tx.value(query)
            if self._usage_slot is None:
                raise NeedsWholeStore
        return self._usage_slot

    def _add_usage(self, records: int, size: int) -> None:
        update = "UPDATE chain_usage SET records = records + ?, bytes = bytes + ?"
        if (slot := self.usage_slot()) is None:
            self.tx.write("chain_usage", update, records, size)
        else:
            self.tx.write("chain_usage", f"{update} WHERE slot = ?", records, size, slot)

    def records(self, prefix: str, *, children_first: bool = False) -> Iterator[Record]:
        """Every record whose scope's key begins with some hex digits."""
        query = f"SELECT {_COLUMNS} FROM chain_records WHERE scope LIKE ?"
        order = " ORDER BY depth DESC" if children_first else ""
        return map(record_of, self.tx.stream(query + order, f"{prefix}%"))

    def has_child(self, response_id: str) -> bool:
        query = "SELECT 1 FROM chain_records WHERE parent_id = ? LIMIT 1"
        return bool(self.tx.value(query, response_id))

    def take_pieces(self, scope: str, keys: list[str], body_of: Callable[[str], bytes]) -> int:
        """Store the pieces of a turn that is about to be saved. Gives the bytes that they add."""
        added = pieces.take(self.tx, scope, keys, body_of) if keys else 0
        if added:
            self._add_usage(0, added)
        return added

    def save(self, row: TurnRow, *, is_new: bool = True) -> None:
        """Store a record, which is new or fills its reservation, and index its items by id."""
        head, output_items = row.checked_head() if row.depth else row.head, row.output_items
        if folded := is_folded(row.input_items):
            head, output_items = packed(head), packed(output_items)
        self._add_usage(int(is_new), row.size)  # First, since its query would part the two writes.
        columns = (*row[:6], head, row.input_items, output_items)
        self.tx.write("chain_records", _SAVE, *columns, row.expires_at, int(folded))
        pieces.index_items(self.tx, row.scope, {row.response_id: row.own_items()})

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
            keys = decode_head(unpacked(head)).piece_keys(folded or b"")
        size += pieces.release(self.tx, keys)
        if has_children:
            self.note_break(scope, response_id)
        self.tx.run("DELETE FROM chain_records WHERE response_id = ?", response_id)
        self.tx.run("DELETE FROM chain_items WHERE response_id = ?", response_id)
        self._add_usage(-1, -size)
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
                self.hold(scope, due, NEVER)
            else:
                self.remove(due)
        return True

    def oldest_in_memory(self, scope: str) -> str | None:
        """The id of the scope's oldest stored turn. For memory alone: only SQLite has a rowid."""
        query = "SELECT response_id FROM chain_records WHERE scope = ? AND depth > 0"
        response_id: str | None = self.tx.value(f"{query} ORDER BY rowid LIMIT 1", scope)
        return response_id
