"""Recording evidence and sign-offs, and completing a todo. Both are for the files as they are.

Each rule has a `needs_to_` function, which makes its first checks, and always runs before it.
"""

import json
import shlex
from collections.abc import Collection

from msgspec.structs import replace

from lifeloop.shell.lines import under_lifeloop_run
from lifeloop.work.rules import applying, effects, leases
from lifeloop.work.rules.applying import Facts, Needs, needs_of
from lifeloop.work.rules.dependencies import require_unblocked
from lifeloop.work.rules.members import check_operator
from lifeloop.work.rules.states import save_and_reply, set_status
from lifeloop.work.rules.todos import require_editable
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.stored import StoredTodo
from lifeloop_protocol.errors import CriteriaUnmet, InvalidParams, NotFound, check_limit, printable
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.work import acceptance as wire
from lifeloop_protocol.work.todos import SignOff, TodoWritten

MAX_QUOTED_CHARS = 200


def needs_to_add_evidence(goal: GoalTx, request: wire.AddEvidence) -> Needs:
    todo = leases.held_todo(goal, request)
    if not request.evidence:
        raise InvalidParams("Give some evidence", field="evidence")
    return needs_of(goal, todo)


def add_evidence(goal: GoalTx, request: wire.AddEvidence, facts: Facts) -> TodoWritten:
    todo = goal.todo(request.todo_id)
    todo.checkout = facts.checkout
    evidence_ids, warnings = _record_evidence(goal, todo, request, facts)
    # Without commands, evidence does not say that the work is finished.
    could_be_offered = todo.commands and applying.unmet_sign_offs(todo, facts)
    if could_be_offered and _commands_are_met(goal, todo, facts):
        _offer(todo, request.agent_id)
    return replace(save_and_reply(goal, todo, evidence_ids), warnings=warnings)


def needs_to_complete(goal: GoalTx, request: wire.Complete) -> Needs:
    todo = leases.held_todo(goal, request)
    effects.require_none_in_doubt(goal, todo)
    return needs_of(goal, todo)


def complete(goal: GoalTx, request: wire.Complete, facts: Facts) -> TodoWritten:
    """Record the request's evidence, and finish the todo if all its criteria are then met."""
    todo = goal.todo(request.todo_id)
    todo.stop_awaiting_sign_off()  # An earlier offer's evidence does not count here.
    todo.checkout = facts.checkout
    evidence_ids, warnings = _record_evidence(goal, todo, request, facts)
    require_unblocked(goal, todo)
    checks = applying.check_all(goal, todo, facts) if todo.commands else []
    commands = applying.unmet_commands(todo, checks, facts, evidence_ids)
    sign_offs = applying.unmet_sign_offs(todo, facts)
    if commands.every:
        raise _criteria_unmet(todo, commands, sign_offs, checks, warnings)
    if sign_offs:
        refusal = _criteria_unmet(todo, commands, sign_offs, checks, warnings)
        raise Offered(goal, todo, request.agent_id, evidence_ids, refusal)
    if todo.commands and not warnings:
        warnings = _unchecked(facts)
    _finish(goal, todo, request.agent_id, facts)
    return replace(save_and_reply(goal, todo, evidence_ids), warnings=warnings)


def _finish(goal: GoalTx, todo: StoredTodo, agent_id: str | None, facts: Facts) -> None:
    set_status(goal, todo, "done")
    todo.finished_by = agent_id
    todo.finished_commit = facts.commit


def _commands_are_met(goal: GoalTx, todo: StoredTodo, facts: Facts) -> bool:
    checks = applying.check_all(goal, todo, facts) if todo.commands else []
    return not applying.unmet_commands(todo, checks, facts).every


def needs_to_sign_off(goal: GoalTx, request: SignOff) -> Needs:
    check_operator(goal, request.operator_id)
    todo = goal.todo_to_change(request.todo_id)
    require_editable(todo)
    return needs_of(goal, todo)


def sign_off(goal: GoalTx, request: SignOff, facts: Facts) -> TodoWritten:
    """Record an operator's word on one statement, which need not be named if it is the only one."""
    todo = goal.todo(request.todo_id)
    chosen = [statement for statement in todo.sign_offs if request.statement in (None, statement)]
    if len(chosen) != 1:
        raise NotFound(f"Give one of its statements: {list(todo.sign_offs)}", field="statement")
    todo.sign_offs[chosen[0]] = request.operator_id
    todo.signed_content[chosen[0]] = facts.digest
    evidence_ids, warnings = [], _unchecked(facts)
    if todo.awaits_sign_off and not applying.unmet_sign_offs(todo, facts):
        # An agent that still holds the todo completes it itself.
        if request.complete and not todo.live_lease(goal.now):
            evidence_ids = _record_offered_evidence(goal, todo)
            warnings += _finish_offered(goal, todo, facts)
        todo.stop_awaiting_sign_off()
    return replace(save_and_reply(goal, todo, evidence_ids), warnings=warnings)


def _finish_offered(goal: GoalTx, todo: StoredTodo, facts: Facts) -> list[Diagnostic]:
    """Complete a signed-off todo for the agent that has left it, or say why an agent must."""
    if todo.status != "open":
        obstacle = f"it is {todo.status}"
    elif todo.waiting:
        obstacle = "it waits for another todo or a gate"
    elif effects.in_doubt_on(goal, todo.todo_id):
        obstacle = "an effect is in doubt"
    elif not _commands_are_met(goal, todo, facts):
        obstacle = "its commands must pass again"
    else:
        _finish(goal, todo, todo.offered_by, facts)
        return []
    message = f"{todo.todo_id} is signed off, but goes back to the agents: {obstacle}"
    return [Diagnostic(warning="not_completed", message=message)]


class Offered(Exception):
    """Rolls back a completion that lacks only sign-offs. The handler notes it, then refuses.

    A refusal makes no revision. So the offer is noted beside the revisions, as the end of a lease
    is, and its evidence is recorded only if a sign-off accepts it.
    """

    def __init__(
        self,
        goal: GoalTx,
        todo: StoredTodo,
        agent_id: str,
        evidence_ids: Collection[str],
        refusal: CriteriaUnmet,
    ) -> None:
        self.goal_id = goal.id
        self.refusal = refusal
        self._todo = todo
        _offer(todo, agent_id)
        # The revision that this evidence was stamped with will never exist.
        todo.offered_evidence = tuple(
            replace(
                goal.get(wire.Evidence, evidence_id),
                evidence_id=f"offered_{place}",
                revision=goal.revision - 1,
            )
            for place, evidence_id in enumerate(evidence_ids, 1)
        )

    def note(self, goal: GoalTx) -> None:
        """Save the offer, unless the todo has changed since the refusal."""
        present = goal.todo(self._todo.todo_id)
        if present.revision == self._todo.revision and present.lease == self._todo.lease:
            goal.save_todo(self._todo, changed=False)


def _offer(todo: StoredTodo, agent_id: str) -> None:
    """Keep other agents from the todo while a person decides. The caller saves it."""
    todo.awaits_sign_off = True
    todo.offered_by = agent_id


def _record_offered_evidence(goal: GoalTx, todo: StoredTodo) -> list[str]:
    """Turn the evidence of an offer into the todo's own. Gives its new ids."""
    evidence_ids = []
    for place, evidence in enumerate(todo.offered_evidence, 1):
        evidence_id = f"evidence_{goal.revision}_{place}"
        goal.put(replace(evidence, evidence_id=evidence_id), evidence_id, about=todo.todo_id)
        evidence_ids.append(evidence_id)
    todo.offered_evidence = ()
    return evidence_ids


def _record_evidence(
    goal: GoalTx, todo: StoredTodo, request: wire.WithEvidence, facts: Facts
) -> tuple[list[str], list[Diagnostic]]:
    """Store each of the request's findings as evidence. Gives the new ids, and any warnings."""
    if not request.evidence:
        return [], []
    earlier = {each.evidence_id for each in goal.records(wire.Evidence, about=todo.todo_id)}
    count = len(earlier) + len(request.evidence)
    check_limit("max_evidence_per_todo", count, wire.MAX_EVIDENCE_PER_TODO, "The todo's evidence")
    evidence_ids: list[str] = []
    for finding, proof in zip(request.evidence, facts.proofs, strict=True):
        if finding.supersedes and finding.supersedes not in earlier:
            raise NotFound(f"{todo.todo_id} has no {finding.supersedes}", field="supersedes")
        # What was seen at another commit says nothing of these files.
        is_of_here = not finding.commit or applying.is_same_commit(
            finding.commit, facts.commit or "?"
        )
        evidence = wire.Evidence(
            evidence_id=f"evidence_{goal.revision}_{len(evidence_ids) + 1}",
            todo_id=todo.todo_id,
            producer_id=request.agent_id,
            revision=goal.revision,
            recorded_at_epoch_s=goal.now,
            project=facts.checkout,
            commit=finding.commit.lower() if finding.commit else facts.commit,
            content=facts.digest if is_of_here else None,
            expires_at_epoch_s=goal.now + finding.ttl_s if finding.ttl_s else None,
            summary=finding.summary,
            proof=proof,
            supersedes=finding.supersedes,
        )
        goal.put(evidence, evidence.evidence_id, about=todo.todo_id)
        evidence_ids.append(evidence.evidence_id)
    has_doubts = any(each.warning != "secret_blanked" for each in facts.warnings)
    return evidence_ids, facts.warnings + ([] if has_doubts else _unchecked(facts))


def _unchecked(facts: Facts) -> list[Diagnostic]:
    if facts.digest:
        return []
    message = (
        f"Changes to the files are unchecked: {facts.problem or f'{facts.checkout} is not in git'}"
    )
    return [Diagnostic(warning="unchecked", message=printable(message))]


def _how_to_prove(commands: list[str], checkout: str | None) -> str:
    """What to run and how to cite it, for an agent with tools and for someone at a shell."""
    runs = " && ".join(map(under_lifeloop_run, commands))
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
