"""Lists and trims a range of a thread's keys. The range is found among the names alone."""

import time
from bisect import bisect_left, bisect_right
from contextlib import ExitStack, suppress
from functools import lru_cache
from itertools import islice

from msgspec import Struct

from lifeloop.continuation.tree import Tree
from lifeloop.core.context import Context
from lifeloop.core.failures import describe
from lifeloop.core.paging import cursor_after, name_of
from lifeloop.storage.folder import Busy, Folder
from lifeloop_protocol import continuation as wire
from lifeloop_protocol.errors import printable
from lifeloop_protocol.limits import MIB

PAGE_BYTES = 4 * MIB
# About what a row takes without its blob, so that a page of empty blobs ends too.
_ROW_BYTES = 128
# How many entries a trim removes before it lets waiting writers have the lock.
_DROPS_A_TURN = 500
# A writer that keeps the lock for longer is stuck or is trimming, and is adding no key.
_WRITER_WAIT_S = 0.1

_REMEMBERED_THREADS = 32
# Longer than a tick of the clock that stamps folders, on any system.
_TICK_S = 0.05
# FAT, exFAT and other disks whose stamps are multiples of this may not stamp a change at all.
_COARSE_NS = 10_000_000


class _Seen(Struct):
    """What is known of a folder for as long as it has one stamp."""

    stamp: tuple[int, int, int]
    first_at: float
    keys: list[str] | None = None


class SortedKeys:
    """Each thread's sorted keys, which are read again only if its folder has changed.

    Two changes within one tick get the same stamp. So keys are kept only if they were read a tick
    after their stamp was first seen, when any further change must get another.
    """

    def __init__(self, context: Context) -> None:
        # For each path, a slot whose content is replaced whole, since requests run side by side.
        self._slot = lru_cache(_REMEMBERED_THREADS)(lambda path: [_Seen((0, 0, 0), 0)])

    def of(self, folder: Folder, *, holding_off_appends: bool) -> list[str]:
        status = folder.own_status()
        stamp = (status.st_ino, status.st_mtime_ns, status.st_ctime_ns)
        slot = self._slot(folder.path)
        seen = slot[0]
        if seen.stamp != stamp:
            seen = slot[0] = _Seen(stamp, time.monotonic())
        if seen.keys is not None:
            return seen.keys
        is_settled = time.monotonic() - seen.first_at > _TICK_S
        with ExitStack() as stack:
            # A folder is read in no order, so of two keys added meanwhile it may show the second.
            if holding_off_appends:
                with suppress(Busy, OSError):
                    stack.enter_context(folder.lock(_WRITER_WAIT_S, shared=True))
            keys = _sorted_keys(folder)
        if is_settled and status.st_mtime_ns % _COARSE_NS:
            seen.keys = keys
        return keys


def _sorted_keys(folder: Folder) -> list[str]:
    names = sorted(folder.names())
    del names[bisect_left(names, ".") : bisect_left(names, "/")]  # Those that begin with a dot.
    return names


def _span(keys: list[str], prefix: str, after: str | None, before: str | None) -> range:
    """The places of those sorted keys that are in a range."""
    start = max(bisect_left(keys, prefix), bisect_right(keys, after or ""))
    end = bisect_right(keys, prefix, key=lambda key: key[: len(prefix)])
    return range(start, end if before is None else min(end, bisect_left(keys, before)))


def list_keys(context: Context, request: wire.List) -> wire.Listing:
    """A page of a thread's live keys. A damaged entry is listed as skipped, and hides no other."""
    after, before = request.after, request.before
    if last_seen := name_of(request.cursor):
        after, before = (after, last_seen) if request.reverse else (last_seen, before)
    if folder := context.shared(Tree).open_thread(request.thread):
        with folder:
            # The specification lets the plain listing be a best effort, and it never waits.
            is_plain = request == wire.List(thread=request.thread)
            keys = context.shared(SortedKeys).of(folder, holding_off_appends=not is_plain)
            span = _span(keys, request.prefix, after, before)
            page = _read_page(context, request, folder, keys, span[:: -1 if request.reverse else 1])
            if folder.is_in_place():
                return page
    return wire.Listing(thread=request.thread, keys=[])


def _read_page(
    context: Context, request: wire.List, folder: Folder, keys: list[str], span: range
) -> wire.Listing:
    rows: list[wire.ListedKey] = []
    skipped = []
    cursor = None
    now = context.clock()
    page_bytes, limit = 0, request.limit or len(span)
    for key, entry in context.shared(Tree).entries(folder, map(keys.__getitem__, span)):
        try:
            if isinstance(entry, OSError):
                raise entry
            metadata = entry.metadata
            if metadata.ttl_s is not None and metadata.expired(now):
                continue
            blob = None
            if request.include_blobs:
                blob = entry.blob()
                page_bytes += len(blob) + _ROW_BYTES
            rows.append(
                wire.ListedKey(
                    key=key,
                    client_id=metadata.client_id,
                    written_at_epoch_s=metadata.written_at_epoch_s,
                    ttl_s=metadata.ttl_s,
                    blob=blob,
                )
            )
        except OSError as error:
            error.filename = error.filename or f"{folder.path}/{key}"
            skipped.append(wire.SkippedKey(key=printable(key), reason=printable(describe(error))))
        is_full = len(rows) + len(skipped) >= limit or page_bytes >= PAGE_BYTES
        if is_full and key.isprintable():  # A stray file's name may not fit into a cursor.
            cursor = None if key == keys[span[-1]] else cursor_after(key)
            break
    if len(rows) > 1 and not request.reverse and folder.status(rows[0].key) is None:
        # A trim has begun meanwhile, and may have overtaken us. What it has taken goes, newest
        # first, so that no gap is left between those rows and the rest.
        rows = [row for row in reversed(rows) if folder.status(row.key)][::-1]
    return wire.Listing(
        thread=request.thread, keys=rows, skipped=tuple(skipped), next_cursor=cursor
    )


def drop_range(context: Context, request: wire.DropRange) -> wire.RangeDropped:
    """Remove, oldest first, all of a range that lies before its last `keep_last` live entries."""
    tree = context.shared(Tree)
    folder = tree.open_thread(request.thread)
    if folder is None:
        return wire.RangeDropped(dropped_count=0)
    with folder:
        with tree.lock(folder):
            keys = _sorted_keys(folder)
        span = _span(keys, request.prefix, None, request.before)
        doomed = keys[span.start : span.stop]
        if request.keep_last:
            now = context.clock()
            live = (
                key
                for key, entry in tree.entries(folder, reversed(doomed))
                if not (isinstance(entry, OSError) or entry.metadata.expired(now))
            )
            first_kept = next(islice(live, min(request.keep_last - 1, len(doomed)), None), "")
            live.close()
            doomed = doomed[: bisect_left(doomed, first_kept)]
        for start in range(0, len(doomed), _DROPS_A_TURN):
            with tree.lock(folder):
                for key in doomed[start : start + _DROPS_A_TURN]:
                    folder.remove(key)
            folder.sync()
        if not doomed:  # Whoever removed them may not have synced yet.
            folder.sync()
    return wire.RangeDropped(dropped_count=len(doomed))
