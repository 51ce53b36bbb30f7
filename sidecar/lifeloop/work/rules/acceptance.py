"""Recording evidence and sign-offs, and completing a todo. Both are for the files as they are."""

from msgspec.structs import replace

from lifeloop.work.rules import applying, effects, leases
from lifeloop.work.rules.dependencies import require_unblocked
from lifeloop.work.rules.facts import Facts, Files
from lifeloop.work.rules.members import check_operator
from lifeloop.work.rules.replies import save_and_reply
from lifeloop.work.rules.states import set_status
from lifeloop.work.rules.todos import require_editable
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.schema import StoredTodo
from lifeloop_protocol.errors import CriteriaUnmet, InvalidParams, NotFound, check_limit, printable
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.work import acceptance as wire
from lifeloop_protocol.work.goals import Agent
from lifeloop_protocol.work.todos import SignOff, TodoWritten

MAX_QUOTED_CHARS = 200


def add_evidence(goal: GoalTx, request: wire.AddEvidence, facts: Facts) -> TodoWritten:
    todo = leases.held_todo(goal, request)
    if not request.evidence:
        raise InvalidParams("Give some evidence", field="evidence")
    todo.checkout = facts.worked_in(goal, todo)
    evidence_ids, warnings = _record_evidence(goal, todo, todo.checkout, request, facts)
    return replace(save_and_reply(goal, todo, evidence_ids), warnings=warnings)


def complete(goal: GoalTx, request: wire.Complete, facts: Facts) -> TodoWritten:
    """Record the request's evidence, and finish the todo if all its criteria are then met."""
    todo = leases.held_todo(goal, request)
    effects.require_none_in_doubt(goal, todo)
    todo.checkout = facts.worked_in(goal, todo)
    evidence_ids, warnings = _record_evidence(goal, todo, todo.checkout, request, facts)
    require_unblocked(goal, todo)
    checks = applying.check_all(goal, todo, facts, todo.checkout) if todo.commands else []
    commands = applying.unmet_commands(todo, checks, evidence_ids)
    sign_offs = applying.unmet_sign_offs(todo, facts, todo.checkout)
    if commands or sign_offs:
        raise _criteria_unmet(todo, commands, sign_offs, checks, warnings)
    if todo.commands and not warnings:
        warnings = _unchecked(todo.checkout, facts.files(todo.checkout))
    set_status(goal, todo, "done")
    todo.finished_by = request.agent_id
    todo.finished_commit = facts.tip(todo.checkout).commit
    return replace(save_and_reply(goal, todo, evidence_ids), warnings=warnings)


def sign_off(goal: GoalTx, request: SignOff, facts: Facts) -> TodoWritten:
    """Record an operator's word on one statement, which need not be named if it is the only one."""
    check_operator(goal, request.operator_id)
    todo = goal.todo_to_change(request.todo_id)
    require_editable(todo)
    chosen = [statement for statement in todo.sign_offs if request.statement in (None, statement)]
    if len(chosen) != 1:
        raise NotFound(f"Give one of its statements: {list(todo.sign_offs)}", field="statement")
    checkout = facts.worked_in(goal, todo)
    files = facts.files(checkout)
    todo.sign_offs[chosen[0]] = request.operator_id
    todo.signed_content[chosen[0]] = files.digest
    return replace(save_and_reply(goal, todo), warnings=_unchecked(checkout, files))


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


def _record_evidence(
    goal: GoalTx, todo: StoredTodo, checkout: str, request: wire.WithEvidence, facts: Facts
) -> tuple[list[str], list[Diagnostic]]:
    """Store each of the request's findings as evidence. Gives the new ids, and any warnings."""
    if not request.evidence:
        return [], []
    cited = facts.cited(checkout, todo.commands)
    todo.checkout = cited.checkout
    files, tip = facts.files(cited.checkout), facts.tip(cited.checkout)
    earlier = {each.evidence_id for each in goal.records(wire.Evidence, about=todo.todo_id)}
    count = len(earlier) + len(request.evidence)
    check_limit("max_evidence_per_todo", count, wire.MAX_EVIDENCE_PER_TODO, "The todo's evidence")
    evidence_ids: list[str] = []
    for finding, proof in zip(request.evidence, cited.proofs, strict=True):
        if finding.supersedes and finding.supersedes not in earlier:
            raise NotFound(f"{todo.todo_id} has no {finding.supersedes}", field="supersedes")
        # What was seen at another commit says nothing of these files.
        is_of_here = not finding.commit or applying.is_same_commit(
            finding.commit, tip.commit or "?"
        )
        evidence = wire.Evidence(
            evidence_id=f"evidence_{goal.revision}_{len(evidence_ids) + 1}",
            todo_id=todo.todo_id,
            producer_id=request.agent_id,
            revision=goal.revision,
            recorded_at_epoch_s=goal.now,
            project=cited.checkout,
            commit=finding.commit.lower() if finding.commit else tip.commit,
            content=files.digest if is_of_here else None,
            expires_at_epoch_s=goal.now + finding.ttl_s if finding.ttl_s else None,
            summary=finding.summary,
            proof=proof,
            supersedes=finding.supersedes,
        )
        goal.put(evidence, evidence.evidence_id, about=todo.todo_id)
        evidence_ids.append(evidence.evidence_id)
    return evidence_ids, cited.warnings or _unchecked(cited.checkout, files)


def _unchecked(checkout: str, files: Files) -> list[Diagnostic]:
    if files.digest:
        return []
    message = f"Changes to the files are unchecked: {files.problem or f'{checkout} is not in git'}"
    return [Diagnostic(warning="unchecked", message=printable(message))]


def _criteria_unmet(
    todo: StoredTodo,
    commands: list[str],
    sign_offs: list[str],
    checks: list[wire.EvidenceCheck],
    warnings: list[Diagnostic],
) -> CriteriaUnmet:
    """Says what is wanted, what ran, why that does not count, and what to run."""
    sentences = [f"{todo.todo_id} still needs: {'; '.join(commands + sign_offs)}"]
    if any(todo.sign_offs[statement] for statement in sign_offs):
        sentences.append(f"The files in {todo.checkout} are not those that were signed off")
    if commands:
        sentences.append(f"Run `{' && '.join(commands)}` in {todo.checkout}, and cite it")
        sentences += (each.message for each in warnings if each.warning == "wrong_command")
    ran = []
    for check in reversed(checks):
        proof = check.evidence.proof
        if commands and proof and proof.command:
            ran.append(proof.command[:MAX_QUOTED_CHARS])
            lapsed = (
                f", which no longer counts ({', '.join(check.reasons)})" if check.reasons else ""
            )
            sentences.append(f"What ran: `{ran[-1]}`{lapsed}")
    return CriteriaUnmet(". ".join(sentences), commands=commands, sign_offs=sign_offs, ran=ran)
