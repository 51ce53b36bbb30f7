"""Claiming a todo, which also depends on the checkout that the claimant is in."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, partial

from msgspec.structs import replace

from lifeloop.core.binding import Named
from lifeloop.core.context import Context
from lifeloop.project.git import lacks_commit
from lifeloop.project.git_layout import head_of, work_tree_of
from lifeloop.project.locate import find_project
from lifeloop.work.access.locate import reading, storable_project
from lifeloop.work.handlers.binding import write
from lifeloop.work.rules import leases
from lifeloop.work.rules.applying import Caller
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.stored import StoredTodo
from lifeloop.work.views import listings
from lifeloop_protocol.errors import LifeloopError
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.work.todos import CLAIM, Claim, Landing, Leased, ListReady, TodoPage

# How many of a todo's dependencies are looked for in the claimant's checkout.
MAX_DEPENDENCIES_CHECKED = 50
# Past this, a dependency was finished a moment ago, and its work is taken to be there.
MAX_ROUNDS = 3
# By name, since they load `proof`, which a goal outside git does without.
_take_snapshot = Named("lifeloop.work.handlers.changes.take_snapshot")
_find_landings = Named("lifeloop.work.handlers.changes.find_landings")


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


def landings(
    context: Context,
    goal_id: str,
    project: str,
    todos: Iterable[StoredTodo],
    *,
    quick: bool = False,
) -> dict[str, Landing]:
    """Where the work of each is, of those that are done and changed something.

    If `quick`, only some of those that take long to find are looked for; the rest are unknown.
    """
    done = [todo for todo in todos if todo.has_work_to_land]
    return _find_landings(context, goal_id, project, done, quick) if done else {}


class _Unjudged(Exception):
    """A claim has met dependencies whose work must be looked for, which no transaction may do."""

    def __init__(self, goal: GoalTx, todos: list[StoredTodo]) -> None:
        self.goal_id, self.project, self.todos = goal.id, goal.stored.project, todos


def claim(context: Context, request: Claim) -> Leased:
    """Claim a todo, and warn if the claimant's checkout lacks the work that it builds on."""
    found = None
    with suppress(LifeloopError, OSError):  # A retry succeeds even after the folder has gone.
        found = caller_in(request.checkout or request.project)
    checkout = found.checkout if found and found.checkout and work_tree_of(found.checkout) else ""
    snapshot = _take_snapshot(context, checkout) if checkout else None
    built_on: list[StoredTodo] = []
    known: dict[str, Landing] = {}
    rounds = 0

    def vanished_under(goal: GoalTx, todo: StoredTodo) -> list[str]:
        goal.read_ahead_for_holder(todo.todo_id)
        blockers = [each for each in goal.blockers_of(todo.todo_id) if each.has_work_to_land]
        if rounds < MAX_ROUNDS and any(each.todo_id not in known for each in blockers):
            # A second round may be one of many, each for the next todo. So it looks for all.
            raise _Unjudged(goal, list(goal.in_state("done")) if rounds else blockers)
        return _vanished(blockers, known)

    def rule(goal: GoalTx, request: Claim) -> Leased:
        caller = found or caller_in(request.checkout or request.project)
        leased = leases.claim(goal, request, caller, snapshot, partial(vanished_under, goal))
        if checkout and caller.checkout_in(goal.stored.project):
            built_on.extend(goal.blockers_of(leased.todo_id)[:MAX_DEPENDENCIES_CHECKED])
        return leased

    while True:
        try:
            leased = write(context, CLAIM, request, rule)
            return replace(
                leased, warnings=[*leased.warnings, *_missing_work(checkout, built_on, known)]
            )
        except _Unjudged as met:
            rounds += 1
            unknown = (todo for todo in met.todos if todo.todo_id not in known)
            known |= landings(context, met.goal_id, met.project, unknown)


def list_ready(context: Context, request: ListReady) -> TodoPage:
    """Leave out of a page the todos that a claim would pass over, for work that has vanished."""
    with reading(context, request.goal_id) as goal:
        page = listings.list_ready(goal, request)
        under = {
            each.todo_id: goal.blockers_of(each.todo_id) for each in page.todos if each.depends_on
        }
    blockers = {each.todo_id: each for some in under.values() for each in some}
    known = landings(context, goal.id, goal.stored.project, blockers.values())
    free = [each for each in page.todos if not _vanished(under.get(each.todo_id, []), known)]
    return replace(page, todos=free)


def _vanished(todos: Iterable[StoredTodo], known: dict[str, Landing]) -> list[str]:
    ids = (todo.todo_id for todo in todos)
    return [each for each in ids if each in known and known[each].state == "vanished"]


def _missing_work(
    checkout: str, built_on: list[StoredTodo], known: dict[str, Landing]
) -> Iterator[Diagnostic]:
    lacks = cache(partial(lacks_commit, checkout))
    by_advice: dict[str, list[str]] = {}
    for todo in built_on:
        landing, commit = known.get(todo.todo_id), todo.finished_commit
        if landing and landing.uncommitted and todo.checkout != checkout:
            advice = f"is still uncommitted in {todo.checkout}, and so not in your checkout"
        elif not (commit and lacks(commit)):
            continue
        elif not (landing and landing.state == "landed"):
            advice = f"was finished at commit {commit[:12]}, which you lack. Merge it first"
        elif lacks(head_of(find_project(checkout).repository)[1] or commit):
            advice = "is in the main branch, which your checkout is behind. Merge that first"
        else:
            continue  # It was squashed or rebased in.
        by_advice.setdefault(advice, []).append(todo.todo_id)
    for advice, todo_ids in by_advice.items():
        message = f"{', '.join(todo_ids)} {advice}."
        yield Diagnostic(warning="dependency_not_merged", message=message, path=checkout)
