"""`check`: has each family read all that it stores, and reports what is damaged."""

from collections import Counter
from typing import Protocol, runtime_checkable

from lifeloop.chain import upkeep as chain
from lifeloop.continuation import upkeep as continuation
from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage, Member, Part, Rebuilt
from lifeloop.journal import upkeep as journal
from lifeloop.notebook import upkeep as notebook
from lifeloop.storage.files import warning
from lifeloop.storage.sql.sqlite import Sqlite
from lifeloop.storage.sql.sqlite_remains import Remains
from lifeloop.system.shell import quoted
from lifeloop.work import upkeep as work
from lifeloop_protocol import upkeep as wire
from lifeloop_protocol.errors import printable
from lifeloop_protocol.method import Diagnostic

# The families that store in the state folder.
PARTS: dict[str, Part] = {
    "continuation": continuation,
    "work": work,
    "chain": chain,
    "journal": journal,
}


@runtime_checkable
class InDatabase(Protocol):
    """The `upkeep` module of a family that has a SQLite file in the state folder."""

    def local_database(self, context: Context) -> Sqlite: ...

    def rebuild(self, remains: Remains, fresh: Context, backed_up: list[Member]) -> Rebuilt:
        """Store in `fresh` all that is sound of the remains, and then what only the backup has."""


def check(context: Context, request: wire.Check) -> wire.CheckReport:
    tally = Tally(context, "Checked")
    for family, part in PARTS.items():
        for damage in part.check(context.of_family(family), request):
            tally.add(family, damage)
    for damage in notebook.check(context, request):
        tally.add("notebook", damage)
    return wire.CheckReport(
        ok=not tally.problem_count,
        checked=dict(tally.sound),
        problem_count=tally.problem_count,
        problems=tally.problems,
        warnings=folders_left_out(context),
    )


def folders_left_out(context: Context) -> list[Diagnostic]:
    unused = context.settings.unused_dirs
    families = {path: [each for each in unused if unused[each] == path] for path in unused.values()}
    return [
        warning(
            "folder_left_out",
            f"{path} has a {' and a '.join(left_out)} store too, which was left out."
            f" Run this again with --state-dir {quoted(path)}",
            path,
        )
        for path, left_out in families.items()
    ]


class Tally:
    """Counts each family's sound things and every problem, and lists the first problems."""

    def __init__(self, context: Context, progress_label: str) -> None:
        self._context = context
        self._progress_label = progress_label
        self.sound: Counter[str] = Counter()
        self.problems: list[wire.Problem] = []
        self.problem_count = 0

    def add(self, family: str, damage: Damage | None) -> None:
        """Count one thing, which is sound if it has no damage."""
        self._context.progress(self._progress_label)
        if damage is None:
            self.sound[family] += 1
            return
        self.problem_count += 1
        if len(self.problems) < wire.MAX_PROBLEMS_LISTED:
            where, what, step = map(printable, (damage.where, damage.problem, damage.next_step))
            self.problems.append(
                wire.Problem(family=family, where=where, problem=what, next_step=step)
            )
