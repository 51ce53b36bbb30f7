"""Clearing moves files to `trash/<time>/`, which mirrors their paths. Only `purge` deletes."""

import calendar
import os
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count

from lifeloop.core.context import Context
from lifeloop.core.paging import page_of
from lifeloop.notebook.files import archive_md, focus_md, goals_yaml
from lifeloop.notebook.files.folder import NotebookFolder
from lifeloop.notebook.files.lock import LONGEST_WAIT_S, locked
from lifeloop.notebook.files.plan_md import plan_id_of
from lifeloop.notebook.handlers import handoff
from lifeloop.storage.folder import TEMPORARY_PREFIX, Folder
from lifeloop.system.paths import is_link, join_path
from lifeloop_protocol.errors import AlreadyExists, NotFound, printable
from lifeloop_protocol.notebook import trash as wire

_KEEP_S = 7 * 24 * 3600
# A snapshot's id is its time, followed by `-2`, `-3` and so on if that is taken.
_TIME_FORMAT = "%Y-%m-%dT%H-%M-%S"
# What clearing each part moves.
_PARTS = {
    "focus": [focus_md.NAME, archive_md.NAME],
    "plans": ["plans"],
    "goals": [goals_yaml.NAME],
}
_PARTS["all"] = [*_PARTS["focus"], *_PARTS["plans"], *_PARTS["goals"], handoff.NAME]
# The start of a file's path from the root: the folder of the notebook that it belongs to.
_NOTEBOOK_FOLDER = re.compile(r"state/[^/]+(/sessions/[^/]+)?(?=/)")


def _files_under(base: str, name: str) -> list[str]:
    """Every file at or below `name`, as paths from `base`.

    A symlink counts as a file, and is not followed. A writer's temporary files are left out.
    """
    path = join_path(base, name)
    if is_link(path) or os.path.isfile(path):
        return [] if os.path.basename(name).startswith(TEMPORARY_PREFIX) else [name]
    if not os.path.isdir(path):
        return []
    children = sorted(os.listdir(path))
    return [file for child in children for file in _files_under(base, join_path(name, child))]


def _move_all(notebook: NotebookFolder, files: list[str], source: str, target: str) -> None:
    """Move files from under one folder of the root to under another: all of them, or none."""

    def move(file: str, source: str, target: str) -> None:
        parent, name = os.path.split(file)
        with (
            Folder(notebook.shared_path(f"{source}/{parent}")) as old,
            Folder.make(notebook.shared_path(f"{target}/{parent}")) as new,
        ):
            old.move(name, new)

    try:
        for file in files:
            move(file, source, target)
    except BaseException:
        for file in files:
            if not os.path.lexists(f"{notebook.root}/{source}/{file}"):
                with suppress(OSError):  # The first error is the one to report.
                    move(file, target, source)
        raise


@contextmanager
def _locked_trash(notebook: NotebookFolder) -> Iterator[Folder]:
    with Folder.make(notebook.shared_path("trash")) as trash, trash.lock(LONGEST_WAIT_S):
        yield trash
        trash.sync()


def clear(context: Context, request: wire.Clear) -> wire.Snapshot:
    notebook = NotebookFolder(context, request)
    if not os.path.isdir(notebook.folder):
        return _reply(notebook, None, [])
    with notebook.locked():
        # In this order a plan leaves before the file that binds its proofs.
        names = [f"{notebook.path_from_root}/{name}" for name in _PARTS[request.part]]
        files = [file for name in names for file in _files_under(notebook.root, name)]
        return _reply(notebook, _move_to_new_snapshot(notebook, files) if files else None, files)


def _reply(notebook: NotebookFolder, snapshot_id: str | None, files: list[str]) -> wire.Snapshot:
    names = list(map(printable, files))
    return wire.Snapshot(snapshot_id=snapshot_id, files=names, warnings=notebook.warnings)


def _move_to_new_snapshot(notebook: NotebookFolder, files: list[str]) -> str:
    """Move files to the trash, and give the id of the snapshot that holds them."""
    with _locked_trash(notebook) as trash:
        now = time.strftime(_TIME_FORMAT, time.gmtime(notebook.context.clock()))
        candidates = (now if number == 1 else f"{now}-{number}" for number in count(1))
        snapshot_id = next(name for name in candidates if not trash.status(name))
        try:
            _move_all(notebook, files, ".", f"trash/{snapshot_id}")
        finally:
            if not _files_under(trash.path, snapshot_id):  # A failed move leaves empty folders.
                trash.remove(snapshot_id)
    return snapshot_id


def _snapshot_times(notebook: NotebookFolder) -> dict[str, int]:
    """Each snapshot's id, in order, with its time in seconds since the epoch."""
    times = {}
    with suppress(FileNotFoundError):
        for name in sorted(os.listdir(notebook.shared_path("trash"))):
            time_text = re.sub(r"(?<=T..-..-..)-[0-9]+\Z", "", name)
            with suppress(ValueError):  # Not a time, and so not a snapshot.
                times[name] = calendar.timegm(time.strptime(time_text, _TIME_FORMAT))
    return times


def _files_of(notebook: NotebookFolder, snapshot_id: str) -> list[str]:
    return _files_under(notebook.shared_path(f"trash/{snapshot_id}"), "")


def list_trash(context: Context, request: wire.ListTrash) -> wire.TrashPage:
    notebook = NotebookFolder(context, request)
    ids, cursor = page_of(_snapshot_times(notebook), request, str)
    snapshots = [_reply(notebook, each, _files_of(notebook, each)) for each in ids]
    return wire.TrashPage(snapshots=snapshots, next_cursor=cursor)


def restore(context: Context, request: wire.RestoreTrash) -> wire.Snapshot:
    """Move a snapshot's files back, unless anything stands in the place of one."""
    notebook = NotebookFolder(context, request)
    snapshot_id = request.snapshot_id
    absent = NotFound(f"There is no snapshot {snapshot_id}", field="snapshot_id")
    if snapshot_id not in _snapshot_times(notebook):
        raise absent
    files = _files_of(notebook, snapshot_id)
    owners = {found.group() for found in map(_NOTEBOOK_FOLDER.match, files) if found}
    with ExitStack() as locks:
        for owner in sorted(owners):
            locks.enter_context(locked(context, notebook.shared_path(owner), notebook.warnings))
        trash = locks.enter_context(_locked_trash(notebook))
        if files != _files_of(notebook, snapshot_id):  # Restored or purged while we waited.
            raise absent
        for file in files:
            _refuse_if_taken(notebook, file)
        # In reverse, so that the file that binds a plan's proofs is back before the plan.
        _move_all(notebook, files[::-1], f"trash/{snapshot_id}", ".")
        trash.remove(snapshot_id)
    return _reply(notebook, snapshot_id, files)


def _refuse_if_taken(notebook: NotebookFolder, file: str) -> None:
    """Refuse if something keeps `file` from being restored."""
    parent, name = os.path.split(file)
    folder = notebook.shared_path(parent)
    plan_id = plan_id_of(name)
    if plan_id and os.path.isdir(folder):
        # Another program may have given the id to a new plan, under another slug.
        twins = (each for each in os.listdir(folder) if plan_id_of(each) == plan_id)
        name = next(twins, name)
    if os.path.lexists(path := f"{folder}/{name}"):
        raise AlreadyExists(f"{path} is in the way; clear it first", path=printable(path))


def purge(context: Context, request: wire.PurgeTrash) -> wire.Purged:
    """Delete the snapshots that are older than `_KEEP_S`."""
    notebook = NotebookFolder(context, request)
    times = _snapshot_times(notebook)
    old = [name for name, epoch_s in times.items() if context.clock() - epoch_s > _KEEP_S]
    if old:
        with _locked_trash(notebook) as trash:
            for name in old:
                trash.remove(name)
    return wire.Purged(purged=old, kept_count=len(times) - len(old))
