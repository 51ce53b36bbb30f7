"""The `.lock` file, shared with the TypeScript package.

Among ourselves the real lock is the folder's own, which needs no stealing: whoever holds it
and finds a `.lock` of ours knows that its writer is dead. The file is for the other program.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec
from msgspec import Struct

from lifeloop.core.clock import attempts, iso_time
from lifeloop.core.context import Context
from lifeloop.storage.files import warning
from lifeloop.storage.folder import Folder, write_all
from lifeloop_protocol.errors import Locked
from lifeloop_protocol.method import Diagnostic

NAME = ".lock"
_FOREIGN_WAIT_S = 2
_STALE_AFTER_S = 30
# An empty file is one whose writer died between creating and filling it.
_EMPTY_STALE_AFTER_S = 1
# However long the queue, while the lock keeps changing hands.
LONGEST_WAIT_S = 120


class _Holder(Struct, rename="camel"):
    """What the lock file says of whoever wrote it."""

    pid: int | None = None
    acquired_at: str = ""
    lifeloop: bool = False


@contextmanager
def locked(context: Context, path: str, warnings: list[Diagnostic]) -> Iterator[None]:
    """Hold the lock of the notebook at `path`. Taking over a stale one adds to `warnings`."""
    with Folder.make(path) as folder:
        descriptor = _acquire(context, folder, warnings)
        try:
            holder = _Holder(os.getpid(), iso_time(context.clock()), lifeloop=True)
            write_all(descriptor, msgspec.json.encode(holder) + b"\n")
            yield
        finally:
            if folder.still_has(NAME, descriptor):
                folder.remove(NAME)
            os.close(descriptor)


def _acquire(context: Context, folder: Folder, warnings: list[Diagnostic]) -> int:
    """Create the lock file and give its descriptor, or give up once one holder stays too long."""
    last_seen = None
    seen_since = time.monotonic()
    for _ in attempts(context.patience_s or LONGEST_WAIT_S):
        if folder.try_lock():
            _remove_if_dead(context, folder, warnings)
            with suppress(FileExistsError):
                return folder.create(NAME, exclusive=True)
            folder.unlock()
        holder = _read_holder(folder)
        is_foreign = holder is not None and not holder.lifeloop
        wait_s = _FOREIGN_WAIT_S if is_foreign else context.limits.lock_wait_s
        if holder != last_seen:
            last_seen = holder
            seen_since = time.monotonic()
        elif time.monotonic() - seen_since > wait_s:
            break
    pid = last_seen.pid if last_seen else None
    raise Locked(f"{folder.path}/{NAME} is held by pid {pid or 'unknown'}", pid=pid)


def _remove_if_dead(context: Context, folder: Folder, warnings: list[Diagnostic]) -> None:
    """Remove a lock file that is ours, or another program's and stale. Hold the folder's lock."""
    status = folder.status(NAME)
    holder = _read_holder(folder)
    if status is None or holder is None:
        return
    if holder.lifeloop:
        folder.remove(NAME)
        return
    age_s = context.clock() - status.st_mtime
    stale_after_s = _STALE_AFTER_S if status.st_size else _EMPTY_STALE_AFTER_S
    if age_s > stale_after_s:
        folder.remove(NAME)
        message = f"Took the lock that pid {holder.pid or 'unknown'} left {age_s:.0f} s ago"
        warnings.append(warning("lock_stolen", message, f"{folder.path}/{NAME}"))


def _read_holder(folder: Folder) -> _Holder | None:
    """Who holds the lock: None if nobody does, and a blank holder if the file is unreadable."""
    try:
        descriptor, _ = folder.open_file(NAME)
        with open(descriptor, "rb") as file:
            return msgspec.json.decode(file.read(512), type=_Holder)
    except FileNotFoundError:
        return None
    except (OSError, ValueError):
        return _Holder()
