"""Jobs that walk every thread. They hold one thread's names in memory, and never a blob."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress

from lifeloop.continuation.tree import Tree
from lifeloop.core.context import Context
from lifeloop.core.paging import cursor_after, name_of
from lifeloop.storage.folder import Folder
from lifeloop_protocol import continuation as wire
from lifeloop_protocol.identifiers import is_identifier


def list_threads(context: Context, request: wire.Threads) -> wire.ThreadPage:
    """A page of threads in order of name, each with counts of what it holds."""
    tree = context.shared(Tree)
    names = tree.thread_names()
    threads: list[wire.ThreadSummary] = []
    after_cursor = names[bisect_right(names, name_of(request.cursor)) :]
    for thread, folder in _folders(tree, after_cursor):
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
    """Remove expired entries, dead writers' drafts and emptied threads. A dry run only counts."""
    tree = context.shared(Tree)
    expired_entries = temporary_files = empty_threads = freed_bytes = 0
    for _, folder in _folders(tree, tree.thread_names()):
        names = folder.names()
        expired_sizes = list(_collect_expired(context, folder, names, request.dry_run))
        draft_sizes = list(_collect_drafts(folder, names, request.dry_run))
        expired_entries += len(expired_sizes)
        temporary_files += len(draft_sizes)
        freed_bytes += sum(expired_sizes) + sum(draft_sizes)
        removed = len(expired_sizes) + len(draft_sizes)
        if removed and not request.dry_run:
            folder.sync()
        if removed >= len(names) and (request.dry_run or tree.remove_if_empty(folder)):
            empty_threads += 1
    return wire.Collected(
        dry_run=request.dry_run,
        expired_entries=expired_entries,
        temporary_files=temporary_files,
        empty_threads=empty_threads,
        freed_bytes=freed_bytes,
    )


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


def _collect_drafts(folder: Folder, names: list[str], dry_run: bool) -> Iterator[int]:
    """Remove the drafts that dead writers left, and give the size of each."""
    for name, size in folder.abandoned_drafts(names):
        if not dry_run:
            folder.remove(name)
        yield size


def _folders(tree: Tree, names: Iterable[str]) -> Iterator[tuple[str, Folder]]:
    """Each thread's open folder. What is no thread at all is for `check` to report."""
    for name in filter(is_identifier, names):
        folder = None
        with suppress(NotADirectoryError, FileNotFoundError):
            folder = Folder(f"{tree.root}/{name}")
        if folder:
            with folder:
                yield name, folder
