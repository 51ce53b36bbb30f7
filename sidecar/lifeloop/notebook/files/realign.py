"""Tells which of a plan's present steps each remembered one has become, after edits by hand."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Protocol


class Worded(Protocol):
    text: str

    @property
    def marked(self) -> str: ...


def realign(then: Sequence[Worded], now: Sequence[Worded]) -> dict[int, int]:
    """Old index to new. A step whose words are gone maps to the nearest with new words, if any."""
    old, new = _by_text(then), _by_text(now)
    moved: dict[int, int] = {}
    for text, indexes in old.items():
        twins = new[text]
        if len(twins) == len(indexes):
            moved |= zip(indexes, twins, strict=True)
            continue
        # One with the same words came or went, so statuses must tell them apart. Proven ones first.
        free = set(twins)
        for was in sorted(indexes, key=lambda index: then[index].marked != "proven")[: len(free)]:
            moved[was] = min(
                free, key=lambda at: (now[at].marked != then[was].marked, abs(at - was))
            )
            free.remove(moved[was])
    free = {at for at, step in enumerate(now) if step.text not in old}
    for was in range(len(then)):
        if was not in moved and free:
            beside = moved.get(was - 1, was - 1) + 1
            moved[was] = min(free, key=lambda at: abs(at - beside))
            free.remove(moved[was])
    return moved


def _by_text(steps: Sequence[Worded]) -> defaultdict[str, list[int]]:
    indexes = defaultdict(list)
    for index, step in enumerate(steps):
        indexes[step.text].append(index)
    return indexes
