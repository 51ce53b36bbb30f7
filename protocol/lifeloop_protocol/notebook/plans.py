"""Plans and their steps."""

from typing import Annotated

from msgspec import Meta

from lifeloop_protocol import errors
from lifeloop_protocol.evidence import (
    Command,
    Reference,
)
from lifeloop_protocol.method import (
    Method,
    Result,
    doc,
)
from lifeloop_protocol.notebook.common import (
    CITING_FLAGS,
    PROVE,
    READ,
    WRITE,
    CreatedAt,
    FreeStatus,
    InNotebook,
    Line,
    OwnSession,
    Progress,
    Proofs,
    UpdatedAt,
    Warned,
)
from lifeloop_protocol.notebook.focus import Focus

__all__ = [
    "ACTIVATE_PLAN",
    "ADD_STEP",
    "CREATE_PLAN",
    "GET_PLAN",
    "PROVE_STEP",
    "UPDATE_STEP",
    "ActivatePlan",
    "AddStep",
    "CreatePlan",
    "GetPlan",
    "Plan",
    "ProveStep",
    "Step",
    "UpdateStep",
]

MAX_STEPS = 1000
PlanId = Annotated[str | None, doc("Such as plan-0001; the active plan if left out.")]
StepNumber = Annotated[int, Meta(ge=1), doc("The step's place in its plan, from 1.")]


class CreatePlan(InNotebook, frozen=True, kw_only=True):
    """Create a plan. It becomes the active one if there is none."""

    title: Annotated[Line, doc("What the plan is for, in one line.")]
    steps: Annotated[
        tuple[Line, ...],
        Meta(max_length=MAX_STEPS),
        doc("What is to be done, in order, one line each."),
    ] = ()


class GetPlan(InNotebook, frozen=True, kw_only=True):
    """Read one plan."""

    plan_id: PlanId = None


class ActivatePlan(InNotebook, frozen=True, kw_only=True):
    """Choose the active plan, from which the next actions come."""

    plan_id: Annotated[str | None, doc("Such as plan-0001; none if left out.")] = None


class AddStep(InNotebook, frozen=True, kw_only=True):
    """Add a step at the end of a plan."""

    plan_id: PlanId = None
    text: Annotated[Line, doc("What is to be done, in one line.")]
    command: Annotated[Command | None, doc("The command that alone can prove it.")] = None


class UpdateStep(InNotebook, frozen=True, kw_only=True):
    """Change a step. Rewording a proven one makes it claimed."""

    plan_id: PlanId = None
    step: StepNumber
    status: FreeStatus = None
    text: Annotated[Line | None, doc("New wording for what is to be done, in one line.")] = None
    command: Annotated[
        Annotated[str, Meta(max_length=4096)] | None,
        doc("The command that alone can prove it; empty to allow any call."),
    ] = None
    session_id: OwnSession = None


class ProveStep(InNotebook, frozen=True, kw_only=True):
    """Mark a step proven, if the session's log shows that the cited calls succeeded."""

    plan_id: PlanId = None
    step: StepNumber
    evidence: Annotated[
        tuple[Reference, ...],
        Meta(max_length=50),
        doc("Calls that must all succeed; if left out, the latest of the step's command."),
    ] = ()


class Step(Result, frozen=True, kw_only=True, omit_defaults=True):
    """One thing to do in a plan."""

    step: Annotated[int, doc("Its place in the plan, counting from 1.")]
    status: Progress
    text: Annotated[str, doc("What is to be done, in one line.")]
    proofs: Proofs
    command: Annotated[str | None, doc("The command that must prove it; absent if any may.")] = None


class Plan(Warned, frozen=True, kw_only=True, omit_defaults=True):
    """An ordered list of steps, kept as a Markdown file."""

    plan_id: Annotated[str, doc("Its name in the notebook, such as plan-0001.")]
    title: Annotated[str, doc("What the plan is for, in one line.")]
    steps: Annotated[list[Step], doc("What is to be done, in order.")]
    slug: Annotated[str, doc("The short form of its title that is in its file's name.")]
    created_at: CreatedAt
    updated_at: UpdatedAt


CREATE_PLAN = Method(
    "notebook.plan.create",
    CreatePlan,
    Plan,
    "write",
    WRITE,
    "--title 'CSV export' --steps Parse --steps Export",
)
GET_PLAN = Method("notebook.plan.get", GetPlan, Plan, "read", (*READ, errors.UnusableFile))
ACTIVATE_PLAN = Method(
    "notebook.plan.activate", ActivatePlan, Focus, "write", WRITE, "--plan-id plan-0002"
)
ADD_STEP = Method(
    "notebook.step.add",
    AddStep,
    Plan,
    "write",
    WRITE,
    "--text 'Pass the tests' --command 'make test'",
)
UPDATE_STEP = Method(
    "notebook.step.update", UpdateStep, Plan, "write", WRITE, "--step 1 --status claimed"
)
PROVE_STEP = Method(
    "notebook.step.prove",
    ProveStep,
    Plan,
    "write",
    (*PROVE, errors.PreconditionFailed),
    f"--step 1 {CITING_FLAGS}",
)
