"""Focus, requirements, plans and proof, kept in a project's `.crewhaus/` folder."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from lifeloop_protocol import errors
from lifeloop_protocol.evidence import (
    Command,
    ForeignId,
    Outcome,
    Proof,
    Reference,
    SessionId,
    Transcript,
)
from lifeloop_protocol.method import (
    Cursor,
    Diagnostic,
    Limit,
    Method,
    NextCursor,
    Params,
    Project,
    Result,
    doc,
)

MAX_FILE_BYTES = 4 * 2**20
MAX_LEDGER_BYTES = 16_384
MAX_STEPS = 1000

Status = Literal["open", "in_progress", "claimed", "proven"]
FreeStatus = Annotated[
    Literal["open", "in_progress", "claimed"] | None, doc("Only a proof makes it proven.")
]
RequirementStatus = Literal["open", "confirmed", "dropped"]
Line = Annotated[str, Meta(max_length=2000)]
PlanId = Annotated[str, doc("Such as plan-0001.")]
GoalId = Annotated[str, doc("Such as goal-0001.")]
StepNumber = Annotated[int, Meta(ge=1), doc("The step's place in its plan, from 1.")]
Evidence = Annotated[
    tuple[Reference, ...], Meta(min_length=1, max_length=50), doc("Calls that must all succeed.")
]
Amount = Annotated[float, Meta(ge=-1e15, le=1e15)]

_NAME_RULES = {
    "spec": (r"(?!\.+\Z)[A-Za-z0-9_.-]{1,255}", "made of A-Z a-z 0-9 _ . - and not only dots"),
    "tenant_id": (r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", "1 to 64 of A-Z a-z 0-9, or _ - after one"),
    "plan_id": (r"plan-[0-9]{4}", "plan- and four digits"),
    "goal_id": (r"goal-[0-9]{4}", "goal- and four digits"),
    "requirement_id": (r"REQ-[0-9]{3,9}", "REQ- and three to nine digits"),
    "snapshot_id": (r"[0-9]{4}(-[0-9]{2}){2}T[0-9-]{8,20}", "as notebook.trash.list gives it"),
}


class InNotebook(Params, frozen=True, kw_only=True):
    project: Project = None
    spec: Annotated[str, doc("Which of the project's notebooks.")] = "default"
    session_scope: Annotated[ForeignId | None, doc("Use this session's own notebook.")] = None
    tenant_id: Annotated[str | None, doc("Keep to this tenant's folder.")] = None

    def __post_init__(self) -> None:
        for field, (pattern, rule) in _NAME_RULES.items():
            value = getattr(self, field, None)
            if value is not None and not re.fullmatch(pattern, value):
                raise errors.InvalidIdentifier(f"{field} must be {rule}", field=field)


class Show(InNotebook, frozen=True, kw_only=True):
    """Read the focus, requirements, plans and goals. Paging applies to the plans."""

    limit: Limit = 1000
    cursor: Cursor = None


class SetFocus(InNotebook, frozen=True, kw_only=True):
    """Say what is being worked on now, replacing the earlier focus."""

    body: Annotated[str, doc("Markdown. Blank space at its edges and line ends is dropped.")]
    max_chars: Annotated[int, Meta(ge=1, le=65_536), doc("The cap, in UTF-16 units.")] = 4096


class Source(Params, frozen=True, kw_only=True):
    session_id: Annotated[ForeignId, doc("The session in which the user said it.")]
    turn: Annotated[
        Annotated[int, Meta(ge=0, le=10**9)] | None,
        doc("The turn; else the latest in the session's log."),
    ] = None


class AddRequirement(InNotebook, frozen=True, kw_only=True):
    """Record something that the user asked for, in their exact words."""

    text: Annotated[str, doc("The user's words, verbatim. Never a paraphrase.")]
    source: Annotated[Source | None, doc("Where the user said it.")] = None
    status: Annotated[RequirementStatus | None, doc("Open, if new and left out.")] = None
    requirement_id: Annotated[
        str | None, doc("Choose the id. If it exists, the text must be identical.")
    ] = None


class UpdateRequirement(InNotebook, frozen=True, kw_only=True):
    """Confirm, drop or reopen a requirement. Its text never changes."""

    requirement_id: Annotated[str, doc("Such as REQ-001.")]
    status: Annotated[RequirementStatus, doc("The new status.")]


class ListRequirements(InNotebook, frozen=True, kw_only=True):
    """List every requirement, oldest first, including those evicted from the ledger."""

    limit: Limit = 100
    cursor: Cursor = None


class CreatePlan(InNotebook, frozen=True, kw_only=True):
    """Create a plan. It becomes the active one if there is none."""

    title: Annotated[Line, doc("One line.")]
    steps: Annotated[tuple[Line, ...], Meta(max_length=MAX_STEPS), doc("One line each.")] = ()


class GetPlan(InNotebook, frozen=True, kw_only=True):
    """Read one plan."""

    plan_id: Annotated[str | None, doc("Such as plan-0001; the active plan if left out.")] = None


class ActivatePlan(InNotebook, frozen=True, kw_only=True):
    """Choose the active plan, from which the next actions come."""

    plan_id: Annotated[str | None, doc("Such as plan-0001; none if left out.")] = None


class AddStep(InNotebook, frozen=True, kw_only=True):
    """Add a step at the end of a plan."""

    plan_id: PlanId
    text: Annotated[Line, doc("One line.")]
    command: Annotated[Command | None, doc("The exact command that alone can prove it.")] = None


class UpdateStep(InNotebook, frozen=True, kw_only=True):
    """Change a step. Rewording a proven one makes it claimed."""

    plan_id: PlanId
    step: StepNumber
    status: FreeStatus = None
    text: Annotated[Line | None, doc("One line.")] = None
    command: Annotated[
        Annotated[str, Meta(max_length=4096)] | None,
        doc("The exact command that alone can prove it; empty to allow any call."),
    ] = None


class ProveStep(InNotebook, frozen=True, kw_only=True):
    """Mark a step proven, if the session's log shows that the cited calls succeeded."""

    plan_id: PlanId
    step: StepNumber
    evidence: Evidence


class _Measured(InNotebook, frozen=True, kw_only=True):
    target: Annotated[Amount | None, doc("The amount to reach; reaching it proves nothing.")] = None
    current: Annotated[Amount | None, doc("The amount so far.")] = None
    unit: Annotated[Line | None, doc("What the amounts count.")] = None


class CreateNotebookGoal(_Measured, frozen=True, kw_only=True):
    """Create a measurable goal."""

    title: Annotated[Line, doc("One line.")]


class UpdateNotebookGoal(_Measured, frozen=True, kw_only=True):
    """Change a goal. Rewording a proven one makes it claimed."""

    goal_id: GoalId
    title: Annotated[Line | None, doc("One line.")] = None
    status: FreeStatus = None


class ProveNotebookGoal(InNotebook, frozen=True, kw_only=True):
    """Mark a goal proven, if the session's log shows that the cited calls succeeded."""

    goal_id: GoalId
    evidence: Evidence


class ListCalls(InNotebook, frozen=True, kw_only=True):
    """List a session's recent tool calls with their outcomes, newest first."""

    session_id: SessionId = None
    transcript: Transcript = None
    limit: Limit = 20


class WriteHandoff(InNotebook, frozen=True, kw_only=True):
    """Write handoff.md for whoever comes next. The same state gives the same bytes."""

    last_session_id: Annotated[ForeignId | None, doc("The session that is ending.")] = None
    dry_run: Annotated[bool, doc("Return the text, and write nothing.")] = False


class Clear(InNotebook, frozen=True, kw_only=True):
    """Move part of the notebook to the trash, from which it can be restored."""

    scope: Annotated[
        Literal["focus", "plans", "goals", "all"], doc("The focus includes the requirements.")
    ]


class ListTrash(InNotebook, frozen=True, kw_only=True):
    """List what was cleared from any of the project's notebooks, oldest first."""

    limit: Limit = 100
    cursor: Cursor = None


class RestoreTrash(InNotebook, frozen=True, kw_only=True):
    """Put a snapshot back. If anything is in the way, nothing moves."""

    snapshot_id: Annotated[str, doc("Such as 2026-03-02T09-00-31.")]


class PurgeTrash(InNotebook, frozen=True, kw_only=True):
    """Delete, for good, the snapshots that are more than seven days old."""


class Warned(Result, frozen=True, kw_only=True):
    warnings: list[Diagnostic] = []


class Focus(Warned, frozen=True, kw_only=True, omit_defaults=True):
    body: str
    active_plan_id: str | None


class Attribution(Result, frozen=True, kw_only=True):
    session_id: str
    turn: int


class Requirement(Warned, frozen=True, kw_only=True, omit_defaults=True):
    requirement_id: str
    status: RequirementStatus
    text: str
    source: Attribution | None
    evicted: Annotated[bool, doc("True if it has moved from the ledger to the archive.")] = False


class Step(Result, frozen=True, kw_only=True, omit_defaults=True):
    step: int
    status: Status
    text: str
    proofs: list[Proof]
    command: Annotated[str | None, doc("The command that must prove it; absent if any may.")] = None


class Plan(Warned, frozen=True, kw_only=True, omit_defaults=True):
    plan_id: str
    title: str
    steps: list[Step]
    slug: str
    created_at: str
    updated_at: str


class NotebookGoal(Warned, frozen=True, kw_only=True, omit_defaults=True):
    goal_id: str
    title: str
    status: Status
    target: int | float | None
    current: int | float | None
    unit: str | None
    proofs: list[Proof]
    created_at: str
    updated_at: str


class Contents(Warned, frozen=True, kw_only=True):
    focus: Focus
    requirements: list[Requirement]
    ledger_truncated: Annotated[bool, doc("See notebook.requirement.list for the evicted ones.")]
    plans: list[Plan]
    goals: list[NotebookGoal]
    path: Annotated[str, doc("The notebook's folder.")]
    next_cursor: NextCursor


class RequirementPage(Warned, frozen=True, kw_only=True):
    requirements: list[Requirement]
    next_cursor: NextCursor


class ListedCall(Result, frozen=True, kw_only=True):
    tool_use_id: str
    session_id: str
    tool_name: str
    command: Annotated[str | None, doc("Cut after 500 characters.")]
    outcome: Outcome


class RecentCalls(Result, frozen=True, kw_only=True):
    calls: list[ListedCall]
    truncated: Annotated[bool, doc("True if there are older calls.")]


class Handoff(Warned, frozen=True, kw_only=True):
    text: str
    path: str


class Snapshot(Warned, frozen=True, kw_only=True, omit_defaults=True):
    snapshot_id: Annotated[str | None, doc("Null if there was nothing to clear.")]
    files: list[str]


class TrashPage(Result, frozen=True, kw_only=True):
    snapshots: list[Snapshot]
    next_cursor: NextCursor


class Purged(Result, frozen=True, kw_only=True):
    purged: list[str]
    kept_count: int


_READ = (errors.InvalidIdentifier, errors.OutsideFence)
_WRITE = (*_READ, errors.UnusableFile, errors.Locked)
_CHANGE = (*_WRITE, errors.NotFound)
_PROVE = (*_CHANGE, errors.EvidenceRejected)
_STEP = "--plan-id plan-0001 --step 1"
_CITE = "--match 'make test' --transcript session.jsonl"

SHOW = Method("notebook.show", Show, Contents, "read", _READ)
SET_FOCUS = Method("notebook.focus.set", SetFocus, Focus, "write", _WRITE, "--body 'Ship export'")
ADD_REQUIREMENT = Method(
    "notebook.requirement.add",
    AddRequirement,
    Requirement,
    "write",
    (*_WRITE, errors.AlreadyExists),
    "--text 'Never rename a customer'",
)
UPDATE_REQUIREMENT = Method(
    "notebook.requirement.update",
    UpdateRequirement,
    Requirement,
    "write",
    _CHANGE,
    "--requirement-id REQ-001 --status confirmed",
)
LIST_REQUIREMENTS = Method(
    "notebook.requirement.list", ListRequirements, RequirementPage, "read", _READ
)
CREATE_PLAN = Method(
    "notebook.plan.create",
    CreatePlan,
    Plan,
    "write",
    _WRITE,
    "--title 'CSV export' --steps Parse --steps Export",
)
GET_PLAN = Method(
    "notebook.plan.get", GetPlan, Plan, "read", (*_READ, errors.NotFound, errors.UnusableFile)
)
ACTIVATE_PLAN = Method(
    "notebook.plan.activate", ActivatePlan, Focus, "write", _CHANGE, "--plan-id plan-0002"
)
ADD_STEP = Method(
    "notebook.step.add",
    AddStep,
    Plan,
    "write",
    _CHANGE,
    "--plan-id plan-0001 --text 'Pass the tests' --command 'make test'",
)
UPDATE_STEP = Method(
    "notebook.step.update", UpdateStep, Plan, "write", _CHANGE, f"{_STEP} --status claimed"
)
PROVE_STEP = Method("notebook.step.prove", ProveStep, Plan, "write", _PROVE, f"{_STEP} {_CITE}")
CREATE_GOAL = Method(
    "notebook.goal.create",
    CreateNotebookGoal,
    NotebookGoal,
    "write",
    _WRITE,
    "--title 'Shops migrated' --target 12 --unit shops",
)
UPDATE_GOAL = Method(
    "notebook.goal.update",
    UpdateNotebookGoal,
    NotebookGoal,
    "write",
    _CHANGE,
    "--goal-id goal-0001 --current 4",
)
PROVE_GOAL = Method(
    "notebook.goal.prove",
    ProveNotebookGoal,
    NotebookGoal,
    "write",
    _PROVE,
    f"--goal-id goal-0001 {_CITE}",
)
EVIDENCE = Method(
    "notebook.evidence",
    ListCalls,
    RecentCalls,
    "read",
    (*_READ, errors.NotFound),
    "--transcript session.jsonl",
)
HANDOFF = Method("notebook.handoff", WriteHandoff, Handoff, "write", _WRITE)
CLEAR = Method("notebook.clear", Clear, Snapshot, "destroy", _WRITE, "--scope plans")
LIST_TRASH = Method("notebook.trash.list", ListTrash, TrashPage, "read", _READ)
RESTORE = Method(
    "notebook.trash.restore",
    RestoreTrash,
    Snapshot,
    "write",
    (*_CHANGE, errors.AlreadyExists),
    "--snapshot-id 2026-03-02T09-00-31",
)
PURGE = Method("notebook.trash.purge", PurgeTrash, Purged, "destroy", _READ)
