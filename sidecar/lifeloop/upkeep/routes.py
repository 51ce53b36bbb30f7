"""Runs each family's part, and adds up what they report."""

import os
from collections import Counter
from collections.abc import Iterator
from typing import BinaryIO

from msgspec.structs import replace

from lifeloop.chain import backup as chain
from lifeloop.chain import integrity as chain_integrity
from lifeloop.continuation import backup as continuation
from lifeloop.continuation import integrity as continuation_integrity
from lifeloop.core.binding import Route
from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Checked, Damage, Member, Part
from lifeloop.notebook import integrity as notebook
from lifeloop.storage.folder import Draft, Folder
from lifeloop.upkeep.archive import read_archive, write_archive
from lifeloop.work import backup as work
from lifeloop.work import integrity as work_integrity
from lifeloop_protocol import upkeep as wire
from lifeloop_protocol.errors import AlreadyExists, InvalidArchive, NotFound, printable

PARTS: dict[str, Part] = {"continuation": continuation, "work": work, "chain": chain}
CHECKED: dict[str, Checked] = {
    "continuation": continuation_integrity,
    "work": work_integrity,
    "chain": chain_integrity,
    "notebook": notebook,
}


class _Tally:
    def __init__(self, context: Context, label: str) -> None:
        self._context, self._label = context, label
        self.sound: Counter[str] = Counter()
        self.problems: list[wire.Problem] = []
        self.problem_count = 0

    def count(self, family: str, damage: Damage | None) -> None:
        self._context.progress(self._label)
        if damage is None:
            self.sound[family] += 1
            return
        self.problem_count += 1
        if len(self.problems) < wire.MAX_PROBLEMS_LISTED:
            self.problems.append(
                wire.Problem(
                    family=family,
                    where=printable(damage.where),
                    problem=printable(damage.problem),
                    next_step=printable(damage.next_step),
                )
            )


def check(context: Context, request: wire.Check) -> wire.CheckReport:
    tally = _Tally(context, "Checked")
    for family, part in CHECKED.items():
        for damage in part.check(context, request):
            tally.count(family, damage)
    return wire.CheckReport(
        ok=not tally.problem_count,
        checked=dict(tally.sound),
        problem_count=tally.problem_count,
        problems=tally.problems,
    )


def export(context: Context, request: wire.Export) -> wire.Exported:
    tally = _Tally(context, "Exported")

    def members() -> Iterator[Member]:
        for family in ["continuation"] if request.threads else PARTS:
            for item in PARTS[family].export(context, request):
                tally.count(family, item if isinstance(item, Damage) else None)
                if isinstance(item, Member):
                    yield replace(item, name=f"{family}/{item.name}")

    path = os.path.realpath(os.path.expanduser(request.path))
    if os.path.exists(path) and not (request.overwrite and os.path.isfile(path)):
        raise AlreadyExists(f"{path} exists; overwrite replaces a plain file", field="path")
    with Folder.make(os.path.dirname(path)) as folder:
        with Draft(folder) as draft:
            with open(draft.descriptor, "wb", closefd=False) as file:
                write_archive(file, members(), context.clock())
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


def import_(context: Context, request: wire.Import) -> wire.Imported:
    path = os.path.expanduser(request.path)
    if not os.path.isfile(path):
        raise NotFound(f"There is no file at {path}", field="path")
    with open(path, "rb") as file:
        _verify(context, file, refuse_conflicts=request.on_conflict == "refuse")
        outcomes: Counter[str] = Counter()
        overwrite = request.on_conflict == "overwrite"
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
        imported=outcomes["imported"], unchanged=outcomes["unchanged"], skipped=outcomes["skipped"]
    )


def _verify(context: Context, file: BinaryIO, *, refuse_conflicts: bool) -> None:
    conflicts, first = 0, ""
    for family, member in _by_family(file):
        context.progress("Verified")
        if PARTS[family].compare(context, member) == "conflict":
            conflicts += 1
            first = first or f"{family}/{member.name}"
    if conflicts and refuse_conflicts:
        raise AlreadyExists(
            f"The archive differs from what is stored in {conflicts} place(s), the first being"
            f" {first}; set on_conflict to skip or overwrite",
            conflict_count=conflicts,
        )


def _by_family(file: BinaryIO) -> Iterator[tuple[str, Member]]:
    for member in read_archive(file):
        family, _, name = member.name.partition("/")
        if family not in PARTS:
            raise InvalidArchive(f"{member.name!r} belongs to no family that this version knows")
        yield family, replace(member, name=name)


ROUTES = (Route(wire.CHECK, check), Route(wire.EXPORT, export), Route(wire.IMPORT, import_))
