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


class Clear(InNotebook, frozen=True, kw_only=True):
    """Move part of the notebook to the trash, from which it can be restored."""

    part: Annotated[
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


class Snapshot(Warned, frozen=True, kw_only=True, omit_defaults=True):
    snapshot_id: Annotated[str | None, doc("Null if there was nothing to clear.")]
    files: list[str]


class TrashPage(Result, frozen=True, kw_only=True):
    snapshots: list[Snapshot]
    next_cursor: NextCursor


class Purged(Result, frozen=True, kw_only=True):
    purged: list[str]
    kept_count: int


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
