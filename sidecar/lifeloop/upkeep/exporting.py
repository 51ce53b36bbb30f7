"""Writing an archive: of what the state folder holds, or of one goal that leaves it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage, Member
from lifeloop.storage.folder import Draft, Folder
from lifeloop.system.paths import expanduser, realpath
from lifeloop.upkeep import projects
from lifeloop.upkeep.archive import open_archive, read_archive, write_archive
from lifeloop.upkeep.check import PARTS, Tally, folders_left_out
from lifeloop.work import archiving
from lifeloop_protocol import upkeep as wire
from lifeloop_protocol.errors import AlreadyExists, InvalidArchive, NotFound, printable
from lifeloop_protocol.work import goals


def export(context: Context, request: wire.Export) -> wire.Exported:
    """Write an archive, whole or not at all. What is damaged is left out, and reported."""
    tally = Tally(context, "Exported")
    path = realpath(expanduser(request.path))
    if os.path.exists(path) and not (request.overwrite and os.path.isfile(path)):
        raise AlreadyExists(f"{path} exists; overwrite replaces a plain file", field="path")
    with Folder.make(os.path.dirname(path)) as folder:
        with _drafted(context, folder, _members(context, request, tally)) as draft:
            draft.publish(os.path.basename(path))
        folder.sync()
    return wire.Exported(
        ok=not tally.problem_count,
        path=printable(path),
        exported=dict(tally.sound),
        problem_count=tally.problem_count,
        problems=tally.problems,
        warnings=folders_left_out(context),
    )


@contextmanager
def _drafted(context: Context, folder: Folder, members: Iterable[Member]) -> Iterator[Draft]:
    """An archive that is synced, and needs only its name."""
    # A killed call's draft is a hidden copy of what is stored. Another user's is not ours to clear.
    with suppress(PermissionError):
        for name, _ in folder.abandoned_drafts(folder.names()):
            folder.remove(name)
    folder.sync_own_name()
    with Draft(folder) as draft:
        with open(draft.descriptor, "wb", closefd=False) as file:
            write_archive(file, members, context.clock())
        draft.sync()
        yield draft


def _members(context: Context, request: wire.Export, tally: Tally) -> Iterator[Member]:
    """Each family's files, named as in the archive. Asking for threads leaves the others out."""
    families = ["continuation"] if request.threads else list(PARTS)
    if not request.threads and (listed := projects.as_member(context)):
        yield listed
    for family in families:
        for found in PARTS[family].export(context.of_family(family), request):
            if isinstance(found, Damage):
                tally.add(family, found)
            else:
                tally.add(family, None)
                yield replace(found, name=f"{family}/{found.name}")


# `work.goal.archive`: a closed goal leaves its database for an export of its own.
#
# Invariant: no row is removed until the file and its name are on disk. `work/archiving.py` has the
# order of the steps.


def archive_goal(context: Context, request: goals.ArchiveGoal) -> goals.GoalArchived:
    path = realpath(expanduser(request.path))
    earlier = archiving.archived_earlier(context, request.goal_id, path)
    archived = earlier or _write_and_remove(context, request.goal_id, path)
    archiving.clear_left_behind(context, archived)
    return goals.GoalArchived(
        goal_id=archived.goal_id,
        revision=archived.revision,
        path=archived.path,
        workbench=archived.workbench,
        replayed=earlier is not None,
    )


def _write_and_remove(context: Context, goal_id: str, path: str) -> archiving.Archived:
    with (
        archiving.closed_goal(context, goal_id) as snapshot,
        Folder.make(os.path.dirname(path)) as folder,
    ):
        _require_unused(path, snapshot.member)
        with (
            _drafted(context, folder, [snapshot.member]) as draft,
            archiving.removing(snapshot, path) as archived,
        ):
            # Under the lock, so that two goals sent to one name never replace each other.
            with folder.lock(context.limits.lock_wait_s):
                _require_unused(path, snapshot.member)
                draft.publish(os.path.basename(path))
            folder.sync()
    return archived


def _require_unused(path: str, goal: Member) -> None:
    """Refuse a name in use, unless by the very archive of an earlier call that was cut off."""
    if not os.path.lexists(path):
        return
    with suppress(InvalidArchive, NotFound), open_archive(path) as file:
        found = [(each.name, each.sha256()) for _, each in read_archive(file)]
        if found == [(goal.name, goal.sha256())]:
            return
    raise AlreadyExists(f"{printable(path)} exists, and is never replaced", field="path")
