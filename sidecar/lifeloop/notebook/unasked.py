"""What happens to steps unasked: a pass proves them, and an unproven claim is recalled."""

import hashlib
from contextlib import suppress

from msgspec import Struct

from lifeloop.core.context import Context
from lifeloop.formats.markdown import code_span
from lifeloop.formats.session_ids import native_id
from lifeloop.notebook.files.bindings_json import new_proofs
from lifeloop.notebook.files.folder import NotebookFolder
from lifeloop.notebook.files.plan_md import Claim, PlanFile, StepLine
from lifeloop.notebook.handlers.plans import open_plan
from lifeloop.project.locate import Project
from lifeloop.proof.checkouts import Checkouts
from lifeloop.proof.judge import prove_unasked
from lifeloop.shell.call import Call
from lifeloop.shell.programs import could_run
from lifeloop_protocol.errors import NotFound, UnusableFile
from lifeloop_protocol.notebook.common import InNotebook


class UnprovenClaim(Struct, frozen=True, kw_only=True):
    plan_id: str
    number: int
    text: str
    command: str
    claim: Claim

    @property
    def key(self) -> str:
        """Stays the same while the step does, however often it is claimed."""
        named = f"{self.plan_id} {self.text} {self.command}"
        return hashlib.sha256(named.encode()).hexdigest()[:16]

    def may_be_of(self, session_id: str, *, since_epoch_s: float) -> bool:
        """Whether that session made the claim, or somebody unknown did while it ran."""
        if self.claim.session_id:
            return self.claim.session_id == native_id(session_id)
        return self.claim.at_epoch_s >= since_epoch_s

    def describe(self) -> str:
        command = code_span(self.command, whole=True)
        return f"{self.plan_id} step {self.number} ({self.text}) needs {command}"


def claims_in(context: Context, request: InNotebook, plan_ids: list[str]) -> list[UnprovenClaim]:
    notebook, claims = NotebookFolder(context, request), []
    for plan_id in plan_ids:
        with suppress(NotFound, UnusableFile):
            plan = open_plan(notebook, plan_id)
            claims += [
                UnprovenClaim(
                    plan_id=plan_id,
                    number=number,
                    text=step.text,
                    command=step.command,
                    claim=step.claim,
                )
                for number, step in enumerate(plan.steps, 1)
                if step.command and step.claim and _is_claimed(plan, step)
            ]
    return claims


def prove_steps(
    context: Context, request: InNotebook, plan_ids: list[str], call: Call, worked_in: Project
) -> None:
    """Prove each step under way whose command a call that has just ended is a proof of."""
    checkouts = Checkouts(context, worked_in, takes_digest=False)
    for plan_id in plan_ids:
        _prove_steps_of(checkouts, request, plan_id, call)


def _prove_steps_of(checkouts: Checkouts, request: InNotebook, plan_id: str, call: Call) -> None:
    notebook = NotebookFolder(checkouts.context, request)
    with suppress(NotFound, UnusableFile):
        # Judged before the lock is taken, since that runs git.
        commands = {
            step.command for step in _under_way(open_plan(notebook, plan_id)) if step.command
        }
        proofs = {
            command: proof
            for command in commands
            if could_run(call.command, command)
            and (proof := prove_unasked(checkouts, call, command))
        }
        if not proofs:
            return
        with notebook.locked():
            plan = open_plan(notebook, plan_id)
            for step in _under_way(plan):
                if step.command in proofs:
                    for proof in new_proofs([proofs[step.command]], plan.proofs(step)):
                        plan.add_proof(step, proof)
                    step.marked = "proven"
            notebook.save(plan.texts())


def _is_claimed(plan: PlanFile, step: StepLine) -> bool:
    return step.marked == "claimed" or (step.marked == "proven" and not plan.proofs(step))


def _under_way(plan: PlanFile) -> list[StepLine]:
    return [step for step in plan.steps if step.marked == "in_progress" or _is_claimed(plan, step)]
