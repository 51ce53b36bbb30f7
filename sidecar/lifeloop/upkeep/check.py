"""`check`: has each family read all that it stores, and reports what is damaged."""

from lifeloop.chain import integrity as chain
from lifeloop.continuation import integrity as continuation
from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Checked
from lifeloop.journal import integrity as journal
from lifeloop.notebook import integrity as notebook
from lifeloop.upkeep.tally import Tally
from lifeloop.work import integrity as work
from lifeloop_protocol import upkeep as wire

CHECKED: dict[str, Checked] = {
    "continuation": continuation,
    "work": work,
    "chain": chain,
    "journal": journal,
    "notebook": notebook,
}


def check(context: Context, request: wire.Check) -> wire.CheckReport:
    tally = Tally(context, "Checked")
    for family, integrity in CHECKED.items():
        for damage in integrity.check(context, request):
            if damage is None:
                tally.add_sound(family)
            else:
                tally.add_damage(family, damage)
    return wire.CheckReport(
        ok=not tally.problem_count,
        checked=dict(tally.sound),
        problem_count=tally.problem_count,
        problems=tally.problems,
    )
