"""Completing a todo, and the evidence for it."""

from __future__ import annotations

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
    AgentsFolder,
    Checkout,
    Committed,
    InGoal,
    Name,
    RecordedAt,
    RevisionRecorded,
    Text,
    TodoId,
    Write,
)
from lifeloop_protocol.work.todos import HELD_FLAGS, HOLDING, Completed, Holding, Todo, TodoWritten

__all__ = [
    "ADD_EVIDENCE",
    "CHECK_EVIDENCE",
    "COMPLETE",
    "GET_TODO",
    "OBSERVE",
    "AddEvidence",
    "CheckEvidence",
    "Complete",
    "Evidence",
    "EvidenceCheck",
    "EvidenceWritten",
    "Finding",
    "GetTodo",
    "Observation",
    "Observe",
    "Reason",
    "TodoDetail",
]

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
    ttl_s: Annotated[
        Annotated[int, Meta(ge=1, le=10**9)] | None,
        doc("Seconds for which it applies; no limit if left out."),
    ] = None
    supersedes: Annotated[Name | None, doc("The evidence_id that it replaces.")] = None

    def __post_init__(self) -> None:
        check_identifiers(supersedes=self.supersedes)
        if not (self.summary or self.cites_a_call or self.session_id or self.transcript):
            raise errors.InvalidParams("Give a summary, tool_use_id or match", field="evidence")

    @property
    def cites_a_call(self) -> bool:
        return bool(self.tool_use_id or self.match)


class WithEvidence(Holding, frozen=True, kw_only=True):
    evidence: Annotated[tuple[Finding, ...], Meta(max_length=50), doc("What shows it.")] = ()
    project: Checkout = None


class Complete(WithEvidence, frozen=True, kw_only=True):
    """Finish a todo. Its dependencies, gates and criteria must be met, and no effect in doubt.

    If no call is cited, the latest of each command that still needs a proof is: in the session
    that the evidence names, if it names only that. A todo with commands must have changed a file,
    and again after it was reopened.
    """

    checkout: AgentsFolder = None
    no_change_reason: Annotated[
        Text | None, doc("Why it is done though no file changed. A person is shown this.")
    ] = None


class AddEvidence(WithEvidence, frozen=True, kw_only=True):
    """Record evidence for a todo that you hold, without finishing it."""


class Observe(Write, frozen=True, kw_only=True):
    """Record that an outside system was read again, and whether it bears the evidence out."""

    agent_id: AgentId
    evidence_id: Annotated[Name, doc("The evidence that was checked again, such as evidence_9_1.")]
    summary: Annotated[Text, doc("What was read, and what it said.")]
    confirms: Annotated[bool, doc("Whether it agrees with the evidence.")]


class CheckEvidence(InGoal, frozen=True, kw_only=True):
    """Ask who recorded evidence, whether it still applies, and whether it was freshly observed."""

    evidence_id: Annotated[Name, doc("The evidence to judge, such as evidence_9_1.")]
    commit: Annotated[Commit | None, doc("A commit to judge by, in place of the files.")] = None
    project: Checkout = None
    fresh_s: Annotated[
        int,
        Meta(ge=0, le=10**9),
        doc("How many seconds old an observation may be, and count as fresh."),
    ] = DEFAULT_FRESH_S


class GetTodo(InGoal, frozen=True, kw_only=True):
    """Read a todo or a gate, with its evidence."""

    todo_id: TodoId


class EvidenceWritten(Committed, frozen=True, kw_only=True):
    """An observation of evidence, which is on disk."""

    evidence_id: Annotated[str, doc("The evidence that was observed.")]


class Evidence(Result, frozen=True, kw_only=True):
    """Something that an agent recorded to show that a todo is done."""

    evidence_id: Annotated[str, doc("Its id, such as evidence_9_1, for work.evidence.check.")]
    todo_id: Annotated[str, doc("The todo that it speaks for.")]
    producer_id: Annotated[str, doc("The agent that recorded it.")]
    revision: RevisionRecorded
    recorded_at_epoch_s: RecordedAt
    project: Annotated[str, doc("The folder of the checkout that it is about.")]
    commit: Annotated[
        str | None, doc("The git commit that it was seen at; null if there was none.")
    ]
    expires_at_epoch_s: Annotated[
        float | None, doc("When it stops applying, in Unix seconds; null if it has no ttl_s.")
    ]
    summary: Annotated[
        str | None, doc("What the agent says that it saw; null if it only cited a call.")
    ]
    proof: Annotated[
        Proof | None, doc("The verified call; null for a bare summary, which meets no criterion.")
    ]
    supersedes: Annotated[str | None, doc("The earlier evidence that it replaces, if any.")]
    content: Annotated[str | None, doc("A digest of the checkout's files at the time.")] = None


class TodoDetail(Todo, frozen=True, kw_only=True):
    """A todo or a gate, with its evidence."""

    evidence: Annotated[
        list[Evidence],
        doc("All that was recorded for it, oldest first, whether or not it still applies."),
    ]


class Observation(Result, frozen=True, kw_only=True):
    """A later reading of the outside system that evidence speaks of."""

    agent_id: Annotated[str, doc("The agent that did the reading.")]
    summary: Annotated[str, doc("What was read, and what it said.")]
    confirms: Annotated[bool, doc("Whether it agrees with the evidence.")]
    observed_at_epoch_s: RecordedAt


class EvidenceCheck(Result, frozen=True, kw_only=True):
    """Where a piece of evidence came from, and whether it can still be relied on."""

    evidence: Annotated[Evidence, doc("The evidence itself: who recorded it, when and at what.")]
    superseded_by: Annotated[str | None, doc("The later evidence that replaced it, if any.")]
    applies: Annotated[
        bool | None,
        doc("Whether it still holds; null if the checkout cannot be compared with its past."),
    ]
    reasons: Annotated[list[Reason], doc("Why it does not apply, or may not.")]
    freshly_observed: Annotated[
        bool, doc("True if it was observed within fresh_s, whether or not that confirmed it.")
    ]
    observation: Annotated[
        Observation | None, doc("The latest one, fresh or not; null if there is none.")
    ]


GET_TODO = Method("work.todo.get", GetTodo, TodoDetail, "read", READ_TODOS, "--todo-id todo_1")
COMPLETE = Method(
    "work.todo.complete",
    Complete,
    Completed,
    "write",
    (
        *HOLDING,
        errors.NotReady,
        errors.Gated,
        errors.CriteriaUnmet,
        errors.EvidenceRejected,
        errors.PreconditionFailed,
        errors.NoChange,
        errors.Reworded,
    ),
    f"{HELD_FLAGS} --match pytest",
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
