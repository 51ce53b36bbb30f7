"""The family's methods.

An expired entry reads as absent, but its file stays until it is replaced, dropped or collected.
Those that walk every thread hold one thread's names in memory, and never a blob.
"""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from functools import partial

from lifeloop.continuation.appending import Appender, is_mark, numbered
from lifeloop.continuation.commit import Write, commit
from lifeloop.continuation.entry_file import (
    SCHEMA_VERSION,
    EntryFile,
    Metadata,
    blocks_of,
    write_entry,
)
from lifeloop.continuation.tree import Tree
from lifeloop.core.binding import result_of
from lifeloop.core.context import Context
from lifeloop.core.paging import cursor_after, name_of
from lifeloop.storage.folder import Draft, Folder
from lifeloop_protocol import continuation as wire
from lifeloop_protocol.errors import BlobTooLarge, ClientIdMismatch, NotFound, PreconditionFailed
from lifeloop_protocol.identifiers import is_identifier


def put(context: Context, request: wire.Put) -> wire.Written:
    """Store a blob durably, if the request's conditions hold."""
    return result_of(*put_together(context, [request]))


def put_together(context: Context, requests: list[wire.Put]) -> list[wire.Written | Exception]:
    """Store blobs under different keys with one wait for the disk, and say how each fared."""
    now = int(context.clock())
    writes = [_as_write(context, request, request.key, now) for request in requests]
    for request, write in zip(requests, writes, strict=True):
        if request.if_sha256 and not context.shared(Tree).holds_thread(request.thread):
            write.error = write.error or _absent()  # Now, so that no folder is made for nothing.
        elif request.if_absent or request.if_sha256 or request.require_client_id:
            write.guard = partial(_check_conditions, context, request)
    commit(context, writes)
    written = wire.Written(written_at_epoch_s=now)
    return [write.error or written for write in writes]


def append(context: Context, request: wire.Append) -> wire.Appended:
    """Store a blob durably under its prefix's next key."""
    return result_of(*append_together(context, [request]))


def append_together(
    context: Context, requests: list[wire.Append]
) -> list[wire.Appended | Exception]:
    """Append to different threads with one wait for the disk, and say how each fared."""
    now = int(context.clock())
    appender = context.shared(Appender)
    results: dict[Write, wire.Appended] = {}

    def publish(write: Write, request: wire.Append, folder: Folder, draft: Draft) -> None:
        results[write] = appender.publish(request, folder, draft, now)
        write.key = results[write].key

    writes = [_as_write(context, each, numbered(each.prefix, 1), now) for each in requests]
    for request, write in zip(requests, writes, strict=True):
        write.publish = partial(publish, write, request)
    commit(context, writes)
    return [write.error or results[write] for write in writes]


def _as_write(context: Context, request: wire.Put | wire.Append, key: str, now: int) -> Write:
    """The write that a request asks for. It has its error already if the blob is too large."""
    header = Metadata(SCHEMA_VERSION, request.client_id or "unknown", now, request.ttl_s).header()
    write = Write(
        request.thread, key, lambda draft: write_entry(draft, header, blocks_of(request.blob))
    )
    if len(request.blob) > context.limits.max_blob_bytes:
        write.error = BlobTooLarge(max_bytes=context.limits.max_blob_bytes)
    return write


def _check_conditions(context: Context, request: wire.Put, folder: Folder) -> None:
    with context.shared(Tree).open_entry(folder, request.key) or nullcontext() as entry:
        live = _if_live(context, entry)
        _check_owner(live, request.require_client_id)
        _check_hash(live, request.if_sha256)
    if live and request.if_absent:
        raise PreconditionFailed("The entry exists", field="if_absent")


def get(context: Context, request: wire.Get) -> wire.Entry:
    with _open_live(context, request) as entry:
        if request.if_sha256:
            _check_hash(entry, request.if_sha256)
        metadata = entry.metadata
        return wire.Entry(
            blob=entry.blob(request.offset, request.length),
            client_id=metadata.client_id,
            written_at_epoch_s=metadata.written_at_epoch_s,
            ttl_s=metadata.ttl_s,
        )


def stat_entry(context: Context, request: wire.Stat) -> wire.EntryStat:
    with _open_live(context, request) as entry:
        return wire.EntryStat(
            client_id=entry.metadata.client_id,
            written_at_epoch_s=entry.metadata.written_at_epoch_s,
            ttl_s=entry.metadata.ttl_s,
            size_bytes=entry.blob_bytes,
            sha256=entry.sha256(),
        )


def drop(context: Context, request: wire.Drop) -> wire.Done:
    """Remove an entry, if the request's conditions hold. Dropping an absent one succeeds."""
    tree = context.shared(Tree)
    folder = tree.open_thread(request.thread)
    if folder is None:
        _check_hash(None, request.if_sha256)
        return wire.Done()
    with folder:
        with tree.lock(folder):
            # An unguarded drop reads nothing, which is how it heals a corrupt entry.
            if request.require_client_id or request.if_sha256:
                with tree.open_entry(folder, request.key) or nullcontext() as entry:
                    _check_owner(entry, request.require_client_id)
                    _check_hash(_if_live(context, entry), request.if_sha256)
            if tree.holds(folder, request.key):
                folder.remove(request.key)
        # Even if it was absent: whoever removed it may not have synced yet.
        folder.sync()
    return wire.Done()


def drop_thread(context: Context, request: wire.DropThread) -> wire.ThreadDropped:
    """Take a thread out of sight in one step, and then erase it and count its entries."""
    tree = context.shared(Tree)
    if hidden := tree.hide_thread(request.thread):
        erased = tree.erase(hidden)
        return wire.ThreadDropped(dropped_count=sum(not name.startswith(".") for name in erased))
    for hidden in tree.hidden_threads():  # This may be the retry of a drop that was killed.
        tree.erase(hidden)
    return wire.ThreadDropped(dropped_count=0)


def list_threads(context: Context, request: wire.Threads) -> wire.ThreadPage:
    """A page of threads in order of name, each with counts of what it holds."""
    tree = context.shared(Tree)
    prefix, last_seen = request.prefix, name_of(request.cursor)
    threads: list[wire.ThreadSummary] = []
    names = (each for each in tree.thread_names() if each.startswith(prefix) and each > last_seen)
    for thread, folder in _folders(tree, names):
        if len(threads) == request.limit:
            return wire.ThreadPage(threads=threads, next_cursor=cursor_after(threads[-1].thread))
        threads.append(_summarize(context, thread, folder))
    return wire.ThreadPage(threads=threads, next_cursor=None)


def _summarize(context: Context, thread: str, folder: Folder) -> wire.ThreadSummary:
    live = expired = damaged = size = 0
    newest = None
    now = context.clock()
    for _, entry in context.shared(Tree).entries(folder, folder.names()):
        context.progress("Reading entries")
        if isinstance(entry, OSError):
            damaged += 1
            continue
        newest = max(newest or 0, entry.metadata.written_at_epoch_s)
        if entry.metadata.expired(now):
            expired += 1
        else:
            live += 1
            size += entry.blob_bytes
    return wire.ThreadSummary(
        thread=thread,
        entry_count=live,
        expired_count=expired,
        damaged_count=damaged,
        size_bytes=size,
        last_written_at_epoch_s=newest,
    )


def collect_garbage(context: Context, request: wire.Gc) -> wire.Collected:
    """Remove expired entries, what killed jobs left, and emptied threads. A dry run counts."""
    tree = context.shared(Tree)
    expired_entries = temporary_files = empty_threads = freed_bytes = 0
    for hidden in tree.hidden_threads():
        sizes = tree.erase(hidden, dry_run=request.dry_run)
        temporary_files += len(sizes)
        freed_bytes += sum(sizes.values())
    for _, folder in _folders(tree, tree.thread_names()):
        names = folder.names()
        expired_sizes = list(_collect_expired(context, folder, names, request.dry_run))
        expired_entries += len(expired_sizes)
        freed_bytes += sum(expired_sizes)
        removed = len(expired_sizes)
        for name, size in folder.abandoned_drafts(names):
            if not request.dry_run:
                folder.remove(name)
            temporary_files += 1
            freed_bytes += size
            removed += 1
        if removed and not request.dry_run:
            folder.sync()
        marks = list(filter(is_mark, names))
        if removed + len(marks) >= len(names):
            empty_threads += request.dry_run or _remove_emptied(tree, folder, marks)
    return wire.Collected(
        dry_run=request.dry_run,
        expired_entries=expired_entries,
        temporary_files=temporary_files,
        empty_threads=empty_threads,
        freed_bytes=freed_bytes,
    )


def _remove_emptied(tree: Tree, folder: Folder, marks: list[str]) -> bool:
    if marks:
        with tree.lock(folder):
            if all(map(is_mark, folder.names())):
                for mark in marks:
                    folder.remove(mark)
    return tree.remove_if_empty(folder)


def _collect_expired(
    context: Context, folder: Folder, names: list[str], dry_run: bool
) -> Iterator[int]:
    """Remove a thread's expired entries, and give the size of each."""
    tree = context.shared(Tree)
    for key, entry in tree.entries(folder, names):
        context.progress("Reading entries")
        if isinstance(entry, OSError) or not entry.metadata.expired(context.clock()):
            continue
        if not dry_run:
            with tree.lock(folder):
                if not folder.still_has(key, entry.descriptor):  # A put has replaced it.
                    continue
                folder.remove(key)
        yield entry.file_bytes


def _folders(tree: Tree, names: Iterable[str]) -> Iterator[tuple[str, Folder]]:
    """Each thread's open folder. What is no thread at all is for `check` to report."""
    for name in filter(is_identifier, names):
        try:
            folder = Folder(f"{tree.root}/{name}")
        except (NotADirectoryError, FileNotFoundError):
            continue
        with folder:
            yield name, folder


def _open_live(context: Context, request: wire.Get | wire.Stat) -> EntryFile:
    """Open the entry that a request names, unless it is absent, expired or another client's."""
    tree = context.shared(Tree)
    folder = tree.open_thread(request.thread)
    if folder is None:
        raise NotFound
    try:  # An entry's errors have their whole path already, and `with` would slow a get.
        entry = tree.open_entry(folder, request.key)
    finally:
        folder.close()
    if entry is None:
        raise NotFound
    metadata = entry.metadata
    expired = metadata.ttl_s is not None and metadata.expired(context.clock())
    if not expired and request.require_client_id in (None, metadata.client_id):
        return entry
    with entry:  # Closes it.
        raise NotFound if expired else ClientIdMismatch


def _if_live(context: Context, entry: EntryFile | None) -> EntryFile | None:
    return None if entry and entry.metadata.expired(context.clock()) else entry


def _check_owner(entry: EntryFile | None, client_id: str | None) -> None:
    """Raise if a client id is required and the entry has another. An absent entry passes."""
    if entry and client_id not in (None, entry.metadata.client_id):
        raise ClientIdMismatch


def _check_hash(entry: EntryFile | None, sha256: str | None) -> None:
    """Raise if a hash is required and the blob has another. An absent entry fails."""
    if sha256 is None:
        return
    if entry is None:
        raise _absent()
    if entry.sha256() != sha256.lower():
        raise PreconditionFailed("The blob has changed", field="if_sha256")


def _absent() -> PreconditionFailed:
    return PreconditionFailed("The entry is absent or has expired", field="if_sha256")
