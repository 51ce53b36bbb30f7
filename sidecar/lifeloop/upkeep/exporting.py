"""`export`: what the state folder holds, as an archive."""

import os
from collections.abc import Iterator

from msgspec.structs import replace

from lifeloop.chain import backup as chain
from lifeloop.continuation import backup as continuation
from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage, Member, Part
from lifeloop.journal import backup as journal
from lifeloop.storage.folder import Draft, Folder
from lifeloop.system.paths import expanduser, realpath
from lifeloop.upkeep.archive import write_archive
from lifeloop.upkeep.tally import Tally
from lifeloop.work import backup as work
from lifeloop_protocol import upkeep as wire
from lifeloop_protocol.errors import AlreadyExists, printable

PARTS: dict[str, Part] = {
    "continuation": continuation,
    "work": work,
    "chain": chain,
    "journal": journal,
}


def export(context: Context, request: wire.Export) -> wire.Exported:
    """Write an archive, whole or not at all. What is damaged is left out, and reported."""
    tally = Tally(context, "Exported")
    path = realpath(expanduser(request.path))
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
