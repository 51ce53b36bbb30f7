"""The family's part in `export` and `import`.

An archive holds the turns of the state folder's database, as files of JSON lines. Reservations
are left out.
"""

from collections.abc import Iterable, Iterator
from itertools import count

from msgspec import Raw

from lifeloop.chain.checksum import is_intact
from lifeloop.chain.full_rows import FullRow, find_row, scan_rows
from lifeloop.chain.placement import Stores
from lifeloop.chain.queries import LOCK, Table
from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage, Member, Standing
from lifeloop.storage.sql.cures import rescue
from lifeloop.storage.sql.dumps import Tables, read_rows, spooled
from lifeloop.storage.sql.sqlite import Sqlite
from lifeloop.storage.sql.transaction import Tx
from lifeloop_protocol.errors import InvalidArchive
from lifeloop_protocol.limits import MIB
from lifeloop_protocol.upkeep import Export

# An import restores each file in one transaction, during which no turn can be stored.
FILE_BYTES = 4 * MIB

_TABLE = "chain_records"
# The types of a FullRow's fields, as a line holds them.
_TABLES: Tables = {_TABLE: (str, str, str, int, int, int, Raw, Raw, Raw)}


def local_database(context: Context) -> Sqlite:
    return context.shared(Stores).databases.local


def export(context: Context, request: Export) -> Iterator[Member | Damage]:
    names = (f"{number:06}.jsonl" for number in count(1))
    database = local_database(context)
    for batch in _batches(rescue(database, _stored_rows(database))):
        if isinstance(batch, Damage):
            yield batch
        else:
            with spooled((_TABLE, row) for row in batch) as (file, file_bytes):
                yield Member(next(names), file_bytes, file)


def _stored_rows(database: Sqlite) -> Iterator[FullRow | Damage]:
    with database.read() as tx:
        yield from scan_rows(database, tx)


def _batches(rows: Iterable[FullRow | Damage]) -> Iterator[list[FullRow] | Damage]:
    """Gather sound rows into lists of about `FILE_BYTES`, and pass damage on as it comes."""
    batch: list[FullRow] = []
    batch_bytes = 0
    for row in rows:
        if isinstance(row, Damage):
            yield row
            continue
        if batch_bytes > FILE_BYTES:
            yield batch
            batch = []
            batch_bytes = 0
        batch.append(row)
        batch_bytes += row.size
    if batch:
        yield batch


def compare(context: Context, member: Member) -> Standing:
    """A file conflicts if any of its turns does, and is otherwise new if any of them is."""
    with local_database(context).read() as tx:
        standings = {_standing(tx, row) for row in _archived_rows(member)}
    if "conflict" in standings:
        return "conflict"
    return "new" if "new" in standings else "same"


def restore(context: Context, members: Iterable[Member], *, overwrite: bool) -> int:
    return sum(_restore_one(context, member, overwrite) for member in members)


def _restore_one(context: Context, member: Member, overwrite: bool) -> bool:
    restored = False
    with local_database(context).write(LOCK) as tx:
        table = Table(tx)
        for row in _archived_rows(member):
            standing = _standing(tx, row)
            if standing == "new" or (overwrite and standing == "conflict"):
                table.remove(row.response_id)
                record = row.record()
                table.save(record, row.input_items, row.output_items, row.items())
                if record.parent_id and not table.find(record.parent_id):
                    # A running sidecar may remember this chain as whole.
                    table.note_break(record.scope, record.parent_id)
                restored = True
    return restored


def _archived_rows(member: Member) -> Iterator[FullRow]:
    for _, columns in read_rows(member.lines(), _TABLES, member.name):
        row = FullRow(*columns)
        if problem := row.problem():
            raise InvalidArchive(f"A record in chain/{member.name}: {problem}")
        yield row


def _standing(tx: Tx, archived: FullRow) -> Standing:
    stored = find_row(tx, archived.response_id)
    if stored is None:
        return "new"
    # An archive of release 0.1.0 has no checksums, and its turns get them as they are restored.
    is_same = is_intact(stored) and stored.without_checksum() == archived.without_checksum()
    return "same" if is_same else "conflict"
