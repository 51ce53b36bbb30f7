"""The family's part in `check`, `export` and `import`.

An archive holds the turns of the state folder's database, as files of JSON lines. Reservations
are left out. Each file has the pieces that its turns name, so that it can be restored alone.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count
from typing import NamedTuple

from msgspec import Raw

from lifeloop.chain import pieces
from lifeloop.chain.checksums import head_without_checksum, is_intact
from lifeloop.chain.folding import items_among, key_of, parts_of_input
from lifeloop.chain.items import read_items, split_items
from lifeloop.chain.packing import unpacked
from lifeloop.chain.placement import Stores, is_response_id
from lifeloop.chain.queries import (
    LOCK,
    NEVER,
    TURN_COLUMNS,
    Record,
    Table,
    decode_details,
    keys_named,
    unpacked_turn,
)
from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage, Member, Rebuilt, Standing
from lifeloop.storage.sql.sqlite import Sqlite
from lifeloop.storage.sql.sqlite_remains import Remains
from lifeloop.storage.sql.transaction import DamagedDatabase, Database, Row, Tx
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

# Above what any setting lets a turn's response_fields be.
_MAX_FIELDS_BYTES = 1024 * MIB

_TABLE, _PIECES = "chain_records", "chain_pieces"
# The types of a FullRow's fields, and of a piece's key, scope and body, as a line holds them.
_TABLES: Tables = {_TABLE: (str, str, str, int, int, int, Raw, Raw, Raw), _PIECES: (str, str, Raw)}
# Children come first, so that an import never leaves an expired parent to be reclaimed alone. Turns
# that begin with the same piece stay together, so that few files need it.
_TURNS_IN_ORDER = """
SELECT response_id FROM chain_records WHERE depth > 0 ORDER BY depth DESC, scope,
    CASE WHEN is_folded = 1 THEN substr(input_items, 1, 32) END, expires_at DESC, response_id
"""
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

    def save(self, table: Table, body_of: Callable[[str], bytes]) -> None:
        record = self.record()
        own = items_among(parts_of_input(self.input_items)) + split_items(self.output_items)
        table.take_pieces(record, self.input_items, body_of)
        table.save(record, self.input_items, self.output_items, read_items(own, "items"))

    def without_checksum(self) -> "FullRow":
        return self._replace(details=head_without_checksum(self.details))

    def problem(self, audit: pieces.Audit) -> str | None:
        """What is wrong with the row or its pieces, or None if all is sound."""
        if not is_intact(self):
            return "It does not match its checksum"
        try:
            details = decode_details(self.details)
            inputs = audit.measure(self.scope, parts_of_input(self.input_items))
            outputs = read_items(split_items(self.output_items), "items")
            fields = audit.measure(self.scope, details.response_fields)
        except (ValueError, TypeError, RecursionError, LifeloopError) as error:
            return f"It is damaged ({error})"
        if (
            not is_response_id(self.response_id)
            or details.item_count != inputs.item_count + len(outputs)
            or inputs.size > self.size + details.folded_bytes
            or fields.size > _MAX_FIELDS_BYTES
            or details.native_references  # Only a record in memory may have them.
        ):
            return "It disagrees with its own head"
        if not all(0 <= number <= NEVER for number in (self.depth, self.expires_at, self.size)):
            return "A number is out of range"
        return None


def find_row(tx: Tx, response_id: str) -> FullRow | None:
    """The turn stored under an id, expired or not. A reservation is no turn."""
    rows = tx.run(_SELECT_TURN, response_id).fetchall()
    return FullRow(*unpacked_turn(rows[0])) if rows else None


def _audit_of(tx: Tx) -> pieces.Audit:
    return pieces.Audit(partial(pieces.stored_body, tx))


def scan_rows(database: Database, tx: Tx, audit: pieces.Audit) -> Iterator[FullRow | Damage]:
    """Each stored turn, or its damage."""
    for (response_id,) in tx.stream(_TURNS_IN_ORDER):
        row = find_row(tx, response_id)
        if row is None:
            raise DamagedDatabase(f"The index of {database.name} lacks {response_id}")
        if problem := row.problem(audit):
            yield damage_in(database, f"{database.name}, {response_id}", problem)
        else:
            yield row


def local_database(context: Context) -> Sqlite:
    return context.shared(Stores).databases.local


def export(context: Context, request: Export) -> Iterator[Member | Damage]:
    names = (f"{number:06}.jsonl" for number in count(1))
    database = local_database(context)
    for batch in _batches(database):
        if isinstance(batch, Damage):
            yield batch
        else:
            with spooled(batch) as (file, file_bytes):
                yield Member(next(names), file_bytes, file)


def _batches(database: Sqlite) -> Iterator[list[tuple[str, Row]] | Damage]:
    """Each file's lines: about `FILE_BYTES` of sound turns. Damage is passed on as it comes."""
    batch: list[tuple[str, Row]] = []

    def read() -> Iterator[list[tuple[str, Row]] | Damage]:
        batch_bytes = 0
        seen: set[str] = set()
        with database.read() as tx:
            for row in scan_rows(database, tx, _audit_of(tx)):
                if isinstance(row, Damage):
                    yield row
                    continue
                if batch_bytes > FILE_BYTES:
                    yield batch
                    batch.clear()
                    seen.clear()
                    batch_bytes = 0
                keys = keys_named(decode_details(row.details), row.input_items)
                bodies = pieces.read(tx, row.scope, keys, seen)
                # The first turn's are not counted, or a long history would fill a file a turn.
                batch_bytes += row.size + (sum(map(len, bodies.values())) if batch else 0)
                batch.extend((_PIECES, (key, row.scope, body)) for key, body in bodies.items())
                batch.append((_TABLE, row))

    yield from rescue(database, read())
    if batch:  # Even if the reading failed after it.
        yield batch


def compare(context: Context, member: Member) -> Standing:
    """A file conflicts if any of its turns does, and is otherwise new if any of them is."""
    rows, _ = _archived(member)
    with local_database(context).read() as tx:
        audit = _audit_of(tx)
        standings = {_standing(tx, row, audit) for row in rows}
    if "conflict" in standings:
        return "conflict"
    return "new" if "new" in standings else "same"


def restore(context: Context, members: Iterable[Member], *, overwrite: bool) -> int:
    return sum(_restore_one(context, member, overwrite) for member in members)


def _restore_one(context: Context, member: Member, overwrite: bool) -> bool:
    rows, bodies = _archived(member)
    wanted = ("new", "conflict") if overwrite else ("new",)
    with local_database(context).write(LOCK) as tx:
        table = Table(tx)
        audit = _audit_of(tx)
        rows = [row for row in rows if _standing(tx, row, audit) in wanted]
        if rows:
            pieces.mend(tx, bodies)
        for row in rows:
            table.remove(row.response_id)
            row.save(table, bodies.__getitem__)
            if row.parent_id and not table.find(row.parent_id):
                # A running sidecar may remember this chain as whole.
                table.note_break(row.scope, row.parent_id)
    return bool(rows)


def _archived(member: Member) -> tuple[list[FullRow], dict[str, bytes]]:
    """A file's turns, and the bodies of their pieces."""
    rows = []
    bodies: dict[str, bytes] = {}
    audit = pieces.Audit(bodies.get)
    for table, columns in read_rows(member.lines(), _TABLES, member.name):
        if table == _PIECES:
            _, scope, body = columns
            bodies[key_of(scope, body)] = body
        else:
            rows.append(FullRow(*columns))
            if problem := rows[-1].problem(audit):
                raise InvalidArchive(f"A record in chain/{member.name}: {problem}")
    return rows, bodies


def _standing(tx: Tx, archived: FullRow, audit: pieces.Audit) -> Standing:
    stored = find_row(tx, archived.response_id)
    if stored is None:
        return "new"
    # An archive of release 0.1.0 has no checksums, and its turns get them as they are restored.
    is_same = not stored.problem(audit) and stored.without_checksum() == archived.without_checksum()
    return "same" if is_same else "conflict"


def rebuild(remains: Remains, fresh: Context, backed_up: list[Member]) -> Rebuilt:
    """Keep every reservation and turn that is sound. A chain that lost a turn is broken there."""
    with local_database(fresh).write(LOCK) as tx:
        table = Table(tx)
        # The backup's pieces too, since one that is lost may be all that a later turn lacks.
        tx.run("CREATE TEMP TABLE found (piece_key TEXT PRIMARY KEY, body BYTEA)")
        stash = "INSERT OR IGNORE INTO found VALUES (?, ?)"
        tx.run_many(stash, _pieces_in(remains))
        for member in backed_up:
            tx.run_many(stash, _archived(member)[1].items())
        body_of = partial(tx.value, "SELECT body FROM found WHERE piece_key = ?")
        audit = pieces.Audit(body_of)
        for _, values in remains.records():
            # With `review_at`; and with `is_folded`, unless an earlier release stored it.
            if len(values) - len(FullRow._fields) not in (1, 2):
                continue
            response_id, scope, parent_id, depth, expires_at, review_at, *rest = values
            columns = (response_id, scope, parent_id or "", depth, expires_at, *rest[:4])
            row = FullRow(*unpacked_turn(columns))
            is_sound = has_shape(row, _TABLES[_TABLE]) and not row.problem(audit)
            if is_sound and not table.find(response_id):
                row.save(table, body_of)
                if isinstance(review_at, int):
                    table.hold(scope, response_id, review_at)
    imported = restore(fresh, backed_up, overwrite=False)
    with local_database(fresh).read() as tx:
        missing = remains.missing_from(tx, _TABLE, ["response_id"])
        return Rebuilt(imported, [lost_from(tx, _TABLE, "turns", missing)])


def _pieces_in(remains: Remains) -> Iterator[tuple[str, bytes]]:
    """The key and the body of each piece that is still sound."""
    for _, values in remains.records():
        match values:
            case [str(key), str(scope), _, bytes(stored)]:
                if key_of(scope, body := unpacked(stored)) == key:
                    yield key, body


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
        audit = _audit_of(tx)
        is_sound = True
        for found in scan_rows(database, tx, audit):
            is_sound &= not isinstance(found, Damage)
            yield found if isinstance(found, Damage) else None
        if is_sound and not pieces.are_used_as_counted(tx, audit.uses):
            yield damage_in(database, database.name, "The uses of its shared pieces are miscounted")
        table = Table(tx)
        if table.recounted_usage() != table.usage():
            yield damage_in(database, database.name, "Its usage is miscounted")
        if not is_in_use and (left := table.live_turn_count()):
            yield Damage(
                database.name,
                f"{left} live response(s) were left behind, and do not resolve here",
                "Serve them without the URL until they expire, or move the file aside.",
            )
