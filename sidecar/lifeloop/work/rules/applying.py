"""What a rule needs to know of a checkout, and whether recorded evidence still applies there.

`todo.complete` and `work.review` both get their answer here, so they cannot disagree.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from msgspec import Struct

from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.stored import Starts, StoredTodo, Work
from lifeloop_protocol.evidence import Proof
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.work import acceptance as wire

# With only one of these, evidence neither applies nor fails to.
_UNKNOWN = (["commit_unknown"], ["unchecked"])


class Caller(Struct, frozen=True, kw_only=True):
    """The checkout that a request names, or else comes from."""

    checkout: str = ""
    is_named: bool = False
    is_worktree: bool = False
    # The paths under which a goal of its project may be filed.
    owned_paths: set[str] = set()

    def checkout_in(self, project: str) -> str | None:
        """Its checkout, if it named that or is in one of this project."""
        return self.checkout if self.is_named or project in self.owned_paths else None

    def chosen_in(self, project: str) -> str | None:
        """The same, unless that is merely the main checkout, which overseers also work from."""
        return self.checkout_in(project) if self.is_named or self.is_worktree else None


class Needs(Struct, frozen=True, kw_only=True):
    """All that decides which facts are gathered."""

    project: str
    commands: tuple[str, ...]
    # What is to be recorded as evidence.
    findings: tuple[wire.Finding, ...] = ()
    # The commands whose latest call is to be cited as well, if it proves anything.
    to_try: tuple[str, ...] = ()
    # Where the todo was last worked on.
    checkout: str | None = None
    evidence: tuple[wire.Evidence, ...] = ()
    has_sign_offs: bool = False
    # What tells the todo's changes from others.
    goal_id: str = ""
    todo_id: str = ""
    starts: Starts | None = None
    write_scopes: tuple[str, ...] = ()


class Facts(Struct, kw_only=True):
    # Where the work turned out to be done, since a cited session may have moved.
    checkout: str
    commit: str | None = None
    # The digest of its files, or why there is none. Outside git there is neither.
    digest: str | None = None
    problem: str | None = None
    # What is to be recorded as evidence, and for each its proof; None where it cites no call.
    findings: list[wire.Finding] = []
    proofs: list[Proof | None] = []
    warnings: list[Diagnostic] = []
    # By a command whose latest call was tried and proves nothing: the fields of that refusal.
    rejected: dict[str, dict[str, Any]] = {}
    # Each command that has failed since a proof of it, with that proof.
    failed_since: set[tuple[str, Proof]] = set()
    # What the todo has changed, if that is known.
    work: Work | None = None
    # Whether it is known to have changed nothing; if it was reopened, nothing more.
    is_unchanged: bool = False


# Gives the facts, or else has them gathered and the rule or the view started again.
FactsFor = Callable[[Needs], Facts]


def needs_of(goal: GoalTx, todo: StoredTodo, findings: Sequence[wire.Finding] = ()) -> Needs:
    is_under_way = todo.has_starts and todo.status != "done"
    return Needs(
        project=goal.stored.project,
        commands=todo.commands,
        findings=tuple(findings),
        checkout=todo.checkout,
        evidence=(*goal.records(wire.Evidence, about=todo.todo_id), *todo.offered_evidence),
        has_sign_offs=bool(todo.sign_offs),
        goal_id=goal.id,
        todo_id=todo.todo_id,
        starts=goal.find(Starts, todo.todo_id) if is_under_way else None,
        write_scopes=todo.judged_scopes,
    )


def check_all(
    goal: GoalTx,
    todo: StoredTodo,
    facts: Facts,
    fresh_s: int = wire.DEFAULT_FRESH_S,
    commit: str | None = None,
) -> list[wire.EvidenceCheck]:
    """Judge each piece of a todo's evidence, oldest first, by the files or else by `commit`."""
    recorded = goal.records(wire.Evidence, about=todo.todo_id)
    recorded += todo.offered_evidence
    superseded_by = {evidence.supersedes: evidence.evidence_id for evidence in recorded}
    checks = []
    for evidence in recorded:
        reasons = _moved(evidence, commit) if commit else _changed(evidence, facts)
        reasons += _lapsed(goal, todo, evidence)
        seen = goal.records(wire.Observation, evidence.evidence_id, limit=1, newest_first=True)
        latest = seen[0] if seen else None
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


def unmet_commands(
    todo: StoredTodo, checks: list[wire.EvidenceCheck], facts: Facts, new_ids: Collection[str] = ()
) -> dict[str, bool]:
    """The commands that no evidence proves any longer, and whether each passed but failed since.

    `new_ids` are of the evidence that comes with this request. Finished work stays finished.
    """
    if todo.status == "done":
        return {}
    counted = [check.evidence for check in checks if _counts(check, new_ids)]
    unmet = {}
    for command in todo.commands:
        passes = [each.proof for each in counted if each.proof and each.proof.proves(command)]
        if all((command, proof) in facts.failed_since for proof in passes):
            unmet[command] = bool(passes)
    return unmet


def unmet_sign_offs(todo: StoredTodo, facts: Facts) -> list[str]:
    """The statements that nobody has signed off, or that were signed off for other files."""
    if todo.status == "done":
        return []
    unmet = []
    for statement, signer in todo.sign_offs.items():
        signed_for = todo.signed_content.get(statement)
        if not signer or (signed_for and signed_for != facts.digest):
            unmet.append(statement)
    return unmet


def is_same_commit(one: str, other: str) -> bool:
    """Whether two hashes name one commit, though either may be abbreviated."""
    return one.lower().startswith(other.lower()) or other.lower().startswith(one.lower())


def _counts(check: wire.EvidenceCheck, new_ids: Collection[str]) -> bool:
    if check.superseded_by or (check.observation and not check.observation.confirms):
        return False
    if check.applies is None:
        # The checkout cannot be read, so only what comes with this very request can be trusted.
        return check.evidence.evidence_id in new_ids
    return check.applies


def _changed(evidence: wire.Evidence, facts: Facts) -> list[wire.Reason]:
    if evidence.commit and not evidence.content:
        return _moved(evidence, facts.commit) if facts.commit else ["commit_unknown"]
    if evidence.content == facts.digest and not facts.problem:
        return []  # The same files; or outside git, both then and now.
    if not (evidence.content and facts.digest):
        return ["unchecked"]
    return [*(_moved(evidence, facts.commit) if facts.commit else []), "content_changed"]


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
