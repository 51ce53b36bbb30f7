"""The methods whose rules need facts from a checkout: claims, evidence, sign-offs, completion."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.evidence.neighbours import Neighbours
from lifeloop.project.git_layout import work_tree_of
from lifeloop.work.access.commit import C, W, note_aside
from lifeloop.work.access.locate import reading
from lifeloop.work.handlers.binding import write
from lifeloop.work.handlers.gathering import Gatherer
from lifeloop.work.rules import acceptance, applying, leases
from lifeloop.work.rules.facts import Facts
from lifeloop.work.rules.offers import Offered
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.views.review import review as review_view
from lifeloop_protocol.method import Diagnostic, Method
from lifeloop_protocol.work import acceptance as wire
from lifeloop_protocol.work import todos
from lifeloop_protocol.work.views import GetReview, Review

# How many of a todo's dependencies are looked for in the claimant's checkout.
MAX_DEPENDENCIES_CHECKED = 50


def claim(neighbours: Neighbours, context: Context, request: todos.Claim) -> todos.Leased:
    """Claim a todo, and warn if the claimant's checkout lacks the work that it builds on."""
    finished_at: dict[str, list[str]] = {}

    def rule(goal: GoalTx, request: todos.Claim, facts: Facts) -> todos.Leased:
        leased = leases.claim(goal, request, facts)
        if is_in_git and facts.callers_checkout(goal):
            for todo_id in goal.blocker_ids(leased.todo_id)[:MAX_DEPENDENCIES_CHECKED]:
                if commit := goal.todo(todo_id).finished_commit:
                    finished_at.setdefault(commit, []).append(todo_id)
        return leased

    gatherer = Gatherer(neighbours, context, request.project)
    checkout = gatherer.facts.caller.checkout if gatherer.facts.caller else ""
    is_in_git = bool(checkout and work_tree_of(checkout))
    leased = _write(context, gatherer, todos.CLAIM, request, rule)
    if not finished_at:
        return leased
    return replace(leased, warnings=[*leased.warnings, *_missing_work(checkout, finished_at)])


def _missing_work(checkout: str, finished_at: dict[str, list[str]]) -> Sequence[Diagnostic]:
    from lifeloop.project.git import lacks_commit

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


def add_evidence(
    neighbours: Neighbours, context: Context, request: wire.AddEvidence
) -> todos.TodoWritten:
    gatherer = Gatherer(neighbours, context, request.project, request.evidence)
    return _write(context, gatherer, wire.ADD_EVIDENCE, request, acceptance.add_evidence)


def complete(neighbours: Neighbours, context: Context, request: wire.Complete) -> todos.TodoWritten:
    gatherer = Gatherer(neighbours, context, request.project, request.evidence)
    if gatherer.facts.caller:  # Nearly always the one fact needed, so this spares a round.
        gatherer.read_tip(gatherer.facts.caller.checkout)
    try:
        return _write(context, gatherer, wire.COMPLETE, request, acceptance.complete)
    except Offered as offered:
        note_aside(context, offered.goal_id, offered.note)
        raise offered.refusal from None


def sign_off(neighbours: Neighbours, context: Context, request: todos.SignOff) -> todos.TodoWritten:
    gatherer = Gatherer(neighbours, context, request.project)
    return _write(context, gatherer, todos.SIGN_OFF, request, acceptance.sign_off)


def check_evidence(
    neighbours: Neighbours, context: Context, request: wire.CheckEvidence
) -> wire.EvidenceCheck:
    def attempt(facts: Facts) -> wire.EvidenceCheck:
        with reading(context, request.goal_id) as goal:
            return applying.check_evidence(goal, request, facts)

    return Gatherer(neighbours, context, request.project).run(attempt)


def review(neighbours: Neighbours, context: Context, request: GetReview) -> Review:
    def attempt(facts: Facts) -> Review:
        with reading(context, request.goal_id) as goal:
            return review_view(goal, request, facts)

    return Gatherer(neighbours, context, request.project).run(attempt)


def _write(
    context: Context,
    gatherer: Gatherer,
    method: Method[W, C],
    request: W,
    rule: Callable[[GoalTx, W, Facts], C],
) -> C:
    def with_facts(goal: GoalTx, request: W) -> C:
        return rule(goal, request, gatherer.facts)

    return gatherer.run(lambda facts: write(context, method, request, with_facts))
