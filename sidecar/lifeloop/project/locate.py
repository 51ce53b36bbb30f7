"""Finds the project around a folder. Every door and every family uses this one rule."""

import os

from msgspec import Struct

from lifeloop_protocol.errors import NotFound

_NOTEBOOKS = ".crewhaus"
_GIT = ".git"


class Project(Struct, frozen=True):
    """Where work is done, and so which notebooks, goals and saved keys belong to it."""

    # The top folder of the files being worked on, with its symlinks resolved.
    checkout: str

    @property
    def notebooks_root(self) -> str:
        """The folder that holds the notebooks, their trash and their session logs."""
        return f"{self.checkout}/{_NOTEBOOKS}"

    @property
    def thread(self) -> str:
        """The continuation thread in which the project's small text state is kept."""
        import hashlib  # Slow to load, and most commands never need it.

        return "project-" + hashlib.sha256(os.fsencode(self.checkout)).hexdigest()[:16]

    def owns(self, stored_path: str) -> bool:
        """Whether something that was filed under `stored_path`, such as a goal, belongs here."""
        return stored_path == self.checkout


def find_project(start: str | None) -> Project:
    """The project around `start`, or around the working folder.

    Its checkout is the nearest folder upward with `.crewhaus/` or `.git`, else `start` itself.
    """
    first = os.path.realpath(os.path.expanduser(start or "."))
    if not os.path.isdir(first):
        raise NotFound(f"There is no folder {first}", field="project")
    folder = first
    while not _is_top(folder):
        parent = os.path.dirname(folder)
        if parent == folder:
            return Project(first)
        folder = parent
    return Project(folder)


def _is_top(folder: str) -> bool:
    return os.path.isdir(f"{folder}/{_NOTEBOOKS}") or os.path.lexists(f"{folder}/{_GIT}")
