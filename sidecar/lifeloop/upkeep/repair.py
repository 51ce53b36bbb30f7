"""`repair`: takes what is damaged out of the state folder, and fills the gaps from a backup.

Invariants: nothing sound is replaced by an older copy, and nothing damaged is erased.

A damaged database is rebuilt beside itself, from its sound rows and then from the backup, and the
new file takes its name last. Writers wait meanwhile, so none is acknowledged and left behind.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import count
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from lifeloop.continuation import upkeep as continuation
from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage, Member
from lifeloop.upkeep.archive import open_archive, read_archive
from lifeloop.upkeep.check import PARTS, Tally, local_database
from lifeloop.work import upkeep as work
from lifeloop_protocol import upkeep as wire
from lifeloop_protocol.errors import printable

_AFTER_REPAIR = "It is set aside. If something is missing, import a backup with --on-conflict skip"


def repair(context: Context, request: wire.Repair) -> wire.Repaired:
    tally = Tally(context, "Checked")
    damaged: dict[str, list[Damage]] = {}
    for family in PARTS:
        for found in PARTS[family].check(context, wire.Check()):
            if found is None:
                tally.add_sound(family)
            elif found.is_repairable:
                damaged.setdefault(family, []).append(found)
                tally.add_damage(family, found)
    root = f"{context.settings.state_dir}/continuation/"
    entries = {found.where.removeprefix(root) for found in damaged.get("continuation", [])}
    databases = [family for family in damaged if local_database(context, family)]

    # The backup is verified whole before anything is moved.
    backed_up: dict[str, list[Member]] = {family: [] for family in PARTS}
    with ExitStack() as stack:
        if request.path:
            file = stack.enter_context(open_archive(request.path))
            for place, member in read_archive(file):
                family, _, name = place.name.partition("/")
                if family in databases or (family == "continuation" and name in entries):
                    backed_up[family].append(replace(member, name=name))
        kept_aside, imported = _repair_entries(context, entries, backed_up["continuation"])
        for family in databases:
            kept_path, from_backup = _rebuild(context, family, backed_up[family])
            kept_aside.append(kept_path)
            imported += from_backup
    return wire.Repaired(
        problem_count=tally.problem_count,
        problems=[replace(each, next_step=_AFTER_REPAIR) for each in tally.problems],
        kept_aside=list(map(printable, kept_aside)),
        imported=imported,
    )


def _repair_entries(
    context: Context, names: set[str], backed_up: list[Member]
) -> tuple[list[str], int]:
    """Where the damaged entries are kept, and how many of them the backup gave back."""
    for member in backed_up:
        continuation.compare(context, member)  # Refuses one that is no entry.
    folders = (f"{context.settings.state_dir}/continuation.damaged-{number}" for number in count(1))
    kept_in = next(folder for folder in folders if not os.path.lexists(folder))
    moved = [name for name in sorted(names) if continuation.set_aside(context, name, kept_in)]
    return [kept_in] if moved else [], continuation.restore(context, backed_up, overwrite=False)


def _rebuild(context: Context, family: str, backed_up: list[Member]) -> tuple[str, int]:
    """Where the damaged database is kept, and how many members the backup added to the new one."""
    part, database = PARTS[family], local_database(context, family)
    assert database
    with TemporaryDirectory(prefix=".repair-", dir=context.settings.state_dir) as workshop:
        fresh = Context(replace(context.settings, state_dir=workshop), context.clock)
        with closing(fresh), database.without_writers():
            part.restore(fresh, _sound_members(context, family), overwrite=False)
            archived = work.keep_archived(context, fresh) if family == "work" else set()
            wanted = (member for member in backed_up if member.name not in archived)
            missing = [member for member in wanted if part.compare(fresh, member) != "same"]
            imported = part.restore(fresh, missing, overwrite=False)
            fresh.close()
            return database.replace_with(local_database(fresh, family)), imported


def _sound_members(context: Context, family: str) -> Iterator[Member]:
    for found in PARTS[family].export(context, wire.Export(path="unwritten")):
        if isinstance(found, Member):
            yield found
