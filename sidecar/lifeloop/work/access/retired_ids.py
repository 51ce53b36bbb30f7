"""Keeps a new goal from taking the id of one that was archived."""

from lifeloop.core.context import Context
from lifeloop.storage.sql.transaction import Tx
from lifeloop.work.store.archived import find_archived
from lifeloop.work.store.schema import databases


def refuse_retired_id(context: Context, tx: Tx, goal_id: str) -> None:
    """Raise if a goal of this id was archived from the database in use, or the state folder's."""
    stores = databases(context)
    archived = find_archived(tx, goal_id)
    if not archived and stores.current is not stores.local and stores.local.exists():
        with stores.local.read() as local_tx:
            archived = find_archived(local_tx, goal_id)
    if archived:
        raise archived.refusal()
