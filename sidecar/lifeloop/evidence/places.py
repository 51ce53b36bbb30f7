"""Where a command ran: in which checkout, and in which of its folders."""

from msgspec import Struct

from lifeloop.formats.shell_words import EXPANDS
from lifeloop.project.git_layout import work_tree_of
from lifeloop.project.locate import Project, is_within
from lifeloop.system.paths import expanduser, join_path, normpath, realpath, relpath, spelled
from lifeloop.system.shell import from_bash

_TO_THE_TOP = ("$(git rev-parse --show-toplevel)", "`git rev-parse --show-toplevel`")
_TO_HERE = ("$PWD", "${PWD}", "$(pwd)", "`pwd`")


class Place(Struct, frozen=True):
    # None if the folder is in no checkout of the project, or cannot be known.
    checkout: str | None
    # Relative to the checkout, whose top is `.`. Otherwise a path, or the `cd`s that led there.
    folder: str


def place_of(project: Project, cwd: str | None, moves: tuple[str, ...]) -> Place:
    """Where `moves` lead from `cwd`. A log that names no folder is taken to be at the top."""
    folder = project.checkout
    cwd = cwd and spelled(from_bash(cwd))
    # Outside git, nothing says that another folder holds other files.
    if cwd and "\0" not in cwd and (is_within(cwd, folder) or work_tree_of(folder)):
        folder = join_path(folder, cwd)
    for move in moves:
        expansion = move[1:].strip('"') if move.startswith(EXPANDS) else None
        if expansion in _TO_HERE:
            continue
        if expansion in _TO_THE_TOP:
            folder = work_tree_of(realpath(folder)) or folder
        elif EXPANDS in move.removeprefix(f"{EXPANDS}~"):
            return Place(None, " then ".join(moves).replace(EXPANDS, ""))
        elif move.startswith(EXPANDS):
            folder = expanduser(move.removeprefix(EXPANDS))
        else:
            folder = normpath(join_path(folder, move))
    folder = realpath(folder)
    if holder := project.checkout_holding(folder):
        return Place(holder.checkout, relpath(folder, holder.checkout))
    return Place(None, folder)
