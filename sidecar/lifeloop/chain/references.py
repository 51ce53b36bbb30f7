"""Finds the items that references name. Each id is looked up once, and each turn read once."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache

from lifeloop.chain.items import Item, split_items
from lifeloop.chain.queries import Table

# A turn that has a wanted item: its store, and its id.
_Holder = tuple[Table, str]


def referred_to(
    items: list[Item],
    tables: Iterable[Table],
    scope: str,
    chain_ids: Callable[[], set[str]],
    check_size: Callable[[int], None],
) -> dict[str | None, Item]:
    """The items that the references among `items` name, by id. What is not found is left out.

    `chain_ids` gives the turns of the referring chain, and is called only if they matter.
    `check_size` is told the bytes found so far, since a few short references may stand for much.
    """
    item_ids = dict.fromkeys(item.id for item in items if item.is_reference and item.id)
    if not item_ids:
        return {}
    tables = list(tables)
    chain_ids = cache(chain_ids)
    wanted: dict[_Holder, set[str]] = defaultdict(set)
    for item_id in item_ids:
        if holder := _best_holder(item_id, tables, scope, chain_ids):
            wanted[holder].add(item_id)

    found: dict[str | None, Item] = {}
    size = 0
    for (table, response_id), its_ids in wanted.items():
        its_items = {item.id: item for item in _own_items(table, response_id) if item.id in its_ids}
        size += sum(len(item.encoded) for item in its_items.values())
        check_size(size)
        found |= its_items
    return found


def _best_holder(
    item_id: str, tables: list[Table], scope: str, chain_ids: Callable[[], set[str]]
) -> _Holder | None:
    """The turn to take an item from.

    Some backends reuse ids, so a turn of the chain itself is preferred to any other live turn.
    """
    holders = {
        (table, response_id): is_live
        for table in tables
        for response_id, is_live in table.holders_of(scope, item_id)
    }
    live = [holder for holder, is_live in holders.items() if is_live]
    has_no_rival = len(holders) == len(live) == 1
    if not has_no_rival:
        for table, response_id in holders:
            if response_id in chain_ids():
                return table, response_id
    return live[0] if live else None


def _own_items(table: Table, response_id: str) -> list[Item]:
    """A stored turn's items, without those that merely refer to another."""
    [turn] = table.turn_items(response_id)
    encoded = split_items(turn.input_items) + split_items(turn.output_items)
    items = (Item(bytes(raw)) for raw in encoded)
    return [item for item in items if not item.is_reference]
