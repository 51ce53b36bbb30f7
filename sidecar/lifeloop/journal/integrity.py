"""The family's part in `check`."""

from collections.abc import Iterator

from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage
from lifeloop.journal.store import database, decode_run
from lifeloop_protocol.errors import StorageFailure
from lifeloop_protocol.upkeep import Check

_START_AFRESH = "Move the file aside; a new journal starts by itself."


def check(context: Context, request: Check) -> Iterator[Damage | None]:
    journal = database(context)
    try:
        for problem in journal.damage():
            yield Damage(journal.name, problem, _START_AFRESH)
        with journal.read() as tx:
            for (body,) in tx.stream("SELECT body FROM journal_runs"):
                decode_run(body)
                yield None
    except StorageFailure as failure:
        yield Damage(journal.name, failure.reason, _START_AFRESH)
