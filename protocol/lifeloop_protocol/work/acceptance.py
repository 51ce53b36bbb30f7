"""Completing a todo, and the evidence for it."""

from typing import Annotated, Literal

from msgspec import Meta

from lifeloop_protocol import errors
from lifeloop_protocol.evidence import Command, ForeignId, Proof, SessionId, Transcript
from lifeloop_protocol.identifiers import check_identifiers
from lifeloop_protocol.method import Method, Params, Result, doc
from lifeloop_protocol.work.common import (
    READ_TODOS,
    WRITE,
    AgentId,
    Checkout,
    Committed,
    InGoal,
    Name,
    Text,
    TodoId,
    Write,
)
from lifeloop_protocol.work.todos import HELD_FLAGS, HOLDING, Holding, Todo, TodoWritten

DEFAULT_FRESH_S = 300
MAX_EVIDENCE_PER_TODO = 200
Commit = Annotated[str, Meta(pattern=r"^[0-9a-fA-F]{7,64}$(?!\n)")]

Reason = Literal[
    "commit_moved",
    "commit_unknown",
    "content_changed",
    "unchecked",
    "todo_reworded",  # Or reopened.
    "goal_redirected",
    "window_passed",
]


class Finding(Params, frozen=True, kw_only=True):
    """One piece of evidence: a summary, a tool call to verify, or both."""

    summary: Annotated[Text | None, doc("What was seen. On its own it meets no criterion.")] = None
    tool_use_id: Annotated[ForeignId | None, doc("A call to verify, by its id.")] = None
    match: Annotated[
        Command | None, doc("Or the latest call with a command that starts with this.")
    ] = None
    session_id: SessionId = None
    transcript: Transcript = None
    commit: Annotated[Commit | None, doc("What it was seen at; else the project's HEAD.")] = None
    ttl_s: Annotated[Annotated[int, Meta(ge=1, le=10**9)] | None, doc("How long it applies.")] = (
        None
    )
    supersedes: Annotated[Name | None, doc("The evidence_id that it replaces.")] = None

    def __post_init__(self) -> None:
        check_identifiers(supersedes=self.supersedes)
        if not (self.summary or self.tool_use_id or self.match):
            raise errors.InvalidParams("Give a summary, tool_use_id or match", field="evidence")


class WithEvidence(Holding, frozen=True, kw_only=True):
    evidence: Annotated[tuple[Finding, ...], Meta(max_length=50), doc("What shows it.")] = ()
    project: Checkout = None


class Complete(WithEvidence, frozen=True, kw_only=True):
    """Finish a todo. Its dependencies, gates and criteria must be met, and no effect in doubt."""


class AddEvidence(WithEvidence, frozen=True, kw_only=True):
    """Record evidence for a todo that you hold, without finishing it."""


class Observe(Write, frozen=True, kw_only=True):
    """Record that an outside system was read again, and whether it bears the evidence out."""

    agent_id: AgentId
    evidence_id: Annotated[Name, doc("Such as evidence_9_1.")]
    summary: Annotated[Text, doc("What was read, and what it said.")]
    confirms: Annotated[bool, doc("Whether it agrees with the evidence.")]


class CheckEvidence(InGoal, frozen=True, kw_only=True):
    """Ask who recorded evidence, whether it still applies, and whether it was freshly observed."""

    evidence_id: Annotated[Name, doc("Such as evidence_9_1.")]
    commit: Annotated[Commit | None, doc("A commit to judge by, in place of the files.")] = None
    project: Checkout = None
    fresh_s: Annotated[int, Meta(ge=0, le=10**9), doc("The oldest a fresh observation is.")] = (
        DEFAULT_FRESH_S
    )


class GetTodo(InGoal, frozen=True, kw_only=True):
    """Read a todo or a gate, with its evidence."""

    todo_id: TodoId


class EvidenceWritten(Committed, frozen=True, kw_only=True):
    evidence_id: str


class Evidence(Result, frozen=True, kw_only=True):
    evidence_id: str
    todo_id: str
    producer_id: str
    revision: int
    recorded_at_epoch_s: float
    project: str
    commit: str | None
    expires_at_epoch_s: float | None
    summary: str | None
    proof: Proof | None
    supersedes: str | None
    content: Annotated[str | None, doc("A digest of the checkout's files at the time.")] = None


class TodoDetail(Todo, frozen=True, kw_only=True):
    evidence: list[Evidence]


class Observation(Result, frozen=True, kw_only=True):
    agent_id: str
    summary: str
    confirms: bool
    observed_at_epoch_s: float


class EvidenceCheck(Result, frozen=True, kw_only=True):
    evidence: Annotated[Evidence, doc("Lineage: who recorded it, when and at what.")]
    superseded_by: Annotated[str | None, doc("Lineage: the later evidence that replaced it.")]
    applies: Annotated[bool | None, doc("Null if the checkout cannot be compared with its past.")]
    reasons: Annotated[list[Reason], doc("Why it does not apply, or may not.")]
    freshly_observed: bool
    observation: Annotated[Observation | None, doc("The latest one, fresh or not.")]


GET_TODO = Method("work.todo.get", GetTodo, TodoDetail, "read", READ_TODOS, "--todo-id todo_1")
COMPLETE = Method(
    "work.todo.complete",
    Complete,
    TodoWritten,
    "write",
    (
        *HOLDING,
        errors.NotReady,
        errors.Gated,
        errors.CriteriaUnmet,
        errors.EvidenceRejected,
        errors.PreconditionFailed,
    ),
    HELD_FLAGS,
)
ADD_EVIDENCE = Method(
    "work.evidence.add",
    AddEvidence,
    TodoWritten,
    "write",
    (*HOLDING, errors.EvidenceRejected),
    f"{HELD_FLAGS} --summary 'CI is green'",
)
OBSERVE = Method(
    "work.evidence.observe",
    Observe,
    EvidenceWritten,
    "write",
    WRITE,
    "--agent-id bo --evidence-id evidence_9_1 --summary 'CI run 41 passed' --confirms",
)
CHECK_EVIDENCE = Method(
    "work.evidence.check",
    CheckEvidence,
    EvidenceCheck,
    "read",
    READ_TODOS,
    "--evidence-id evidence_9_1",
)
