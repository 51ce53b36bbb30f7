"""Keeps a project's journal, goals and keys with it when its path changes, or changes hands.

Every door calls `follow` before it does anything about a project. Mostly the project's signs are as
listed, and that is all. Otherwise the moves are first noted in the list, and then carried out by
each family, so that a process which is killed leaves them for the next.
"""

import hashlib
import os
from contextlib import suppress

from msgspec.structs import replace

from lifeloop.core.binding import Named
from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Move
from lifeloop.project import registry
from lifeloop.project.git_layout import head_of, is_work_tree, shared_git_dir
from lifeloop.project.locate import Project, find_project, is_top, is_within
from lifeloop.project.registry import Known, facts_at, is_at, is_clone_at
from lifeloop_protocol.errors import LifeloopError, NotFound, printable

_STORES = (registry.FILE_NAME, "journal.db", "work.db")
_REFILERS = [
    Named(f"lifeloop.{family}.upkeep.refile") for family in ("work", "continuation", "journal")
]


def follow(context: Context, folder: str | None, may_write: bool = False) -> None:
    """Without `may_write`, nothing is noted in a state folder that has no project's things."""
    try:
        status = os.stat(folder or ".")
    except (OSError, ValueError):  # The request itself is about to be refused.
        return
    followed = context.shared(_followed)
    # The last of these changes with a rename, and with a new `.git`.
    stamp = status.st_dev, status.st_ino, status.st_ctime_ns
    if followed.get(folder) == stamp:
        return
    stores = (f"{context.settings.state_dir}/{name}" for name in _STORES)
    if may_write or any(map(os.path.exists, stores)):
        with suppress(NotFound):
            if _follow(context, find_project(folder)):
                followed[folder] = stamp


def _followed(context: Context) -> dict[str | None, object]:
    return {}


def _follow(context: Context, project: Project) -> bool:
    """False if something is left for the next call."""
    path = project.repository
    known = registry.known_projects(context)
    if printable(path) != path or _is_as_listed(known, project):
        return True
    try:
        with registry.locked(context) as known:
            _note_arrival(context, known, project)
            finish_moves(context, known)
    except (OSError, LifeloopError):
        # The request goes on, unless it would see another project's things.
        is_set_aside = any(move.old == path for each in known.values() for move in each.moves)
        if is_set_aside or (path in known and _is_another(known[path], path)):
            raise
        return False
    return True


def _is_as_listed(known: dict[str, Known], project: Project) -> bool:
    listed = known.get(project.repository)
    if listed is None or listed.is_unclaimed or any(each.moves for each in known.values()):
        return False
    has_first_commit = not listed.commits and head_of(project.repository)[1]
    is_same = listed.signs == registry.signs_at(project.repository).signs
    return is_same and not has_first_commit and not _absorbed(known, project)


def _note_arrival(context: Context, known: dict[str, Known], project: Project) -> None:
    path = project.repository
    finish_moves(context, known)
    if path in known and _is_another(known[path], path):
        aside = name_aside(path, known[path])
        take_over(context, known, Move(path, aside), replace(known[path], former={}))
        registry.save(context, known)
        finish_moves(context, known)  # Before anything of the newcomer's is filed there.
    earlier = known.get(path)
    here = refreshed(earlier, path)
    moves = [Move(old, path, has_moved=False) for old in _absorbed(known, project)]
    if earlier is None or earlier.signs != here.signs:
        moves += [Move(old, path) for old in _former_homes(known, here, path)]
    known[path] = here
    for move in moves:
        take_over(context, known, move, here)
    registry.save(context, known)


def refreshed(earlier: Known | None, path: str) -> Known:
    here = facts_at(path)
    if earlier:
        here.former, here.former_signs = earlier.former, earlier.former_signs
        if earlier.is_unclaimed:
            here.former_signs = sorted({*here.former_signs, *earlier.signs})
    return here


def _is_another(listed: Known, path: str) -> bool:
    """Outside git, a folder that is made anew, or restored, counts as the same."""
    here = registry.signs_at(path)
    if listed.signs & here.signs or not (listed.git_sign or here.git_sign):
        return False
    if not listed.git_sign:
        return bool(listed.folder_sign and here.folder_sign) and not listed.is_unclaimed
    return not is_clone_at(listed, path) or registry.is_beside(listed, path)


def name_aside(path: str, listed: Known) -> str:
    """Where a project's things wait once its path holds another, until it is seen again."""
    return f"{path} (gone {hashlib.sha256(repr(sorted(listed.signs)).encode()).hexdigest()[:8]})"


def _former_homes(known: dict[str, Known], here: Known, path: str) -> list[str]:
    """The path that the project has left, if any. A copy or a clone leaves none."""
    others = {old: each for old, each in known.items() if old != path}
    same = [old for old, each in others.items() if each.signs & here.signs]
    same.sort(key=lambda old: others[old].folder_sign != here.folder_sign)
    # One that came with a backup, or was once at this very path, is known by its commits.
    homeless = [
        old
        for old, each in others.items()
        if (each.is_unclaimed or old == name_aside(path, each))
        and is_clone_at(each, path)
        and not registry.is_beside(each, path)
    ]
    homeless.sort(key=lambda old: os.path.basename(old) != os.path.basename(path))
    return [old for old in same + homeless if not is_at(others[old], old)][:1]


def _absorbed(known: dict[str, Known], project: Project) -> list[str]:
    """Those that were projects of their own, and are now parts of this one."""
    places = {project.checkout, shared_git_dir(project.checkout)} & known.keys()
    places |= {old for old in known if is_within(old, project.checkout) and not is_top(old)}
    return sorted(
        old
        for old in places - {project.repository}
        if os.path.isdir(old)
        and (is_at(known[old], old) or not known[old].signs)
        and (find_project(old).repository == project.repository or not _holds_files(old, project))
    )


def _holds_files(folder: str, project: Project) -> bool:
    """False for the git folder, which stands in for a main checkout that cannot be found."""
    return is_work_tree(folder) or folder != shared_git_dir(project.checkout)


def take_over(context: Context, known: dict[str, Known], move: Move, heir: Known) -> None:
    """Note in the list that the project at `move.new` gets what is filed under another path."""
    old = known.pop(move.old, None) or Known()
    heir.former = {**old.former, **heir.former}
    if move.has_moved:
        heir.former.setdefault(move.old, context.clock())
    if old.is_unclaimed or not old.signs & heir.signs:
        heir.former_signs = sorted({*heir.former_signs, *old.former_signs, *old.signs})
    heir.moves = [*heir.moves, move]
    known[move.new] = heir


def finish_moves(context: Context, known: dict[str, Known]) -> None:
    for listed in known.values():
        while listed.moves:
            for refile in _REFILERS:
                refile(context, listed.moves[0])
            listed.moves = listed.moves[1:]
            registry.save(context, known)
