"""The family's part in `check`."""

from collections.abc import Iterator

from lifeloop.chain.backup import _stored_rows
from lifeloop.chain.placement import Stores
from lifeloop.chain.queries import Table
from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage
from lifeloop.storage.sql.transaction import Tx
from lifeloop_protocol.errors import StorageFailure
from lifeloop_protocol.upkeep import Check


def check(context: Context, request: Check) -> Iterator[Damage | None]:
    databases = context.shared(Stores).databases
    for database in databases.every:
        try:
            for problem in database.damage():
                yield Damage(database.name, problem, "Move the file aside, and import a backup.")
            with database.read() as tx:
                yield from (
                    each if isinstance(each, Damage) else None
                    for each in _stored_rows(database, tx)
                )
                totals = tx.run(
                    "SELECT count(*), coalesce(sum(size), 0) FROM chain_records"
                ).fetchall()[0]
                if tuple(totals) != Table(tx).usage():
                    yield Damage(
                        database.name, "Its usage is miscounted", "Export it, and import it afresh."
                    )
                if database is not databases.current and (left := _live_count(tx)):
                    problem = f"{left} live response(s) were left behind, and do not resolve here"
                    yield Damage(
                        database.name,
                        problem,
                        "Serve them without the URL until they expire, or remove the file.",
                    )
        except StorageFailure as failure:
            yield Damage(database.name, failure.reason, "Mend the cause, or restore a backup.")


def _live_count(tx: Tx) -> int:
    query = "SELECT count(*) FROM chain_records WHERE depth > 0 AND expires_at > ?"
    return int(tx.value(query, Table(tx).now))
