"""The methods that judge evidence, and so need facts from outside the database."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import cast

from msgspec.structs import replace

from lifeloop.core.binding import Named
from lifeloop.core.context import Context
from lifeloop.work.access.commit import C, Changes, W, note_aside
from lifeloop.work.access.locate import reading
from lifeloop.work.handlers.binding import write
from lifeloop.work.handlers.outside import Landings, facts_in, in_rounds, read_in_rounds
from lifeloop.work.harness import records
from lifeloop.work.rules import acceptance, goals
from lifeloop.work.rules.applying import FactsFor, needs_of
from lifeloop.work.rules.dependencies import some_of
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.stored import StoredTodo, Work
from lifeloop.work.views import summaries
from lifeloop.work.views.board import landing_in_words
from lifeloop_protocol.errors import NotFound, Refusal, StorageFailure, printable
from lifeloop_protocol.method import Diagnostic, Method
from lifeloop_protocol.work import acceptance as wire
from lifeloop_protocol.work.goals import CLOSE_GOAL, CloseGoal, GoalWritten
from lifeloop_protocol.work.todos import SIGN_OFF, Completed, SignOff, TodoWritten
from lifeloop_protocol.work.views import Diff, GetDiff, GetReview, Review

# By name, since they load `proof`.
_diff_of = Named("lifeloop.work.handlers.changes.diff_of")
_suspect_items = Named("lifeloop.work.handlers.board.suspect_items")
# The board's other suspicions are of unfinished or vanished work, which has its own warnings.
_SUSPICIONS = ("check_failed", "no_change", "outside_files")


def _write(
    context: Context,
    method: Method[W, C],
    request: W,
    rule: Callable[[GoalTx, W, FactsFor], C],
    folder: str | None,
    changes: Changes = "todos",
) -> C:
    facts_for = facts_in(context, folder)

    def with_facts(goal: GoalTx, request: W) -> C:
        return rule(goal, request, facts_for)

    return in_rounds(lambda: write(context, method, request, with_facts, changes))


def add_evidence(context: Context, request: wire.AddEvidence) -> TodoWritten:
    return _write(context, wire.ADD_EVIDENCE, request, acceptance.add_evidence, request.project)


def complete(context: Context, request: wire.Complete) -> Completed:
    folder = request.checkout or request.project
    try:
        return _write(context, wire.COMPLETE, request, acceptance.complete, folder)
    except acceptance.NotedRefusal as noted:
        note_aside(context, noted.goal_id, noted.note)
        raise noted.refusal from None


def sign_off(context: Context, request: SignOff) -> TodoWritten:
    return _write(context, SIGN_OFF, request, acceptance.sign_off, request.project)


def close_goal(context: Context, request: CloseGoal) -> GoalWritten:
    result = _write(context, CLOSE_GOAL, request, goals.close, request.project, "settings")
    warnings = list(result.warnings)
    with suppress(Refusal, StorageFailure):  # The close has taken effect.
        with reading(context, result.goal_id) as goal:
            done = list(goal.in_state("done"))
            if goal.stored.is_markdown:  # The rule saw none of the file's todos.
                warnings += goals.loose_ends(goal)
        found = Landings(context).find(goal, done).items()
        left = [f"{name} ({landing_in_words(at)})" for name, at in found if at.state != "landed"]
        if left:
            message = printable(f"Done, but not in the main branch: {some_of(left)}")
            warnings.append(Diagnostic(warning="not_landed", message=message))
        items = _suspect_items(context, result.goal_id)
        if named := [
            f"{each.todo_id} ({each.reason})" for each in items if each.why in _SUSPICIONS
        ]:
            message = printable(f"Still suspect: {some_of(named)}")
            warnings.append(Diagnostic(warning="suspect_todos", message=message))
    return replace(result, warnings=warnings)


def review(context: Context, request: GetReview) -> Review:
    facts_for = facts_in(context, request.project)

    def view(goal: GoalTx) -> tuple[GoalTx, StoredTodo, Review]:
        todo = goal.todo(request.todo_id)
        return goal, todo, summaries.review(goal, todo, facts_for(needs_of(goal, todo)))

    goal, todo, found = read_in_rounds(context, request.goal_id, view)
    return replace(found, landing=Landings(context).find(goal, [todo]).get(todo.todo_id))


def diff(context: Context, request: GetDiff) -> Diff:
    facts_for = facts_in(context, request.project)

    def view(goal: GoalTx) -> tuple[Work, str]:
        todo = goal.todo(request.todo_id)
        if work := goal.work_of(todo) or facts_for(needs_of(goal, todo)).work:
            return work, goal.stored.project
        reason = f"What {request.todo_id} changed is unknown: git here has no note of its claim"
        raise NotFound(reason, field="todo_id")

    return cast("Diff", _diff_of(*read_in_rounds(context, request.goal_id, view)))


def check_evidence(context: Context, request: wire.CheckEvidence) -> wire.EvidenceCheck:
    facts_for = facts_in(context, request.project)
    view = partial(records.check_evidence, request=request, facts_for=facts_for)
    return read_in_rounds(context, request.goal_id, view)
