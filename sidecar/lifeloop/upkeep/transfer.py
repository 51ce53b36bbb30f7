"""`export` and `import`: what the state folder holds, to an archive and back."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from tempfile import TemporaryDirectory
from typing import BinaryIO

from msgspec.structs import replace

from lifeloop.chain import backup as chain
from lifeloop.continuation import backup as continuation
from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage, Member, Part
from lifeloop.journal import backup as journal
from lifeloop.storage.folder import Draft, Folder
from lifeloop.upkeep.archive import read_archive, write_archive
from lifeloop.upkeep.salvage import Salvage
from lifeloop.upkeep.tally import Tally
from lifeloop.work import backup as work
from lifeloop_protocol import upkeep as wire
from lifeloop_protocol.errors import AlreadyExists, InvalidArchive, NotFound, printable

PARTS: dict[str, Part] = {
    "continuation": continuation,
    "work": work,
    "chain": chain,
    "journal": journal,
}


def export(context: Context, request: wire.Export) -> wire.Exported:
    """Write an archive, whole or not at all. What is damaged is left out, and reported."""
    tally = Tally(context, "Exported")
    path = os.path.realpath(os.path.expanduser(request.path))
    if os.path.exists(path) and not (request.overwrite and os.path.isfile(path)):
        raise AlreadyExists(f"{path} exists; overwrite replaces a plain file", field="path")
    with Folder.make(os.path.dirname(path)) as folder:
        with Draft(folder) as draft:
            with open(draft.descriptor, "wb", closefd=False) as file:
                write_archive(file, _members(context, request, tally), context.clock())
            draft.sync()
            draft.publish(os.path.basename(path))
        folder.sync()
    return wire.Exported(
        ok=not tally.problem_count,
        path=printable(path),
        exported=dict(tally.sound),
        problem_count=tally.problem_count,
        problems=tally.problems,
    )


def _members(context: Context, request: wire.Export, tally: Tally) -> Iterator[Member]:
    """Each family's files, named as in the archive. Asking for threads leaves the others out."""
    families = ["continuation"] if request.threads else list(PARTS)
    for family in families:
        for found in PARTS[family].export(context, request):
            if isinstance(found, Damage):
                tally.add_damage(family, found)
            else:
                tally.add_sound(family)
                yield replace(found, name=f"{family}/{found.name}")


def import_(context: Context, request: wire.Import) -> wire.Imported:
    """Restore an archive. It is read through first, so that a bad one changes nothing."""
    path = os.path.expanduser(request.path)
    if not os.path.isfile(path):
        raise NotFound(f"There is no file at {path}", field="path")
    with open(path, "rb") as file:
        overwrite = request.on_conflict == "overwrite"
        kept_aside = []
        if overwrite:
            kept_aside = _verify_and_make_way(context, file)
        else:
            _verify(context, file, refuse_conflicts=request.on_conflict == "refuse")
        outcomes: Counter[str] = Counter()
        for family, member in _by_family(file):
            context.progress("Imported")
            part = PARTS[family]
            if part.compare(context, member) == "same":
                outcomes["unchanged"] += 1
            elif part.restore(context, member, overwrite=overwrite):
                outcomes["imported"] += 1
            else:
                outcomes["skipped"] += 1
    return wire.Imported(
        imported=outcomes["imported"],
        unchanged=outcomes["unchanged"],
        skipped=outcomes["skipped"],
        kept_aside=tuple(kept_aside) or None,
    )


def _verify_and_make_way(context: Context, file: BinaryIO) -> list[str]:
    """Verify the archive, and then keep aside each damaged file that it is about to overwrite."""
    salvages: dict[str, Salvage] = {}
    with (
        TemporaryDirectory() as nowhere,
        closing(Context(replace(context.settings, state_dir=nowhere), context.clock)) as blank,
    ):
        for family, member in _by_family(file):
            context.progress("Verified")
            if family not in salvages:
                salvages[family] = Salvage(context, family, PARTS[family])
            # What will go into a new file is compared with an empty store.
            PARTS[family].compare(blank if salvages[family].needs_new_file else context, member)
    return [printable(path) for each in salvages.values() if (path := each.keep_aside())]


def _verify(context: Context, file: BinaryIO, *, refuse_conflicts: bool) -> None:
    """Read the whole archive without writing, and raise if it should not be restored."""
    conflicts = 0
    first = ""
    for family, member in _by_family(file):
        context.progress("Verified")
        if PARTS[family].compare(context, member) == "conflict":
            conflicts += 1
            if not first:
                first = f"{family}/{member.name}"
    if conflicts and refuse_conflicts:
        raise AlreadyExists(
            f"The archive differs from what is stored in {conflicts} place(s), the first being"
            f" {first}; set on_conflict to skip or overwrite",
            conflict_count=conflicts,
        )


def _by_family(file: BinaryIO) -> Iterator[tuple[str, Member]]:
    """Each member with its family, and under the name that the family gave it."""
    for member in read_archive(file):
        family, _, name = member.name.partition("/")
        if family not in PARTS:
            raise InvalidArchive(f"{member.name!r} belongs to no family that this version knows")
        yield family, replace(member, name=name)
