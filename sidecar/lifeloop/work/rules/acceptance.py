"""Recording evidence and sign-offs, and completing a todo. Both are for the files as they are."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import asdict, replace

from lifeloop.shell.lines import under_lifeloop_run
from lifeloop.work.rules import applying, effects, leases
from lifeloop.work.rules.applying import Facts, FactsFor, needs_of
from lifeloop.work.rules.dependencies import require_unblocked
from lifeloop.work.rules.members import check_operator
from lifeloop.work.rules.states import save_and_reply, set_status
from lifeloop.work.rules.todos import require_editable
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.stored import StoredTodo
from lifeloop_protocol.errors import (
    CriteriaUnmet,
    InvalidParams,
    NoChange,
    NotFound,
    Refusal,
    Reworded,
    check_limit,
    printable,
)
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.work import acceptance as wire
from lifeloop_protocol.work.todos import Changes, Completed, SignOff, TodoWritten

MAX_QUOTED_CHARS = 200
# The board reads every todo, so a todo names few files. Its `Work` has the rest.
_MAX_FILES_ON_A_TODO = 5


class NotedRefusal(Exception):
    """Rolls back a completion, and has the handler note what it brought to light, then refuse.

    A refusal makes no revision. So the note is kept beside the revisions, as a lease's end is.
    """

    def __init__(self, goal: GoalTx, todo: StoredTodo, refusal: Refusal) -> None:
        self.goal_id = goal.id
        self.refusal = refusal
        self._todo = todo

    def note(self, goal: GoalTx) -> None:
        """Save the todo, unless it has changed since the refusal."""
        present = goal.todo(self._todo.todo_id)
        if present.revision == self._todo.revision and present.lease:
            # A hook may have renewed the lease meanwhile. Its holder now knows the todo's words.
            present.lease.told_revision = present.reworded_revision
            self._todo.lease, self._todo.waiting = present.lease, present.waiting
            goal.save_todo(self._todo, changed=False)


def add_evidence(goal: GoalTx, request: wire.AddEvidence, facts_for: FactsFor) -> TodoWritten:
    todo, findings = leases.held_todo(goal, request), request.evidence
    if not (findings and all(each.summary or each.cites_a_call for each in findings)):
        raise InvalidParams("Give a summary, tool_use_id or match", field="evidence")
    facts = facts_for(needs_of(goal, todo, findings))
    evidence_ids, warnings = _record_evidence(goal, todo, request.agent_id, facts)
    # Without commands, evidence does not say that the work is finished.
    could_be_offered = todo.commands and applying.unmet_sign_offs(todo, facts)
    if could_be_offered and _commands_are_met(goal, todo, facts):
        _note_changes(todo, facts, None)
        _offer(todo, request.agent_id)
    return save_and_reply(goal, todo, warnings, evidence_ids)


def complete(goal: GoalTx, request: wire.Complete, facts_for: FactsFor) -> Completed:
    """Record the request's evidence, and finish the todo if all its criteria are then met."""
    todo = leases.held_todo(goal, request)
    effects.require_none_in_doubt(goal, todo)
    lease = todo.lease
    if todo.commands and lease and todo.reworded_revision > max(lease.fence, lease.told_revision):
        reason = f"{todo.todo_id} was reworded since you claimed it. It now says: {todo.text}"
        raise NotedRefusal(goal, todo, Reworded(reason, text=todo.text))
    todo.stop_awaiting_sign_off()  # An earlier offer's evidence does not count here.
    facts = _facts_to_complete(goal, todo, request.evidence, facts_for)
    evidence_ids, warnings = _record_evidence(goal, todo, request.agent_id, facts)
    require_unblocked(goal, todo)
    checks = applying.check_all(goal, todo, facts) if todo.commands else []
    changes = _note_changes(todo, facts, request.no_change_reason)
    if unmet := applying.unmet_commands(todo, checks, facts, evidence_ids):
        raise _criteria_unmet(todo, unmet, checks, facts)
    if todo.commands and facts.is_unchanged and not request.no_change_reason:
        raise NoChange(f"No file in {facts.checkout} has changed since {todo.todo_id} was claimed")
    if applying.unmet_sign_offs(todo, facts):
        _offer(todo, request.agent_id, [goal.get(wire.Evidence, each) for each in evidence_ids])
        raise NotedRefusal(goal, todo, _criteria_unmet(todo, {}, [], facts))
    if todo.commands and not warnings:
        warnings = _unchecked(facts)
    if todo.commands and facts.digest and not changes:
        message = "What it changed is unknown, since git has no note of the files at its claim"
        warnings.append(Diagnostic(warning="changes_unknown", message=message))
    if changes and changes.outside:
        message = f"Changed outside its files: {', '.join(changes.outside[:_MAX_FILES_ON_A_TODO])}"
        warnings.append(Diagnostic(warning="outside_files", message=printable(message)))
    _finish(goal, todo, request.agent_id, facts)
    return Completed(**asdict(save_and_reply(goal, todo, warnings, evidence_ids)), changes=changes)


def _facts_to_complete(
    goal: GoalTx, todo: StoredTodo, findings: Sequence[wire.Finding], facts_for: FactsFor
) -> Facts:
    """If no call is cited, cite the latest of each command that recorded evidence leaves unmet."""
    needs = needs_of(goal, todo, [each for each in findings if each.summary or each.cites_a_call])
    unmet = () if any(each.cites_a_call for each in findings) else todo.commands
    if unmet and any(each.proof for each in needs.evidence):
        facts, replaced = facts_for(needs), {each.supersedes for each in needs.findings}
        checks = applying.check_all(goal, todo, facts)
        standing = [each for each in checks if each.evidence.evidence_id not in replaced]
        unmet = tuple(applying.unmet_commands(todo, standing, facts))
    log = next((each for each in findings if each.session_id or each.transcript), None)
    if log is None:
        return facts_for(replace(needs, to_try=unmet))
    in_log = partial(wire.Finding, session_id=log.session_id, transcript=log.transcript)
    cited = tuple(in_log(match=command) for command in unmet)
    return facts_for(replace(needs, findings=needs.findings + cited))


def _note_changes(todo: StoredTodo, facts: Facts, no_change_reason: str | None) -> Changes | None:
    """Keep the changes in short, and ask for a sign-off if they weaken the todo's own check."""
    if facts.work is None:
        todo.changes = None
        return None
    changes = facts.work.changes
    if facts.is_unchanged:
        changes = replace(changes, no_change_reason=no_change_reason)
    few = slice(_MAX_FILES_ON_A_TODO)
    todo.changes = replace(changes, files=changes.files[few], outside=changes.outside[few])
    statement = f"It {'; '.join(changes.weakened)}" if changes.weakened else None
    if todo.held_for and todo.held_for != statement:
        todo.sign_offs.pop(todo.held_for, None)
    if statement:
        todo.sign_offs.setdefault(statement, None)
    todo.held_for = statement
    return changes


def _finish(goal: GoalTx, todo: StoredTodo, agent_id: str | None, facts: Facts) -> None:
    set_status(goal, todo, "done")
    todo.finished_by = agent_id
    todo.finished_commit = facts.commit
    # Whoever signed that off has seen what it changed.
    todo.accepted_by = todo.sign_offs.get(todo.held_for or "")
    if facts.work:
        goal.put(facts.work, todo.todo_id)


def _commands_are_met(goal: GoalTx, todo: StoredTodo, facts: Facts) -> bool:
    checks = applying.check_all(goal, todo, facts) if todo.commands else []
    return not applying.unmet_commands(todo, checks, facts)


def sign_off(goal: GoalTx, request: SignOff, facts_for: FactsFor) -> TodoWritten:
    """Record an operator's word on one statement, which need not be named if it is the only one."""
    check_operator(goal, request.operator_id)
    todo = goal.todo_to_change(request.todo_id)
    require_editable(todo)
    facts = facts_for(needs_of(goal, todo))
    chosen = [statement for statement in todo.sign_offs if request.statement in (None, statement)]
    if len(chosen) != 1:
        raise NotFound(f"Give one of its statements: {list(todo.sign_offs)}", field="statement")
    todo.sign_offs[chosen[0]] = request.operator_id
    todo.signed_content[chosen[0]] = facts.digest
    evidence_ids, warnings = [], _unchecked(facts)
    if todo.awaits_sign_off and not applying.unmet_sign_offs(todo, facts):
        # An agent that still holds the todo completes it itself.
        lease = todo.live_lease(goal.now)
        if request.complete and (lease is None or lease.session_ended):
            evidence_ids = _record_offered_evidence(goal, todo)
            warnings += _finish_offered(goal, todo, facts)
        todo.stop_awaiting_sign_off()
    return save_and_reply(goal, todo, warnings, evidence_ids)


def _finish_offered(goal: GoalTx, todo: StoredTodo, facts: Facts) -> list[Diagnostic]:
    """Complete a signed-off todo for the agent that has left it, or say why an agent must."""
    _note_changes(todo, facts, todo.changes.no_change_reason if todo.changes else None)
    if todo.status != "open":
        obstacle = f"it is {todo.status}"
    elif todo.waiting:
        obstacle = "it waits for another todo or a gate"
    elif effects.in_doubt_on(goal, todo.todo_id):
        obstacle = "an effect is in doubt"
    elif not _commands_are_met(goal, todo, facts):
        obstacle = "its commands must pass again"
    elif applying.unmet_sign_offs(todo, facts):
        obstacle = "its changes need another sign-off"
    else:
        _finish(goal, todo, todo.offered_by, facts)
        return []
    message = f"{todo.todo_id} is signed off, but goes back to the agents: {obstacle}"
    return [Diagnostic(warning="not_completed", message=message)]


def _offer(todo: StoredTodo, agent_id: str, refused: Sequence[wire.Evidence] = ()) -> None:
    """Keep other agents from the todo while a person decides. The caller saves it.

    The evidence of a `refused` completion is recorded only if a sign-off accepts the offer.
    """
    todo.awaits_sign_off = True
    todo.offered_by = agent_id
    # The revision that this evidence was stamped with will never exist.
    todo.offered_evidence += tuple(
        replace(evidence, evidence_id=f"offered_{place}", revision=evidence.revision - 1)
        for place, evidence in enumerate(refused, 1)
    )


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
    goal: GoalTx, todo: StoredTodo, agent_id: str, facts: Facts
) -> tuple[list[str], list[Diagnostic]]:
    """Store each of the request's findings as evidence. Gives the new ids, and any warnings."""
    todo.checkout = facts.checkout
    if not facts.findings:
        return [], []
    earlier = {each.evidence_id for each in goal.records(wire.Evidence, about=todo.todo_id)}
    count = len(earlier) + len(facts.findings)
    check_limit("max_evidence_per_todo", count, wire.MAX_EVIDENCE_PER_TODO, "The todo's evidence")
    evidence_ids: list[str] = []
    for finding, proof in zip(facts.findings, facts.proofs, strict=True):
        if finding.supersedes and finding.supersedes not in earlier:
            raise NotFound(f"{todo.todo_id} has no {finding.supersedes}", field="supersedes")
        # What was seen at another commit says nothing of these files.
        commit = finding.commit.lower() if finding.commit else facts.commit
        is_of_here = not commit or applying.is_same_commit(commit, facts.commit or "?")
        evidence = wire.Evidence(
            evidence_id=f"evidence_{goal.revision}_{len(evidence_ids) + 1}",
            todo_id=todo.todo_id,
            producer_id=agent_id,
            revision=goal.revision,
            recorded_at_epoch_s=goal.now,
            project=facts.checkout,
            commit=commit,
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
    why = printable(facts.problem or f"{facts.checkout} is not in git")
    return [Diagnostic(warning="unchecked", message=f"Changes to the files are unchecked: {why}")]


def _criteria_unmet(
    todo: StoredTodo, unmet: dict[str, bool], checks: list[wire.EvidenceCheck], facts: Facts
) -> CriteriaUnmet:
    """Says what is wanted, what ran, why that does not count, and what to run."""
    commands, sign_offs = list(unmet), applying.unmet_sign_offs(todo, facts)
    says = [f"{todo.todo_id} still needs: {'; '.join(commands + sign_offs)}"]
    if any(todo.sign_offs[statement] for statement in sign_offs):
        says.append(f"The files in {todo.checkout} are not those that were signed off")
    says += (f"`{command}` passed, but has failed since" for command in unmet if unmet[command])
    if not commands:
        says.append("It now waits for a person. If you release it, their sign-off completes it")
    else:
        line, runs = " && ".join(commands), " && ".join(map(under_lifeloop_run, commands))
        says.append(f"Run `{line}` in {todo.checkout}, then complete the todo again")
        says.append(f"Where no hook sees your commands, run `{runs}`")
        explaining = ("wrong_command", "not_proven")
        says += (each.message for each in facts.warnings if each.warning in explaining)
    ran = []
    for check in reversed(checks):
        if (proof := check.evidence.proof) and proof.command:
            ran.append(proof.command[:MAX_QUOTED_CHARS])
            why = f", which no longer counts ({', '.join(check.reasons)})" if check.reasons else ""
            says.append(f"What ran: `{ran[-1]}`{why}")
    tried = next((facts.rejected[each] for each in commands if each in facts.rejected), {})
    ran += filter(None, [tried.get("ran")])
    advice = {name: tried[name] for name in ("verdict", "run_instead") if name in tried}
    return CriteriaUnmet(". ".join(says), commands=commands, sign_offs=sign_offs, ran=ran, **advice)
