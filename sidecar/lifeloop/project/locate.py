"""Finds the project around a folder. Every door and every family uses this one rule.

A git repository is one project, wherever it is checked out. Its main checkout holds what is
shared: the goals and the user's requirements. Each checkout has its own focus, plans and keys.
"""

import os

from msgspec import Struct

from lifeloop.project import git_layout
from lifeloop.system.paths import expanduser, realpath
from lifeloop_protocol.errors import NotFound

NOTEBOOKS = ".crewhaus"


class Project(Struct, frozen=True):
    """Where work is done. Both paths have their symlinks resolved."""

    # The top folder of the files being worked on.
    checkout: str
    # The same folder in the main checkout; a bare repository stands in for the one that it lacks.
    repository: str

    @property
    def is_worktree(self) -> bool:
        return self.checkout != self.repository

    @property
    def main(self) -> "Project":
        return Project(self.repository, self.repository)

    @property
    def notebooks_root(self) -> str:
        """The folder that holds the notebooks, their trash and their session logs."""
        return f"{self.checkout}/{NOTEBOOKS}"

    @property
    def thread(self) -> str:
        """The continuation thread in which the checkout's small text state is kept."""
        import hashlib  # Slow to load, and most commands never need it.

        return "project-" + hashlib.sha256(os.fsencode(self.checkout)).hexdigest()[:16]

    def every_checkout(self) -> "list[Project]":
        """The main checkout, then this one, then the repository's other worktrees."""
        folders = [self.repository, self.checkout, *git_layout.in_every_worktree(self.checkout)]
        # A worktree that could not find its main checkout has kept requirements there.
        if os.path.isdir(f"{(git_dir := git_layout.shared_git_dir(self.checkout))}/{NOTEBOOKS}"):
            folders.append(git_dir)
        return [Project(folder, self.repository) for folder in dict.fromkeys(folders)]

    def owned_paths(self) -> set[str]:
        """The paths under which something of this project, such as a goal, may have been filed."""
        return {each.checkout for each in self.every_checkout()}

    def checkout_holding(self, folder: str) -> "Project | None":
        """The checkout that a resolved path is in. A worktree may lie inside another checkout."""
        holders = [each for each in self.every_checkout() if is_within(folder, each.checkout)]
        return max(holders, key=lambda each: len(each.checkout), default=None)


def find_project(start: str | None) -> Project:
    """The project around `start`, or around the working folder.

    Its checkout is the nearest folder upward with `.crewhaus/` or `.git`, else `start` itself.
    The home folder is one only for work done in that very folder.
    """
    first = realpath(expanduser(start or "."))
    if not os.path.isdir(first):
        raise NotFound(f"There is no folder {first}", field="project")
    checkout = next(filter(is_top, git_layout.upward(first)), first)
    if checkout != first and is_within(home := home_folder(), checkout) and is_within(first, home):
        checkout = first
    git_layout.point_back(checkout)
    return Project(checkout, git_layout.in_main_checkout(checkout))


def home_folder() -> str:
    return realpath(expanduser("~"))


def is_top(folder: str) -> bool:
    return os.path.isdir(f"{folder}/{NOTEBOOKS}") or git_layout.is_work_tree(folder)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")
