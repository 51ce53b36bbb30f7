"""`import`: restores an archive. It is verified whole first, so that a bad one changes nothing.

Verifying notes where each member lies that differs from what is stored, and only those are read
again. The notes go to a file, so memory does not grow with the archive.
"""

import json
import os
from collections import Counter
from contextlib import closing
from itertools import groupby
from tempfile import SpooledTemporaryFile
from typing import IO, Any, BinaryIO

from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Member, Standing
from lifeloop.project import registry
from lifeloop.upkeep.archive import Place, open_archive, read_archive
from lifeloop.upkeep.check import PARTS, InDatabase, Tally
from lifeloop.upkeep.projects import ArchivedProjects
from lifeloop.upkeep.repair import find_damage, rebuild_database
from lifeloop_protocol import upkeep as wire
from lifeloop_protocol.errors import AlreadyExists, InvalidArchive, StorageFailure, printable
from lifeloop_protocol.limits import MIB


def import_(context: Context, request: wire.Import) -> wire.Imported:
    overwrite = request.on_conflict == "overwrite"
    projects = ArchivedProjects(context)
    # Each line of the notes is a family and a `Place`.
    with open_archive(request.path) as file, SpooledTemporaryFile(MIB, "w+") as notes:
        modified_ns = os.fstat(file.fileno()).st_mtime_ns

        def reopen(note: list[Any]) -> Member:
            if os.fstat(file.fileno()).st_mtime_ns != modified_ns:
                raise StorageFailure("The archive changed while it was being imported")
            context.progress("Imported")
            return replace(Place(*note[1:]).open(file), moves=projects.moves)

        kept_aside = _repair_first(context, file) if overwrite else ()
        standings = _verify(context, request, file, projects, notes)
        projects.remember()
        notes.seek(0)
        imported = sum(
            PARTS[family].restore(context.of_family(family), map(reopen, run), overwrite=overwrite)
            for family, run in groupby(map(json.loads, notes), lambda note: note[0])
        )
    return wire.Imported(
        imported=imported,
        unchanged=standings["same"],
        skipped=standings["new"] + standings["conflict"] - imported,
        kept_aside=kept_aside or None,
        moved=projects.moved() or None,
    )


def _repair_first(context: Context, file: BinaryIO) -> tuple[str, ...]:
    """Rebuild each damaged database that the archive is to overwrite. Gives where they are kept."""
    parts = {family: part for family, part in PARTS.items() if isinstance(part, InDatabase)}
    with closing(context.with_settings(database_url=None)) as local:
        damaged = find_damage(local, parts, Tally(context, "Checked"))
    archived = {place.name.partition("/")[0] for place, _ in read_archive(file)} if damaged else ()
    return tuple(
        printable(rebuild_database(context.of_family(family), parts[family], []).kept_aside)
        for family in damaged
        if family in archived
    )


def _verify(
    context: Context,
    request: wire.Import,
    file: BinaryIO,
    projects: ArchivedProjects,
    notes: IO[str],
) -> Counter[Standing]:
    """Read the whole archive, compare it with what is stored, and note what differs."""
    standings: Counter[Standing] = Counter()
    first_conflict = ""
    for place, member in read_archive(file):
        context.progress("Verified")
        family, _, name = place.name.partition("/")
        if place.name == registry.FILE_NAME:
            projects.read(member)
            continue
        if family not in PARTS:
            raise InvalidArchive(f"{place.name!r} belongs to no family that this version knows")
        member = replace(member, name=name, moves=projects.moves)
        standing = PARTS[family].compare(context.of_family(family), member)
        standings[standing] += 1
        if standing == "conflict":
            first_conflict = first_conflict or place.name
        if standing != "same":
            notes.write(json.dumps([family, name, place.start, place.size]) + "\n")
    if first_conflict and request.on_conflict == "refuse":
        raise AlreadyExists(
            f"The archive differs from what is stored in {standings['conflict']} place(s),"
            f" the first being {first_conflict}; set on_conflict to skip or overwrite",
            conflict_count=standings["conflict"],
        )
    return standings
