"""Notices that acknowledged writes have gone from a SQLite database.

Theory of operation

After a kill, SQLite replays the log up to its first bad byte, and takes the rest for a write that
never finished. So each commit counts itself in the database, and then leaves a mark in the lock
file: its number, and which file the database was, as it was. A new connection compares the two.

- The mark follows a synced commit. A power loss may set it back, but never ahead.
- It counts only while the database's file is untouched. A restore changes that, and so does the
  folding of the log, after which the log no longer matters.

A loss is first noted durably as `-lost`, since closing the connection voids the mark. The family
then reacts in a commit of its own, and the note becomes `.lost-1`, which `check` names.
"""

import os
import re
from contextlib import suppress
from typing import NamedTuple

import msgspec

from lifeloop.storage.files import read_text, write_files
from lifeloop.storage.sql.sqlite_files import DatabaseFiles
from lifeloop.storage.sql.transaction import Tx, checksum_of, verified
from lifeloop.system.files import open_path, rename_path
from lifeloop_protocol.errors import UnusableFile

# The count is in a field of SQLite's header, which every version of the tables has.
_COUNT = "PRAGMA application_id"
_MAX_COUNT = 2**31 - 1
_MARK_BYTES = 128


class _Mark(NamedTuple):
    commits: int
    inode: int
    changed_ns: int


def count_commit(tx: Tx) -> int:
    """Count the write that is about to be committed, and give its number."""
    commits = int(tx.value(_COUNT)) % _MAX_COUNT + 1
    tx.run(f"{_COUNT} = {commits}")
    return commits


def leave_mark(files: DatabaseFiles, write_lock: int, commits: int) -> None:
    """Say that this commit is on disk. It stands even if that cannot be said."""
    with suppress(OSError):
        mark = _mark_of(files, commits)
        os.write(write_lock, msgspec.json.encode([*mark, checksum_of(mark)]).ljust(_MARK_BYTES))


def _mark_of(files: DatabaseFiles, commits: int) -> _Mark:
    status = os.stat(files.path)
    return _Mark(commits, status.st_ino, status.st_ctime_ns)


def commits_missing(files: DatabaseFiles, tx: Tx) -> int:
    """How many commits the mark knows of, and the database lacks. Ask outside a transaction."""
    with suppress(OSError, ValueError, TypeError, IndexError):  # No mark, or a torn one.
        with open(open_path(files.write_lock, os.O_RDONLY), "rb") as file:
            mark = _Mark(*verified(msgspec.json.decode(file.read(_MARK_BYTES), type=list[int])))
        # In this order, so that another's commit in between only puts the database ahead.
        if mark == _mark_of(files, mark.commits):
            return max(0, mark.commits - int(tx.value(_COUNT)))
    return 0


def note_loss(files: DatabaseFiles, commits: int) -> None:
    """Call this in a `turn`, so that no write begins before the note is there."""
    write_files({_new_note(files): f"{commits}\n"})
    os.truncate(files.write_lock, 0)


def has_new_loss(files: DatabaseFiles) -> bool:
    return os.path.exists(_new_note(files))


def file_note(files: DatabaseFiles) -> None:
    """Say that the family has reacted. Call this with writers excluded."""
    rename_path(_new_note(files), files.unused_name("lost"))


def noted_losses(files: DatabaseFiles) -> dict[str, int | None]:
    """By the path of its note, how many commits each loss took, if that can still be read."""
    is_note = re.compile(re.escape(os.path.basename(files.path)) + r"(\.lost-\d+|-lost)").fullmatch
    losses: dict[str, int | None] = {}
    with suppress(OSError):
        for name in sorted(filter(is_note, os.listdir(files.folder))):
            losses[path := f"{files.folder}/{name}"] = None
            with suppress(UnusableFile, ValueError):
                losses[path] = int(read_text(path, _MARK_BYTES) or "")
    return losses


def _new_note(files: DatabaseFiles) -> str:
    return f"{files.path}-lost"
