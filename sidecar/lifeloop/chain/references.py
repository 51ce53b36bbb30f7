"""Finds the items that references name. Each id is looked up once, and each turn read once."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache

from lifeloop.chain.items import Item
from lifeloop.chain.placement import Tables
from lifeloop.chain.store.folding import is_key
from lifeloop.chain.store.pieces import PiecesOf
from lifeloop.chain.store.queries import Table
from lifeloop.chain.store.records import Record

# A turn or a piece that has a wanted item: its store, and its id or key.
_Holder = tuple[Table, str]

_NEAREST_TURNS = 4
_ALL = 2**31 - 1


def dereferenced(
    items: list[Item],
    tables: Tables,
    scope: str,
    parent: Record | None,
    check_size: Callable[[int], None],
) -> list[Item]:
    """The items of the turn after `parent`, with each reference that leads anywhere replaced.

    `check_size` is told the bytes found so far, since a few short references may stand for much.
    """
    item_ids = dict.fromkeys(item.id for item in items if item.is_reference and item.id)
    if not item_ids:
        return items
    search = _Search(tables, scope, parent)
    wanted: dict[_Holder, set[str]] = defaultdict(set)
    for item_id in item_ids:
        if holder := search.best_holder(item_id):
            wanted[holder].add(item_id)

    found: dict[str | None, Item] = {}
    size = 0
    for (table, name), its_ids in wanted.items():
        own = map(Item, table.own_items(scope, name))
        its_items = {item.id: item for item in own if item.id in its_ids and not item.is_reference}
        size += sum(len(item.encoded) for item in its_items.values())
        check_size(size)
        found.update(its_items.items())
    items = [found.get(item.id, item) if item.is_reference else item for item in items]
    check_size(sum(len(item.encoded) for item in items))  # Before any of it is copied.
    return items


class _Search:
    """Chooses the turn to take each item from, and reads no more of the chain than that needs."""

    def __init__(self, tables: Tables, scope: str, parent: Record | None) -> None:
        @cache
        def chain(most: int) -> dict[str, Table]:
            """The store of each turn of the referring chain, by its id, newest first."""
            stretches = tables.ancestry(parent, most) if parent else ()
            return {each.response_id: table for table, some in stretches for each in some}

        self._tables = tables
        self._scope = scope
        self._chain = chain
        self._chains_pieces = cache(lambda table: PiecesOf(table.tx, chain(_ALL)))
        self._live_pieces = cache(lambda table: PiecesOf(table.tx, table.live_folded_ids(scope)))

    def best_holder(self, item_id: str) -> _Holder | None:
        """Some backends reuse ids, so the chain's own turn is preferred to any other live turn."""
        some = self._holders(item_id, most=2)
        if len(some) < 2 and all(some.values()):
            return next(iter(some), None)
        # An id that is reused, or referred to in every turn, has many holders, and one is near.
        for response_id, table in self._chain(_NEAREST_TURNS).items():
            if table.holds(self._scope, item_id, response_id):
                return table, response_id
        holders = self._holders(item_id, most=_ALL)
        for table, name in holders:
            if name in (self._chains_pieces(table) if is_key(name) else self._chain(_ALL)):
                return table, name
        for (table, name), is_live in holders.items():
            if is_live or (is_key(name) and name in self._live_pieces(table)):
                return table, name
        return None

    def _holders(self, item_id: str, *, most: int) -> dict[_Holder, bool]:
        """Up to `most` of each store's holders of such an item, and whether each is a live turn."""
        return {
            (table, response_id): is_live
            for table in self._tables
            for response_id, is_live in table.holders_of(self._scope, item_id, most)
        }
