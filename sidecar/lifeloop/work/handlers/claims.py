"""Claiming a todo, which also depends on the checkout that the claimant is in."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.project.git import lacks_commit
from lifeloop.project.git_layout import work_tree_of
from lifeloop.work.access.locate import storable_project
from lifeloop.work.handlers.binding import write
from lifeloop.work.rules import leases
from lifeloop.work.rules.applying import Caller
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop_protocol.errors import LifeloopError
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.work.todos import CLAIM, Claim, Leased

# How many of a todo's dependencies are looked for in the claimant's checkout.
MAX_DEPENDENCIES_CHECKED = 50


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


def claim(context: Context, request: Claim) -> Leased:
    """Claim a todo, and warn if the claimant's checkout lacks the work that it builds on."""
    found = None
    with suppress(LifeloopError, OSError):  # A retry succeeds even after the folder has gone.
        found = caller_in(request.checkout or request.project)
    checkout = found.checkout if found and found.checkout and work_tree_of(found.checkout) else ""
    finished_at: dict[str, list[str]] = {}

    def rule(goal: GoalTx, request: Claim) -> Leased:
        caller = found or caller_in(request.checkout or request.project)
        leased = leases.claim(goal, request, caller)
        if checkout and caller.checkout_in(goal.stored.project):
            for todo_id in goal.blocker_ids(leased.todo_id)[:MAX_DEPENDENCIES_CHECKED]:
                if commit := goal.todo(todo_id).finished_commit:
                    finished_at.setdefault(commit, []).append(todo_id)
        return leased

    leased = write(context, CLAIM, request, rule)
    return replace(leased, warnings=[*leased.warnings, *_missing_work(checkout, finished_at)])


def _missing_work(checkout: str, finished_at: dict[str, list[str]]) -> Sequence[Diagnostic]:
    return [
        Diagnostic(
            warning="dependency_not_merged",
            message=f"{', '.join(todo_ids)} was finished at commit {commit[:12]}, which is not in"
            " your checkout. Merge it first, unless it was squashed or rebased in.",
            path=checkout,
        )
        for commit, todo_ids in finished_at.items()
        if lacks_commit(checkout, commit)
    ]
