"""`repair`: takes what is damaged out of the state folder, and fills the gaps from a backup.

Invariants: what could be read before can be read after; nothing sound is replaced by an older copy;
nothing damaged is erased; damage stays where `check` finds it until its cure is in place; and what
a cure loses is written down before that, since a kill may keep the reply from being sent.
"""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from lifeloop.continuation import upkeep as continuation
from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage, Member, Rebuilt
from lifeloop.project import registry
from lifeloop.storage.files import copy_file, write_files
from lifeloop.storage.folder import Folder
from lifeloop.storage.sql.sqlite_losses import noted_losses
from lifeloop.storage.sql.sqlite_remains import Remains
from lifeloop.system.files import rename_path
from lifeloop.system.paths import spelled
from lifeloop.upkeep.archive import open_archive, read_archive
from lifeloop.upkeep.check import PARTS, InDatabase, Tally
from lifeloop.upkeep.projects import ArchivedProjects
from lifeloop_protocol import upkeep as wire
from lifeloop_protocol.errors import printable

_AFTER_REPAIR = "It is set aside, and `lost` says what is missing."


class Mended(Struct):
    """One family's part of a repair."""

    kept_aside: str
    imported: int
    lost: list[wire.Loss]

    def save_report(self) -> None:
        write_files({f"{self.kept_aside}.txt": "".join(_losses_in_words(self.lost))})


def repair(context: Context, request: wire.Repair) -> wire.Repaired:
    tally = Tally(context, "Checked")
    damaged = find_damage(context, PARTS, tally)
    of_blobs = context.of_family("continuation")
    root = f"{of_blobs.settings.state_dir}/continuation/"
    entries = {found.where.removeprefix(root) for found in damaged.get("continuation", [])}
    earlier_reports = _reports(context)
    # The backup is verified whole before anything is moved.
    backed_up: dict[str, list[Member]] = {family: [] for family in damaged}
    projects = ArchivedProjects(context)
    done: list[Mended] = []
    with ExitStack() as stack:
        if request.path:
            for place, member in read_archive(stack.enter_context(open_archive(request.path))):
                family, _, name = place.name.partition("/")
                if place.name == registry.FILE_NAME:
                    projects.read(member, looks_for_clones=False)
                elif family in damaged and (family != "continuation" or name in entries):
                    backed_up[family].append(replace(member, name=name, moves=projects.moves))
        for family, members in backed_up.items():
            if isinstance(part := PARTS[family], InDatabase):
                done.append(rebuild_database(context.of_family(family), part, members))
            elif mended := _repair_entries(of_blobs, entries, members):
                done.append(mended)
    repaired = wire.Repaired(
        problem_count=tally.problem_count,
        problems=[replace(each, next_step=_AFTER_REPAIR) for each in tally.problems],
        kept_aside=[printable(each.kept_aside) for each in done],
        imported=sum(each.imported for each in done),
        lost=[loss for each in done for loss in each.lost],
    )
    return replace(repaired, text="".join(_in_words(repaired, earlier_reports)))


def find_damage(context: Context, families: Iterable[str], tally: Tally) -> dict[str, list[Damage]]:
    """By family, the damage that a repair mends."""
    damaged: dict[str, list[Damage]] = {}
    for family in families:
        for found in PARTS[family].check(context.of_family(family), wire.Check()):
            if found is None or found.is_repairable:
                tally.add(family, found)
            if found and found.is_repairable:
                damaged.setdefault(family, []).append(found)
    return damaged


def _is_taken(folder: str) -> bool:
    return os.path.lexists(folder) or os.path.lexists(f"{folder}.txt")


def _repair_entries(context: Context, names: set[str], backed_up: list[Member]) -> Mended | None:
    """None if all have been mended meanwhile."""
    for member in backed_up:
        continuation.compare(context, member)  # Refuses one that is no entry.
    by_name = {member.name: member for member in backed_up}
    folders = (f"{context.settings.state_dir}/continuation.damaged-{number}" for number in count(1))
    kept_in = next(folder for folder in folders if not _is_taken(folder))

    def outcome(moved: set[str]) -> Mended:
        gone = sorted(moved - by_name.keys())
        lost = [_loss("continuation", "entries", gone)] if gone else []
        return Mended(kept_in, len(moved & by_name.keys()), lost)

    outcome(names).save_report()
    moved = {
        name
        for name in names
        if continuation.repair_entry(context, name, kept_in, by_name.get(name))
    }
    return outcome(moved) if moved else None


def rebuild_database(context: Context, part: InDatabase, backed_up: list[Member]) -> Mended:
    """Replace a family's file with one that it makes, in a folder apart, from the remains.

    Writers wait meanwhile, and after each step the names hold the old database or the new, whole.
    """
    database = part.local_database(context)
    files, wait_s, family = database.files, context.database_wait_s, database.schema.family
    name = f".repair-{family}"
    workshop = f"{files.folder}/{name}"
    folded = f"{workshop}/old.db"
    database.close_idle()
    with ExitStack() as stack:
        stack.callback(os.close, files.take_write_lock(wait_s))
        folder = stack.enter_context(Folder(files.folder, follow=True))
        folder.remove(name)  # A killed repair's.
        folder.create_folder(name)
        stack.callback(folder.remove, name)
        with files.turn(wait_s):
            copy_file(files.path, folded)
            with suppress(FileNotFoundError):
                copy_file(files.log, f"{folded}-wal")
        with closing(context.with_settings(state_dir=workshop)) as fresh:
            rebuilt = part.rebuild(Remains(folded, files.folder), fresh, backed_up)
        with files.turn(wait_s):
            lost = _losses_of(family, rebuilt, list(noted_losses(files).values()))
            mended = Mended(files.keep_copy(), rebuilt.imported, lost)
            folder.sync()
            # The old log must never meet the new file, and may hold writes until it is folded.
            rename_path(folded, files.path)
            folder.sync()
            files.drop_log()
            folder.sync()
            mended.save_report()
            rename_path(f"{workshop}/{family}.db", files.path)
            folder.sync()
    # Opening it has the family react to a loss, if the damage kept it from doing so before.
    with database.read():
        for path in noted_losses(files):
            os.remove(path)
    return mended


def _losses_of(family: str, rebuilt: Rebuilt, writes_gone: list[int | None]) -> list[wire.Loss]:
    lost = [_loss(family, each.kind, each.names, each.kept) for each in rebuilt.lost]
    writes = None if None in writes_gone else sum(filter(None, writes_gone))
    lost.append(wire.Loss(family=family, kind="writes", count=writes))
    return [loss for loss in lost if loss.count != 0]


def _loss(family: str, kind: str, names: list[str] | None, kept: int | None = None) -> wire.Loss:
    listed = [printable(name) for name in (names or [])[: wire.MAX_PROBLEMS_LISTED]]
    number = None if names is None else len(names)
    return wire.Loss(family=family, kind=kind, count=number, kept=kept, names=listed)


def _reports(context: Context) -> list[str]:
    """The reports that lie beside what repairs have kept aside."""
    folders = {glob.escape(context.of_family(family).settings.state_dir) for family in PARTS}
    found = (path for folder in folders for path in glob.glob(f"{folder}/*.damaged-*.txt"))
    return sorted(map(spelled, found))


def _in_words(repaired: wire.Repaired, earlier_reports: list[str]) -> Iterator[str]:
    if repaired.problem_count:
        yield f"Mended {repaired.problem_count} problem(s).\n"
        yield from (f"Kept aside: {path}\n" for path in repaired.kept_aside)
        yield from _losses_in_words(repaired.lost)
    else:
        yield "Nothing is damaged, so nothing was done. `lifeloop import` restores a backup.\n"
    if any(problem.family == "work" for problem in repaired.problems):
        yield "Before agents go on, look for new gates with `lifeloop work status`.\n"
    for path in earlier_reports:
        yield f"An earlier repair's report: {printable(path)}\n"


def _losses_in_words(lost: list[wire.Loss]) -> Iterator[str]:
    for loss in lost:
        number = "too little could be read to count them" if loss.count is None else loss.count
        kept = "" if loss.kept is None else f"; {loss.kept} kept"
        names = f" ({', '.join(dict.fromkeys(loss.names))})" if loss.names else ""
        yield f"Lost {loss.kind} of {loss.family}: {number}{names}{kept}\n"
    if not lost:
        yield "Nothing is lost.\n"
