"""What each item of a plan waits for: what it names, what it follows, and the items in it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from lifeloop.storage.files import unusable
from lifeloop.work.plan.items import Item, Remarks, quoted, wording
from lifeloop.work.store.stored import StoredTodo

_MAX_DEPENDENCIES = 500_000
# Each of these costs a pass over the whole plan.
_MAX_SUGGESTIONS = 5
_MAX_CYCLES = 10
_MAX_CYCLES_BROKEN = 100

# The ids that an item waits for, each with the line that says so.
Blockers = dict[str, int]
_QUOTES = "\"'“”"
_ONE_OF_SEVERAL = re.compile(r'\s*("[^"]+"|“[^“”]+”|[^,;]+)')


def blockers_of_items(
    todo_of: Mapping[Item, StoredTodo], todos: Mapping[str, StoredTodo], remarks: Remarks
) -> dict[Item, Blockers]:
    """An item waits for what it names, for what the items around it name, and for those in it."""
    names = _Names(todo_of, todos, remarks)
    named: dict[Item, Blockers] = {}
    # The waits that were not written as `after:`, and so may be given up.
    mentioned = {item: names.mentioned_by(item) for item in todo_of}
    inside: dict[Item, set[str]] = defaultdict(set)
    for item, todo in todo_of.items():
        followed = {todo_of[each].todo_id: item.line for each in item.follows}
        named[item] = mentioned[item] | followed | names.named_by(item)
        for outer in item.and_around()[1:]:
            inside[outer].add(todo.todo_id)
    blockers = {item: dict(named[item]) for item in todo_of}
    for item, todo in todo_of.items():
        if item.parent and not item.is_optional:
            blockers[item.parent].setdefault(todo.todo_id, item.line)
    total = 0
    for item in todo_of:
        for outer in item.and_around()[1:]:
            for todo_id in named[outer].keys() - inside[outer]:
                blockers[item].setdefault(todo_id, named[outer][todo_id])
        total += len(blockers[item])
        if total > _MAX_DEPENDENCIES:
            raise unusable(remarks.path, f"A plan has at most {_MAX_DEPENDENCIES} waits", item.line)
    if any(mentioned.values()):
        _break_circles(todo_of, blockers, mentioned, remarks)
    dropped = {
        todo_of[item].todo_id: blockers[item] for item in todo_of if item.status == "cancelled"
    }
    for item, waits in blockers.items():
        passed = past_cancelled(waits, {} if item.status == "cancelled" else dropped)
        blockers[item] = {key: waits[via] for key, via in passed.items() if key not in dropped}
    return blockers


def past_cancelled(ids: Iterable[str], cancelled: Mapping[str, Iterable[str]]) -> dict[str, str]:
    """These ids, and what the cancelled among them waited for. Each maps to the id it is from."""
    found = {todo_id: todo_id for todo_id in ids}
    unvisited = [todo_id for todo_id in found if todo_id in cancelled]
    for todo_id in unvisited:
        further = [each for each in cancelled.get(todo_id, ()) if each not in found]
        found |= dict.fromkeys(further, found[todo_id])
        unvisited += further
    return {key: via for key, via in found.items() if key == via or key not in cancelled}


def _break_circles(
    todo_of: Mapping[Item, StoredTodo],
    blockers: dict[Item, Blockers],
    mentioned: dict[Item, Blockers],
    remarks: Remarks,
) -> None:
    """Give up, with a warning, each mentioned wait that goes against the rest of the plan."""
    item_of = {todo.todo_id: item for item, todo in todo_of.items()}
    graph = {todo_id: blockers[item] for todo_id, item in item_of.items()}
    for _ in range(_MAX_CYCLES_BROKEN):
        loose = [
            (item_of[todo_id], item_of[blocker_id])
            for todo_id, blocker_id in pairwise(_circle(graph))
            if any(blocker_id in mentioned[each] for each in item_of[todo_id].and_around())
        ]
        if not loose:
            return
        item, blocker = max(
            loose, key=lambda edge: (edge[1] in edge[0].and_around(), edge[1].line - edge[0].line)
        )
        line = blockers[item].pop(todo_of[blocker].todo_id)
        if not (item.is_ticked and blocker.is_ticked):
            message = f"{quoted(item.text)} does not wait for {quoted(blocker.text)}"
            remarks.warn("possible_dependency", line, f"{message}, which waits for it")


def _circle(graph: Mapping[str, Iterable[str]]) -> list[str]:
    """Some todos of which each waits for the next, and the last is the first; or none."""
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return list(error.args[1][::-1])
    return []


class _Names:
    """Finds the todo that an `after:` means."""

    def __init__(
        self, todo_of: Mapping[Item, StoredTodo], todos: Mapping[str, StoredTodo], remarks: Remarks
    ) -> None:
        self._todo_of = todo_of
        self._remarks = remarks
        self._suggestions_left = _MAX_SUGGESTIONS
        self._lines = {todo.todo_id: item.line for item, todo in todo_of.items()}
        self._by_id = {todo_id.casefold(): todo_id for todo_id in todos}
        # The first key is a section, or None for the whole file. Numbers may begin again in each.
        self._by_number: dict[tuple[object, str], list[str]] = defaultdict(list)
        self._by_words: dict[tuple[object, str], list[str]] = defaultdict(list)
        self._in_goal: dict[str, list[str]] = defaultdict(list)
        # A Backlog.md task names tasks in other files.
        self._labelled: dict[str, list[str]] = {}
        for todo in todos.values():
            self._in_goal[wording(todo.text)].append(todo.todo_id)
            label = todo.planned.label if todo.planned else None
            if label and re.fullmatch(r"\w+-[\d.]+", label):
                self._labelled[label.casefold()] = [todo.todo_id]
        for item, todo in todo_of.items():
            for section in (item.under, None):
                self._by_words[section, wording(item.text)].append(todo.todo_id)
                if item.number:
                    self._by_number[section, item.number.casefold()].append(todo.todo_id)
            if item.label:
                self._by_id[item.label.casefold()] = todo.todo_id

    def named_by(self, item: Item) -> Blockers:
        blockers: Blockers = {}
        for name, line in self._split(item.after, item):
            meanings = self._meanings(name, item)
            if len(meanings) != 1:
                self._remarks.mistake(line, self._complaint(name, meanings))
            elif meanings[0] == self._todo_of[item].todo_id:
                self._remarks.mistake(line, "This item would wait for itself")
            else:
                blockers.setdefault(meanings[0], line)
        return blockers

    def mentioned_by(self, item: Item) -> Blockers:
        blockers: Blockers = {}
        for name, line in self._split(item.mentions, item):
            meanings = self._meanings(name, item) or self._labelled.get(wording(name), [])
            if len(meanings) == 1 and meanings[0] != self._todo_of[item].todo_id:
                blockers.setdefault(meanings[0], line)
            elif not item.is_ticked:
                message = f"{quoted(name)} names no one other todo, so this does not wait for it"
                self._remarks.warn("possible_dependency", line, message)
        return blockers

    def _split(self, values: list[tuple[str, int]], item: Item) -> Iterator[tuple[str, int]]:
        """A text may itself hold commas, so it is a list only if it names nothing as a whole."""
        for value, line in values:
            names = [] if self._meanings(value, item) else _ONE_OF_SEVERAL.findall(value)
            yield from ((name, line) for name in names or [value])

    def _meanings(self, name: str, item: Item) -> list[str]:
        """The todos that a name could mean, looking near the item first."""
        unadorned = re.sub(r"(?i)^\[P\d\]", "", name.strip(_QUOTES))
        for words in (wording(name), wording(unadorned)):
            if words in self._by_id:
                return [self._by_id[words]]
            numbered = self._by_number.get((item.under, words)) or self._by_number.get(
                (None, words)
            )
            nearby = self._by_words.get((item.under, words))
            if nearby == [self._todo_of[item].todo_id]:
                nearby = None
            anywhere = self._by_words.get((None, words)) or self._in_goal.get(words)
            if found := numbered or nearby or anywhere:
                return found
        return []

    def _complaint(self, name: str, meanings: list[str]) -> str:
        if meanings:
            places = (
                f"line {self._lines[todo_id]}" if todo_id in self._lines else todo_id
                for todo_id in meanings[:5]
            )
            return f"{quoted(name)} could be {' or '.join(places)}; name one by an 'id:'"
        complaint = f"No item or todo is called {quoted(name)}"
        if self._suggestions_left:
            self._suggestions_left -= 1
            words = wording(name)
            texts = [text for section, text in self._by_words if section is None]
            close = [each for each in texts if each.startswith(words)]
            for each in close[:1] or get_close_matches(words, texts[:2000], 1):
                complaint += (
                    f"; is it the one on line {self._lines[self._by_words[None, each][0]]}?"
                )
        return complaint


def find_cycles(
    graph: Mapping[str, set[str]],
    added_on: Mapping[tuple[str, str], int],
    todos: Mapping[str, StoredTodo],
    remarks: Remarks,
) -> None:
    """Report the circles in `graph`. `added_on` has the line of each edge that the file adds."""
    remaining = dict(graph)
    for _ in range(_MAX_CYCLES):
        if not (circle := _circle(remaining)):
            return
        todo_id, blocker_id = max(pairwise(circle), key=lambda edge: added_on.get(edge, 0))
        remaining[todo_id] = remaining[todo_id] - {blocker_id}
        names = [quoted(todos[each].text) for each in circle]
        shown = names if len(names) <= 6 else [*names[:4], "…", names[-1]]
        message = f"These would wait in a circle: {' after '.join(shown)}"
        remarks.mistake(added_on.get((todo_id, blocker_id), 1), message)
