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
from lifeloop.notebook.files import focus_md as focus_file
from lifeloop.notebook.files.folder import Store
from lifeloop.notebook.files.lock import LONGEST_WAIT_S, locked
from lifeloop.notebook.files.plan_md import is_plan_name
from lifeloop.notebook.handlers import goals, handoff
from lifeloop.notebook.handlers.focus import ARCHIVE
from lifeloop.storage.folder import TEMPORARY_PREFIX, Folder
from lifeloop_protocol.errors import AlreadyExists, NotFound, printable
from lifeloop_protocol.notebook import trash as wire

KEEP_S = 7 * 24 * 3600
_TIME = "%Y-%m-%dT%H-%M-%S"
_PARTS = {"focus": [focus_file.NAME, ARCHIVE], "plans": ["plans"], "goals": [goals.NAME]}
_PARTS["all"] = [*(name for names in _PARTS.values() for name in names), handoff.NAME]
_STORE = re.compile(r"state/[^/]+(/sessions/[^/]+)?(?=/)")


def _files_under(base: str, name: str) -> list[str]:
    """Relative to `base`. A symlink counts as a file, and is not followed."""
    path = os.path.join(base, name)
    if os.path.islink(path) or os.path.isfile(path):
        return [] if os.path.basename(name).startswith(TEMPORARY_PREFIX) else [name]
    children = sorted(os.listdir(path)) if os.path.isdir(path) else []
    return [file for child in children for file in _files_under(base, os.path.join(name, child))]


def _move_all(store: Store, files: list[str], source: str, target: str) -> None:
    """Move files from under one folder of the root to under another: all of them, or none."""

    def move(file: str, source: str, target: str) -> None:
        parent, name = os.path.split(file)
        with (
            Folder(store.shared_path(f"{source}/{parent}")) as old,
            Folder.make(store.shared_path(f"{target}/{parent}")) as new,
        ):
            old.move(name, new)

    try:
        for file in files:
            move(file, source, target)
    except BaseException:
        for file in files:
            if not os.path.lexists(f"{store.root}/{source}/{file}"):
                with suppress(OSError):  # The first error is the one to report.
                    move(file, target, source)
        raise


@contextmanager
def _trash(store: Store) -> Iterator[Folder]:
    with Folder.make(store.shared_path("trash")) as trash, trash.lock(LONGEST_WAIT_S):
        yield trash
        trash.sync()


def clear(context: Context, request: wire.Clear) -> wire.Snapshot:
    store = Store(context, request)
    if not os.path.isdir(store.folder):
        return wire.Snapshot(snapshot_id=None, files=[])
    with store.locked():
        # In this order a plan leaves before the file that binds its proofs.
        names = [f"{store.relative}/{name}" for name in _PARTS[request.part]]
        files = [file for name in names for file in _files_under(store.root, name)]
        snapshot_id = None
        if files:
            with _trash(store) as trash:
                now = time.strftime(_TIME, time.gmtime(context.clock()))
                candidates = (now if n == 1 else f"{now}-{n}" for n in count(1))
                snapshot_id = next(name for name in candidates if not trash.status(name))
                try:
                    _move_all(store, files, ".", f"trash/{snapshot_id}")
                finally:
                    if not _files_under(trash.path, snapshot_id):
                        trash.remove(snapshot_id)
    return wire.Snapshot(
        snapshot_id=snapshot_id, files=list(map(printable, files)), warnings=store.warnings
    )


def _snapshots(store: Store) -> dict[str, int]:
    """Each snapshot's id in order, with its time."""
    times = {}
    with suppress(FileNotFoundError):
        for name in sorted(os.listdir(store.shared_path("trash"))):
            with suppress(ValueError):
                if re.fullmatch(r"(-[0-9]+)?", name[19:]):
                    times[name] = calendar.timegm(time.strptime(name[:19], _TIME))
    return times


def _files_of(store: Store, snapshot_id: str) -> list[str]:
    folder = store.shared_path(f"trash/{snapshot_id}")
    return _files_under(folder, "")


def list_trash(context: Context, request: wire.ListTrash) -> wire.TrashPage:
    store = Store(context, request)
    ids, cursor = page_of(_snapshots(store), request, str)
    snapshots = [
        wire.Snapshot(snapshot_id=each, files=list(map(printable, _files_of(store, each))))
        for each in ids
    ]
    return wire.TrashPage(snapshots=snapshots, next_cursor=cursor)


def restore(context: Context, request: wire.RestoreTrash) -> wire.Snapshot:
    store, snapshot_id = Store(context, request), request.snapshot_id
    absent = NotFound(f"There is no snapshot {snapshot_id}", field="snapshot_id")
    if snapshot_id not in _snapshots(store):
        raise absent
    files = _files_of(store, snapshot_id)
    with ExitStack() as locks:
        for owner in sorted({found[0] for found in map(_STORE.match, files) if found}):
            locks.enter_context(locked(context, store.shared_path(owner), store.warnings))
        trash = locks.enter_context(_trash(store))
        if files != _files_of(store, snapshot_id):
            raise absent
        for file in files:
            if obstacle := _obstacle(store, file):
                raise AlreadyExists(
                    f"{obstacle} is in the way; clear it first", path=printable(obstacle)
                )
        _move_all(store, files[::-1], f"trash/{snapshot_id}", ".")
        trash.remove(snapshot_id)
    return wire.Snapshot(
        snapshot_id=snapshot_id, files=list(map(printable, files)), warnings=store.warnings
    )


def _obstacle(store: Store, file: str) -> str | None:
    parent, name = os.path.split(file)
    folder = store.shared_path(parent)
    if is_plan_name(name) and os.path.isdir(folder):
        # Another program may have given the id to a new plan, under another slug.
        twins = (each for each in os.listdir(folder) if each[:9] == name[:9] and is_plan_name(each))
        name = next(twins, name)
    return f"{folder}/{name}" if os.path.lexists(f"{folder}/{name}") else None


def purge(context: Context, request: wire.PurgeTrash) -> wire.Purged:
    store = Store(context, request)
    times = _snapshots(store)
    old = [name for name, epoch_s in times.items() if context.clock() - epoch_s > KEEP_S]
    if old:
        with _trash(store) as trash:
            for name in old:
                trash.remove(name)
    return wire.Purged(purged=old, kept_count=len(times) - len(old))
