"""Projects in `export` and `import`, and `adopt`, which moves one by hand."""

import io
import os
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Member, Move
from lifeloop.journal import upkeep as journal
from lifeloop.project import registry
from lifeloop.project.locate import find_project
from lifeloop.project.registry import Known, is_at, is_clone_at
from lifeloop.system.paths import abspath, expanduser
from lifeloop.upkeep import following
from lifeloop.work import upkeep as work
from lifeloop_protocol import upkeep as wire
from lifeloop_protocol.errors import (
    InvalidArchive,
    InvalidParams,
    NotFound,
    StorageFailure,
    printable,
)


def filed_paths(context: Context) -> set[str]:
    """The paths of the projects that have a journal or goals, as far as those can be read."""
    paths: set[str] = set()
    for family, paths_in in (("journal", journal.filed_paths), ("work", work.filed_paths)):
        with suppress(StorageFailure, OSError):
            paths |= paths_in(context.of_family(family))
    return paths


def as_member(context: Context) -> Member | None:
    """The signs by which an import finds each project again."""
    known, listed = registry.known_projects(context), {}
    for path in sorted(filed_paths(context) | known.keys()):
        is_there = is_at(known[path], path) if path in known else os.path.isdir(path)
        if found := following.refreshed(known.get(path), path) if is_there else known.get(path):
            listed[path] = replace(found, moves=[])
    encoded = msgspec.json.encode(listed)
    return Member(registry.FILE_NAME, len(encoded), io.BytesIO(encoded)) if listed else None


class ArchivedProjects:
    """Where an archive's projects are on this machine. Nothing is written before `remember`."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._known = registry.known_projects(context)
        self._archived: dict[str, Known] = {}
        # This much serves an archive that lists no projects.
        self.moves = {
            old: Move(old, path)
            for path, each in self._known.items()
            for old in each.former
            if old not in self._known
        }

    def read(self, member: Member, *, looks_for_clones: bool = True) -> None:
        try:
            member.content.seek(0)
            self._archived = registry.decode(member.content.read(registry.MAX_FILE_BYTES).decode())
        except (ValueError, RecursionError) as error:
            raise InvalidArchive(f"{member.name} is damaged ({error})") from None
        homes = {old: home for old in self._archived if (home := self._known_home(old))}
        candidates = [path for path, each in self._known.items() if is_at(each, path)]
        here = ""
        with suppress(NotFound, OSError):
            here = printable(find_project(None).repository)
        # A clone takes one project at most, and only the one that we are in takes it from another.
        for path in dict.fromkeys(filter(None, [here, *candidates] if looks_for_clones else [])):
            if path not in homes.values() and (old := self._cloned_at(path, homes, path == here)):
                homes[old] = path
        for old, each in self._archived.items():
            # Otherwise it waits under its own path, unless that is another project's.
            is_taken = old in self._known and each.git_sign and not is_clone_at(each, old)
            new = homes.get(old) or (following.name_aside(old, each) if is_taken else old)
            self.moves.pop(old, None)
            if new != old:
                self.moves[old] = Move(old, new)

    def _known_home(self, old: str) -> str | None:
        signs = self._archived[old].signs
        found = [p for p, each in self._known.items() if signs & {*each.signs, *each.former_signs}]
        return old if old in found else next(iter(found), None)

    def _cloned_at(self, path: str, homes: dict[str, str], is_here: bool) -> str | None:
        waiting = {
            old: each
            for old, each in self._archived.items()
            if old not in homes or self._known[homes[old]].is_unclaimed
        }
        if any(is_at(each, path) for old, each in waiting.items() if old == path):
            return path
        ranked = sorted(
            waiting, key=lambda old: (old != path, os.path.basename(old) != os.path.basename(path))
        )
        free = (old for old in ranked if is_here or not is_at(waiting[old], old))
        return next((old for old in free if is_clone_at(waiting[old], path)), None)

    def moved(self) -> dict[str, str]:
        return {old: move.new for old, move in self.moves.items() if old in self._archived}

    def remember(self) -> None:
        if not self._archived:
            return
        with registry.locked(self._context) as known:
            for old, each in self._archived.items():
                move = self.moves.get(old)
                new = move.new if move else old
                if new not in known and not (os.path.isdir(new) and (move or is_at(each, new))):
                    known[new] = replace(each, is_unclaimed=True)
                    continue
                heir = known.setdefault(new, following.refreshed(None, new))
                heir.former = each.former | heir.former
                if move and old in known and known[old].is_unclaimed:  # From an earlier import.
                    following.take_over(self._context, known, move, heir)
                elif move and not is_at(each, old):
                    heir.former.setdefault(old, self._context.clock())
                heir.former_signs = sorted({*heir.former_signs, *each.signs} - heir.signs)
            registry.save(self._context, known)
            following.finish_moves(self._context, known)


def adopt(context: Context, request: wire.Adopt) -> wire.Adopted:
    old = printable(abspath(expanduser(request.path)))
    project = find_project(request.project)
    new = printable(project.repository)
    if old == new:
        raise InvalidParams("That is this project's own path", field="path")
    following.follow(context, project.checkout)
    listed = registry.known_projects(context).get(new) or Known()
    if old not in filed_paths(context) | listed.former.keys():
        raise NotFound(
            f"No journal or goal is filed under {old}; see `lifeloop doctor`", field="path"
        )
    with registry.locked(context) as known:
        heir = known.get(new) or following.refreshed(None, new)
        following.take_over(context, known, Move(old, new), heir)
        registry.save(context, known)
        following.finish_moves(context, known)
    return wire.Adopted(path=old, project=new)
