"""The family's part in `check`, `export` and `import`. Reservations are left out of an export."""

from collections.abc import Iterator
from itertools import chain, count

from msgspec import Raw

from lifeloop.chain.items import Item, read_items, split_items
from lifeloop.chain.placement import Stores, is_response_id
from lifeloop.chain.queries import LOCK, Record, Table, decode_head
from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage, Member, Standing
from lifeloop.storage.sql.dumps import Tables, read_rows, spooled
from lifeloop.storage.sql.transaction import Database, Row, Tx
from lifeloop_protocol.errors import InvalidArchive, LifeloopError, StorageFailure
from lifeloop_protocol.limits import MIB
from lifeloop_protocol.upkeep import Export

# An import restores each file in one transaction, during which no turn can be stored.
FILE_BYTES = 4 * MIB

_TABLE = "chain_records"
_COLUMNS = "response_id, scope, coalesce(parent_id, ''), depth, expires_at, size, head"
_COLUMNS += ", input_items, output_items"
_TABLES: Tables = {_TABLE: (str, str, str, int, int, int, Raw, Raw, Raw)}
_RESTORE = "Import it from a backup with --on-conflict overwrite, or delete it."


def _items(row: Row) -> list[Item]:
    return read_items(split_items(row[7]) + split_items(row[8]), "items")


def _problem(row: Row) -> str | None:
    try:
        head = decode_head(row[6])
        items = _items(row)
    except (ValueError, TypeError, RecursionError, LifeloopError) as error:
        return f"It is damaged ({error})"
    if not is_response_id(row[0]) or head.item_count != len(items) or head.native_references:
        return "It disagrees with its own head"
    return None if all(0 <= number <= 2**53 for number in row[3:6]) else "A number is out of range"


def _stored_rows(database: Database, tx: Tx) -> Iterator[Row | Damage]:
    """Children first, so that an import never leaves an expired parent to be reclaimed alone."""
    order = "SELECT response_id FROM chain_records WHERE depth > 0 ORDER BY depth DESC, 1"
    for (response_id,) in tx.stream(order):
        query = f"SELECT {_COLUMNS} FROM chain_records WHERE response_id = ?"
        row = tx.run(query, response_id).fetchall()[0]
        problem = _problem(row)
        yield Damage(f"{database.name}, {response_id}", problem, _RESTORE) if problem else row


def export(context: Context, request: Export) -> Iterator[Member | Damage]:
    database = context.shared(Stores).databases.local
    try:
        with database.read() as tx:
            batch: list[Row] = []
            names, size = (f"{number:06}.jsonl" for number in count(1)), 0
            for row in chain(_stored_rows(database, tx), [None]):
                if isinstance(row, Damage):
                    yield row
                    continue
                if batch and (row is None or size > FILE_BYTES):
                    with spooled((_TABLE, each) for each in batch) as (file, file_bytes):
                        yield Member(next(names), file_bytes, file)
                    batch, size = [], 0
                if row:
                    batch.append(row)
                    size += row[5]
    except StorageFailure as failure:
        yield Damage(database.name, failure.reason, "Mend the cause, and export again.")


def _archived(member: Member) -> Iterator[Row]:
    for _, row in read_rows(member.lines(), _TABLES, member.name):
        if problem := _problem(row):
            raise InvalidArchive(f"A record in chain/{member.name}: {problem}")
        yield row


def _standing(tx: Tx, row: Row) -> Standing:
    query = f"SELECT {_COLUMNS} FROM chain_records WHERE response_id = ? AND depth > 0"
    stored = tx.run(query, row[0]).fetchall()
    if not stored:
        return "new"
    return "same" if list(stored[0]) == list(row) else "conflict"


def compare(context: Context, member: Member) -> Standing:
    with context.shared(Stores).databases.local.read() as tx:
        found = {_standing(tx, row) for row in _archived(member)}
    return "conflict" if "conflict" in found else "new" if "new" in found else "same"


def restore(context: Context, member: Member, *, overwrite: bool) -> bool:
    restored = False
    with context.shared(Stores).databases.local.write(LOCK) as tx:
        table = Table(tx)
        for row in _archived(member):
            standing = _standing(tx, row)
            if standing == "new" or (overwrite and standing == "conflict"):
                table.remove(row[0])
                record = Record(
                    row[0], row[1], row[2] or None, row[3], row[4], row[5], decode_head(row[6])
                )
                table.save(record, row[7], row[8], _items(row))
                restored = True
    return restored
