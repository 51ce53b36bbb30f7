"""Shares a budget out among the kinds of item, so that no kind pushes the others out.

Items of negative rank go in first, the smallest first, though the notebook's may be several times
the size of the journal's and still precede them. Then the kinds take turns: the next item is always
of the kind that would have had least for its weight. An item is in whole or not at all, and one
that does not fit is passed over for those that do.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from lifeloop_protocol.resume import BriefItem, Kind

# How many shares a kind gets, where that is not one.
_WEIGHTS: dict[Kind, float] = {
    "damage": 8,
    "requirement": 6,
    "prompt": 3,
    "proven_step": 0.5,
    "key": 0.5,
}
# The same among items of negative rank. What was noted on purpose must not yield to a pasted log.
_ESSENTIAL_WEIGHTS: dict[Kind, float] = {"requirement": 6, "focus": 6, "next_action": 6}


def choose(
    items: Sequence[BriefItem],
    ranks: Mapping[int, int],
    room: float,
    cost_of_item: Callable[[BriefItem], float],
    cost_of_heading: Callable[[Kind], float],
) -> list[BriefItem]:
    """The items that fit into `room`, in their own order. `ranks` goes by an item's index."""
    costs = [cost_of_item(item) for item in items]
    turns: dict[int, tuple[bool, float]] = {}
    used: dict[Kind, float] = defaultdict(float)
    for index in sorted(range(len(items)), key=lambda index: ranks.get(index, 0)):
        kind = items[index].kind
        if costs[index] > room:
            continue
        used[kind] += costs[index]
        if ranks.get(index, 0) < 0:
            turns[index] = False, costs[index] / _ESSENTIAL_WEIGHTS.get(kind, 1)
        else:
            turns[index] = True, used[kind] / _WEIGHTS.get(kind, 1)
    chosen, headed = set(), set()
    for index in sorted(turns, key=lambda index: turns[index]):
        kind = items[index].kind
        cost = costs[index] + (0 if kind in headed else cost_of_heading(kind))
        if cost <= room:
            room -= cost
            chosen.add(index)
            headed.add(kind)
    return [item for index, item in enumerate(items) if index in chosen]
