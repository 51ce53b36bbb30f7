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

__all__ = [
    "ADD_REQUIREMENT",
    "LIST_REQUIREMENTS",
    "SET_FOCUS",
    "UPDATE_REQUIREMENT",
    "AddRequirement",
    "Attribution",
    "Focus",
    "ListRequirements",
    "Requirement",
    "RequirementPage",
    "RequirementStatus",
    "SetFocus",
    "Source",
    "UpdateRequirement",
]

MAX_LEDGER_BYTES = 16_384
RequirementStatus = Literal["open", "confirmed", "dropped"]


class SetFocus(InNotebook, frozen=True, kw_only=True):
    """Say what is being worked on now, replacing the earlier focus."""

    body: Annotated[str, doc("Markdown. Blank space at its edges and line ends is dropped.")]
    max_chars: Annotated[int, Meta(ge=1, le=65_536), doc("The cap, in UTF-16 units.")] = 4096
    session_id: OwnSession = None


class Source(Params, frozen=True, kw_only=True):
    """Where in a session the user said something."""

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

    requirement_id: Annotated[str, doc("The requirement to change, such as REQ-001.")]
    status: Annotated[
        RequirementStatus, doc("Whether it is still open, is confirmed, or no longer applies.")
    ]


class ListRequirements(InNotebook, frozen=True, kw_only=True):
    """List every requirement, oldest first, including those evicted from the ledger."""

    limit: Limit = 100
    cursor: Cursor = None


class Focus(Warned, frozen=True, kw_only=True, omit_defaults=True):
    """What is being worked on now."""

    body: Annotated[str, doc("The focus as Markdown; empty if none is set.")]
    active_plan_id: Annotated[
        str | None, doc("The plan from which the next actions come; null if there is none.")
    ]


class Attribution(Result, frozen=True, kw_only=True):
    """Where the user said something."""

    session_id: Annotated[str, doc("The session in which the user said it.")]
    turn: Annotated[
        int, doc("How many prompts the user had sent in that session; 0 if that is unknown.")
    ]


class Requirement(Warned, frozen=True, kw_only=True, omit_defaults=True):
    """Something that the user asked for."""

    requirement_id: Annotated[str, doc("Its name in the ledger, such as REQ-001.")]
    status: Annotated[
        RequirementStatus, doc("Whether it is still open, is confirmed, or no longer applies.")
    ]
    text: Annotated[str, doc("The user's words, verbatim.")]
    source: Annotated[
        Attribution | None, doc("Where the user said it; null if that was not recorded.")
    ]
    evicted: Annotated[bool, doc("True if it has moved from the ledger to the archive.")] = False
    checkout: Annotated[str | None, doc("The worktree whose own ledger holds it, if one does.")] = (
        None
    )


class RequirementPage(Warned, frozen=True, kw_only=True):
    """One page of the requirements."""

    requirements: Annotated[list[Requirement], doc("Those on this page, oldest first.")]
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
