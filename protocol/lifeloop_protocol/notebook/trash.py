"""Clearing, and undoing it."""

from typing import Annotated, Literal

from lifeloop_protocol import errors
from lifeloop_protocol.method import (
    Cursor,
    Limit,
    Method,
    NextCursor,
    Result,
    doc,
)
from lifeloop_protocol.notebook.common import READ, WRITE, InNotebook, Warned

__all__ = [
    "CLEAR",
    "LIST_TRASH",
    "PURGE",
    "RESTORE",
    "Clear",
    "ListTrash",
    "PurgeTrash",
    "Purged",
    "RestoreTrash",
    "Snapshot",
    "TrashPage",
]


class Clear(InNotebook, frozen=True, kw_only=True):
    """Move part of the notebook to the trash, from which it can be restored."""

    part: Annotated[
        Literal["focus", "plans", "goals", "all"],
        doc("What to clear; the focus includes the requirements."),
    ]


class ListTrash(InNotebook, frozen=True, kw_only=True):
    """List what was cleared from any of the project's notebooks, oldest first."""

    limit: Limit = 100
    cursor: Cursor = None


class RestoreTrash(InNotebook, frozen=True, kw_only=True):
    """Put a snapshot back. If anything is in the way, nothing moves."""

    snapshot_id: Annotated[str, doc("The snapshot to put back, such as 2026-03-02T09-00-31.")]


class PurgeTrash(InNotebook, frozen=True, kw_only=True):
    """Delete, for good, the snapshots that are more than seven days old."""


class Snapshot(Warned, frozen=True, kw_only=True, omit_defaults=True):
    """The files that one clearing moved to the trash."""

    snapshot_id: Annotated[
        str | None, doc("What notebook.trash.restore takes; null if there was nothing to clear.")
    ]
    files: Annotated[
        list[str], doc("Their paths, relative to the `.crewhaus/` folder or the tenant's.")
    ]


class TrashPage(Result, frozen=True, kw_only=True):
    """One page of the trash."""

    snapshots: Annotated[list[Snapshot], doc("Those on this page, oldest first.")]
    next_cursor: NextCursor


class Purged(Result, frozen=True, kw_only=True):
    """What emptying the trash deleted."""

    purged: Annotated[list[str], doc("The ids of the snapshots that are now gone.")]
    kept_count: Annotated[int, doc("How many snapshots were too recent to delete.")]


CLEAR = Method("notebook.clear", Clear, Snapshot, "destroy", WRITE, "--part plans")
LIST_TRASH = Method("notebook.trash.list", ListTrash, TrashPage, "read", READ)
RESTORE = Method(
    "notebook.trash.restore",
    RestoreTrash,
    Snapshot,
    "write",
    (*WRITE, errors.AlreadyExists),
    "--snapshot-id 2026-03-02T09-00-31",
)
PURGE = Method("notebook.trash.purge", PurgeTrash, Purged, "destroy", READ)
