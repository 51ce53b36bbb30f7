"""`repair`: takes what is damaged out of the state folder, and fills the gaps from a backup.

Invariants: what could be read before can be read after; nothing sound is replaced by an older copy;
nothing damaged is erased; and damage stays where `check` finds it until its cure is in place.
"""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from itertools import count

from msgspec.structs import replace

from lifeloop.continuation import upkeep as continuation
from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage, Member
from lifeloop.project import registry
from lifeloop.storage.sql.sqlite_losses import noted_losses
from lifeloop.storage.sql.upkeep import rebuild
from lifeloop.upkeep.archive import open_archive, read_archive
from lifeloop.upkeep.check import PARTS, InDatabase, Tally
from lifeloop.upkeep.projects import ArchivedProjects
from lifeloop_protocol import upkeep as wire
from lifeloop_protocol.errors import printable

_AFTER_REPAIR = "It is set aside, and `lost` says what is missing."


def repair(context: Context, request: wire.Repair) -> wire.Repaired:
    tally = Tally(context, "Checked")
    damaged = find_damage(context, PARTS, tally)
    of_blobs = context.of_family("continuation")
    root = f"{of_blobs.settings.state_dir}/continuation/"
    entries = {found.where.removeprefix(root) for found in damaged.get("continuation", [])}
    # The backup is verified whole before anything is moved.
    backed_up: dict[str, list[Member]] = {family: [] for family in damaged}
    projects = ArchivedProjects(context)
    with ExitStack() as stack:
        if request.path:
            for place, member in read_archive(stack.enter_context(open_archive(request.path))):
                family, _, name = place.name.partition("/")
                if place.name == registry.FILE_NAME:
                    projects.read(member, looks_for_clones=False)
                elif family in damaged and (family != "continuation" or name in entries):
                    backed_up[family].append(replace(member, name=name, moves=projects.moves))
        done = [
            rebuild_database(context.of_family(family), family, part, backed_up[family])
            if isinstance(part := PARTS[family], InDatabase)
            else _repair_entries(of_blobs, entries, backed_up[family])
            for family in damaged
        ]
    repaired = wire.Repaired(
        problem_count=tally.problem_count,
        problems=[replace(each, next_step=_AFTER_REPAIR) for each in tally.problems],
        kept_aside=[path for each in done for path in each.kept_aside],
        imported=sum(each.imported for each in done),
        lost=[loss for each in done for loss in each.lost],
    )
    return replace(repaired, text=_in_words(repaired))


def find_damage(context: Context, families: Iterable[str], tally: Tally) -> dict[str, list[Damage]]:
    """By family, the damage that a repair mends."""
    damaged: dict[str, list[Damage]] = {}
    for family in families:
        for found in PARTS[family].check(context.of_family(family), wire.Check()):
            if found is None:
                tally.add_sound(family)
            elif found.is_repairable:
                damaged.setdefault(family, []).append(found)
                tally.add_damage(family, found)
    return damaged


def _repair_entries(context: Context, names: set[str], backed_up: list[Member]) -> wire.Repaired:
    for member in backed_up:
        continuation.compare(context, member)  # Refuses one that is no entry.
    by_name = {member.name: member for member in backed_up}
    folders = (f"{context.settings.state_dir}/continuation.damaged-{number}" for number in count(1))
    kept_in = next(folder for folder in folders if not os.path.lexists(folder))
    moved = {
        name
        for name in names
        if continuation.repair_entry(context, name, kept_in, by_name.get(name))
    }
    lost = [_loss("continuation", "entries", sorted(moved - by_name.keys()))]
    return _report([kept_in] if moved else [], len(moved & by_name.keys()), lost)


def rebuild_database(
    context: Context, family: str, part: InDatabase, backed_up: list[Member]
) -> wire.Repaired:
    database = part.local_database(context)
    kept_path, rebuilt = rebuild(context, database, partial(part.rebuild, backed_up=backed_up))
    lost = [_loss(family, each.kind, each.names, each.kept) for each in rebuilt.lost]
    if notes := noted_losses(database.files):
        writes = None if None in notes.values() else sum(filter(None, notes.values()))
        lost.append(wire.Loss(family=family, kind="writes", count=writes))
    for path in notes:
        os.remove(path)
    return _report([kept_path], rebuilt.imported, lost)


def _loss(family: str, kind: str, names: list[str] | None, kept: int | None = None) -> wire.Loss:
    listed = [printable(name) for name in (names or [])[: wire.MAX_PROBLEMS_LISTED]]
    number = None if names is None else len(names)
    return wire.Loss(family=family, kind=kind, count=number, kept=kept, names=listed)


def _report(kept_aside: list[str], imported: int, lost: list[wire.Loss]) -> wire.Repaired:
    """One family's part of the reply."""
    return wire.Repaired(
        problem_count=0,
        problems=[],
        kept_aside=list(map(printable, kept_aside)),
        imported=imported,
        lost=[loss for loss in lost if loss.count != 0],
    )


def _in_words(repaired: wire.Repaired) -> str:
    if not repaired.problem_count:
        return "Nothing is damaged, so nothing was done. `lifeloop import` restores a backup.\n"
    lines = [f"Mended {repaired.problem_count} problem(s)."]
    lines += (f"Kept aside: {path}" for path in repaired.kept_aside)
    for loss in repaired.lost:
        number = "too little could be read to count them" if loss.count is None else loss.count
        kept = "" if loss.kept is None else f"; {loss.kept} kept"
        names = f" ({', '.join(dict.fromkeys(loss.names))})" if loss.names else ""
        lines.append(f"Lost {loss.kind} of {loss.family}: {number}{names}{kept}")
    if not repaired.lost:
        lines.append("Nothing is lost.")
    if any(problem.family == "work" for problem in repaired.problems):
        lines.append("Before agents go on, look for new gates with `lifeloop work status`.")
    return "\n".join([*lines, ""])
