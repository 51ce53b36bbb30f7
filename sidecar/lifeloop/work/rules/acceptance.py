"""Evidence, and the completion of a todo. Evidence meets a criterion only while it still applies.

Whether it applies depends on what is checked out, and whether a cited call ran depends on a log.
Neither is read here: the handler hands in `HeadCommits` and `Gathered`.
"""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from lifeloop.work.rules import leases
from lifeloop.work.rules.dependencies import require_unblocked
from lifeloop.work.rules.replies import save_and_reply
from lifeloop.work.rules.states import set_status
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.schema import StoredTodo
from lifeloop_protocol.errors import CriteriaUnmet, InvalidParams, NotFound, Refusal, check_limit
from lifeloop_protocol.evidence import Proof
from lifeloop_protocol.work import acceptance as wire
from lifeloop_protocol.work.goals import Agent
from lifeloop_protocol.work.todos import TodoWritten

# For each checkout that evidence was recorded in, the commit to judge it by; None if unknown.
HeadCommits = Mapping[str, str | None]
_Reason = Literal[
    "commit_moved", "commit_unknown", "todo_reworded", "goal_redirected", "window_passed"
]


class HeadCommitsNeeded(Exception):
    """Evidence was recorded in checkouts that `HeadCommits` lacks. Read them, and ask again."""

    def __init__(self, checkouts: set[str]) -> None:
        self.checkouts = checkouts


class Gathered(Struct, kw_only=True):
    """What the handler learned outside the database about a request's checkout and evidence."""

    checkout: str = ""
    head_commit: str | None = None
    # One for each of the request's findings; None where it cites no call.
    proofs: list[Proof | None] = []
    # What stopped the gathering. It waits for the rule, which a retry never reaches, since a retry
    # must succeed even after the log has gone.
    refusal: Refusal | None = None


def add_evidence(goal: GoalTx, request: wire.AddEvidence, gathered: Gathered) -> TodoWritten:
    todo = leases.held_todo(goal, request)
    if not request.evidence:
        raise InvalidParams("Give some evidence", field="evidence")
    return save_and_reply(goal, todo, _record_evidence(goal, request, gathered))


def complete(
    goal: GoalTx, request: wire.Complete, gathered: Gathered, head_commits: HeadCommits
) -> TodoWritten:
    """Record the request's evidence, and finish the todo if all its criteria are then met."""
    todo = leases.held_todo(goal, request)
    evidence_ids = _record_evidence(goal, request, gathered)
    require_unblocked(goal, todo)
    commands = []
    if todo.commands:
        if gathered.refusal:  # The request names a checkout that cannot be judged by.
            raise gathered.refusal
        commands = unmet_commands(goal, todo, check_all(goal, todo, head_commits))
    sign_offs = [statement for statement, signer in todo.sign_offs.items() if not signer]
    if commands or sign_offs:
        reason = f"{todo.todo_id} still needs: {'; '.join(commands + sign_offs)}"
        raise CriteriaUnmet(reason, commands=commands, sign_offs=sign_offs)
    set_status(goal, todo, "done")
    todo.finished_by = request.agent_id
    return save_and_reply(goal, todo, evidence_ids)


def observe(goal: GoalTx, request: wire.Observe) -> wire.EvidenceWritten:
    """Record that an agent looked again at what a piece of evidence claims."""
    goal.get(Agent, request.agent_id)
    evidence = goal.get(wire.Evidence, request.evidence_id)
    goal.todo_to_change(evidence.todo_id)
    observation = wire.Observation(
        agent_id=request.agent_id,
        summary=request.summary,
        confirms=request.confirms,
        observed_at_epoch_s=goal.now,
    )
    goal.put(observation, str(goal.revision), about=request.evidence_id)
    return wire.EvidenceWritten(evidence_id=request.evidence_id, revision=goal.revision)


def check_evidence(
    goal: GoalTx, request: wire.CheckEvidence, head_commits: HeadCommits
) -> wire.EvidenceCheck:
    evidence = goal.get(wire.Evidence, request.evidence_id)
    checks = check_all(goal, goal.todo(evidence.todo_id), head_commits, request.fresh_s)
    return next(check for check in checks if check.evidence == evidence)


def check_all(
    goal: GoalTx, todo: StoredTodo, head_commits: HeadCommits, fresh_s: int = wire.DEFAULT_FRESH_S
) -> list[wire.EvidenceCheck]:
    """Judge each piece of a todo's evidence, oldest first. May raise `HeadCommitsNeeded`."""
    recorded = goal.records(wire.Evidence, about=todo.todo_id)
    checkouts = {evidence.project for evidence in recorded if evidence.commit}
    if unread := checkouts.difference(head_commits):
        raise HeadCommitsNeeded(unread)
    superseded_by = {evidence.supersedes: evidence.evidence_id for evidence in recorded}
    checks = []
    for evidence in recorded:
        reasons = _reasons_not_to_apply(goal, todo, evidence, head_commits)
        latest = _latest_observation(goal, evidence)
        is_fresh = latest is not None and goal.now - latest.observed_at_epoch_s <= fresh_s
        checks.append(
            wire.EvidenceCheck(
                evidence=evidence,
                superseded_by=superseded_by.get(evidence.evidence_id),
                applies=None if reasons == ["commit_unknown"] else not reasons,
                reasons=reasons,
                freshly_observed=is_fresh,
                observation=latest,
            )
        )
    return checks


def unmet_commands(goal: GoalTx, todo: StoredTodo, checks: list[wire.EvidenceCheck]) -> list[str]:
    """The todo's commands for which no evidence that still counts holds a proof."""
    proofs = (check.evidence.proof for check in checks if _still_counts(goal, check))
    met = {proof.command for proof in proofs if proof}
    return [command for command in todo.commands if command not in met]


def _still_counts(goal: GoalTx, check: wire.EvidenceCheck) -> bool:
    if check.superseded_by:
        return False
    if check.observation and not check.observation.confirms:
        return False
    if check.applies is None:
        # The checkout cannot be read, so only what comes with this very request can be trusted.
        return check.evidence.revision == goal.revision
    return check.applies


def _record_evidence(goal: GoalTx, request: wire.WithEvidence, gathered: Gathered) -> list[str]:
    """Store each of the request's findings as evidence, and give the new ids."""
    if not request.evidence:
        return []
    if gathered.refusal:
        raise gathered.refusal
    earlier = {each.evidence_id for each in goal.records(wire.Evidence, about=request.todo_id)}
    count = len(earlier) + len(request.evidence)
    check_limit("max_evidence_per_todo", count, wire.MAX_EVIDENCE_PER_TODO, "The todo's evidence")
    evidence_ids: list[str] = []
    for finding, proof in zip(request.evidence, gathered.proofs, strict=True):
        if finding.supersedes and finding.supersedes not in earlier:
            raise NotFound(f"{request.todo_id} has no {finding.supersedes}", field="supersedes")
        evidence = wire.Evidence(
            evidence_id=f"evidence_{goal.revision}_{len(evidence_ids) + 1}",
            todo_id=request.todo_id,
            producer_id=request.agent_id,
            revision=goal.revision,
            recorded_at_epoch_s=goal.now,
            project=gathered.checkout,
            commit=finding.commit.lower() if finding.commit else gathered.head_commit,
            expires_at_epoch_s=goal.now + finding.ttl_s if finding.ttl_s else None,
            summary=finding.summary,
            proof=proof,
            supersedes=finding.supersedes,
        )
        goal.put(evidence, evidence.evidence_id, about=request.todo_id)
        evidence_ids.append(evidence.evidence_id)
    return evidence_ids


def _latest_observation(goal: GoalTx, evidence: wire.Evidence) -> wire.Observation | None:
    found = goal.records(wire.Observation, about=evidence.evidence_id, limit=1, newest_first=True)
    return found[0] if found else None


def _reasons_not_to_apply(
    goal: GoalTx, todo: StoredTodo, evidence: wire.Evidence, head_commits: HeadCommits
) -> list[_Reason]:
    reasons: list[_Reason] = []
    if evidence.commit:
        head_commit = head_commits[evidence.project]
        if not head_commit:
            reasons.append("commit_unknown")
        elif not _is_same_commit(evidence.commit, head_commit.lower()):
            reasons.append("commit_moved")
    if todo.reworded_revision > evidence.revision:
        reasons.append("todo_reworded")
    if goal.stored.redirected_revision > evidence.revision:
        reasons.append("goal_redirected")
    if evidence.expires_at_epoch_s and goal.now >= evidence.expires_at_epoch_s:
        reasons.append("window_passed")
    return reasons


def _is_same_commit(one: str, other: str) -> bool:
    """Whether two hashes name one commit, though either may be abbreviated."""
    return one.startswith(other) or other.startswith(one)
