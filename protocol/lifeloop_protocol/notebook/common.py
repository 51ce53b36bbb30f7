"""What the family's requests and replies share."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from lifeloop_protocol import errors
from lifeloop_protocol.evidence import (
    ForeignId,
    Proof,
    Reference,
)
from lifeloop_protocol.method import (
    Params,
    Project,
    Result,
    Warnings,
    doc,
)

__all__ = ["Status"]

MAX_FILE_BYTES = 4 * 2**20
Status = Literal["open", "in_progress", "claimed", "proven"]
FreeStatus = Annotated[
    Literal["open", "in_progress", "claimed"] | None,
    doc("The new status. To be proven takes a proof: see notebook.step.prove."),
]
OwnSession = Annotated[
    ForeignId | None, doc("Your own session, so that others do not take this for theirs.")
]
Line = Annotated[str, Meta(max_length=2000)]
Evidence = Annotated[
    tuple[Reference, ...], Meta(min_length=1, max_length=50), doc("Calls that must all succeed.")
]
Progress = Annotated[
    Status, doc("How far it has come: claimed is said to be done, proven is shown to be.")
]
Proofs = Annotated[list[Proof], doc("The verified calls that were cited for it.")]
CreatedAt = Annotated[str, doc("When it was made, in ISO 8601; empty if its file does not say.")]
UpdatedAt = Annotated[
    str, doc("When it last changed, in ISO 8601; empty if its file does not say.")
]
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


class Warned(Result, frozen=True, kw_only=True):
    """The base of a reply that may carry warnings."""

    warnings: Warnings = []


READ = (errors.InvalidIdentifier, errors.OutsideFence, errors.NotFound)
WRITE = (*READ, errors.UnusableFile, errors.Locked)
PROVE = (*WRITE, errors.EvidenceRejected)
CITING_FLAGS = "--match 'make test' --transcript session.jsonl"
