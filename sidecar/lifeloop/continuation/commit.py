"""Writes entries durably. Those that are written together share their waiting.

Theory of operation. A write takes four steps, and a group takes each step for all of its writes
before the next:

1. Fill a draft. In a group of several, also ask the disk to start on it.
2. Sync the draft. The disk has been working on all of them at once, so only the first waits long.
3. Rename it, with its thread locked and its guard satisfied. An append gets its key here.
4. Sync its folder, once for all that were renamed there.

A write that fails keeps its error and leaves the group, and the others go on. A lone write is a
group of one. No two writes of a group may name the same entry.
"""

import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import groupby
from queue import SimpleQueue

from msgspec import Struct

from lifeloop.continuation.appending import note_put
from lifeloop.continuation.tree import Tree, check_safe_names
from lifeloop.core.binding import MAX_TOGETHER
from lifeloop.core.clock import attempts
from lifeloop.core.context import Context
from lifeloop.storage.folder import Draft, Folder
from lifeloop.system.files import allow_open_files
from lifeloop_protocol.errors import StorageFailure

# Enough for all the groups that can run at once, at three files a write. Under a lower limit,
# groups are smaller.
_OPEN_FILES = 4096
# Longer than a holder that is not stuck keeps a thread's lock.
_SHORTEST_WAIT_S = 0.1

# How many replaced files may wait to be freed. Past this, a writer frees its own.
_MAX_UNFREED = 256
# Waking the freeing thread for each write would cost half of what it saves, so some gather.
_GATHER_S = 0.01
_REMEMBERED_THREADS = 1024


class Write(Struct, eq=False):
    """One entry on its way to disk."""

    thread: str
    key: str
    fill: Callable[[Draft], None]
    # Runs with the thread locked, and raises to refuse.
    guard: Callable[[Folder], None] | None = None
    # Runs with the thread locked, in place of the rename, where the key is not known before.
    publish: Callable[[Folder, Draft], None] | None = None
    error: Exception | None = None


def commit(context: Context, writes: Sequence[Write]) -> None:
    """Make each write durable, or else set its `error`. One that has an error is passed over."""
    waiting = [write for write in writes if not write.error]
    size = 1
    if len(waiting) > 1:
        size = max(1, allow_open_files(_OPEN_FILES) * MAX_TOGETHER // _OPEN_FILES)
    for start in range(0, len(waiting), size):
        _commit_group(context, waiting[start : start + size])


def _commit_group(context: Context, waiting: list[Write]) -> None:
    tree = context.shared(Tree)
    for _ in attempts(tree.lock_wait_s):
        with ExitStack() as opened:
            _Group(context, opened).write_all(waiting)
        # A thread can be dropped under us until our draft is published. Then we make it again.
        waiting = [write for write in waiting if isinstance(write.error, FileNotFoundError)]
        if not waiting:
            return
        for write in waiting:
            write.error = None
    for write in waiting:
        reason = f"Could not create {tree.root}/{write.thread}; is a symlink above it broken?"
        write.error = StorageFailure(reason)


class _Disposal:
    """Frees replaced files on a thread of its own, so that no reply waits for that.

    The rename that replaces a file also frees its blocks, unless the file is held open. Without
    this, pipelined puts take half as long again. A one-shot command holds nothing.
    """

    def __init__(self, context: Context) -> None:
        self.is_running = context.long_lived
        self._waiting: SimpleQueue[int | None] = SimpleQueue()
        if self.is_running:
            threading.Thread(target=self._free_until_stopped, daemon=True).start()
            context.closers.append(self._stop)

    def release(self, descriptor: int) -> None:
        if self.is_running and self._waiting.qsize() < _MAX_UNFREED:
            self._waiting.put(descriptor)
        else:
            os.close(descriptor)

    def _free_until_stopped(self) -> None:
        for descriptor in iter(self._waiting.get, None):
            os.close(descriptor)
            if self._waiting.empty():
                time.sleep(_GATHER_S)

    def _stop(self) -> None:
        self.is_running = False
        self._waiting.put(None)


def _latest_keys(context: Context) -> dict[str, str]:
    """The key last written to each recent thread, as an entry that is likely to be there still."""
    return {}


class _Group:
    """One attempt at some writes. `opened` closes its folders, and removes unpublished drafts."""

    def __init__(self, context: Context, opened: ExitStack) -> None:
        self._tree = context.shared(Tree)
        self._disposal = context.shared(_Disposal)
        self._latest = context.shared(_latest_keys)
        if len(self._latest) >= _REMEMBERED_THREADS:
            self._latest.clear()
        self._opened = opened
        # Every wait for a lock ends by then, so that stuck threads cost the others one wait in all.
        self._deadline: float | None = None
        self._folders: dict[str, Folder] = {}
        # The writes that have not failed.
        self._drafts: dict[Write, Draft] = {}

    def write_all(self, writes: list[Write]) -> None:
        for write in writes:
            self._try([write], self._fill, write, len(writes) > 1)
        for write, draft in list(self._drafts.items()):
            self._try([write], draft.sync)
        # In the order given, so that a kill leaves no write without those before it.
        for thread, run in groupby(list(self._drafts), lambda write: write.thread):
            neighbours = list(run)
            self._try(neighbours, self._publish_all, self._folders[thread], neighbours)
        for thread, folder in self._folders.items():
            if published := [write for write in self._drafts if write.thread == thread]:
                self._try(published, folder.sync)
                self._latest[thread] = published[-1].key

    def _try(self, touched: list[Write], step: Callable[..., None], *arguments: object) -> None:
        """Take a step. If it fails, so do the writes that it touches."""
        try:
            step(*arguments)
        except Exception as error:
            if folder := self._folders.get(touched[0].thread):
                folder.place_error(error)
            for write in touched:
                write.error = error
                self._drafts.pop(write, None)

    def _fill(self, write: Write, has_others: bool) -> None:
        check_safe_names(thread=write.thread, key=write.key)
        folder = self._folders.get(write.thread) or self._open_folder(write.thread, write.key)
        draft = self._drafts[write] = self._opened.enter_context(Draft(folder))
        try:
            write.fill(draft)
        except OSError:
            draft.empty()  # On a full disk, the others need its room.
            raise
        if has_others:
            draft.start_sync()

    def _open_folder(self, thread: str, key: str) -> Folder:
        tree = self._tree
        folder = self._opened.enter_context(Folder.make(f"{tree.root}/{thread}"))
        tree.check_case(tree.root, thread, "thread", folder.own_status)
        # Whoever made the folder may not have synced its name, unless an entry is there already.
        if not (folder.status(self._latest.get(thread, key)) or folder.status(key)):
            folder.sync_own_name()
        self._folders[thread] = folder
        return folder

    def _publish_all(self, folder: Folder, writes: list[Write]) -> None:
        # Whoever checks something first, a guard or a spelling, must be alone.
        shared = self._tree.case_matters and not any(each.guard or each.publish for each in writes)
        self._deadline = self._deadline or time.monotonic() + self._tree.lock_wait_s
        wait_s = max(_SHORTEST_WAIT_S, round(self._deadline - time.monotonic(), 1))
        with folder.lock(wait_s, shared=shared):
            if not folder.is_in_place():
                raise FileNotFoundError
            for write in writes:
                self._try([write], self._publish, folder, write)

    def _publish(self, folder: Folder, write: Write) -> None:
        if write.publish:
            write.publish(folder, self._drafts[write])
            return
        self._tree.check_case(folder.path, write.key, "key")
        if write.guard:
            write.guard(folder)
        note_put(folder, write.key)
        if self._disposal.is_running and (replaced := folder.hold(write.key)) is not None:
            self._opened.callback(self._disposal.release, replaced)
        self._drafts[write].publish(write.key)
