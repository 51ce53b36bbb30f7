"""The registry: goals, their agents, and where each goal's truth is kept."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from msgspec import Meta

from lifeloop_protocol import errors
from lifeloop_protocol.evidence import Command, ForeignId, Proof, Reference
from lifeloop_protocol.identifiers import RULE
from lifeloop_protocol.method import (
    Cursor,
    Diagnostic,
    Limit,
    Method,
    NextCursor,
    Params,
    Path,
    Project,
    Result,
    doc,
)
from lifeloop_protocol.work.common import (
    READ,
    WRITE,
    Committed,
    InGoal,
    Name,
    OpenOrClosed,
    QuotaSlots,
    ReturnedGoalId,
    RevisionRead,
    Text,
    Write,
)

__all__ = [
    "APPLY_CUTOVER",
    "ARCHIVE_GOAL",
    "CLOSE_GOAL",
    "CREATE_GOAL",
    "GET_GOAL",
    "GET_RECEIPT",
    "LIST_GOALS",
    "PREVIEW_CUTOVER",
    "REGISTER_AGENT",
    "REOPEN_GOAL",
    "UPDATE_GOAL",
    "Agent",
    "AgentWritten",
    "ApplyCutover",
    "ArchiveGoal",
    "Authority",
    "CloseGoal",
    "CreateGoal",
    "CutoverPlan",
    "GetGoal",
    "GetReceipt",
    "Goal",
    "GoalArchived",
    "GoalPage",
    "GoalSummary",
    "GoalWritten",
    "ListGoals",
    "PreviewCutover",
    "Receipt",
    "RegisterAgent",
    "ReopenGoal",
    "UpdateGoal",
]

MAX_LEASE_TTL_S = 86_400
MAX_AGENTS = 1000

Authority = Literal["markdown", "sqlite", "postgresql"]
LeaseTtl = Annotated[int, Meta(ge=1, le=MAX_LEASE_TTL_S)]
Target = Annotated[
    Literal["sqlite", "postgresql"] | None,
    doc("The database to move a goal to. Leave it out to move a goal in from its Markdown."),
]


class _Settings(Write, frozen=True, kw_only=True):
    vision: Annotated[Text | None, doc("The longer-term direction.")] = None
    workbench: Annotated[Path | None, doc("A Markdown file to keep up to date.")] = None
    lease_ttl_s: Annotated[
        LeaseTtl | None, doc("Seconds that a lease lasts by default; at first 2,700.")
    ] = None
    quota_slots: Annotated[
        Annotated[int, Meta(ge=0, le=100_000)] | None, doc("Slots for 24 hours; at first 1,440.")
    ] = None
    operator_ids: Annotated[
        Annotated[tuple[Name, ...], Meta(max_length=100)] | None,
        doc("Only these may decide; at first, anyone who is not an agent."),
    ] = None
    commands: Annotated[
        Annotated[tuple[Command, ...], Meta(max_length=20)] | None,
        doc("The goal's own criteria: commands that need a proof before it is closed."),
    ] = None


class CreateGoal(_Settings, frozen=True, kw_only=True):
    """Register a goal for a project."""

    goal_id: Annotated[str, doc(f"Its exact name: {RULE}.")]
    objective: Annotated[Text, doc("What is to be achieved.")]
    project: Project = None
    markdown: Annotated[
        Path | None, doc("Read the todos from this ACTIVE_GOAL_STATE.md, until a cutover.")
    ] = None


class UpdateGoal(_Settings, frozen=True, kw_only=True):
    """Change a goal's direction, project or policy."""

    objective: Annotated[Text | None, doc("What is to be achieved.")] = None
    project: Annotated[Path | None, doc("A folder in the goal's new project.")] = None
    operator_id: Annotated[
        Name | None, doc("The operator who allows this, if it drops a command.")
    ] = None


class CloseGoal(Write, frozen=True, kw_only=True):
    """Close a goal. It stays readable, and refuses changes.

    Each of its own commands needs a proof. Live leases, unfinished todos and work that has not
    landed are warned of.
    """

    evidence: Annotated[
        tuple[Reference, ...],
        Meta(max_length=50),
        doc("The calls that prove its commands; else the latest `lifeloop run` of each."),
    ] = ()
    project: Annotated[
        Path | None, doc("The checkout that they are judged by; else yours, or the goal's.")
    ] = None
    operator_id: Annotated[
        Name | None, doc("The operator who closes it even though a command has no proof.")
    ] = None


class ReopenGoal(Write, frozen=True, kw_only=True):
    """Open a closed goal again."""

    goal_id: Annotated[str, doc("The closed goal.")]


class ArchiveGoal(InGoal, frozen=True, kw_only=True):
    """Export a closed goal to a file, then remove it with its history and receipts.

    `import` restores it, and no other goal can take its id. It is safe to repeat.
    """

    goal_id: Annotated[str, doc("The closed goal.")]
    path: Annotated[Path, doc("The file to write. It must not exist.")]


class GetGoal(InGoal, frozen=True, kw_only=True):
    """Read a goal's registry entry and its agents."""


class ListGoals(Params, frozen=True, kw_only=True):
    """List the goals by id."""

    project: Annotated[Path | None, doc("Only the goals of the project around this folder.")] = None
    limit: Limit = 100
    cursor: Cursor = None


class RegisterAgent(Write, frozen=True, kw_only=True):
    """Let an agent work on a goal. Registering it again updates its route."""

    agent_id: Annotated[Name, doc("The name under which it will claim todos.")]
    route: Annotated[
        Annotated[str, Meta(max_length=255)] | None,
        doc("The runtime or host that runs it. It is recorded, and never launched."),
    ] = None
    if_absent: Annotated[bool, doc("Refuse if the name is taken.")] = False


class GetReceipt(InGoal, frozen=True, kw_only=True):
    """Learn whether an operation was committed, and what it returned."""

    operation_id: Annotated[ForeignId, doc("The id that the write carried.")]


class PreviewCutover(InGoal, frozen=True, kw_only=True):
    """Show what moving a goal's authority would do. Changes nothing."""

    to: Target = None


class ApplyCutover(Write, frozen=True, kw_only=True):
    """Move a goal's authority, as previewed. It is safe to repeat."""

    plan_sha256: Annotated[
        str, Meta(pattern="^[0-9a-f]{64}$", max_length=64), doc("From the preview.")
    ]
    to: Target = None
    keep_generated_ids: Annotated[
        bool, doc("Make the ids generated for Markdown todos permanent, instead of refusing.")
    ] = False


class GoalWritten(Committed, frozen=True, kw_only=True):
    """A change to a goal, which is on disk."""

    goal_id: ReturnedGoalId


class GoalArchived(Result, frozen=True, kw_only=True):
    """A closed goal that is now in a file, and out of the database."""

    goal_id: Annotated[str, doc("The goal that was removed.")]
    revision: Annotated[int, doc("Its last revision.")]
    path: Annotated[str, doc("The file that now holds it.")]
    workbench: Annotated[str | None, doc("Its Markdown file, if any, which is left as it is.")]
    replayed: Annotated[bool, doc("True if an earlier call had archived it to this file.")]


class AgentWritten(Committed, frozen=True, kw_only=True):
    """An agent's registration, which is on disk."""

    agent_id: Annotated[str, doc("The name under which it can now claim todos.")]


class Agent(Result, frozen=True, kw_only=True):
    """An agent that may work on a goal."""

    agent_id: Annotated[str, doc("The name under which it claims todos.")]
    route: Annotated[str | None, doc("The runtime or host that runs it, if that was recorded.")] = (
        None
    )
    turn_id: Annotated[str | None, doc("The turn that it is running; null if none.")] = None


class GoalSummary(Result, frozen=True, kw_only=True):
    """A goal as a list shows it."""

    goal_id: ReturnedGoalId
    objective: Annotated[str, doc("What is to be achieved.")]
    status: OpenOrClosed
    project: Annotated[str, doc("The folder of the project that it belongs to.")]
    authority: Annotated[Authority, doc("The kind of store that holds the truth about its todos.")]
    usable: Annotated[bool, doc("False if its authority is not the database in use.")]


class Goal(GoalSummary, frozen=True, kw_only=True):
    """A goal with its policy and its agents, but without its todos."""

    revision: RevisionRead
    vision: Annotated[str | None, doc("The longer-term direction, if one is set.")]
    workbench: Annotated[
        str | None, doc("The Markdown file that summarizes it or holds its todos, if any.")
    ]
    lease_ttl_s: Annotated[int, doc("Seconds that a lease lasts, unless its claim says otherwise.")]
    quota_slots: QuotaSlots
    operator_ids: Annotated[
        tuple[str, ...], doc("The people who may decide; if empty, anyone who is not an agent.")
    ]
    agents: Annotated[list[Agent], doc("The agents that are registered on it.")]
    commands: Annotated[
        tuple[str, ...], doc("The commands that need a proof before it is closed.")
    ] = ()
    proofs: Annotated[
        tuple[Proof, ...], doc("The calls that proved its commands, once it is closed.")
    ] = ()
    waived_by: Annotated[str | None, doc("The operator who closed it without them all.")] = None


class GoalPage(Result, frozen=True, kw_only=True):
    """One page of the goals."""

    goals: Annotated[list[GoalSummary], doc("Those on this page, sorted by id.")]
    next_cursor: NextCursor


class Receipt(Result, frozen=True, kw_only=True):
    """The record that a write with an operation_id was committed."""

    operation_id: Annotated[str, doc("The id that the write carried.")]
    method: Annotated[str, doc("The method that was called, such as work.todo.claim.")]
    request_sha256: Annotated[
        str, doc("A hex digest of its params, which tells a retry from a reused id.")
    ]
    revision: Annotated[int, doc("The goal's revision that the write made.")]
    result: Annotated[dict[str, Any], doc("The first result, without its lease.")]


class CutoverPlan(Result, frozen=True, kw_only=True):
    """What moving a goal to another store would do."""

    goal_id: ReturnedGoalId
    source: Annotated[Authority, doc("The kind of store that holds it now.")]
    target: Annotated[Authority, doc("The kind of store that would hold it.")]
    plan_sha256: Annotated[
        str, doc("Give this to work.cutover.apply, which refuses if the source has changed.")
    ]
    counts: Annotated[dict[str, int], doc("How many things of each kind would move.")]
    backup: Annotated[
        str | None,
        doc("Where the Markdown would be copied first; null for a move between databases."),
    ]
    warnings: Annotated[list[Diagnostic], doc("What would be lost or changed on the way.")]


_ID = "--goal-id tides"
_LEGACY = (errors.UnusableFile, errors.RetiredEventSource)

CREATE_GOAL = Method(
    "work.goal.create",
    CreateGoal,
    GoalWritten,
    "write",
    (*WRITE, *_LEGACY, errors.AlreadyExists),
    f"{_ID} --objective 'Publish the tide tables'",
)
UPDATE_GOAL = Method(
    "work.goal.update",
    UpdateGoal,
    GoalWritten,
    "write",
    (*WRITE, errors.NotPermitted),
    f"{_ID} --lease-ttl-s 600",
)
CLOSE_GOAL = Method(
    "work.goal.close",
    CloseGoal,
    GoalWritten,
    "write",
    (*WRITE, *_LEGACY, errors.CriteriaUnmet, errors.EvidenceRejected, errors.NotPermitted),
    _ID,
)
REOPEN_GOAL = Method("work.goal.reopen", ReopenGoal, GoalWritten, "write", WRITE, _ID)
ARCHIVE_GOAL = Method(
    "work.goal.archive",
    ArchiveGoal,
    GoalArchived,
    "destroy",
    (
        errors.InvalidIdentifier,
        errors.NotFound,
        errors.WrongAuthority,
        errors.PreconditionFailed,
        errors.AlreadyExists,
        errors.MissingExtra,
    ),
    f"{_ID} --path tides.tar",
)
GET_GOAL = Method("work.goal.get", GetGoal, Goal, "read", READ, _ID)
LIST_GOALS = Method(
    "work.goal.list",
    ListGoals,
    GoalPage,
    "read",
    (errors.NotFound, errors.MissingExtra),
    "--project .",
)
REGISTER_AGENT = Method(
    "work.agent.register",
    RegisterAgent,
    AgentWritten,
    "write",
    (*WRITE, errors.PreconditionFailed, errors.NotPermitted),
    "--agent-id ada",
)
GET_RECEIPT = Method("work.receipt.get", GetReceipt, Receipt, "read", READ, "--operation-id op-1")
PREVIEW_CUTOVER = Method(
    "work.cutover.preview",
    PreviewCutover,
    CutoverPlan,
    "read",
    (*READ, *_LEGACY, errors.PreconditionFailed, errors.AlreadyExists),
    _ID,
)
APPLY_CUTOVER = Method(
    "work.cutover.apply",
    ApplyCutover,
    GoalWritten,
    "write",
    (*WRITE, *_LEGACY, errors.PreconditionFailed, errors.AlreadyExists),
    f"{_ID} --plan-sha256 HASH",
)
