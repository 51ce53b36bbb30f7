"""Tells a project from its path: `projects.json` lists those seen here, with signs of each.

A project's things are filed under its path. The signs show when a path has come to hold another
project, or a project has come to another path. Nothing is written into a project to mark it.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec
from msgspec import Struct

from lifeloop.core.binding import Named
from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Move
from lifeloop.project import git_layout
from lifeloop.project.locate import is_within
from lifeloop.storage.files import read_text, write_files
from lifeloop.storage.folder import Folder, acquire
from lifeloop.system.files import folder_id, open_path
from lifeloop.system.paths import spelled
from lifeloop_protocol.errors import UnusableFile
from lifeloop_protocol.limits import MIB

FILE_NAME = "projects.json"
MAX_FILE_BYTES = 64 * MIB
_has_any_commit = Named("lifeloop.project.git.has_any_commit")


class Known(Struct, omit_defaults=True):
    """A project, as it was when last seen."""

    # A rename keeps both of these, and a move to another disk the second. A clone has neither.
    folder_sign: str = ""
    git_sign: str = ""
    # What a clone is likely to share: some commits, a digest of the remote, and the place in it.
    commits: list[str] = []
    remote: str = ""
    within: str = ""
    # Each path that it has had, and until when. Hosts' logs and old backups still name those.
    former: dict[str, float] = {}
    # The signs that it had on other machines, from which it was imported.
    former_signs: list[str] = []
    # Whether it came with a backup, and has not been found on this machine yet.
    is_unclaimed: bool = False
    # The refilings towards it that have been begun, and not finished.
    moves: list[Move] = []

    @property
    def signs(self) -> set[str]:
        return {self.folder_sign, self.git_sign} - {""}


def signs_at(path: str) -> Known:
    """Only the signs, which take no time to read."""
    known = Known(folder_sign=folder_id(path) or "")
    top = git_layout.work_tree_of(path) or path
    # Git writes these when it makes a repository, and not again.
    for name in ("description", "hooks/update.sample"):
        with suppress(OSError):
            born_ns = os.stat(f"{git_layout.shared_git_dir(top)}/{name}").st_mtime_ns
            known.within = path.removeprefix(top)
            known.git_sign = f"git {born_ns} {known.within}"
            break
    return known


def facts_at(path: str) -> Known:
    known = signs_at(path)
    if top := git_layout.work_tree_of(path):
        first, remote = git_layout.origin_of(top)
        known.commits = sorted({first, git_layout.head_of(top)[1]} - {""})
        # An address may hold a password.
        known.remote = remote and hashlib.sha256(os.fsencode(remote)).hexdigest()[:16]
    return known


def is_at(known: Known, path: str) -> bool:
    return bool(known.signs & signs_at(path).signs)


def is_beside(known: Known, path: str) -> bool:
    """Whether the project's own folder lies next to the path, as after `mv app app-old`."""
    with suppress(OSError), os.scandir(os.path.dirname(path)) as neighbours:
        folders = (spelled(each.path) for each in neighbours if each.is_dir(follow_symlinks=False))
        return any(each != path and folder_id(each) == known.folder_sign for each in folders)
    return False


def is_clone_at(known: Known, path: str) -> bool:
    """Whether the folder is the same place in a clone of the project's repository."""
    here = facts_at(path)
    if not here.commits or known.within != here.within:
        return False
    is_same_remote = known.remote and known.remote == here.remote
    return bool(is_same_remote or (known.commits and _has_any_commit(path, known.commits)))


def move_since(known: dict[str, Known], folder: str, at_s: float) -> Move | None:
    """How the project that held a folder at some time has moved since, if it has."""
    moves = [
        (-len(old), until_s, Move(old, path))
        for path, each in known.items()
        for old, until_s in each.former.items()
        if at_s <= until_s and is_within(folder, old)
    ]
    return min(moves, key=lambda each: each[:2])[2] if moves else None


def decode(text: str) -> dict[str, Known]:
    return msgspec.json.decode(text, type=dict[str, Known])


def known_projects(context: Context) -> dict[str, Known]:
    """By their paths. If the file is lost, each is taken to be where its things are filed."""
    with suppress(UnusableFile, ValueError, RecursionError):
        return decode(read_text(f"{context.settings.state_dir}/{FILE_NAME}", MAX_FILE_BYTES) or "")
    return {}


def save(context: Context, known: dict[str, Known]) -> None:
    write_files({f"{context.settings.state_dir}/{FILE_NAME}": msgspec.json.encode(known).decode()})


@contextmanager
def locked(context: Context) -> Iterator[dict[str, Known]]:
    """The list, which no other process changes until the block ends."""
    with Folder.make(context.settings.state_dir, follow=True):
        path = f"{context.settings.state_dir}/{FILE_NAME}-lock"
        descriptor = open_path(path, os.O_RDWR | os.O_CREAT)
    try:
        acquire(descriptor, path, context.database_wait_s)
        yield known_projects(context)
    finally:
        os.close(descriptor)
