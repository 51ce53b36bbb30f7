"""The methods that judge evidence. Each reads, gathers facts, and then commits under a guard."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar, cast

from msgspec.structs import asdict, replace

from lifeloop.core.binding import Named
from lifeloop.core.context import Context
from lifeloop.project.git import head_commit
from lifeloop.work.access.commit import C, Changes, W, look_ahead, note_aside
from lifeloop.work.access.locate import choose_goal_id, reading
from lifeloop.work.handlers.binding import write
from lifeloop.work.handlers.claims import caller_in, landings
from lifeloop.work.harness import records
from lifeloop.work.rules import acceptance, goals
from lifeloop.work.rules.applying import Facts, Needs, needs_of
from lifeloop.work.rules.dependencies import MAX_LISTED
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.stored import StoredTodo, Work
from lifeloop.work.views import summaries
from lifeloop.work.views.board import landing_in_words
from lifeloop_protocol.errors import (
    CriteriaUnmet,
    EvidenceRejected,
    NotFound,
    PreconditionFailed,
    Refusal,
    StorageFailure,
    printable,
)
from lifeloop_protocol.method import Diagnostic, Method
from lifeloop_protocol.work import acceptance as wire
from lifeloop_protocol.work.goals import CLOSE_GOAL, CloseGoal, GoalWritten
from lifeloop_protocol.work.todos import SIGN_OFF, Completed, SignOff, TodoWritten
from lifeloop_protocol.work.views import Diff, GetDiff, GetReview, Review

T = TypeVar("T")
# Each further round takes another write to the very todo in the meantime.
MAX_ROUNDS = 5
_gather = Named("lifeloop.work.handlers.gathering.gather")  # It loads all of `proof`.
_diff_of = Named("lifeloop.work.handlers.changes.diff_of")


class _Overtaken(Exception):
    """The guard found other needs than those that the facts were gathered for."""


def _in_rounds(attempt: Callable[[], T]) -> T:
    for _ in range(MAX_ROUNDS):
        with suppress(_Overtaken):
            return attempt()
    raise PreconditionFailed("It kept changing while its evidence was judged; try again")


def _write(
    context: Context,
    method: Method[W, C],
    request: W,
    read_needs: Callable[[GoalTx, W], Needs],
    gather_for: Callable[[Needs], Facts],
    rule: Callable[[GoalTx, W, Facts], C],
    changes: Changes = "todos",
) -> C:
    def attempt() -> C:
        goal_id, needs = look_ahead(context, method, request, read_needs, changes)
        # A retry needs none, and gets its first result whatever has become of the files.
        facts = gather_for(needs) if needs else None

        def guarded(goal: GoalTx, request: W) -> C:
            if facts is None or read_needs(goal, request) != needs:
                raise _Overtaken
            return rule(goal, request, facts)

        return write(context, method, replace(request, goal_id=goal_id), guarded, changes)

    return _in_rounds(attempt)


def _read(
    context: Context,
    request: GetReview | GetDiff | wire.CheckEvidence,
    todo_id_in: Callable[[GoalTx], str],
    view: Callable[[GoalTx, Facts], T],
) -> T:
    goal_id = choose_goal_id(context, request.goal_id)

    def attempt() -> T:
        with reading(context, goal_id) as goal:
            needs = needs_of(goal, goal.todo(todo_id_in(goal)))
        facts = _gathering(context, request.project)(needs)
        with reading(context, goal_id) as goal:
            if needs_of(goal, goal.todo(todo_id_in(goal))) != needs:
                raise _Overtaken
            return view(goal, facts)

    return _in_rounds(attempt)


def _gathering(
    context: Context, folder: str | None, findings: Sequence[wire.Finding] = ()
) -> Callable[[Needs], Facts]:
    return partial(_facts, context, folder, findings)


def _facts(
    context: Context,
    folder: str | None,
    findings: Sequence[wire.Finding],
    needs: Needs,
    to_try: Sequence[str] = (),
) -> Facts:
    """Choose the checkout whose files the work is judged by, and look there."""
    caller, project = caller_in(folder), needs.project
    last = needs.checkout if needs.checkout and os.path.isdir(needs.checkout) else None
    checkout = caller.chosen_in(project) or last or caller.checkout_in(project) or project
    if not (findings or needs.commands or needs.evidence or needs.has_sign_offs or needs.starts):
        return Facts(checkout=checkout, commit=head_commit(checkout))
    return cast("Facts", _gather(context, checkout, needs, findings, to_try))


def add_evidence(context: Context, request: wire.AddEvidence) -> TodoWritten:
    gather_for = _gathering(context, request.project, request.evidence)
    needs, rule = acceptance.needs_to_add_evidence, acceptance.add_evidence
    return _write(context, wire.ADD_EVIDENCE, request, needs, gather_for, rule)


def complete(context: Context, request: wire.Complete) -> Completed:
    """Complete a todo. If no call is cited, cite the latest of each command that lacks a proof."""
    cites = any(each.cites_a_call for each in request.evidence)
    given = [each for each in request.evidence if each.summary or each.cites_a_call]
    log = next((each for each in request.evidence if each.session_id or each.transcript), None)
    cited: Sequence[str] = ()

    def gather_for(needs: Needs) -> Facts:
        nonlocal cited
        if not (cites or any(each.proof for each in needs.evidence)):
            cited = needs.commands
        folder = request.checkout or request.project
        if log is None:
            return _facts(context, folder, given, needs, to_try=cited)
        found = [
            wire.Finding(match=each, session_id=log.session_id, transcript=log.transcript)
            for each in cited
        ]
        return _facts(context, folder, given + found, needs)

    def attempt() -> Completed:
        needs, rule = acceptance.needs_to_complete, acceptance.complete
        try:
            return _write(context, wire.COMPLETE, request, needs, gather_for, rule)
        except acceptance.NotedRefusal as noted:
            note_aside(context, noted.goal_id, noted.note)
            raise noted.refusal from None

    try:
        return attempt()
    except CriteriaUnmet as unmet:  # The recorded evidence was tried first, and falls short.
        if cites or cited or not unmet.fields["commands"]:
            raise
        cited = unmet.fields["commands"]
    return attempt()


def sign_off(context: Context, request: SignOff) -> TodoWritten:
    gather_for = _gathering(context, request.project)
    needs, rule = acceptance.needs_to_sign_off, acceptance.sign_off
    return _write(context, SIGN_OFF, request, needs, gather_for, rule)


def review(context: Context, request: GetReview) -> Review:
    def view(goal: GoalTx, facts: Facts) -> tuple[Review, str, StoredTodo]:
        todo = goal.todo(request.todo_id)
        return summaries.review(goal, request, facts), goal.stored.project, todo

    found, project, todo = _read(context, request, lambda goal: request.todo_id, view)
    landing = landings(context, found.goal_id, project, [todo]).get(todo.todo_id)
    return replace(found, landing=landing)


def diff(context: Context, request: GetDiff) -> Diff:
    def view(goal: GoalTx, facts: Facts) -> tuple[Work | None, str]:
        return goal.work_of(goal.todo(request.todo_id)) or facts.work, goal.stored.project

    work, project = _read(context, request, lambda goal: request.todo_id, view)
    if work is None:
        reason = f"What {request.todo_id} changed is unknown: git here has no note of its claim"
        raise NotFound(reason, field="todo_id")
    return cast("Diff", _diff_of(work, project))


def check_evidence(context: Context, request: wire.CheckEvidence) -> wire.EvidenceCheck:
    return _read(
        context,
        request,
        lambda goal: goal.get(wire.Evidence, request.evidence_id).todo_id,
        lambda goal, facts: records.check_evidence(goal, request, facts),
    )


def close_goal(context: Context, request: CloseGoal) -> GoalWritten:
    """Close a goal, once its own commands are proven by the rules that hold for a todo's."""
    has_markdown = False

    def rule(goal: GoalTx, request: CloseGoal, facts: Facts) -> GoalWritten:
        nonlocal has_markdown
        has_markdown = goal.stored.is_markdown
        return goals.close(goal, request, facts)

    gather_for = partial(_gather_to_close, context, request)
    result = _write(
        context, CLOSE_GOAL, request, goals.needs_to_close, gather_for, rule, "settings"
    )
    if has_markdown:
        # Its todos are in the file. One that cannot be read is no reason to fail a finished close.
        with suppress(Refusal), reading(context, result.goal_id) as goal:
            return replace(result, warnings=[*result.warnings, *goals.loose_ends(goal)])
        return result
    return replace(result, warnings=[*result.warnings, *_not_landed(context, result.goal_id)])


def _not_landed(context: Context, goal_id: str) -> list[Diagnostic]:
    found = {}
    with suppress(Refusal, StorageFailure):  # The close has taken effect.
        with reading(context, goal_id) as goal:
            done = list(goal.in_state("done"))
        found = landings(context, goal_id, goal.stored.project, done)
    left = [
        f"{name} ({landing_in_words(at)})" for name, at in found.items() if at.state != "landed"
    ]
    more = f" and {len(left) - MAX_LISTED} more" if len(left) > MAX_LISTED else ""
    message = printable(f"Done, but not in the main branch: {', '.join(left[:MAX_LISTED])}{more}")
    return [Diagnostic(warning="not_landed", message=message)] if left else []


def _gather_to_close(context: Context, request: CloseGoal, needs: Needs) -> Facts:
    """Judge the calls that are cited; or else, short of a waiver, the latest of each command."""
    if not needs.commands:
        return Facts(checkout=needs.project)
    findings = [wire.Finding(**asdict(reference)) for reference in request.evidence]
    if not (findings or request.operator_id):
        findings = [wire.Finding(match=command) for command in needs.commands]
    try:
        return _facts(context, request.project, findings, needs)
    except EvidenceRejected as rejected:
        if request.evidence:
            raise
        reason = f"{goals.what_is_needed(needs.commands)}. {rejected.reason}"
        raise CriteriaUnmet(reason, commands=list(needs.commands), sign_offs=[], ran=[]) from None
