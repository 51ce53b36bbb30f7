"""Recording evidence and sign-offs, and completing a todo. Both are for the files as they are."""

import json
import shlex

from msgspec.structs import replace

from lifeloop.work.rules import applying, effects, leases, offers
from lifeloop.work.rules.dependencies import require_unblocked
from lifeloop.work.rules.facts import Facts, Files, Tip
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
    # Without commands, evidence does not say that the work is finished.
    could_be_offered = todo.commands and applying.unmet_sign_offs(todo, facts, todo.checkout)
    if could_be_offered and _commands_are_met(goal, todo, facts, todo.checkout):
        offers.offer(todo, request.agent_id)
    return replace(save_and_reply(goal, todo, evidence_ids), warnings=warnings)


def complete(goal: GoalTx, request: wire.Complete, facts: Facts) -> TodoWritten:
    """Record the request's evidence, and finish the todo if all its criteria are then met."""
    todo = leases.held_todo(goal, request)
    effects.require_none_in_doubt(goal, todo)
    todo.stop_awaiting_sign_off()  # An earlier offer's evidence does not count here.
    todo.checkout = facts.worked_in(goal, todo)
    evidence_ids, warnings = _record_evidence(goal, todo, todo.checkout, request, facts)
    require_unblocked(goal, todo)
    checks = applying.check_all(goal, todo, facts, todo.checkout) if todo.commands else []
    commands = applying.unmet_commands(todo, checks, facts, todo.checkout, evidence_ids)
    sign_offs = applying.unmet_sign_offs(todo, facts, todo.checkout)
    if commands.every:
        raise _criteria_unmet(todo, commands, sign_offs, checks, warnings)
    if sign_offs:
        refusal = _criteria_unmet(todo, commands, sign_offs, checks, warnings)
        raise offers.Offered(goal, todo, request.agent_id, evidence_ids, refusal)
    if todo.commands and not warnings:
        warnings = _unchecked(todo.checkout, facts.files(todo.checkout))
    _finish(goal, todo, request.agent_id, facts.tip(todo.checkout))
    return replace(save_and_reply(goal, todo, evidence_ids), warnings=warnings)


def _finish(goal: GoalTx, todo: StoredTodo, agent_id: str | None, tip: Tip) -> None:
    set_status(goal, todo, "done")
    todo.finished_by = agent_id
    todo.finished_commit = tip.commit


def _commands_are_met(goal: GoalTx, todo: StoredTodo, facts: Facts, checkout: str) -> bool:
    checks = applying.check_all(goal, todo, facts, checkout) if todo.commands else []
    return not applying.unmet_commands(todo, checks, facts, checkout).every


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
    evidence_ids, warnings = [], _unchecked(checkout, files)
    if todo.awaits_sign_off and not applying.unmet_sign_offs(todo, facts, checkout):
        # An agent that still holds the todo completes it itself.
        if request.complete and not todo.live_lease(goal.now):
            evidence_ids = offers.record_offered_evidence(goal, todo)
            warnings += _finish_offered(goal, todo, facts, checkout)
        todo.stop_awaiting_sign_off()
    return replace(save_and_reply(goal, todo, evidence_ids), warnings=warnings)


def _finish_offered(
    goal: GoalTx, todo: StoredTodo, facts: Facts, checkout: str
) -> list[Diagnostic]:
    """Complete a signed-off todo for the agent that has left it, or say why an agent must."""
    if todo.status != "open":
        obstacle = f"it is {todo.status}"
    elif todo.waiting:
        obstacle = "it waits for another todo or a gate"
    elif effects.in_doubt_on(goal, todo.todo_id):
        obstacle = "an effect is in doubt"
    elif not _commands_are_met(goal, todo, facts, checkout):
        obstacle = "its commands must pass again"
    else:
        _finish(goal, todo, todo.offered_by, facts.tip(checkout))
        return []
    message = f"{todo.todo_id} is signed off, but goes back to the agents: {obstacle}"
    return [Diagnostic(warning="not_completed", message=message)]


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


def _recorded(command: str) -> str:
    """The command under `lifeloop run`, which starts no shell: all but plain words get one."""
    is_plain = shlex.join(command.split()) == command and "=" not in command.partition(" ")[0]
    return f"lifeloop run -- {command if is_plain else shlex.join(['bash', '-c', command])}"


def _how_to_prove(commands: list[str], checkout: str | None) -> str:
    """What to run and how to cite it, for an agent with tools and for someone at a shell."""
    runs = " && ".join(map(_recorded, commands))
    if len(commands) == 1:
        flags = ["--match", commands[0]]
    else:
        findings = [json.dumps({"match": command}) for command in commands]
        flags = [word for finding in findings for word in ("--evidence", finding)]
    return (
        f"Run `{' && '.join(commands)}` in {checkout}, then cite it."
        f" From a shell: run `{runs}`, then complete with `{shlex.join(flags)}`."
        " With an agent's tools: run it as usual, then call todo_complete with your session_id"
    )


def _criteria_unmet(
    todo: StoredTodo,
    unmet: applying.UnmetCommands,
    sign_offs: list[str],
    checks: list[wire.EvidenceCheck],
    warnings: list[Diagnostic],
) -> CriteriaUnmet:
    """Says what is wanted, what ran, why that does not count, and what to run."""
    commands = unmet.every
    sentences = [f"{todo.todo_id} still needs: {'; '.join(commands + sign_offs)}"]
    if any(todo.sign_offs[statement] for statement in sign_offs):
        sentences.append(f"The files in {todo.checkout} are not those that were signed off")
    sentences += (f"`{command}` passed, but has failed since" for command in unmet.failed_since)
    if not commands:
        sentences.append(
            "It now waits for a person. If you release it, their sign-off completes it"
        )
    else:
        sentences.append(_how_to_prove(commands, todo.checkout))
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
