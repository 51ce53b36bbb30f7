"""How a rule or a view learns what lies outside the database: in git, the journal or a log.

Theory of operation

None of those is read inside a transaction: they may be slow, and a write holds up every other
agent. So a rule or a view is given a function that answers from what has been read so far. If that
is not enough, it raises `Unread`, which rolls the transaction back. `in_rounds` does the reading,
and starts again from the beginning.

So what is committed rests only on answers to the questions that its own transaction asked. A retry
finds its receipt before it asks any, and a request that asks none takes one transaction.
"""

import os
from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

from lifeloop.core.binding import Named
from lifeloop.core.context import Context
from lifeloop.project.git_layout import head_of
from lifeloop.work.access.locate import reading, storable_project
from lifeloop.work.rules.applying import Caller, Facts, FactsFor, Needs
from lifeloop.work.rules.claiming import VanishedUnder
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.stored import StoredTodo
from lifeloop_protocol.errors import LifeloopError, PreconditionFailed
from lifeloop_protocol.work.todos import Landing

T = TypeVar("T")
# A request takes up to five. Each further one takes another write to its very todo meanwhile.
_MAX_ROUNDS = 10
# Past this, a dependency was finished a moment ago, and its work is taken to be there.
_MAX_SEARCHES = 3
# By name, since they load `proof`, which a goal outside git does without.
_gather = Named("lifeloop.work.handlers.gathering.gather")
_find_landings = Named("lifeloop.work.handlers.changes.find_landings")


class Unread(Exception):
    """Ends a transaction, so that something can be read outside it."""

    def __init__(self, read: Callable[[], object]) -> None:
        self.read = read


def in_rounds(attempt: Callable[[], T]) -> T:
    for _ in range(_MAX_ROUNDS):
        try:
            return attempt()
        except Unread as unread:
            unread.read()
    raise PreconditionFailed("It kept changing while its evidence was judged; try again")


def read_in_rounds(context: Context, goal_id: str | None, view: Callable[[GoalTx], T]) -> T:
    def attempt() -> T:
        with reading(context, goal_id) as goal:
            return view(goal)

    return in_rounds(attempt)


def caller_in(folder: str | None) -> Caller:
    """The checkout around a folder that a request names, or else around the working one, if any."""
    try:
        project = storable_project(folder)
    except (LifeloopError, OSError):
        if folder:
            raise
        return Caller()
    return Caller(
        checkout=project.checkout,
        is_named=bool(folder),
        is_worktree=project.is_worktree,
        owned_paths=project.owned_paths(),
    )


def facts_in(context: Context, folder: str | None) -> FactsFor:
    """The source of one request's facts. It chooses the checkout that the work is judged by."""
    gathered: list[tuple[Needs, Facts]] = []

    def facts_for(needs: Needs) -> Facts:
        for asked, facts in gathered:
            if asked == needs:
                return facts
        caller, project = caller_in(folder), needs.project
        last = needs.checkout if needs.checkout and os.path.isdir(needs.checkout) else None
        checkout = caller.chosen_in(project) or last or caller.checkout_in(project) or project
        has_criteria = needs.commands or needs.has_sign_offs
        if has_criteria or needs.findings or needs.evidence or needs.starts:
            raise Unread(lambda: gathered.append((needs, _gather(context, checkout, needs))))
        return Facts(checkout=checkout, commit=head_of(checkout)[1] or None)

    return facts_for


class Landings:
    """What one request has found of where the work of done todos is."""

    def __init__(self, context: Context, *, quick: bool = False) -> None:
        """If `quick`, only some work that is slow to find is looked for. The rest is unknown."""
        self._context = context
        self._search = partial(_find_landings, context, quick)
        self.found: dict[str, Landing] = {}
        self._assumed: list[StoredTodo] = []
        self._searches = 0

    def find(self, goal: GoalTx, todos: Iterable[StoredTodo]) -> dict[str, Landing]:
        """Look for those that are done and changed something. No transaction may be open."""
        new = {each.todo_id: each for each in todos if each.todo_id not in self.found}
        if done := [todo for todo in new.values() if todo.has_work_to_land]:
            self.found |= self._search(goal.stored, done)
        return self.found

    def vanished_under(self, goal: GoalTx, todo: StoredTodo) -> list[str]:
        """The dependencies whose work is known to be gone. `confirm` sees to the unknown ones."""
        blockers = [each for each in goal.blockers_of(todo.todo_id) if each.has_work_to_land]
        self._assumed += (each for each in blockers if each.todo_id not in self.found)
        known = (each.todo_id for each in blockers if each.todo_id in self.found)
        return [todo_id for todo_id in known if self.found[todo_id].state == "vanished"]

    def confirm(self, goal: GoalTx) -> None:
        """Start again if work was assumed to be there, once it has been looked for."""
        assumed, self._assumed = self._assumed, []
        if assumed and self._searches < _MAX_SEARCHES:
            # A second search may be one of many, each for the next todo. So it looks for all.
            todos = list(goal.in_state("done")) if self._searches else assumed
            self._searches += 1
            raise Unread(partial(self.find, goal, todos))

    def read(self, goal_id: str | None, view: Callable[[GoalTx, VanishedUnder], T]) -> T:
        """Run a view of what could be claimed, which must agree with what a claim would do."""

        def confirmed(goal: GoalTx) -> T:
            shown = view(goal, partial(self.vanished_under, goal))
            self.confirm(goal)
            return shown

        return read_in_rounds(self._context, goal_id, confirmed)
