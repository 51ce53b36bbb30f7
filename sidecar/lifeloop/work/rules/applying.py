"""Whether recorded evidence and sign-offs still apply, and so what a todo still needs.

`todo.complete` and `work.review` both get their answer here, so they cannot disagree.
"""

from collections.abc import Collection

from msgspec import Struct

from lifeloop.work.rules.facts import Facts, Pass
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.schema import StoredTodo
from lifeloop_protocol.work import acceptance as wire

# With only one of these, evidence neither applies nor fails to.
_UNKNOWN = (["commit_unknown"], ["unchecked"])


def check_evidence(goal: GoalTx, request: wire.CheckEvidence, facts: Facts) -> wire.EvidenceCheck:
    evidence = goal.get(wire.Evidence, request.evidence_id)
    todo = goal.todo(evidence.todo_id)
    checkout = facts.worked_in(goal, todo)
    checks = check_all(goal, todo, facts, checkout, request.fresh_s, request.commit)
    return next(check for check in checks if check.evidence == evidence)


def check_all(
    goal: GoalTx,
    todo: StoredTodo,
    facts: Facts,
    checkout: str,
    fresh_s: int = wire.DEFAULT_FRESH_S,
    commit: str | None = None,
) -> list[wire.EvidenceCheck]:
    """Judge each piece of a todo's evidence, oldest first, by `checkout` or else by `commit`."""
    recorded = goal.records(wire.Evidence, about=todo.todo_id)
    recorded += todo.offered_evidence
    superseded_by = {evidence.supersedes: evidence.evidence_id for evidence in recorded}
    checks = []
    for evidence in recorded:
        reasons = _moved(evidence, commit) if commit else _changed(evidence, facts, checkout)
        reasons += _lapsed(goal, todo, evidence)
        latest = _latest_observation(goal, evidence)
        is_fresh = latest is not None and goal.now - latest.observed_at_epoch_s <= fresh_s
        checks.append(
            wire.EvidenceCheck(
                evidence=evidence,
                superseded_by=superseded_by.get(evidence.evidence_id),
                applies=None if reasons in _UNKNOWN else not reasons,
                reasons=reasons,
                freshly_observed=is_fresh,
                observation=latest,
            )
        )
    return checks


class UnmetCommands(Struct):
    every: list[str]
    # Those among them that evidence would prove, had they not failed since.
    failed_since: list[str]


def unmet_commands(
    todo: StoredTodo,
    checks: list[wire.EvidenceCheck],
    facts: Facts,
    checkout: str,
    just_recorded: Collection[str] = (),
) -> UnmetCommands:
    """The commands that no evidence proves any longer. Finished work stays finished."""
    unmet = UnmetCommands([], [])
    if todo.status == "done":
        return unmet
    newest_first = [check.evidence for check in reversed(checks) if _counts(check, just_recorded)]
    for command in todo.commands:
        passes = [
            Pass(command, each.proof, each.recorded_at_epoch_s)
            for each in newest_first
            if each.proof and each.proof.proves(command)
        ]
        if all(facts.has_failed_since(checkout, each) for each in passes):
            unmet.every.append(command)
            if passes:
                unmet.failed_since.append(command)
    return unmet


def unmet_sign_offs(todo: StoredTodo, facts: Facts, checkout: str) -> list[str]:
    """The statements that nobody has signed off, or that were signed off for other files."""
    if todo.status == "done":
        return []
    unmet = []
    for statement, signer in todo.sign_offs.items():
        signed_for = todo.signed_content.get(statement)
        if not signer or (signed_for and signed_for != facts.files(checkout).digest):
            unmet.append(statement)
    return unmet


def is_same_commit(one: str, other: str) -> bool:
    """Whether two hashes name one commit, though either may be abbreviated."""
    return one.lower().startswith(other.lower()) or other.lower().startswith(one.lower())


def _counts(check: wire.EvidenceCheck, just_recorded: Collection[str]) -> bool:
    if check.superseded_by or (check.observation and not check.observation.confirms):
        return False
    if check.applies is None:
        # The checkout cannot be read, so only what comes with this very request can be trusted.
        return check.evidence.evidence_id in just_recorded
    return check.applies


def _changed(evidence: wire.Evidence, facts: Facts, checkout: str) -> list[wire.Reason]:
    if evidence.commit and not evidence.content:
        commit = facts.tip(checkout).commit
        return _moved(evidence, commit) if commit else ["commit_unknown"]
    files = facts.files(checkout)
    if evidence.content == files.digest and not files.problem:
        return []  # The same files; or outside git, both then and now.
    if not (evidence.content and files.digest):
        return ["unchecked"]
    commit = facts.tip(checkout).commit
    return [*(_moved(evidence, commit) if commit else []), "content_changed"]


def _moved(evidence: wire.Evidence, commit: str) -> list[wire.Reason]:
    has_moved = evidence.commit and not is_same_commit(evidence.commit, commit)
    return ["commit_moved"] if has_moved else []


def _lapsed(goal: GoalTx, todo: StoredTodo, evidence: wire.Evidence) -> list[wire.Reason]:
    reasons: list[wire.Reason] = []
    if todo.reworded_revision > evidence.revision:
        reasons.append("todo_reworded")
    if goal.stored.redirected_revision > evidence.revision:
        reasons.append("goal_redirected")
    if evidence.expires_at_epoch_s and goal.now >= evidence.expires_at_epoch_s:
        reasons.append("window_passed")
    return reasons


def _latest_observation(goal: GoalTx, evidence: wire.Evidence) -> wire.Observation | None:
    found = goal.records(wire.Observation, about=evidence.evidence_id, limit=1, newest_first=True)
    return found[0] if found else None
