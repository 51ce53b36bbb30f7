"""Tells which todo each item of a plan already is, so that loading again makes no duplicate.

The surest signs are tried first: an `id:`, the same words in the same place, the same words
anywhere, a number such as T001, and last similar words. A finished todo needs more than the others,
since new work that was taken for it would never be done. The todos of another plan file are left to
that file.
"""

import os
import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable

from lifeloop.system.paths import join_path
from lifeloop.work.plan.items import Item, wording
from lifeloop.work.rules.states import is_finished
from lifeloop.work.store.stored import Planned, StoredTodo

# The likeness, from 0 to 1, that makes a rewording: in the same place, after a move, and of an
# unticked item to a finished todo.
_NEARBY_LIKENESS = 0.5
_MOVED_LIKENESS = 0.75
_FINISHED_LIKENESS = 0.85
# How many places away is still the same place.
_NEARBY_PLACES = 3
# Above this many pairs, only nearby ones are compared, so that the time stays linear.
_MAX_PAIRS = 40_000
_NUMBERED = re.compile(r"\W*+((?:task |step |t-?)?\d[\w.]*?)\W*? (?:\[p\] )?(.*?)[ ✅]*$")


class Matching:
    """Pairs a file's items with a goal's todos."""

    def __init__(
        self, items: list[Item], todos: list[StoredTodo], source: str, checkout: str
    ) -> None:
        self.todo_of: dict[Item, StoredTodo] = {}
        # The items that repeat one of another plan, under the same headings; and that plan.
        self.borrowed: dict[Item, str] = {}
        self._items = items
        self._free = {todo.todo_id: todo for todo in todos if not todo.is_gate}
        self._planned = {todo.todo_id: todo.planned for todo in todos if todo.planned}
        self._sources = {source}

        self._pair_equal(lambda said: said.label and said.label.casefold(), self.missing())
        for item in self._unpaired():
            if item.label in self._free:
                self.todo_of[item] = self._free.pop(item.label)
        # A file that is gone, or most of whose items are here, may be this one by an earlier name.
        sources = {planned.source for planned in self._planned.values()}
        other_plans = {each for each in sources if _exists(checkout, each)}
        other_plans -= {source, *copies_of(items, todos)}
        others = {
            _place_and_words(planned): (self._free.pop(todo_id), planned.source)
            for todo_id, planned in self._free_from(other_plans).items()
        }
        # A tracker's id lasts when its file is renamed, as Backlog.md does with a new title.
        self._pair_equal(_tracker_id, self._free_from(sources), lambda item, _: item.context)
        self._pair_equal(_place_and_words, self._free_from(sources))
        # Any other file that shares items with this one is its earlier name.
        self._sources |= {todo.planned.source for todo in self.todo_of.values() if todo.planned}
        self._sources -= other_plans
        for item in self._unpaired():
            if not item.label and _place_and_words(item) in others:
                self.todo_of[item], self.borrowed[item] = others[_place_and_words(item)]
        self._pair_equal(_words, self.missing(), _may_have_moved)
        as_now = {key: Planned(source="", text=todo.text) for key, todo in self._free.items()}
        self._pair_equal(_words, as_now, _is_same_work)
        # An inserted item renumbers those after it, so their words count before their numbers.
        self._pair_equal(lambda said: split_number(said.text)[1], self.missing(), _may_have_moved)
        self._pair_equal(lambda said: split_number(said.text)[0], self.missing(), _has_its_number)
        self._pair_reworded()

    def missing(self) -> dict[str, Planned]:
        """What this file last said of its todos that no item is paired with, by their ids."""
        return self._free_from(self._sources)

    def _free_from(self, sources: set[str]) -> dict[str, Planned]:
        said = self._planned.items()
        return {key: each for key, each in said if key in self._free and each.source in sources}

    def _unpaired(self) -> list[Item]:
        return [item for item in self._items if item not in self.todo_of]

    def _pair_equal(
        self,
        key_of: Callable[[Item | Planned], Hashable],
        candidates: dict[str, Planned],
        fits: Callable[[Item, StoredTodo], object] = lambda item, todo: True,
    ) -> None:
        """Pair those with equal keys, in order. Todos that are in the file now come first."""
        by_key: dict[Hashable, deque[str]] = defaultdict(deque)
        for todo_id in sorted(candidates, key=self._precedence):
            if key := key_of(candidates[todo_id]):
                by_key[key].append(todo_id)
        for item in self._unpaired():
            waiting = by_key.get(key_of(item))
            if waiting and fits(item, self._free[waiting[0]]):
                self.todo_of[item] = self._free.pop(waiting.popleft())

    def _precedence(self, todo_id: str) -> tuple[bool, int]:
        planned = self._planned.get(todo_id)
        if planned and planned.source in self._sources and planned.place is not None:
            return False, planned.place
        return True, is_finished(self._free[todo_id])

    def _pair_reworded(self) -> None:
        """Pair new items with the todos that have just left the file, the most alike first."""
        gone = {each.place: key for key, each in self.missing().items() if each.place is not None}
        if not gone:
            return
        old_runs = {place: _runs(self._planned[todo_id].text) for place, todo_id in gone.items()}
        compare_all = len(gone) * len(self._unpaired()) <= _MAX_PAIRS
        pairs = []
        # Where the item was last time, going by the paired one above it.
        expected = -1
        for item in self._items:
            if todo := self.todo_of.get(item):
                expected = expected if (known := _place(todo)) is None else known
                continue
            expected += 1
            runs = _runs(item.text)
            nearby = range(expected - _NEARBY_PLACES, expected + _NEARBY_PLACES + 1)
            for place in gone if compare_all else filter(gone.__contains__, nearby):
                likeness = 2 * len(runs & old_runs[place]) / (len(runs) + len(old_runs[place]))
                distance = abs(place - expected)
                if _is_rewording(item, self._free[gone[place]], likeness, distance):
                    pairs.append((-likeness, distance, item, gone[place]))
        for _, _, item, todo_id in sorted(pairs, key=lambda pair: pair[:2]):
            if item not in self.todo_of and todo_id in self._free:
                self.todo_of[item] = self._free.pop(todo_id)


def _exists(checkout: str, source: str) -> bool:
    """Whether a plan's file is still there. A Taskmaster tag follows its file's name, after a #."""
    names = (source, source.rsplit("#", 1)[0])
    return any(os.path.exists(join_path(checkout, name)) for name in names)


def copies_of(listed: list[Item], todos: list[StoredTodo]) -> set[str]:
    """The files that the goal's todos came from, most of whose items are listed here."""
    words = {wording(item.text) for item in listed}
    total: Counter[str] = Counter()
    shared: Counter[str] = Counter()
    for todo in todos:
        if todo.planned and todo.planned.place is not None:
            total[todo.planned.source] += 1
            shared[todo.planned.source] += wording(todo.planned.text) in words
    return {source for source in total if 2 * shared[source] > total[source]}


def split_number(text: str) -> tuple[str | None, str | None]:
    """The number that begins a text, and the words after it."""
    found = _NUMBERED.match(wording(text))
    return (found[1], found[2]) if found else (None, None)


def _tracker_id(said: Item | Planned) -> str | None:
    return said.label if said.label and "-" in said.label else None


def _words(said: Item | Planned) -> str:
    return wording(said.text)


def _place_and_words(said: Item | Planned) -> Hashable:
    return said.under, wording(said.text)


def _is_rewording(item: Item, todo: StoredTodo, likeness: float, distance: int) -> bool:
    assert todo.planned
    if item.label and (todo.planned.label or is_finished(todo)):
        return False  # Its id is a new one, which says that it is new work.
    old, new = wording(todo.planned.text), wording(item.text)
    if not _is_same_work(item, todo):
        old_words, new_words = set(old.split()), set(new.split())
        is_extended = distance == 0 and (old_words <= new_words or new_words <= old_words)
        has_same_numbers = re.findall(r"\d+", old) == re.findall(r"\d+", new)
        return has_same_numbers and (is_extended or likeness >= _FINISHED_LIKENESS)
    details = (tuple(item.commands), tuple(item.write_scopes))
    old_details = (todo.planned.commands, todo.planned.write_scopes)
    if distance == 0 and any(details) and details == old_details:
        return True
    return likeness >= (_NEARBY_LIKENESS if distance <= _NEARBY_PLACES else _MOVED_LIKENESS)


def _is_same_work(item: Item, todo: StoredTodo) -> bool:
    """Whether pairing them could hide no work: the todo is still to do, or the item is not."""
    return item.is_ticked or not is_finished(todo)


def _may_have_moved(item: Item, todo: StoredTodo) -> bool:
    """Finished work that left the file earlier is not what a new item of its words means."""
    return _is_same_work(item, todo) or _place(todo) is not None


def _has_its_number(item: Item, todo: StoredTodo) -> bool:
    return bool(item.number) and _is_same_work(item, todo) and _place(todo) is not None


def _place(todo: StoredTodo) -> int | None:
    return todo.planned.place if todo.planned else None


def _runs(text: str) -> set[str]:
    """Every run of three characters. Texts that are alike share most of them."""
    padded = f" {wording(text)}  "
    return {padded[start : start + 3] for start in range(len(padded) - 2)}
