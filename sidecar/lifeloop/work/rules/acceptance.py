"""Evidence, and completion. Evidence meets a criterion only while it still applies."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import asdict

from lifeloop.core.binding import Route
from lifeloop.core.context import Context
from lifeloop.work.access import locate as authority
from lifeloop.work.access.commit import commit
from lifeloop.work.handlers.goals import project_of
from lifeloop.work.rules import leases, todos
from lifeloop.work.rules.dependencies import require_unblocked
from lifeloop.work.store.goal_tx import Goal
from lifeloop.work.store.schema import StoredTodo
from lifeloop_protocol.errors import CriteriaUnmet, InvalidParams, NotFound, Refusal, check_limit
from lifeloop_protocol.evidence import Proof
from lifeloop_protocol.method import Method
from lifeloop_protocol.work import acceptance as wire
from lifeloop_protocol.work.goals import Agent
from lifeloop_protocol.work.todos import TodoWritten

W = TypeVar("W", bound=wire.WithEvidence)


class _Gathered(Struct):
    project: str = ""
    commit: str | None = None
    proofs: list[Proof | None] = []
    # Raised only if there is no receipt: a retry must succeed even after the log has gone.
    refusal: Refusal | None = None


def _gather(context: Context, request: wire.WithEvidence) -> _Gathered:
    """Before the transaction, since a log may be large."""
    if not request.evidence:
        return _Gathered()
    from lifeloop.project.git import head_commit
    from lifeloop.work.handlers.evidence import proofs_for

    try:
        with authority.registered(context, request.goal_id) as goal:
            project = project_of(request.project) if request.project else goal.head.project
        return _Gathered(
            project, head_commit(project), proofs_for(context, project, request.evidence)
        )
    except Refusal as refusal:
        return _Gathered(refusal=refusal)


def evidence_route(
    method: Method[W, TodoWritten], then: Callable[[Goal, StoredTodo, W], None]
) -> Route[W, TodoWritten]:
    def handler(context: Context, request: W) -> TodoWritten:
        gathered = _gather(context, request)

        def rule(goal: Goal, request: W) -> TodoWritten:
            todo, _ = leases.holding(goal, request)
            ids = _record(goal, request, gathered) if request.evidence else []
            then(goal, todo, request)
            return leases.saved(goal, todo, ids)

        return commit(context, method, request, rule)

    return Route(method, handler, authority.subject)


def _record(goal: Goal, request: wire.WithEvidence, gathered: _Gathered) -> list[str]:
    if gathered.refusal:
        raise gathered.refusal
    earlier = {each.evidence_id for each in goal.records(wire.Evidence, request.todo_id)}
    count = len(earlier) + len(request.evidence)
    check_limit("max_evidence_per_todo", count, wire.MAX_EVIDENCE_PER_TODO, "The todo's evidence")
    ids: list[str] = []
    for finding, proof in zip(request.evidence, gathered.proofs, strict=True):
        if finding.supersedes and finding.supersedes not in earlier:
            raise NotFound(f"{request.todo_id} has no {finding.supersedes}", field="supersedes")
        ids.append(f"evidence_{goal.revision}_{len(ids) + 1}")
        evidence = wire.Evidence(
            evidence_id=ids[-1],
            todo_id=request.todo_id,
            producer_id=request.agent_id,
            revision=goal.revision,
            recorded_at_epoch_s=goal.now,
            project=gathered.project,
            commit=finding.commit.lower() if finding.commit else gathered.commit,
            expires_at_epoch_s=finding.ttl_s and goal.now + finding.ttl_s,
            summary=finding.summary,
            proof=proof,
            supersedes=finding.supersedes,
        )
        goal.put(evidence, evidence.evidence_id, request.todo_id)
    return ids


def only_record(goal: Goal, todo: StoredTodo, request: wire.AddEvidence) -> None:
    if not request.evidence:
        raise InvalidParams("Give some evidence", field="evidence")


def complete(goal: Goal, todo: StoredTodo, request: wire.Complete) -> None:
    require_unblocked(goal, todo)
    commands = []
    if todo.commands:
        project = request.project and project_of(request.project)
        commands = unmet_commands(goal, todo, check_all(goal, todo, project=project))
    sign_offs = [statement for statement, signer in todo.sign_offs.items() if not signer]
    if commands or sign_offs:
        reason = f"{todo.todo_id} still needs: {'; '.join(commands + sign_offs)}"
        raise CriteriaUnmet(reason, commands=commands, sign_offs=sign_offs)
    todo.status, todo.finished_by, todo.lease = "done", request.agent_id, None
    goal.unblock_dependents(todo.todo_id)


def unmet_commands(goal: Goal, todo: StoredTodo, checks: list[wire.EvidenceCheck]) -> list[str]:
    met = set()
    for check in checks:
        # If the checkout cannot be read, only what comes with this very request can be trusted.
        applies = check.applies or (
            check.applies is None and check.evidence.revision == goal.revision
        )
        if applies and check.evidence.proof and not (check.superseded_by or _is_refuted(check)):
            met.add(check.evidence.proof.command)
    return [command for command in todo.commands if command not in met]


def _is_refuted(check: wire.EvidenceCheck) -> bool:
    return check.observation is not None and not check.observation.confirms


def check_all(
    goal: Goal,
    todo: StoredTodo,
    commit: str | None = None,
    fresh_s: int = wire.DEFAULT_FRESH_S,
    project: str | None = None,
) -> list[wire.EvidenceCheck]:
    from lifeloop.project.git import head_commit

    head_of = cache(head_commit)
    records = goal.records(wire.Evidence, todo.todo_id)
    superseded_by = {each.supersedes: each.evidence_id for each in records}
    checks = []
    for evidence in records:
        head = evidence.commit and (commit or head_of(project or evidence.project))
        reasons = _reasons(goal, todo, evidence, head)
        latest = goal.records(wire.Observation, evidence.evidence_id, limit=1, newest_first=True)
        checks.append(
            wire.EvidenceCheck(
                evidence=evidence,
                superseded_by=superseded_by.get(evidence.evidence_id),
                applies=None if reasons == ["commit_unknown"] else not reasons,
                reasons=reasons,
                freshly_observed=any(
                    goal.now - each.observed_at_epoch_s <= fresh_s for each in latest
                ),
                observation=latest[0] if latest else None,
            )
        )
    return checks


def _reasons(goal: Goal, todo: StoredTodo, evidence: wire.Evidence, head: str | None) -> list[Any]:
    then, now = evidence.commit or "", (head or "").lower()
    found = {
        "commit_moved": not (then.startswith(now) or now.startswith(then)),
        "commit_unknown": then and not now,
        "todo_reworded": todo.reworded_revision > evidence.revision,
        "goal_redirected": goal.head.redirected_revision > evidence.revision,
        "window_passed": evidence.expires_at_epoch_s and goal.now >= evidence.expires_at_epoch_s,
    }
    return [reason for reason, holds in found.items() if holds]


def check_evidence(goal: Goal, request: wire.CheckEvidence) -> wire.EvidenceCheck:
    evidence = goal.get(wire.Evidence, request.evidence_id)
    checks = check_all(goal, goal.todo(evidence.todo_id), request.commit, request.fresh_s)
    return next(each for each in checks if each.evidence == evidence)


def observe(goal: Goal, request: wire.Observe) -> wire.EvidenceWritten:
    goal.get(Agent, request.agent_id)
    goal.concerned(goal.get(wire.Evidence, request.evidence_id).todo_id)
    observation = wire.Observation(
        agent_id=request.agent_id,
        summary=request.summary,
        confirms=request.confirms,
        observed_at_epoch_s=goal.now,
    )
    goal.put(observation, str(goal.revision), request.evidence_id)
    return wire.EvidenceWritten(evidence_id=request.evidence_id, revision=goal.revision)


def get_todo(goal: Goal, request: wire.GetTodo) -> wire.TodoDetail:
    todo = todos.shown(goal, goal.todo(request.todo_id))
    return wire.TodoDetail(**asdict(todo), evidence=goal.records(wire.Evidence, todo.todo_id))
