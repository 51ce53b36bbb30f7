"""Notices that acknowledged writes have gone from a SQLite database.

Theory of operation

After a kill, SQLite replays the log up to its first bad byte, and takes the rest for a write that
never finished. So each commit counts itself in the database, and then leaves a mark in a file of
its own: its number, and which files the database and the log were. A new connection compares them.

- The mark follows a synced commit. A power loss may set it back, but never ahead.
- It counts only while the database's file is untouched. A restore changes that, and so does the
  folding of the log, after which the log no longer matters.
- It also tells when the database was replaced and its log was not. SQLite would mix the two.

A loss is first noted durably as `-lost`, since closing the connection voids the mark. The family
then reacts in a commit of its own, and the note becomes `.lost-1`, which `check` names.
"""

import os
from contextlib import suppress
from typing import NamedTuple

import msgspec

from lifeloop.storage.files import read_text, write_files
from lifeloop.storage.sql.sqlite_files import DatabaseFiles
from lifeloop.storage.sql.transaction import Tx, checksum_of, verified
from lifeloop.system.files import open_path
from lifeloop_protocol.errors import UnusableFile

# The count is in a field of SQLite's header, which every version of the tables has.
_COUNT = "PRAGMA application_id"
_MAX_COUNT = 2**31 - 1
_MARK_BYTES = 160
# What reading a mark raises if there is none, or it is torn.
_NO_MARK = (OSError, ValueError, TypeError, IndexError)


class _Stamp(NamedTuple):
    """A file as it is now. A copy has another stamp, and so has the file itself once changed."""

    inode: int
    changed_ns: int


def _stamp_of(path: str) -> _Stamp:
    status = os.stat(path)
    return _Stamp(status.st_ino, status.st_ctime_ns)


def count_commit(tx: Tx) -> int:
    """Count the write that is about to be committed, and give its number."""
    commits = int(tx.value(_COUNT)) % _MAX_COUNT + 1
    tx.run(f"{_COUNT} = {commits}")
    return commits


def leave_mark(files: DatabaseFiles, commits: int) -> None:
    """Say that this commit is on disk. It stands even if that cannot be said."""
    with suppress(OSError):
        mark = commits, *_stamp_of(files.path), *_stamp_of(files.log)
        with open(open_path(files.mark, os.O_RDWR | os.O_CREAT), "wb", buffering=0) as file:
            file.write(msgspec.json.encode([*mark, checksum_of(mark)]).ljust(_MARK_BYTES))


def _read_mark(files: DatabaseFiles) -> tuple[int, _Stamp, _Stamp]:
    """The last commit's number, and the stamps that it left the database and the log with."""
    with open(open_path(files.mark, os.O_RDONLY), "rb") as file:
        mark = verified(msgspec.json.decode(file.read(_MARK_BYTES), type=list[int]))
    return mark[0], _Stamp(*mark[1:3]), _Stamp(*mark[3:])


def commits_missing(files: DatabaseFiles, tx: Tx) -> int:
    """How many commits the mark knows of, and the database lacks. Ask outside a transaction."""
    with suppress(*_NO_MARK):
        commits, database, _ = _read_mark(files)
        # In this order, so that another's commit in between only puts the database ahead.
        if database == _stamp_of(files.path):
            return max(0, commits - int(tx.value(_COUNT)))
    return 0


def has_anothers_log(files: DatabaseFiles) -> bool:
    """Whether the log is just as a commit left it, and another database has been put beside it."""
    with suppress(*_NO_MARK):
        _, database, log = _read_mark(files)
        now = _stamp_of(files.path)
        # The inode alone would not do, since some disks number their files anew at each mount.
        is_newcomer = now.inode != database.inode and now.changed_ns > database.changed_ns
        return is_newcomer and log == _stamp_of(files.log) and now.changed_ns >= log.changed_ns
    return False


def note_loss(files: DatabaseFiles, commits: int) -> None:
    """Call this in a `turn`, so that no write begins before the note is there."""
    write_files({files.new_loss: f"{commits}\n"})
    os.truncate(files.mark, 0)


def noted_losses(files: DatabaseFiles) -> dict[str, int | None]:
    """By the path of its note, how many commits each loss took, if that can still be read."""
    losses: dict[str, int | None] = dict.fromkeys(files.beside(r"(\.lost-\d+|-lost)"))
    for path in losses:
        with suppress(UnusableFile, ValueError):
            losses[path] = int(read_text(path, _MARK_BYTES) or "")
    return losses
