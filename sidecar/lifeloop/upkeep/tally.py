"""Adds up what the families report during `check` and `export`."""

from collections import Counter

from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage
from lifeloop_protocol import upkeep as wire
from lifeloop_protocol.errors import printable


class Tally:
    """Counts each family's sound things and every problem, and lists the first problems."""

    def __init__(self, context: Context, progress_label: str) -> None:
        self._context = context
        self._progress_label = progress_label
        self.sound: Counter[str] = Counter()
        self.problems: list[wire.Problem] = []
        self.problem_count = 0

    def add_sound(self, family: str) -> None:
        self._context.progress(self._progress_label)
        self.sound[family] += 1

    def add_damage(self, family: str, damage: Damage) -> None:
        self._context.progress(self._progress_label)
        self.problem_count += 1
        if len(self.problems) < wire.MAX_PROBLEMS_LISTED:
            self.problems.append(
                wire.Problem(
                    family=family,
                    where=printable(damage.where),
                    problem=printable(damage.problem),
                    next_step=printable(damage.next_step),
                )
            )
