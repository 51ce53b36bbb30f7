"""The focus, and the user's requirements."""

from typing import Annotated, Literal

from msgspec import Meta

from lifeloop_protocol import errors
from lifeloop_protocol.evidence import (
    ForeignId,
)
from lifeloop_protocol.method import (
    Cursor,
    Limit,
    Method,
    NextCursor,
    Params,
    Result,
    doc,
)
from lifeloop_protocol.notebook.common import READ, WRITE, InNotebook, OwnSession, Warned

MAX_LEDGER_BYTES = 16_384
RequirementStatus = Literal["open", "confirmed", "dropped"]


class SetFocus(InNotebook, frozen=True, kw_only=True):
    """Say what is being worked on now, replacing the earlier focus."""

    body: Annotated[str, doc("Markdown. Blank space at its edges and line ends is dropped.")]
    max_chars: Annotated[int, Meta(ge=1, le=65_536), doc("The cap, in UTF-16 units.")] = 4096
    session_id: OwnSession = None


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
    checkout: Annotated[str | None, doc("The worktree whose own ledger holds it, if one does.")] = (
        None
    )


class RequirementPage(Warned, frozen=True, kw_only=True):
    requirements: list[Requirement]
    next_cursor: NextCursor


SET_FOCUS = Method("notebook.focus.set", SetFocus, Focus, "write", WRITE, "--body 'Ship export'")
ADD_REQUIREMENT = Method(
    "notebook.requirement.add",
    AddRequirement,
    Requirement,
    "write",
    (*WRITE, errors.AlreadyExists),
    "--text 'Never rename a customer'",
)
UPDATE_REQUIREMENT = Method(
    "notebook.requirement.update",
    UpdateRequirement,
    Requirement,
    "write",
    WRITE,
    "--requirement-id REQ-001 --status confirmed",
)
LIST_REQUIREMENTS = Method(
    "notebook.requirement.list", ListRequirements, RequirementPage, "read", READ
)
