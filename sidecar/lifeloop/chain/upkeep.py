"""The family's part in `check`, `export` and `import`.

An archive holds the turns of the state folder's database, as files of JSON lines. Reservations
are left out. Each file has the pieces that its turns name, so that it can be restored alone.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count

from msgspec import Raw

from lifeloop.chain.items import read_items, split_items
from lifeloop.chain.placement import Stores, is_response_id
from lifeloop.chain.store import pieces
from lifeloop.chain.store.folding import key_of, parts_of_input
from lifeloop.chain.store.packing import unpacked
from lifeloop.chain.store.queries import LOCK, TURN_COLUMNS, Table
from lifeloop.chain.store.records import NEVER, TurnRow, decode_head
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
# The types of a TurnRow's fields, and of a piece's key, scope and body, as a line holds them.
_TABLES: Tables = {_TABLE: (str, str, str, int, int, int, Raw, Raw, Raw), _PIECES: (str, str, Raw)}
# Children come first, so that an import never leaves an expired parent to be reclaimed alone. Turns
# that begin with the same piece stay together, so that few files need it.
_TURNS_IN_ORDER = """
SELECT response_id FROM chain_records WHERE depth > 0 ORDER BY depth DESC, scope,
    CASE WHEN is_folded = 1 THEN substr(input_items, 1, 32) END, expires_at DESC, response_id
"""
_RECOUNT = """
SELECT count(*), coalesce(sum(size), 0) + (SELECT coalesce(sum(size), 0) FROM chain_pieces)
FROM chain_records
"""


def _problem(row: TurnRow, audit: pieces.Audit) -> str | None:
    """What is wrong with a turn or its pieces, or None if all is sound."""
    if not row.is_intact():
        return "It does not match its checksum"
    try:
        head = decode_head(row.head)
        inputs = audit.measure(row.scope, parts_of_input(row.input_items))
        outputs = read_items(split_items(row.output_items), "items")
        fields = audit.measure(row.scope, head.response_fields)
    except (ValueError, TypeError, RecursionError, LifeloopError) as error:
        return f"It is damaged ({error})"
    if (
        not is_response_id(row.response_id)
        or head.item_count != inputs.item_count + len(outputs)
        or inputs.size > row.size + head.folded_bytes
        or fields.size > _MAX_FIELDS_BYTES
        or head.native_references  # Only a record in memory may have them.
    ):
        return "It disagrees with its own head"
    if not all(0 <= number <= NEVER for number in (row.depth, row.expires_at, row.size)):
        return "A number is out of range"
    return None


def _save(table: Table, row: TurnRow, body_of: Callable[[str], bytes]) -> None:
    table.take_pieces(row.scope, decode_head(row.head).piece_keys(row.input_items), body_of)
    table.save(row)


def _find_row(tx: Tx, response_id: str) -> TurnRow | None:
    """The turn stored under an id, expired or not. A reservation is no turn."""
    query = f"SELECT {TURN_COLUMNS} FROM chain_records WHERE response_id = ? AND depth > 0"
    rows = tx.run(query, response_id).fetchall()
    return TurnRow.from_columns(rows[0]) if rows else None


def _audit_of(tx: Tx) -> pieces.Audit:
    return pieces.Audit(partial(pieces.stored_body, tx))


def _scan_rows(database: Database, tx: Tx, audit: pieces.Audit) -> Iterator[TurnRow | Damage]:
    """Each stored turn, or its damage."""
    for (response_id,) in tx.stream(_TURNS_IN_ORDER):
        row = _find_row(tx, response_id)
        if row is None:
            raise DamagedDatabase(f"The index of {database.name} lacks {response_id}")
        if problem := _problem(row, audit):
            yield damage_in(database, f"{database.name}, {response_id}", problem)
        else:
            yield row


def local_database(context: Context) -> Sqlite:
    return context.shared(Stores).databases.local


def export(context: Context, request: Export) -> Iterator[Member | Damage]:
    """Files of about `FILE_BYTES` of sound turns. Damage is passed on as it comes."""
    database = local_database(context)
    names = (f"{number:06}.jsonl" for number in count(1))
    lines: list[tuple[str, Row]] = []

    def flush() -> Iterator[Member]:
        with spooled(lines) as (file, size):
            yield Member(next(names), size, file)
        lines.clear()

    def read() -> Iterator[Member | Damage]:
        size = 0
        seen: set[str] = set()
        with database.read() as tx:
            for row in _scan_rows(database, tx, _audit_of(tx)):
                if isinstance(row, Damage):
                    yield row
                    continue
                if size > FILE_BYTES:
                    yield from flush()
                    size, seen = 0, set()
                keys = decode_head(row.head).piece_keys(row.input_items)
                bodies = pieces.read(tx, row.scope, keys, seen)
                # The first turn's are not counted, or a long history would fill a file a turn.
                size += row.size + (sum(map(len, bodies.values())) if lines else 0)
                lines.extend((_PIECES, (key, row.scope, body)) for key, body in bodies.items())
                lines.append((_TABLE, row))

    yield from rescue(database, read())
    if lines:  # Even if the reading failed after them.
        yield from flush()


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
            _save(table, row, bodies.__getitem__)
            if row.parent_id and not table.find(row.parent_id):
                # A running sidecar may remember this chain as whole.
                table.note_break(row.scope, row.parent_id)
    return bool(rows)


def _archived(member: Member) -> tuple[list[TurnRow], dict[str, bytes]]:
    """A file's turns, and the bodies of their pieces."""
    rows = []
    bodies: dict[str, bytes] = {}
    audit = pieces.Audit(bodies.get)
    for table, columns in read_rows(member.lines(), _TABLES, member.name):
        if table == _PIECES:
            _, scope, body = columns
            bodies[key_of(scope, body)] = body
        else:
            rows.append(TurnRow(*columns))
            if problem := _problem(rows[-1], audit):
                raise InvalidArchive(f"A record in chain/{member.name}: {problem}")
    return rows, bodies


def _standing(tx: Tx, archived: TurnRow, audit: pieces.Audit) -> Standing:
    stored = _find_row(tx, archived.response_id)
    if stored is None:
        return "new"
    # An archive of release 0.1.0 has no checksums, and its turns get them as they are restored.
    if _problem(stored, audit):
        return "conflict"
    ours, theirs = (row._replace(head=row.bare_head()) for row in (stored, archived))
    return "same" if ours == theirs else "conflict"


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
            if len(values) - len(TurnRow._fields) not in (1, 2):
                continue
            response_id, scope, parent_id, depth, expires_at, review_at, *rest = values
            columns = (response_id, scope, parent_id or "", depth, expires_at, *rest[:4])
            row = TurnRow.from_columns(columns)
            is_sound = has_shape(row, _TABLES[_TABLE]) and not _problem(row, audit)
            if is_sound and not table.find(response_id):
                _save(table, row, body_of)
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
        for found in _scan_rows(database, tx, audit):
            is_sound &= not isinstance(found, Damage)
            yield found if isinstance(found, Damage) else None
        if is_sound and not pieces.are_used_as_counted(tx, audit.uses):
            yield damage_in(database, database.name, "The uses of its shared pieces are miscounted")
        table = Table(tx)
        if tuple(tx.run(_RECOUNT).fetchall()[0]) != table.usage():
            yield damage_in(database, database.name, "Its usage is miscounted")
        live = "SELECT count(*) FROM chain_records WHERE depth > 0 AND expires_at > ?"
        if not is_in_use and (left := tx.value(live, table.now)):
            yield Damage(
                database.name,
                f"{left} live response(s) were left behind, and do not resolve here",
                "Serve them without the URL until they expire, or move the file aside.",
            )
