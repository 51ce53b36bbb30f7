"""Which of a checkout's files have changed since a moment, for a log that tells only the time.

A file's change time (ctime) moves with every write, rename and chmod, and cannot be set back. A
removed file has none, so removals are read from the times of folders. Where times cannot tell a
change from its undoing, it counts as a change.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from lifeloop.project.content import Content
from lifeloop.project.git import entries_in, read_log, try_git
from lifeloop.project.git_layout import GIT
from lifeloop.system.change_times import changed_at_ns, status_of

# How far back through the moves of HEAD to look for files that a commit has removed.
_MAX_HEAD_MOVES = 20
# Creating a file stamps it and its folder a moment apart.
_SAME_MOMENT_S = 0.02


def changed_since(content: Content, epoch_s: float, excused: Collection[str] = ()) -> list[str]:
    """The paths that were written, added or removed. A folder stands for what left it unnamed.

    A write to an `excused` file is none.
    """
    names = list(map(os.fsdecode, _changed_paths(content, epoch_s, excused)))
    for path, submodule in content.submodules.items():
        names += (f"{os.fsdecode(path)}/{name}" for name in changed_since(submodule, epoch_s))
    return sorted(set(names))


def _changed_paths(content: Content, epoch_s: float, excused: Collection[str]) -> list[bytes]:
    times = content.change_times()
    written = [path for path, changed_at in times.items() if changed_at and changed_at > epoch_s]
    written = [path for path in written if os.fsdecode(path) not in excused]
    statuses = _folder_statuses(content, times)
    written += (
        folder + b"/" for folder in statuses if _was_moved(content, folder, statuses, epoch_s)
    )
    folders = {folder: status.st_mtime for folder, status in statuses.items()}
    altered = {folder for folder, altered_at in folders.items() if altered_at > epoch_s}
    if not altered:
        return written
    absent = [path for path, changed_at in times.items() if changed_at is None]
    missing = [path for path in absent if not content.is_sparse(path)]
    missing += _untracked_since(content, epoch_s)
    changed = written + [path for path in missing if _nearest(path, folders) in altered]
    return changed or [
        (folder or b".") + b"/" for folder in altered if _lost_an_entry(content, folder, folders)
    ]


def _folder_statuses(content: Content, paths: Iterable[bytes]) -> dict[bytes, os.stat_result]:
    """Of each folder that holds content. The top is `b""`.

    A folder's mtime says when it last gained or lost an entry.
    """
    folders = {b""}
    for folder in {path.rpartition(b"/")[0] for path in paths}:
        while folder not in folders:
            folders.add(folder)
            folder = os.path.dirname(folder)
    top = os.fsencode(content.checkout) + b"/"
    statuses = {}
    for folder in folders:
        with suppress(FileNotFoundError, NotADirectoryError):
            statuses[folder] = status_of(top + folder)
    return statuses


def _was_moved(
    content: Content, folder: bytes, statuses: dict[bytes, os.stat_result], epoch_s: float
) -> bool:
    """Moving a folder stamps none of its files: only its own ctime, and its new parent's mtime."""
    if not folder or statuses[os.path.dirname(folder)].st_mtime <= epoch_s:
        return False
    try:
        changed_ns = changed_at_ns(content.locate(folder))
    except (FileNotFoundError, NotADirectoryError):
        return True
    return changed_ns > statuses[folder].st_mtime_ns and changed_ns / 1e9 > epoch_s


def _nearest(path: bytes, folders: dict[bytes, float]) -> bytes:
    while (path := os.path.dirname(path)) not in folders:
        pass
    return path


def _untracked_since(content: Content, epoch_s: float) -> Iterator[bytes]:
    """Absent files that are no longer in the index, though a commit of that time had them."""
    flags = ("--cached", "-z", "--name-only", "--relative", "--no-renames", "--diff-filter=D")
    for commit in _heads_since(content.checkout, epoch_s):
        for path in entries_in(try_git(content.checkout, "diff-index", *flags, commit)):
            if content.counts(path) and not os.path.lexists(content.locate(path)):
                yield path


def _heads_since(checkout: str, epoch_s: float) -> set[str]:
    moves = read_log(checkout, "-g", f"-{_MAX_HEAD_MOVES}", "--date=unix", "--format=%H %gd")
    heads = set()
    for commit, moved_at in re.findall(r"(\w+) \S*\{(\d+)\}", " ".join(moves)):
        heads.add(commit)
        if int(moved_at) < int(epoch_s):
            break
    return heads or {"HEAD"}


def _lost_an_entry(content: Content, folder: bytes, folders: dict[bytes, float]) -> bool:
    """Whether the folder's last change was a removal: nothing in it is new enough to explain it."""
    with os.scandir(os.fsencode(content.locate(folder))) as entries:
        for entry in entries:
            path = (folder + b"/" + entry.name).removeprefix(b"/")
            if entry.name == os.fsencode(GIT) or path in folders:
                continue  # These were there before, and their times move for other reasons.
            with suppress(FileNotFoundError):
                if changed_at_ns(entry.path) / 1e9 > folders[folder] - _SAME_MOMENT_S:
                    return False
    return True
