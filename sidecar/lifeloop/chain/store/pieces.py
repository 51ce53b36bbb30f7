"""Stores the pieces that `folding` makes, inside one transaction.

Invariant: a piece is stored exactly as long as a turn or a stored group names it. Its `uses` counts
those names. That count has a table of its own, since PostgreSQL copies a row to change it.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from msgspec import DecodeError, Raw

from lifeloop.chain.items import Item, item_key, read_items, split_fields
from lifeloop.chain.store.folding import (
    Bodies,
    is_group,
    items_among,
    key_of,
    keys_among,
    parts_of_input,
    parts_of_piece,
    unfolded,
)
from lifeloop.chain.store.packing import packed, unpacked
from lifeloop.storage.sql.transaction import Row, Tx

_BATCH_SIZES = (1, 4, 16, 64, 256)


def _rows_for(tx: Tx, query: str, names: Iterable[str]) -> Iterator[Row]:
    """The rows of a query that ends in `IN`, for any number of names."""
    remaining = iter(names)
    while batch := list(islice(remaining, _BATCH_SIZES[-1])):
        # Padded, so that a connection has only a few statements to prepare.
        size = next(size for size in _BATCH_SIZES if size >= len(batch))
        batch += batch[:1] * (size - len(batch))
        yield from tx.run(f"{query} ({', '.join('?' * size)})", *batch).fetchall()


def _bodies(tx: Tx, keys: Iterable[str]) -> dict[str, bytes]:
    query = "SELECT piece_key, body FROM chain_pieces WHERE piece_key IN"
    return {key: unpacked(body) for key, body in _rows_for(tx, query, keys)}


def stored_body(tx: Tx, key: str) -> bytes | None:
    """A piece's bytes, not yet verified."""
    return _bodies(tx, [key]).get(key)


def _keys_in(bodies: Bodies) -> list[str]:
    """The keys that the groups among these pieces name."""
    groups = (parts_of_piece(key, body) for key, body in bodies.items() if is_group(key))
    return [key for parts in groups for key in keys_among(parts)]


def _verified(scope: str, key: str, body: object) -> bytes:
    if not (isinstance(body, bytes) and key_of(scope, body) == key):
        raise DecodeError(f"the shared piece {key} is missing or has changed")
    return body


def read(tx: Tx, scope: str, keys: Iterable[str], seen: set[str]) -> dict[str, bytes]:
    """Some pieces and all that they name, but for those in `seen`, to which they are added."""
    found: dict[str, bytes] = {}
    while wanted := set(keys) - seen:
        seen |= wanted
        stored = _bodies(tx, wanted)
        level = {key: _verified(scope, key, stored.get(key)) for key in sorted(wanted)}
        found |= level
        keys = _keys_in(level)
    return found


def fields(tx: Tx, scope: str, parts: list[Raw]) -> dict[str, Raw]:
    """A response's fields, from the parts that `Folding.fields` made."""
    objects = unfolded(parts, read(tx, scope, keys_among(parts), set()))
    return {name: value for each in objects for name, value in split_fields(each).items()}


class PiecesOf:
    """The keys of the pieces of some turns' input. No more turns are read than a question needs."""

    def __init__(self, tx: Tx, response_ids: Iterable[str]) -> None:
        self._tx = tx
        query = "SELECT input_items FROM chain_records WHERE is_folded = 1 AND response_id IN"
        self._unread = _rows_for(tx, query, response_ids)
        self._keys: set[str] = set()

    def __contains__(self, key: str) -> bool:
        while key not in self._keys and (row := next(self._unread, None)):
            keys = keys_among(parts_of_input(row[0]))
            while wanted := set(keys) - self._keys:
                self._keys |= wanted
                keys = _keys_in(_bodies(self._tx, filter(is_group, wanted)))
        return key in self._keys


def index_items(tx: Tx, scope: str, holders: Mapping[str, list[Raw]]) -> None:
    """Let references find the items that some turns or pieces hold, each given by its id or key."""
    rows = {
        (item_key(scope, item.id), holder)
        for holder, items in holders.items()
        for item in map(Item, items)
        if item.id and not item.is_reference
    }
    if rows:
        tx.run_many("INSERT INTO chain_items VALUES (?, ?)", rows)


def own_items(tx: Tx, scope: str, key: str) -> list[Raw]:
    """The items that a piece holds itself."""
    return items_among(parts_of_piece(key, _verified(scope, key, stored_body(tx, key))))


def take(tx: Tx, scope: str, keys: list[str], body_of: Callable[[str], bytes]) -> int:
    """Count a new turn's uses of pieces, and store those that are new. Gives the bytes added."""
    uses: Counter[str] = Counter()
    new: dict[str, bytes] = {}
    while keys:
        wanted = [key for key in dict.fromkeys(keys) if key not in uses]
        uses.update(keys)
        query = "SELECT piece_key FROM chain_piece_uses WHERE piece_key IN"
        stored = {key for (key,) in _rows_for(tx, query, wanted)}
        level = {key: body_of(key) for key in wanted if key not in stored}
        new |= level
        keys = _keys_in(level)
    tx.run_many(
        "INSERT INTO chain_pieces VALUES (?, ?, ?, ?)",
        ((key, scope, len(body), packed(body)) for key, body in new.items()),
    )
    tx.run_many(
        "INSERT INTO chain_piece_uses VALUES (?, ?)"
        " ON CONFLICT (piece_key) DO UPDATE SET uses = chain_piece_uses.uses + excluded.uses",
        uses.items(),
    )
    index_items(tx, scope, {key: items_among(parts_of_piece(key, new[key])) for key in new})
    return sum(map(len, new.values()))


def release(tx: Tx, keys: list[str]) -> int:
    """Undo `take`, and delete the pieces that nothing names any more. Gives the bytes freed."""
    freed = 0
    while uses := Counter(keys):
        update = "UPDATE chain_piece_uses SET uses = uses - ? WHERE piece_key = ?"
        tx.run_many(update, ((count, key) for key, count in uses.items()))
        query = "SELECT piece_key FROM chain_piece_uses WHERE uses <= 0 AND piece_key IN"
        unused = [key for (key,) in _rows_for(tx, query, uses)]
        query = "SELECT size FROM chain_pieces WHERE piece_key IN"
        freed += sum(size for (size,) in _rows_for(tx, query, unused))
        keys = []
        for key, body in _bodies(tx, filter(is_group, unused)).items():
            with suppress(DecodeError):  # What is damaged must be erasable too.
                keys += _keys_in({key: body})
        for table, column in (
            ("chain_pieces", "piece_key"),
            ("chain_piece_uses", "piece_key"),
            ("chain_items", "response_id"),
        ):
            tx.run_many(f"DELETE FROM {table} WHERE {column} = ?", ((key,) for key in unused))
    return freed


def mend(tx: Tx, bodies: Bodies) -> None:
    """Put these sound bytes in place of any others that are stored under their keys."""
    for key, stored in _bodies(tx, bodies).items():
        if stored != bodies[key]:
            tx.run("UPDATE chain_pieces SET body = ? WHERE piece_key = ?", packed(bodies[key]), key)


def are_used_as_counted(tx: Tx, uses: Counter[str]) -> bool:
    """Whether just these pieces are stored, each with this count."""
    counted = {row[0]: row[1] for row in tx.stream("SELECT piece_key, uses FROM chain_piece_uses")}
    return counted == uses and tx.value("SELECT count(*) FROM chain_pieces") == len(uses)


class Extent(NamedTuple):
    """What some parts come to when they are unfolded."""

    item_count: int
    size: int


class Audit:
    """Verifies the pieces of many turns, and reads each piece once however many name it."""

    def __init__(self, body_of: Callable[[str], object]) -> None:
        self._body_of = body_of
        self._extents: dict[tuple[str, str], Extent] = {}
        # What the stored counts should be, once every turn has been measured.
        self.uses: Counter[str] = Counter()

    def measure(self, scope: str, parts: list[Raw]) -> Extent:
        """Raises if a part is neither an item nor the key of a sound piece."""
        items = read_items(items_among(parts), "items")
        item_count, size = len(items), sum(len(item.encoded) for item in items)
        for key in keys_among(parts):
            if (scope, key) not in self._extents:
                body = _verified(scope, key, self._body_of(key))
                self._extents[scope, key] = self.measure(scope, parts_of_piece(key, body))
            self.uses[key] += 1
            item_count += self._extents[scope, key].item_count
            size += self._extents[scope, key].size
        return Extent(item_count, size)
