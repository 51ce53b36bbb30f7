"""How a repository's checkouts refer to each other, read from its files.

Every command needs this, and starting git would take longer than most of them do. The files are
those that gitrepository-layout(5) describes.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from lifeloop.system.paths import join_path, realpath

GIT = ".git"
_MAX_POINTER_BYTES = 65_536


def upward(folder: str) -> Iterator[str]:
    """The folder, and each that holds it."""
    yield folder
    while (parent := os.path.dirname(folder)) != folder:
        yield parent
        folder = parent


def is_work_tree(folder: str) -> bool:
    return os.path.lexists(f"{folder}/{GIT}")


def work_tree_of(folder: str) -> str | None:
    """The top of the git checkout that holds a folder, or None outside git."""
    top = next(filter(is_work_tree, upward(folder)), None)
    # A `.git` file that leads nowhere is still git's, and git will say what is wrong.
    if top and (os.path.isfile(f"{top}/{GIT}") or os.path.lexists(f"{top}/{GIT}/HEAD")):
        return top
    return None


def in_main_checkout(folder: str) -> str:
    """The same place in the main checkout, for a folder in a linked worktree; else the folder."""
    top = work_tree_of(folder)
    shared = _pointer(_git_dir(top), "commondir") if top else None
    if top is None or shared is None:
        return folder
    return _main_checkout(shared) + folder.removeprefix(top)


def in_every_worktree(folder: str) -> list[str]:
    """The same place in each linked worktree of the folder's repository."""
    top = work_tree_of(folder) or folder  # A bare repository has no work tree.
    git_dir = _git_dir(top) if is_work_tree(top) else top
    registry = f"{_pointer(git_dir, 'commondir') or git_dir}/worktrees"
    with suppress(OSError):
        links = [_pointer(f"{registry}/{name}", "gitdir") for name in sorted(os.listdir(registry))]
        places = [os.path.dirname(link) + folder.removeprefix(top) for link in links if link]
        return [place for place in places if os.path.isdir(place)]
    return []


def superproject_of(folder: str) -> str | None:
    """The checkout that has this one as a submodule, if any."""
    outer = work_tree_of(os.path.dirname(folder))
    if outer and _git_dir(folder).startswith(f"{_git_dir(outer)}/modules/"):
        return outer
    return None


def index_version(folder: str) -> tuple[int, ...] | None:
    """Something that changes whenever the checkout's index does. None if it has no index yet."""
    with suppress(OSError):
        status = os.stat(f"{_git_dir(work_tree_of(folder) or folder)}/index")
        return status.st_ino, status.st_size, status.st_ctime_ns, status.st_mtime_ns
    return None


def _git_dir(top: str) -> str:
    return _pointer(top, GIT) or f"{top}/{GIT}"


def _main_checkout(shared: str) -> str:
    """The checkout that a repository's own folder belongs to, or that folder if it is bare."""
    parent = os.path.dirname(shared)
    if _git_dir(parent) == shared:
        return parent
    # A submodule's repository lies inside its superproject's, and its settings name its checkout.
    setting = re.search(r"^\s*worktree = (.+)$", _read(f"{shared}/config"), re.MULTILINE)
    return realpath(join_path(shared, setting[1].rstrip("\r"))) if setting else shared


def _pointer(folder: str, name: str) -> str | None:
    """The path that a file holds, if there is such a file and it leads somewhere."""
    target = _read(f"{folder}/{name}").removeprefix("gitdir: ").rstrip("\r\n")
    path = join_path(folder, target)
    return realpath(path) if target and os.path.exists(path) else None


def _read(path: str) -> str:
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return os.fsdecode(file.read(_MAX_POINTER_BYTES))
    return ""
