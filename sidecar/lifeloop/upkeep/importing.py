"""`import`: restores an archive. It is verified whole first, so that a bad one changes nothing.

Verifying notes where each member lies that differs from what is stored, and only those are read
again. The notes go to a file, so memory does not grow with the archive.
"""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import groupby
from tempfile import SpooledTemporaryFile
from typing import BinaryIO

from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Member, Standing
from lifeloop.project import registry
from lifeloop.upkeep.archive import Place, open_archive, read_archive
from lifeloop.upkeep.check import PARTS, InDatabase, Tally
from lifeloop.upkeep.projects import ArchivedProjects
from lifeloop.upkeep.repair import find_damage, rebuild_database
from lifeloop_protocol import upkeep as wire
from lifeloop_protocol.errors import (
    AlreadyExists,
    InvalidArchive,
    StorageFailure,
)
from lifeloop_protocol.limits import MIB


def import_(context: Context, request: wire.Import) -> wire.Imported:
    with open_archive(request.path) as file, ExitStack() as scratch:
        job = _Import(context, file, scratch, overwrite=request.on_conflict == "overwrite")
        kept_aside = _repair_first(context, file) if request.on_conflict == "overwrite" else []
        job.verify()
        if job.standings["conflict"] and request.on_conflict == "refuse":
            raise AlreadyExists(
                f"The archive differs from what is stored in {job.standings['conflict']} place(s),"
                f" the first being {job.first_conflict}; set on_conflict to skip or overwrite",
                conflict_count=job.standings["conflict"],
            )
        imported = job.restore()
    return wire.Imported(
        imported=imported,
        unchanged=job.standings["same"],
        skipped=job.standings["new"] + job.standings["conflict"] - imported,
        kept_aside=tuple(kept_aside) or None,
        moved=job.projects.moved() or None,
    )


def _repair_first(context: Context, file: BinaryIO) -> list[str]:
    """Rebuild each damaged database that the archive is to overwrite. Gives where they are kept."""
    parts = {family: part for family, part in PARTS.items() if isinstance(part, InDatabase)}
    local = Context(replace(context.settings, database_url=None), context.clock)
    with closing(local):
        damaged = find_damage(local, parts, Tally(context, "Checked"))
    archived = {place.name.partition("/")[0] for place, _ in read_archive(file)} if damaged else ()
    return [
        path
        for family in damaged
        if family in archived
        for path in rebuild_database(
            context.of_family(family), family, parts[family], []
        ).kept_aside
    ]


class _Import:
    """One archive's way into the state folder. `scratch` removes the temporary files."""

    def __init__(
        self, context: Context, file: BinaryIO, scratch: ExitStack, *, overwrite: bool
    ) -> None:
        self._context = context
        self._file = file
        self._overwrite = overwrite
        self._modified_ns = os.fstat(file.fileno()).st_mtime_ns
        # Each line is a family and a `Place`.
        self._to_restore = scratch.enter_context(SpooledTemporaryFile(MIB, "w+"))  # noqa: SIM115
        self.standings: Counter[Standing] = Counter()
        self.first_conflict = ""
        self.projects = ArchivedProjects(context)

    def verify(self) -> None:
        """Read the whole archive and compare it with what is stored, without writing."""
        for place, member in read_archive(self._file):
            self._context.progress("Verified")
            family, _, name = place.name.partition("/")
            if place.name == registry.FILE_NAME:
                self.projects.read(member)
                continue
            if family not in PARTS:
                raise InvalidArchive(f"{place.name!r} belongs to no family that this version knows")
            standing = PARTS[family].compare(
                self._context.of_family(family),
                replace(member, name=name, moves=self.projects.moves),
            )
            self.standings[standing] += 1
            if standing == "conflict":
                self.first_conflict = self.first_conflict or place.name
            if standing != "same":
                self._to_restore.write(json.dumps([family, name, place.start, place.size]) + "\n")

    def restore(self) -> int:
        """Write what differs, and count the members of which any part was written."""
        self.projects.remember()
        self._to_restore.seek(0)
        imported = 0
        for family, notes in groupby(map(json.loads, self._to_restore), lambda note: note[0]):
            members = self._reopen(Place(*note[1:]) for note in notes)
            imported += PARTS[family].restore(
                self._context.of_family(family), members, overwrite=self._overwrite
            )
        return imported

    def _reopen(self, places: Iterable[Place]) -> Iterator[Member]:
        for place in places:
            if os.fstat(self._file.fileno()).st_mtime_ns != self._modified_ns:
                raise StorageFailure("The archive changed while it was being imported")
            self._context.progress("Imported")
            yield replace(place.open(self._file), moves=self.projects.moves)
