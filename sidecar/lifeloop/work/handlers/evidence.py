"""The methods that judge evidence. Each reads, gathers facts, and then commits under a guard."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from msgspec.structs import asdict, replace

from lifeloop.core.context import Context
from lifeloop.project.git import head_commit
from lifeloop.work.access.commit import C, Changes, W, look_ahead, note_aside
from lifeloop.work.access.locate import choose_goal_id, reading
from lifeloop.work.handlers.binding import write
from lifeloop.work.handlers.claims import caller_in
from lifeloop.work.harness import records
from lifeloop.work.rules import acceptance, goals
from lifeloop.work.rules.applying import Facts, Needs, needs_of
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.views import summaries
from lifeloop_protocol.errors import CriteriaUnmet, EvidenceRejected, PreconditionFailed, Refusal
from lifeloop_protocol.method import Method
from lifeloop_protocol.work import acceptance as wire
from lifeloop_protocol.work.goals import CLOSE_GOAL, CloseGoal, GoalWritten
from lifeloop_protocol.work.todos import SIGN_OFF, SignOff, TodoWritten
from lifeloop_protocol.work.views import GetReview, Review

T = TypeVar("T")
# Each further round takes another write to the very todo in the meantime.
MAX_ROUNDS = 5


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
    request: GetReview | wire.CheckEvidence,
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
    context: Context, folder: str | None, findings: Sequence[wire.Finding], needs: Needs
) -> Facts:
    """Choose the checkout whose files the work is judged by, and look there."""
    caller, project = caller_in(folder), needs.project
    last = needs.checkout if needs.checkout and os.path.isdir(needs.checkout) else None
    checkout = caller.chosen_in(project) or last or caller.checkout_in(project) or project
    if not (findings or needs.commands or needs.evidence or needs.has_sign_offs):
        return Facts(checkout=checkout, commit=head_commit(checkout))
    from lifeloop.work.handlers.gathering import gather  # It loads all of `proof`.

    return gather(context, checkout, needs, findings)


def add_evidence(context: Context, request: wire.AddEvidence) -> TodoWritten:
    gather_for = _gathering(context, request.project, request.evidence)
    needs, rule = acceptance.needs_to_add_evidence, acceptance.add_evidence
    return _write(context, wire.ADD_EVIDENCE, request, needs, gather_for, rule)


def complete(context: Context, request: wire.Complete) -> TodoWritten:
    gather_for = _gathering(context, request.checkout or request.project, request.evidence)
    needs, rule = acceptance.needs_to_complete, acceptance.complete
    try:
        return _write(context, wire.COMPLETE, request, needs, gather_for, rule)
    except acceptance.Offered as offered:
        note_aside(context, offered.goal_id, offered.note)
        raise offered.refusal from None


def sign_off(context: Context, request: SignOff) -> TodoWritten:
    gather_for = _gathering(context, request.project)
    needs, rule = acceptance.needs_to_sign_off, acceptance.sign_off
    return _write(context, SIGN_OFF, request, needs, gather_for, rule)


def review(context: Context, request: GetReview) -> Review:
    return _read(
        context,
        request,
        lambda goal: request.todo_id,
        lambda goal, facts: summaries.review(goal, request, facts),
    )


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
