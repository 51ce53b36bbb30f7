"""What every request and every reply of the family has."""

from __future__ import annotations

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from lifeloop_protocol import errors
from lifeloop_protocol.evidence import ForeignId
from lifeloop_protocol.identifiers import check_identifiers
from lifeloop_protocol.method import Params, Path, Result, Warnings, doc
from lifeloop_protocol.opaque import check_depth

__all__ = ["Private"]

MAX_PRIVATE_BYTES = 256 * 1024

Name = Annotated[str, Meta(max_length=64)]
AgentId = Annotated[Name, doc("A registered agent. Names are asserted, not authenticated.")]
OperatorId = Annotated[Name, doc("The person deciding; never a registered agent.")]
TodoId = Annotated[Name, doc("The todo concerned, such as todo_7.")]
Lease = Annotated[str, Meta(max_length=128), doc("The token that the claim returned.")]
Text = Annotated[str, Meta(max_length=4000, pattern=r"\S")]
Revision = Annotated[int, Meta(ge=0, le=2**53)]
Checkout = Annotated[
    Path | None, doc("Where the work is done; else your worktree, or where the todo was claimed.")
]
AgentsFolder = Annotated[
    Path | None, doc("The folder in which the agent works, if that may differ from project.")
]
Private = dict[str, Any]

# Fields of results.
ReturnedGoalId = Annotated[str, doc("The goal's name, as other calls take it.")]
ReturnedTodoId = Annotated[str, doc("The todo's or gate's name in its goal, such as todo_7.")]
RevisionRead = Annotated[int, doc("The goal's revision when this was read.")]
RevisionRecorded = Annotated[int, doc("The goal's revision at which it was recorded.")]
RecordedAt = Annotated[float, doc("When it was recorded, in Unix seconds.")]
OpenOrClosed = Annotated[
    Literal["open", "closed"], doc("A closed goal can be read, and refuses changes.")
]
ShortObjective = Annotated[str, doc("What is to be achieved, shortened; work.goal.get has it all.")]
QuotaSlots = Annotated[int, doc("How many slots its turns may spend in any 24 hours.")]
SlotsLeft = Annotated[int, doc("What the last 24 hours leave of the quota; at 0, no turn begins.")]

_IDENTIFIERS = {"goal_id", "agent_id", "to_agent_id", "operator_id", "todo_id", "by_todo_id"}
_IDENTIFIERS |= {"gate_id", "turn_id", "run_id", "evidence_id", "phase"}
_LISTS_OF_THEM = {"depends_on", "todo_ids", "excluded_agent_ids", "operator_ids", "phases"}


class InGoal(Params, frozen=True, kw_only=True):
    goal_id: Annotated[str | None, doc("By default, the working project's one open goal.")] = None

    def __post_init__(self) -> None:
        for field in self.__struct_fields__:
            if field in _IDENTIFIERS:
                check_identifiers(**{field: getattr(self, field)})
            elif field in _LISTS_OF_THEM:
                for name in getattr(self, field) or ():
                    check_identifiers(**{field: name})


class Write(InGoal, frozen=True, kw_only=True):
    operation_id: Annotated[
        ForeignId | None, doc("Your own id for this request, which makes it safe to repeat.")
    ] = None
    expected_revision: Annotated[
        Revision | None, doc("Refuse if the todo concerned, or else the goal, changed after this.")
    ] = None


class Committed(Result, frozen=True, kw_only=True):
    """The base of every write's reply."""

    revision: Annotated[int, doc("The goal's revision that this write made; every write adds one.")]
    replayed: Annotated[bool, doc("True if this is the stored result of an earlier call.")] = False
    warnings: Warnings = []


def check_private(value: Private | None, field: str) -> None:
    encoded = msgspec.json.encode(value)
    errors.check_limit("max_private_bytes", len(encoded), MAX_PRIVATE_BYTES, field)
    check_depth(encoded, field)


READ = (
    errors.InvalidIdentifier,
    errors.NotFound,
    errors.GoalAmbiguous,
    errors.WrongAuthority,
    errors.MissingExtra,
)
# A goal's todos may be in a Markdown file.
READ_TODOS = (*READ, errors.UnusableFile, errors.RetiredEventSource)
WRITE = (*READ, errors.GoalClosed, errors.RevisionConflict, errors.OperationMismatch)
