"""What happens to steps unasked: a pass proves them, and an unproven claim is recalled."""

import hashlib
from contextlib import suppress

from msgspec import Struct

from lifeloop.core.context import Context
from lifeloop.formats.markdown import code_span
from lifeloop.formats.session_ids import native_id
from lifeloop.notebook.files.bindings_json import Claim
from lifeloop.notebook.files.folder import NotebookFolder
from lifeloop.notebook.files.plan_md import PlanFile, StepLine
from lifeloop.notebook.handlers.plans import open_plan
from lifeloop.project.locate import Project
from lifeloop.proof.checkouts import Checkouts
from lifeloop.proof.judge import prove_unasked
from lifeloop.shell.call import Call
from lifeloop.shell.programs import could_run
from lifeloop_protocol.errors import NotFound, UnusableFile
from lifeloop_protocol.notebook.common import InNotebook


class UnprovenClaim(Struct, frozen=True):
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
                UnprovenClaim(plan_id, number, step.text, step.command, step.claim)
                for number, step in enumerate(plan.steps, 1)
                if step.command and step.claim and plan.status(step) == "claimed"
            ]
    return claims


def prove_steps(
    context: Context, request: InNotebook, plan_ids: list[str], call: Call, worked_in: Project
) -> None:
    """Prove each step under way whose command a call that has just ended is a proof of."""
    notebook = NotebookFolder(context, request)
    checkouts = Checkouts(context, worked_in, takes_digest=False)
    for plan_id in plan_ids:
        with suppress(NotFound, UnusableFile):
            _prove_in(notebook, plan_id, checkouts, call)


def _prove_in(notebook: NotebookFolder, plan_id: str, checkouts: Checkouts, call: Call) -> None:
    # Judged before the lock is taken, since that runs git.
    commands = {step.command for step in _under_way(open_plan(notebook, plan_id))}
    likely = (each for each in commands if each and could_run(call.command, each))
    proofs = {each: proof for each in likely if (proof := prove_unasked(checkouts, call, each))}
    if proofs:
        with notebook.locked():
            plan = open_plan(notebook, plan_id)
            for step in _under_way(plan):
                if step.command in proofs:
                    plan.prove(step, [proofs[step.command]])
            notebook.save(plan.texts())


def _under_way(plan: PlanFile) -> list[StepLine]:
    return [step for step in plan.steps if plan.status(step) in ("in_progress", "claimed")]
