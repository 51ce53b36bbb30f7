"""The family's part in `check`, `export` and `import`.

An archive holds the turns of the state folder's database, as files of JSON lines. Reservations
are left out.
"""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import NamedTuple

from msgspec import Raw

from lifeloop.chain.items import Item, read_items, split_items
from lifeloop.chain.placement import Stores, is_response_id
from lifeloop.chain.queries import (
    LOCK,
    NEVER,
    TURN_COLUMNS,
    Record,
    Table,
    decode_details,
    head_without_checksum,
    is_intact,
)
from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage, Member, Rebuilt, Standing
from lifeloop.storage.sql.sqlite import Sqlite
from lifeloop.storage.sql.sqlite_remains import Remains
from lifeloop.storage.sql.transaction import DamagedDatabase, Database, Tx
from lifeloop.storage.sql.upkeep import (
    Tables,
    checked,
    damage_in,
    has_shape,
    lost_from,
    read_rows,
    rescue,
    spooled,
)
from lifeloop_protocol.errors import InvalidArchive, LifeloopError
from lifeloop_protocol.limits import MIB
from lifeloop_protocol.upkeep import Check, Export

# An import restores each file in one transaction, during which no turn can be stored.
FILE_BYTES = 4 * MIB

_TABLE = "chain_records"
# The types of a FullRow's fields, as a line holds them.
_TABLES: Tables = {_TABLE: (str, str, str, int, int, int, Raw, Raw, Raw)}
_SELECT_TURN = f"""
SELECT {TURN_COLUMNS} FROM chain_records AS record WHERE response_id = ? AND depth > 0
"""


# Stored turns as whole rows, which `check` verifies and an archive holds.


class FullRow(NamedTuple):
    """A stored turn with its JSON not yet decoded. The fields' order is the archive's format."""

    response_id: str
    scope: str
    # Empty for a chain's first turn.
    parent_id: str
    depth: int
    expires_at: int
    size: int
    details: bytes
    input_items: bytes
    output_items: bytes

    def record(self) -> Record:
        return Record(
            response_id=self.response_id,
            scope=self.scope,
            parent_id=self.parent_id or None,
            depth=self.depth,
            expires_at=self.expires_at,
            size=self.size,
            details=decode_details(self.details),
        )

    def items(self) -> list[Item]:
        return read_items(split_items(self.input_items) + split_items(self.output_items), "items")

    def without_checksum(self) -> "FullRow":
        return self._replace(details=head_without_checksum(self.details))

    def problem(self) -> str | None:
        """What is wrong with the row, or None if it is sound."""
        if not is_intact(self):
            return "It does not match its checksum"
        try:
            details = decode_details(self.details)
            items = self.items()
        except (ValueError, TypeError, RecursionError, LifeloopError) as error:
            return f"It is damaged ({error})"
        if (
            not is_response_id(self.response_id)
            or details.item_count != len(items)
            or details.native_references  # Only a record in memory may have them.
        ):
            return "It disagrees with its own head"
        if not all(0 <= number <= NEVER for number in (self.depth, self.expires_at, self.size)):
            return "A number is out of range"
        return None


def find_row(tx: Tx, response_id: str) -> FullRow | None:
    """The turn stored under an id, expired or not. A reservation is no turn."""
    rows = tx.run(_SELECT_TURN, response_id).fetchall()
    return FullRow(*rows[0]) if rows else None


def scan_rows(database: Database, tx: Tx) -> Iterator[FullRow | Damage]:
    """Each stored turn, or its damage.

    Children come first, so that an import never leaves an expired parent to be reclaimed alone.
    """
    order = "SELECT response_id FROM chain_records WHERE depth > 0 ORDER BY depth DESC, 1"
    for (response_id,) in tx.stream(order):
        row = find_row(tx, response_id)
        if row is None:
            raise DamagedDatabase(f"The index of {database.name} lacks {response_id}")
        if problem := row.problem():
            yield damage_in(database, f"{database.name}, {response_id}", problem)
        else:
            yield row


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


def rebuild(remains: Remains, fresh: Context, backed_up: list[Member]) -> Rebuilt:
    """Keep every reservation and turn that is sound. A chain that lost a turn is broken there."""
    with local_database(fresh).write(LOCK) as tx:
        table = Table(tx)
        for _, values in remains.records():
            if len(values) != len(FullRow._fields) + 1:
                continue
            response_id, scope, parent_id, depth, expires_at, review_at, *rest = values
            row = FullRow(response_id, scope, parent_id or "", depth, expires_at, *rest)
            if has_shape(row, _TABLES[_TABLE]) and not (row.problem() or table.find(response_id)):
                table.save(row.record(), row.input_items, row.output_items, row.items())
                if isinstance(review_at, int):
                    table.hold(scope, response_id, review_at)
    imported = restore(fresh, backed_up, overwrite=False)
    with local_database(fresh).read() as tx:
        missing = remains.missing_from(tx, _TABLE, ["response_id"])
        return Rebuilt(imported, [lost_from(tx, _TABLE, "turns", missing)])


# Checking.


def check(context: Context, request: Check) -> Iterator[Damage | None]:
    """Read every turn in every database. Gives each one's damage, or None if it is sound."""
    databases = context.shared(Stores).databases
    for database in databases.every:
        yield from checked(
            database, _check_database(database, is_in_use=database is databases.current)
        )


def _check_database(database: Database, *, is_in_use: bool) -> Iterator[Damage | None]:
    with database.read() as tx:
        for found in scan_rows(database, tx):
            yield found if isinstance(found, Damage) else None
        table = Table(tx)
        if table.recounted_usage() != table.usage():
            yield damage_in(database, database.name, "Its usage is miscounted")
        if not is_in_use and (left := table.live_turn_count()):
            yield Damage(
                database.name,
                f"{left} live response(s) were left behind, and do not resolve here",
                "Serve them without the URL until they expire, or move the file aside.",
            )
