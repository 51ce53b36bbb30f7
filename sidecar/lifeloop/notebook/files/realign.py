"""Tells which of a plan's present steps each remembered one has become, after edits by hand."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Protocol


class Step(Protocol):
    """What a remembered step and a present one have in common."""

    text: str

    @property
    def marked(self) -> str: ...


def realign(old_steps: Sequence[Step], new_steps: Sequence[Step]) -> dict[int, int]:
    """Map each old step's index to that of the new step which it has become.

    Steps are matched by their words. One whose words are gone is taken to have been reworded, and
    maps to the nearest step with new words. If there is none, it is left out.
    """
    if [step.text for step in old_steps] == [step.text for step in new_steps]:
        return {index: index for index in range(len(old_steps))}
    old_by_text = _by_text(old_steps)
    new_by_text = _by_text(new_steps)
    new_index: dict[int, int] = {}
    for text, old_twins in old_by_text.items():
        new_twins = new_by_text[text]
        if len(new_twins) == len(old_twins):
            new_index |= zip(old_twins, new_twins, strict=True)
            continue
        # One with the same words came or went, so statuses must tell them apart.
        free = set(new_twins)
        proven_first = sorted(old_twins, key=lambda old: old_steps[old].marked != "proven")
        for old in proven_first[: len(free)]:
            marked = old_steps[old].marked
            new_index[old] = min(
                free, key=lambda new: (new_steps[new].marked != marked, abs(new - old))
            )
            free.remove(new_index[old])
    reworded = {new for new, step in enumerate(new_steps) if step.text not in old_by_text}
    for old in range(len(old_steps)):
        if old not in new_index and reworded:
            after_predecessor = new_index.get(old - 1, old - 1) + 1
            new_index[old] = min(reworded, key=lambda new: abs(new - after_predecessor))
            reworded.remove(new_index[old])
    return new_index


def _by_text(steps: Sequence[Step]) -> defaultdict[str, list[int]]:
    indexes = defaultdict(list)
    for index, step in enumerate(steps):
        indexes[step.text].append(index)
    return indexes
