"""`work.goal.archive`: a closed goal leaves its database for an export of its own.

Invariant: no row is removed until the file and its name are on disk. `work/archiving.py` has the
order of the steps.
"""

import os

from lifeloop.core.context import Context
from lifeloop.storage.folder import Draft, Folder
from lifeloop.system.paths import expanduser, realpath
from lifeloop.upkeep.archive import write_archive
from lifeloop.work import archiving
from lifeloop_protocol.errors import AlreadyExists, printable
from lifeloop_protocol.work import goals as wire


def archive_goal(context: Context, request: wire.ArchiveGoal) -> wire.GoalArchived:
    path = realpath(expanduser(request.path))
    earlier = archiving.archived_earlier(context, request.goal_id, path)
    archived = earlier or _write_and_remove(context, request.goal_id, path)
    archiving.clear_left_behind(context, archived)
    return wire.GoalArchived(
        goal_id=archived.goal_id,
        revision=archived.revision,
        path=archived.path,
        workbench=archived.workbench,
        replayed=earlier is not None,
    )


def _write_and_remove(context: Context, goal_id: str, path: str) -> archiving.Archived:
    _require_unused(path)
    with (
        archiving.closed_goal(context, goal_id) as snapshot,
        Folder.make(os.path.dirname(path)) as folder,
    ):
        folder.sync_own_name()
        with Draft(folder) as draft:
            with open(draft.descriptor, "wb", closefd=False) as file:
                write_archive(file, [snapshot.member], context.clock())
            draft.sync()
            with archiving.removing(snapshot, path) as archived:
                # Under the lock, so that two goals sent to one name never replace each other.
                with folder.lock(context.limits.lock_wait_s):
                    _require_unused(path)
                    draft.publish(os.path.basename(path))
                folder.sync()
    return archived


def _require_unused(path: str) -> None:
    if os.path.lexists(path):
        raise AlreadyExists(f"{printable(path)} exists, and is never replaced", field="path")
