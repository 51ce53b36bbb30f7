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
from tempfile import SpooledTemporaryFile, TemporaryDirectory
from typing import BinaryIO

from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage, Member, Part, Standing
from lifeloop.upkeep.archive import Place, open_archive, read_archive
from lifeloop.upkeep.check import PARTS, local_database
from lifeloop_protocol import upkeep as wire
from lifeloop_protocol.errors import (
    AlreadyExists,
    InvalidArchive,
    StorageFailure,
    printable,
)
from lifeloop_protocol.limits import MIB
from lifeloop_protocol.upkeep import Export


def import_(context: Context, request: wire.Import) -> wire.Imported:
    with open_archive(request.path) as file, ExitStack() as scratch:
        job = _Import(context, file, scratch, overwrite=request.on_conflict == "overwrite")
        job.verify()
        if job.standings["conflict"] and request.on_conflict == "refuse":
            raise AlreadyExists(
                f"The archive differs from what is stored in {job.standings['conflict']} place(s),"
                f" the first being {job.first_conflict}; set on_conflict to skip or overwrite",
                conflict_count=job.standings["conflict"],
            )
        kept_aside = job.keep_damage_aside()
        imported = job.restore()
    return wire.Imported(
        imported=imported,
        unchanged=job.standings["same"],
        skipped=job.standings["new"] + job.standings["conflict"] - imported,
        kept_aside=tuple(kept_aside) or None,
    )


class _Import:
    """One archive's way into the state folder. `scratch` removes the temporary files."""

    def __init__(
        self, context: Context, file: BinaryIO, scratch: ExitStack, *, overwrite: bool
    ) -> None:
        self._context = context
        self._file = file
        self._scratch = scratch
        self._overwrite = overwrite
        self._modified_ns = os.fstat(file.fileno()).st_mtime_ns
        # Each line is a family and a `Place`.
        self._to_restore = scratch.enter_context(SpooledTemporaryFile(MIB, "w+"))  # noqa: SIM115
        self._salvages: list[Salvage] = []
        self._compare_in: dict[str, Context] = {}
        self.standings: Counter[Standing] = Counter()
        self.first_conflict = ""

    def verify(self) -> None:
        """Read the whole archive and compare it with what is stored, without writing."""
        for place, member in read_archive(self._file):
            self._context.progress("Verified")
            family, _, name = place.name.partition("/")
            if family not in PARTS:
                raise InvalidArchive(f"{place.name!r} belongs to no family that this version knows")
            if family not in self._compare_in:
                self._compare_in[family] = self._destination_of(family)
            standing = PARTS[family].compare(self._compare_in[family], replace(member, name=name))
            self.standings[standing] += 1
            if standing == "conflict":
                self.first_conflict = self.first_conflict or place.name
            if standing != "same":
                self._to_restore.write(json.dumps([family, name, place.start, place.size]) + "\n")

    def _destination_of(self, family: str) -> Context:
        """Our own context, or one with an empty store if the family's damaged file is to go."""
        if self._overwrite:
            self._salvages.append(salvage := Salvage(self._context, family, PARTS[family]))
            if salvage.needs_new_file:
                nowhere = self._scratch.enter_context(TemporaryDirectory())
                blank = Context(
                    replace(self._context.settings, state_dir=nowhere), self._context.clock
                )
                return self._scratch.enter_context(closing(blank))
        return self._context

    def keep_damage_aside(self) -> list[str]:
        """Move or copy each damaged file that is about to be overwritten, and say where to."""
        return [printable(path) for each in self._salvages if (path := each.keep_aside())]

    def restore(self) -> int:
        """Write what differs, and count the members of which any part was written."""
        self._to_restore.seek(0)
        imported = 0
        for family, notes in groupby(map(json.loads, self._to_restore), lambda note: note[0]):
            members = self._reopen(Place(*note[1:]) for note in notes)
            imported += PARTS[family].restore(self._context, members, overwrite=self._overwrite)
        return imported

    def _reopen(self, places: Iterable[Place]) -> Iterator[Member]:
        for place in places:
            if os.fstat(self._file.fileno()).st_mtime_ns != self._modified_ns:
                raise StorageFailure("The archive changed while it was being imported")
            self._context.progress("Imported")
            yield place.open(self._file)


class Salvage:
    """What is damaged in one family's SQLite file, if it has one. Looking changes nothing."""

    def __init__(self, context: Context, family: str, part: Part) -> None:
        self._database = local_database(context, family)
        self._has_damage = False
        # If so, the import starts a new file. Otherwise it replaces rows, and the rest stay.
        self.needs_new_file = False
        if self._database:
            for found in part.export(context, Export(path="unwritten")):
                if isinstance(found, Damage):
                    self._has_damage = True
                    self.needs_new_file |= found.is_whole_file

    def keep_aside(self) -> str | None:
        """Move or copy the file if it is damaged, and say where it is kept."""
        if not (self._database and self._has_damage):
            return None
        return (
            self._database.replace_with(None)
            if self.needs_new_file
            else self._database.copy_aside()
        )
