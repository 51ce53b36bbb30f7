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
_has_work = Named("lifeloop.work.handlers.changes.has_work")


def claim(context: Context, request: Claim) -> Leased:
    """Claim a todo, and warn if the claimant's checkout lacks the work that it builds on."""
    found = None
    with suppress(LifeloopError, OSError):  # A retry succeeds even after the folder has gone.
        found = caller_in(request.checkout or request.project)
    checkout = found.checkout if found and found.checkout and work_tree_of(found.checkout) else ""
    snapshots = {checkout: _take_snapshot(context, checkout) if checkout else None}
    built_on: list[tuple[str, StoredTodo]] = []  # Each with the id of its goal.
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
            blockers = goal.blockers_of(leased.todo_id)[:_MAX_DEPENDENCIES_CHECKED]
            built_on.extend((goal.id, each) for each in blockers)
        return leased

    leased = in_rounds(lambda: write(context, CLAIM, request, rule))
    missing = _missing_work(context, checkout, built_on, landings.found)
    return replace(leased, warnings=[*leased.warnings, *missing])


def _missing_work(
    context: Context,
    checkout: str,
    built_on: list[tuple[str, StoredTodo]],
    known: dict[str, Landing],
) -> Iterator[Diagnostic]:
    lacks = cache(partial(lacks_commit, checkout))
    by_advice: dict[str, list[str]] = {}
    for goal_id, todo in built_on:
        landing, commit = known.get(todo.todo_id), todo.finished_commit
        is_from_elsewhere = todo.checkout != checkout
        lacks_its_commit = bool(commit and lacks(commit))
        # Work that was committed only after its completion is not in that commit.
        came_later = is_from_elsewhere and todo.changes and todo.changes.uncommitted
        if landing and landing.uncommitted and is_from_elsewhere:
            advice = f"is still uncommitted in {todo.checkout}, and so not in your checkout"
        elif not (lacks_its_commit or came_later):
            continue
        elif landing and landing.state == "landed":
            main = head_of(find_project(checkout).repository)[1] or commit
            if not (main and lacks(main)) or _has_work(context, goal_id, todo, checkout):
                continue  # It was squashed or rebased in.
            advice = "is in the main branch, which your checkout is behind. Merge that first"
        elif came_later and landing and landing.state == "to_merge" and landing.branch:
            if not lacks(f"refs/heads/{landing.branch}") or _has_work(
                context, goal_id, todo, checkout
            ):
                continue
            advice = f"is on the branch {landing.branch}, which you lack. Merge it first"
        elif commit and lacks_its_commit:
            advice = f"was finished at commit {commit[:12]}, which you lack. Merge it first"
        else:
            continue
        by_advice.setdefault(advice, []).append(todo.todo_id)
    for advice, todo_ids in by_advice.items():
        message = f"{', '.join(todo_ids)} {advice}."
        yield Diagnostic(warning="dependency_not_merged", message=message, path=checkout)
