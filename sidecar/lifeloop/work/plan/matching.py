"""Tells which todo each item of a plan already is, so that loading again makes no duplicate.

The surest signs are tried first: an `id:`, the same words in the same place, the same words
anywhere, a number such as T001, and last similar words. A finished todo needs more than the others,
since new work that was taken for it would never be done. The todos of another plan file are left to
that file.
"""

import os
import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator

from lifeloop.system.paths import join_path
from lifeloop.work.plan.items import Item, wording
from lifeloop.work.rules.states import is_finished
from lifeloop.work.store.stored import StoredTodo

# The likeness, from 0 to 1, that makes a rewording: in the same place, after a move, and of an
# unticked item to a finished todo.
NEARBY_LIKENESS = 0.5
MOVED_LIKENESS = 0.75
FINISHED_LIKENESS = 0.85
# How many places away is still the same place.
NEARBY_PLACES = 3
# Above this many pairs, only nearby ones are compared, so that the time stays linear.
MAX_PAIRS = 40_000
_NUMBERED = re.compile(r"\W*+((?:task |step |t-?)?\d[\w.]*?)\W*? (?:\[p\] )?(.*?)[ ✅]*$")


class Matching:
    """Pairs a file's items with a goal's todos."""

    def __init__(
        self, listed: list[Item], todos: list[StoredTodo], source: str, other_plans: set[str]
    ) -> None:
        self.todo_of: dict[Item, StoredTodo] = {}
        # The items that repeat one of another plan, under the same title and headings.
        self.borrowed: set[Item] = set()
        self._items = listed
        self._free = {todo.todo_id: todo for todo in todos if not todo.is_gate}
        self._sources = {source}

        self._pair_equal(lambda item: item.label and item.label.casefold(), self._own_label)
        self._pair_equal(lambda item: item.label, lambda todo: todo.todo_id)
        others = [todo for todo in self._free.values() if _source(todo) in other_plans]
        for todo in others:
            del self._free[todo.todo_id]
        # A tracker's id lasts when its file is renamed, as Backlog.md does with a new title.
        self._pair_equal(lambda item: item.context and item.label, _tracker_id)
        self._pair_equal(lambda item: (item.under, wording(item.text)), _place_and_words)
        # Any other file that shares items with this one is its earlier name.
        self._sources |= {todo.planned.source for todo in self.todo_of.values() if todo.planned}
        self._sources -= other_plans
        self._borrow(others)
        self._pair_equal(lambda item: wording(item.text), self._own_words, self._may_have_moved)
        self._pair_equal(lambda item: wording(item.text), _present_words, _is_same_work)
        # An inserted item renumbers those after it, so their words count before their numbers.
        self._pair_equal(
            lambda item: split_number(item.text)[1], self._own_unnumbered, self._may_have_moved
        )
        self._pair_equal(
            lambda item: item.number and split_number(item.text)[0], self._own_number, _is_same_work
        )
        self._pair_reworded()

    def missing(self) -> list[StoredTodo]:
        """The todos that came from this file, and are no longer in it."""
        return [todo for todo in self._free.values() if self._is_own(todo)]

    def _borrow(self, others: list[StoredTodo]) -> None:
        by_place_and_words = {_place_and_words(todo): todo for todo in others}
        for item in self._unpaired():
            key = (item.under, wording(item.text))
            if not item.label and key in by_place_and_words:
                self.todo_of[item] = by_place_and_words[key]
                self.borrowed.add(item)

    def _is_own(self, todo: StoredTodo) -> bool:
        return todo.planned is not None and todo.planned.source in self._sources

    def _own_label(self, todo: StoredTodo) -> str | None:
        label = todo.planned.label if todo.planned and self._is_own(todo) else None
        return label and label.casefold()

    def _own_words(self, todo: StoredTodo) -> str | None:
        return wording(todo.planned.text) if todo.planned and self._is_own(todo) else None

    def _own_unnumbered(self, todo: StoredTodo) -> str | None:
        return split_number(_planned_text(todo))[1] if self._is_own(todo) else None

    def _own_number(self, todo: StoredTodo) -> str | None:
        is_listed = self._is_own(todo) and _place(todo) is not None
        return split_number(_planned_text(todo))[0] if is_listed else None

    def _may_have_moved(self, item: Item, todo: StoredTodo) -> bool:
        """Finished work that left the file earlier is not what a new item of its words means."""
        return _is_same_work(item, todo) or _place(todo) is not None

    def _unpaired(self) -> list[Item]:
        return [item for item in self._items if item not in self.todo_of]

    def _pair(self, item: Item, todo: StoredTodo) -> None:
        self.todo_of[item] = self._free.pop(todo.todo_id)

    def _pair_equal(
        self,
        key_of_item: Callable[[Item], Hashable],
        key_of_todo: Callable[[StoredTodo], Hashable],
        fits: Callable[[Item, StoredTodo], bool] = lambda item, todo: True,
    ) -> None:
        """Pair those with equal keys, in order. Todos that are in the file now come first."""
        by_key: dict[Hashable, deque[StoredTodo]] = defaultdict(deque)
        for todo in sorted(self._free.values(), key=self._precedence):
            if key := key_of_todo(todo):
                by_key[key].append(todo)
        for item in self._unpaired():
            waiting = by_key.get(key_of_item(item))
            if waiting and fits(item, waiting[0]):
                self._pair(item, waiting.popleft())

    def _precedence(self, todo: StoredTodo) -> tuple[bool, int]:
        place = _place(todo) if self._is_own(todo) else None
        return (True, is_finished(todo)) if place is None else (False, place)

    def _pair_reworded(self) -> None:
        """Pair new items with the todos that have just left the file, the most alike first."""
        gone = {place: todo for todo in self.missing() if (place := _place(todo)) is not None}
        if not gone:
            return
        old_runs = {place: _runs(_planned_text(todo)) for place, todo in gone.items()}
        compare_all = len(gone) * len(self._unpaired()) <= MAX_PAIRS
        pairs = []
        for item, expected in self._expected_places():
            runs = _runs(item.text)
            nearby = range(expected - NEARBY_PLACES, expected + NEARBY_PLACES + 1)
            for place in gone if compare_all else filter(gone.__contains__, nearby):
                likeness = 2 * len(runs & old_runs[place]) / (len(runs) + len(old_runs[place]))
                distance = abs(place - expected)
                if _is_rewording(item, gone[place], likeness, distance):
                    pairs.append((-likeness, distance, item, gone[place]))
        for _, _, item, todo in sorted(pairs, key=lambda pair: pair[:2]):
            if item not in self.todo_of and todo.todo_id in self._free:
                self._pair(item, todo)

    def _expected_places(self) -> Iterator[tuple[Item, int]]:
        """Each unpaired item, and where it was last time, going by the paired one above it."""
        place = -1
        for item in self._items:
            todo = self.todo_of.get(item)
            if todo is None:
                place += 1
                yield item, place
            elif (known := _place(todo)) is not None:
                place = known


def find_other_plans(listed: list[Item], todos: list[StoredTodo], checkout: str) -> set[str]:
    """The files that the goal's todos came from and that are plans of their own.

    A file that is gone, or most of whose items are listed here, may be this one by an earlier name.
    """
    sources = {todo.planned.source for todo in todos if todo.planned} - copies_of(listed, todos)
    # A Taskmaster tag follows its file's name, after a #.
    return {
        source
        for source in sources
        if any(
            os.path.exists(join_path(checkout, name)) for name in (source, source.rsplit("#", 1)[0])
        )
    }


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


def _tracker_id(todo: StoredTodo) -> str | None:
    label = todo.planned.label if todo.planned else None
    return label if label and "-" in label else None


def _is_rewording(item: Item, todo: StoredTodo, likeness: float, distance: int) -> bool:
    assert todo.planned
    if item.label and (todo.planned.label or is_finished(todo)):
        return False  # Its id is a new one, which says that it is new work.
    old, new = wording(todo.planned.text), wording(item.text)
    if not _is_same_work(item, todo):
        old_words, new_words = set(old.split()), set(new.split())
        is_extended = distance == 0 and (old_words <= new_words or new_words <= old_words)
        has_same_numbers = re.findall(r"\d+", old) == re.findall(r"\d+", new)
        return has_same_numbers and (is_extended or likeness >= FINISHED_LIKENESS)
    details = (tuple(item.commands), tuple(item.write_scopes))
    old_details = (todo.planned.commands, todo.planned.write_scopes)
    if distance == 0 and any(details) and details == old_details:
        return True
    return likeness >= (NEARBY_LIKENESS if distance <= NEARBY_PLACES else MOVED_LIKENESS)


def _is_same_work(item: Item, todo: StoredTodo) -> bool:
    """Whether pairing them could hide no work: the todo is still to do, or the item is not."""
    return item.is_ticked or not is_finished(todo)


def _source(todo: StoredTodo) -> str | None:
    return todo.planned.source if todo.planned else None


def _place(todo: StoredTodo) -> int | None:
    return todo.planned.place if todo.planned else None


def _planned_text(todo: StoredTodo) -> str:
    return todo.planned.text if todo.planned else todo.text


def _place_and_words(todo: StoredTodo) -> Hashable:
    return todo.planned and (todo.planned.under, wording(todo.planned.text))


def _present_words(todo: StoredTodo) -> str:
    return wording(todo.text)


def _runs(text: str) -> set[str]:
    """Every run of three characters. Texts that are alike share most of them."""
    padded = f" {wording(text)}  "
    return {padded[start : start + 3] for start in range(len(padded) - 2)}
