"""Claiming a todo, which also depends on the checkout that the claimant is in."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial

from msgspec.structs import replace

from lifeloop.core.binding import Named
from lifeloop.core.context import Context
from lifeloop.project.git import lacks_commit
from lifeloop.project.git_layout import head_of, work_tree_of
from lifeloop.project.locate import find_project
from lifeloop.work.handlers.binding import write
from lifeloop.work.handlers.outside import Landings, Unread, caller_in, in_rounds
from lifeloop.work.rules import leases
from lifeloop.work.store import queries
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.stored import StoredTodo
from lifeloop_protocol.errors import LifeloopError
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.work.journal import Turn
from lifeloop_protocol.work.todos import CLAIM, Claim, Landing, Leased

# How many of a todo's dependencies are looked for in the claimant's checkout.
_MAX_DEPENDENCIES_CHECKED = 50
# By name, since it loads `proof`, which a goal outside git does without.
_take_snapshot = Named("lifeloop.work.handlers.changes.take_snapshot")


def claim(context: Context, request: Claim) -> Leased:
    """Claim a todo, and warn if the claimant's checkout lacks the work that it builds on."""
    found = None
    with suppress(LifeloopError, OSError):  # A retry succeeds even after the folder has gone.
        found = caller_in(request.checkout or request.project)
    checkout = found.checkout if found and found.checkout and work_tree_of(found.checkout) else ""
    snapshots = {checkout: _take_snapshot(context, checkout) if checkout else None}
    built_on: list[StoredTodo] = []
    landings = Landings(context)

    def vanished_under(goal: GoalTx, todo: StoredTodo) -> list[str]:
        # A new holder is told of both, so a server is asked for them at once.
        blockers = queries.blockers(goal.tx, goal.id, todo.todo_id)
        goal.tx.read_ahead([blockers, queries.records(goal.id, Turn, todo.todo_id)])
        vanished = landings.vanished_under(goal, todo)
        landings.confirm(goal)
        return vanished

    def rule(goal: GoalTx, request: Claim) -> Leased:
        caller = found or caller_in(request.checkout or request.project)
        # A claim from outside the project starts from its main checkout.
        start = caller.checkout_in(goal.stored.project) or goal.stored.project
        if start not in snapshots and work_tree_of(start):
            raise Unread(lambda: snapshots.setdefault(start, _take_snapshot(context, start)))
        snapshot = snapshots.get(start)
        leased = leases.claim(goal, request, caller, snapshot, partial(vanished_under, goal))
        if checkout and start == checkout:
            built_on.extend(goal.blockers_of(leased.todo_id)[:_MAX_DEPENDENCIES_CHECKED])
        return leased

    leased = in_rounds(lambda: write(context, CLAIM, request, rule))
    missing = _missing_work(checkout, built_on, landings.found)
    return replace(leased, warnings=[*leased.warnings, *missing])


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
