"""The methods that record or judge evidence, and so need session logs and git.

Invariant: both are read while no transaction is open. A log may be large and git may be slow, and
a write holds up every other agent.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from lifeloop.core.context import Context
from lifeloop.project.locate import Project
from lifeloop.work.access.locate import reading, reading_database
from lifeloop.work.handlers.binding import write
from lifeloop.work.handlers.paths import storable_project
from lifeloop.work.rules import acceptance
from lifeloop.work.rules.acceptance import Gathered, HeadCommits, HeadCommitsNeeded
from lifeloop.work.views import summaries
from lifeloop_protocol.errors import Refusal
from lifeloop_protocol.evidence import Proof, Reference
from lifeloop_protocol.work import acceptance as wire
from lifeloop_protocol.work.todos import TodoWritten
from lifeloop_protocol.work.views import GetReview, Review

T = TypeVar("T")


def add_evidence(context: Context, request: wire.AddEvidence) -> TodoWritten:
    rule = partial(acceptance.add_evidence, gathered=_gather(context, request))
    return write(context, wire.ADD_EVIDENCE, request, rule)


def complete(context: Context, request: wire.Complete) -> TodoWritten:
    gathered = _gather(context, request)

    def attempt(head_commits: HeadCommits) -> TodoWritten:
        rule = partial(acceptance.complete, gathered=gathered, head_commits=head_commits)
        return write(context, wire.COMPLETE, request, rule)

    def commit_to_judge_by(recorded_in: Project) -> str | None:
        # An agent that names its checkout has all the evidence judged by that one.
        return _head_commit(Project(gathered.checkout) if request.project else recorded_in)

    known = {gathered.checkout: gathered.head_commit} if request.evidence else {}
    return _with_head_commits(attempt, commit_to_judge_by, known)


def check_evidence(context: Context, request: wire.CheckEvidence) -> wire.EvidenceCheck:
    def attempt(head_commits: HeadCommits) -> wire.EvidenceCheck:
        with reading(context, request.goal_id) as goal:
            return acceptance.check_evidence(goal, request, head_commits)

    def commit_to_judge_by(recorded_in: Project) -> str | None:
        return request.commit or _head_commit(recorded_in)

    return _with_head_commits(attempt, commit_to_judge_by, known={})


def review(context: Context, request: GetReview) -> Review:
    def attempt(head_commits: HeadCommits) -> Review:
        with reading(context, request.goal_id) as goal:
            return summaries.review(goal, request, head_commits)

    return _with_head_commits(attempt, _head_commit, known={})


def _with_head_commits(
    attempt: Callable[[HeadCommits], T],
    commit_to_judge_by: Callable[[Project], str | None],
    known: HeadCommits,
) -> T:
    """Run a transaction that judges evidence, with the HEAD commits that it turns out to need.

    Only the transaction can tell which checkouts matter, and usually none does. If it lacks some,
    it rolls back, they are read, and it runs again. Each round learns of another checkout, and a
    todo's evidence is limited, so this ends.
    """
    head_commits = dict(known)
    while True:
        try:
            return attempt(head_commits)
        except HeadCommitsNeeded as needed:
            for checkout in needed.checkouts:
                head_commits[checkout] = commit_to_judge_by(Project(checkout))


def _gather(context: Context, request: wire.WithEvidence) -> Gathered:
    """Find the request's checkout and, if it brings evidence, its commit and its proofs."""
    try:
        if request.evidence:
            project = _project_worked_in(context, request)
            return Gathered(
                checkout=project.checkout,
                head_commit=_head_commit(project),
                proofs=_proofs_for(context, project, request.evidence),
            )
        if request.project:
            return Gathered(checkout=storable_project(request.project).checkout)
        return Gathered()
    except Refusal as refusal:
        return Gathered(refusal=refusal)


def _project_worked_in(context: Context, request: wire.WithEvidence) -> Project:
    """The project that the request names, or else its goal's."""
    if request.project:
        return storable_project(request.project)
    with reading_database(context, request.goal_id) as goal:
        return Project(goal.stored.project)


def _head_commit(project: Project) -> str | None:
    from lifeloop.project.git import head_commit  # `subprocess` is slow to load.

    return head_commit(project.checkout)


def _proofs_for(
    context: Context, project: Project, findings: Sequence[wire.Finding]
) -> list[Proof | None]:
    """Verify the calls that the findings cite. A finding that cites none has no proof."""
    from lifeloop.evidence.proofs import verify
    from lifeloop.evidence.sessions import Sessions

    references = {
        index: Reference(
            tool_use_id=finding.tool_use_id,
            match=finding.match,
            session_id=finding.session_id,
            transcript=finding.transcript,
        )
        for index, finding in enumerate(findings)
        if finding.tool_use_id or finding.match
    }
    sessions = Sessions(context, project, project.notebooks_root)
    verified = verify(sessions, list(references.values()))
    proofs = {index: each.proof for index, each in zip(references, verified, strict=True)}
    return [proofs.get(index) for index in range(len(findings))]
