"""How a repository's checkouts refer to each other, read from its files.

Every command needs this, and starting git would take longer than most of them do. The files are
those that gitrepository-layout(5) describes.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import cast

from lifeloop.core.binding import Named
from lifeloop.system.paths import is_link, join_path, realpath

GIT = ".git"
_MAX_POINTER_BYTES = 65_536
_MAX_PACKED_REFS_BYTES = 2**26
_CHECKOUT_NOTE = "lifeloop-checkout"
_ON_A_BRANCH = "ref: refs/heads/"
_head_by_git = Named("lifeloop.project.git.head_by_git")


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
    return _main_checkout(shared, top) + folder.removeprefix(top)


def point_back(top: str) -> None:
    """Leave a note in a git folder that lies apart from its checkout, which git's files omit."""
    if is_link(f"{top}/{GIT}") or os.path.isfile(f"{top}/{GIT}"):
        git_dir = _git_dir(top)
        is_main = os.path.isfile(f"{git_dir}/config") and not _pointer(git_dir, "commondir")
        if is_main and _named_checkout(git_dir) != top:
            with suppress(OSError), open(f"{git_dir}/{_CHECKOUT_NOTE}", "wb") as note:
                note.write(os.fsencode(top))


def shared_git_dir(top: str) -> str:
    """The folder with the repository's objects, from a checkout's top or a bare repository."""
    git_dir = _git_dir(top) if is_work_tree(top) else top
    return _pointer(git_dir, "commondir") or git_dir


def head_of(folder: str) -> tuple[str, str]:
    """The branch and the commit that are checked out. Each is empty if there is none."""
    top = work_tree_of(folder)
    if top is None:
        return "", ""
    head, shared = _read(f"{_git_dir(top)}/HEAD").strip(), shared_git_dir(top)
    if os.path.isdir(f"{shared}/reftable"):  # Only git reads that.
        return cast("tuple[str, str]", _head_by_git(top))
    branch = head.removeprefix(_ON_A_BRANCH) if head.startswith(_ON_A_BRANCH) else ""
    commit = _read(f"{shared}/refs/heads/{branch}").strip() if branch else head
    if branch and not commit:
        packed = _read(f"{shared}/packed-refs", _MAX_PACKED_REFS_BYTES)
        commit = packed[: max(0, packed.find(f" refs/heads/{branch}\n"))].rpartition("\n")[2]
    return branch, commit if commit.isascii() and commit.isalnum() else ""


def origin_of(top: str) -> tuple[str, str]:
    """The first commit that a repository had checked out, and where it was cloned from."""
    shared = shared_git_dir(top)
    first = re.match(r"\w+ (\w+) ", _read(f"{shared}/logs/HEAD"))
    remote = re.search(r'\[remote "origin"\]\s+url = (.+)', _read(f"{shared}/config"))
    return first[1] if first else "", remote[1].strip() if remote else ""


def is_shared(top: str) -> bool:
    """Whether a repository was cloned, or has a remote."""
    shared = shared_git_dir(top)
    return '[remote "' in _read(f"{shared}/config") or "\tclone: " in _read(f"{shared}/logs/HEAD")


def in_every_worktree(folder: str) -> list[str]:
    """The same place in each linked worktree of the folder's repository."""
    top = work_tree_of(folder) or folder  # A bare repository has no work tree.
    registry = f"{shared_git_dir(top)}/worktrees"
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


def index_version(folder: str) -> object:
    return file_version(f"{_git_dir(work_tree_of(folder) or folder)}/index")


def file_version(path: str) -> object:
    """Something that changes whenever a file does. None if there is no such file."""
    with suppress(OSError):
        status = os.stat(path)
        return status.st_ino, status.st_size, status.st_ctime_ns, status.st_mtime_ns
    return None


def _git_dir(top: str) -> str:
    own = f"{top}/{GIT}"
    return _pointer(top, GIT) or (realpath(own) if is_link(own) else own)


def _main_checkout(shared: str, worktree: str) -> str:
    """The checkout that a repository's own folder belongs to, or that folder if it is bare."""
    if named := _named_checkout(shared):
        return named
    if "bare = false" in _read(f"{shared}/config"):
        # Lifeloop has not been there yet, to `point_back`. It is likely to lie beside one of these.
        for parent in map(os.path.dirname, (shared, worktree)):
            with suppress(OSError):
                beside = (join_path(parent, name) for name in sorted(os.listdir(parent)))
                if found := next((each for each in beside if _git_dir(each) == shared), None):
                    return found
    return shared


def _named_checkout(shared: str) -> str | None:
    for place in (os.path.dirname(shared), _read(f"{shared}/{_CHECKOUT_NOTE}")):
        if place and _git_dir(place) == shared:
            return place
    # A submodule's repository lies inside its superproject's, and its settings name its checkout.
    setting = re.search(r"^\s*worktree = (.+)$", _read(f"{shared}/config"), re.MULTILINE)
    return realpath(join_path(shared, setting[1].rstrip("\r"))) if setting else None


def _pointer(folder: str, name: str) -> str | None:
    """The path that a file holds, if there is such a file and it leads somewhere."""
    target = _read(f"{folder}/{name}").removeprefix("gitdir: ").rstrip("\r\n")
    path = join_path(folder, target)
    return realpath(path) if target and os.path.exists(path) else None


def _read(path: str, max_bytes: int = _MAX_POINTER_BYTES) -> str:
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return os.fsdecode(file.read(min(max_bytes, os.path.getsize(path))))
    return ""
