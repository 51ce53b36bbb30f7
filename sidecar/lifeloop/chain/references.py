"""Finds the items that references name. Each id is looked up once, and each turn read once."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache

from lifeloop.chain.folding import is_key, keys_among, parts_of_input
from lifeloop.chain.items import Item
from lifeloop.chain.pieces import gather_keys
from lifeloop.chain.queries import Table

# A turn or a piece that has a wanted item: its store, and its id or key.
_Holder = tuple[Table, str]
# Gives the ids of the referring chain's newest turns, up to a number, newest first.
ChainIds = Callable[[int], list[str]]

_NEAREST_TURNS = 4
_ALL = 2**31 - 1


def referred_to(
    items: list[Item],
    tables: Iterable[Table],
    scope: str,
    chain_ids: ChainIds,
    check_size: Callable[[int], None],
) -> dict[str | None, Item]:
    """The items that the references among `items` name, by id. What is not found is left out.

    `check_size` is told the bytes found so far, since a few short references may stand for much.
    """
    item_ids = dict.fromkeys(item.id for item in items if item.is_reference and item.id)
    if not item_ids:
        return {}
    search = _Search(list(tables), scope, chain_ids)
    wanted: dict[_Holder, set[str]] = defaultdict(set)
    for item_id in item_ids:
        if holder := search.best_holder(item_id):
            wanted[holder].add(item_id)

    found: dict[str | None, Item] = {}
    size = 0
    for (table, name), its_ids in wanted.items():
        own = (Item(bytes(raw)) for raw in table.own_items(scope, name))
        its_items = {item.id: item for item in own if item.id in its_ids and not item.is_reference}
        size += sum(len(item.encoded) for item in its_items.values())
        check_size(size)
        found.update(its_items.items())
    return found


class _Pieces:
    """The pieces that some turns are made of. No more turns are read than a question needs."""

    def __init__(self, table: Table, response_ids: Iterable[str]) -> None:
        self._tx = table.tx
        self._unread = table.folded_inputs(response_ids)
        self._keys: set[str] = set()

    def __contains__(self, key: str) -> bool:
        while key not in self._keys and (folded := next(self._unread, None)):
            gather_keys(self._tx, keys_among(parts_of_input(folded)), self._keys)
        return key in self._keys


class _Search:
    """Chooses the turn to take each item from, and reads no more of the chain than that needs."""

    def __init__(self, tables: list[Table], scope: str, chain_ids: ChainIds) -> None:
        self._tables = tables
        self._scope = scope
        self._nearest_ids = cache(lambda: chain_ids(_NEAREST_TURNS))
        self._all_ids = cache(lambda: set(chain_ids(_ALL)))
        self._chains_pieces = cache(lambda table: _Pieces(table, self._all_ids()))
        self._live_pieces = cache(lambda table: _Pieces(table, table.live_folded_ids(scope)))

    def best_holder(self, item_id: str) -> _Holder | None:
        """Some backends reuse ids, so the chain's own turn is preferred to any other live turn."""
        some = self._holders(item_id, most=2)
        if len(some) < 2 and all(some.values()):
            return next(iter(some), None)
        # An id that is reused, or referred to in every turn, has many holders, and one is near.
        for response_id in self._nearest_ids():
            for table in self._tables:
                if table.holds(self._scope, item_id, response_id):
                    return table, response_id
        holders = self._holders(item_id, most=_ALL)
        for table, name in holders:
            if name in (self._chains_pieces(table) if is_key(name) else self._all_ids()):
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
