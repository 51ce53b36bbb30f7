"""The journal's tables. They are always in the state folder, since they describe this machine.

Invariants: an entry has had its secrets blanked before it comes here; and it is never changed,
only replaced, so that two triggers keep the search index and the total size true.
"""

import hashlib
import sqlite3
from collections.abc import Sequence
from contextlib import suppress

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from lifeloop.core.clock import milliseconds
from lifeloop.core.context import Context
from lifeloop.formats.search_words import TOKENIZER, searchable
from lifeloop.hosts.hook_contract import PlanStatus
from lifeloop.shell.call import Call
from lifeloop.storage.sql.sqlite import Sqlite
from lifeloop.storage.sql.transaction import Row, Schema, Tx, checksum_of, verified
from lifeloop_protocol.journal import EntryKind
from lifeloop_protocol.limits import KIB

# One write lets go of no more than this, so that no hook pays for a long absence.
MAX_PRUNED_ENTRIES = 100
MAX_PRUNED_BYTES = 128 * KIB
# How many entries from before schema 2 get their checksums with the migration, and with each later
# write. A full journal would take longer than a hook may.
SEALED_AT_FIRST, SEALED_PER_WRITE = 5000, 100


class PlanLine(Struct, frozen=True):
    item_id: str
    text: str
    status: PlanStatus


class Entry(Struct, frozen=True):
    """One row. Its fields are the table's columns."""

    repository: str
    session_id: str
    kind: EntryKind
    # Tells it from the session's others of its kind.
    key: str
    checkout: str
    at_ms: int
    # The prompt, the plan's lines or the command.
    text: str
    output: str = ""
    # Above 0 if a brief may want it: a prompt's `wording.weight_of`, or 1 for a check's result.
    weight: int = 0
    # As JSON, a plan's lines, or what the other columns do not say of a call.
    details: str = "null"

    @property
    def entry_id(self) -> str:
        """It is made of nothing that a backup, a repair or a moved project would change."""
        return hashlib.sha256(f"{self.session_id} {self.kind} {self.key}".encode()).hexdigest()[:20]

    @property
    def is_call(self) -> bool:
        return self.kind in ("command", "run")

    def plan_lines(self) -> list[PlanLine]:
        return msgspec.json.decode(self.details, type=list[PlanLine])

    def call(self) -> Call:
        call = _decode_call(self.details)
        call.call_id, call.session_id, call.checkout = self.key, self.session_id, self.checkout
        call.command, call.output = call.command or self.text, self.output
        call.is_run = self.kind == "run"
        if not call.is_run:
            call.ended_at_epoch_s = self.at_ms / 1000
        return call


_decode_call = msgspec.json.Decoder(Call).decode
_FIELDS = ", ".join(Entry.__struct_fields__)
# What `entry_of` takes.
COLUMNS = f"{_FIELDS}, checksum"
NEWEST_FIRST = "at_ms DESC, number DESC"
OF_SESSION = "repository = ? AND session_id = ? AND kind = ?"

_VERSION_1 = f"""
CREATE TABLE journal_entries (
    number INTEGER PRIMARY KEY, size BIGINT NOT NULL,
    repository TEXT NOT NULL, session_id TEXT NOT NULL, kind TEXT NOT NULL, key TEXT NOT NULL,
    checkout TEXT NOT NULL, at_ms BIGINT NOT NULL, weight BIGINT NOT NULL, details TEXT NOT NULL,
    text TEXT NOT NULL, output TEXT NOT NULL,
    -- What the index was given, where that is not just the text and the output.
    words TEXT,
    UNIQUE (repository, session_id, kind, key));
CREATE INDEX journal_by_time ON journal_entries (at_ms);
CREATE INDEX journal_by_session ON journal_entries (repository, session_id, kind, at_ms);
CREATE INDEX journal_by_checkout ON journal_entries (checkout, kind, at_ms);
CREATE INDEX journal_weighty_by_session
    ON journal_entries (repository, session_id, kind, weight, at_ms) WHERE weight > 0;
CREATE INDEX journal_weighty_by_checkout
    ON journal_entries (checkout, kind, at_ms) WHERE weight > 0;
CREATE VIRTUAL TABLE journal_words USING fts5(words, content = '', tokenize = "{TOKENIZER}");
-- Merging early sheds the words of pruned entries sooner.
INSERT INTO journal_words (journal_words, rank) VALUES ('automerge', 2);
CREATE TABLE journal_total (size BIGINT NOT NULL);
INSERT INTO journal_total VALUES (0);
CREATE TRIGGER journal_added AFTER INSERT ON journal_entries BEGIN
    INSERT INTO journal_words (rowid, words)
        VALUES (new.number, coalesce(new.words, new.text || ' ' || new.output));
    UPDATE journal_total SET size = size + new.size;
END;
CREATE TRIGGER journal_removed AFTER DELETE ON journal_entries BEGIN
    INSERT INTO journal_words (journal_words, rowid, words)
        VALUES ('delete', old.number, coalesce(old.words, old.text || ' ' || old.output));
    UPDATE journal_total SET size = size - old.size;
END;
"""


def _add_checksums(tx: Tx) -> None:
    tx.run("ALTER TABLE journal_entries ADD COLUMN checksum BIGINT")
    tx.run("CREATE INDEX journal_unsealed ON journal_entries (number) WHERE checksum IS NULL")
    _seal(tx, SEALED_AT_FIRST)


def _seal(tx: Tx, count: int) -> None:
    """Give the newest entries that have no checksum one."""
    query = f"SELECT number, {_FIELDS} FROM journal_entries WHERE checksum IS NULL"
    sealed = []
    # Text that is not UTF-8 cannot be read. It is for `check` to name, and must stop no write.
    with suppress(sqlite3.OperationalError):
        for row in tx.run(f"{query} ORDER BY number DESC LIMIT ?", count):
            sealed.append((checksum_of(row[1:]), row[0]))
    tx.run_many("UPDATE journal_entries SET checksum = ? WHERE number = ?", sealed)


# `recall` needs AS MATERIALIZED.
SCHEMA = Schema("journal", (_VERSION_1, _add_checksums), min_sqlite=(3, 35, 0))


def database(context: Context) -> Sqlite:
    return context.shared(_open)


def _open(context: Context) -> Sqlite:
    return Sqlite(context, SCHEMA)


def kept_since_ms(context: Context) -> int:
    """The time before which entries have expired. They are never read, even if not yet pruned."""
    ttl_s = context.limits.journal_ttl_s
    return milliseconds(context.clock() - ttl_s) if ttl_s else 0


def entry_of(row: Row) -> Entry:
    """Raises DecodeError if the row has changed since it was written."""
    return Entry(*(row[:-1] if row[-1] is None else verified(row)))


def select(tx: Tx, condition: str, *arguments: object) -> list[Entry]:
    query = f"SELECT {COLUMNS} FROM journal_entries WHERE {condition}"
    return [entry_of(row) for row in tx.run(query, *arguments)]


def find(tx: Tx, identity: Sequence[str]) -> Entry | None:
    """The entry with this repository, session, kind and key."""
    return next(iter(select(tx, f"{OF_SESSION} AND key = ?", *identity)), None)


def identity_of(entry: Entry) -> tuple[str, ...]:
    return entry.repository, entry.session_id, entry.kind, entry.key


def remove(tx: Tx, entry: Entry) -> None:
    tx.run(f"DELETE FROM journal_entries WHERE {OF_SESSION} AND key = ?", *identity_of(entry))


def put(tx: Tx, entry: Entry, number: int | None = None) -> None:
    """Add an entry, in place of any with the same identity. By default it is numbered last."""
    remove(tx, entry)
    plain = f"{entry.text} {entry.output}"
    words = None if plain.isascii() else searchable(plain)
    row = (*astuple(entry), checksum_of(astuple(entry)), words, _size_of(entry, words), number)
    places = ", ".join("?" * len(row))
    columns = f"{COLUMNS}, words, size, number"
    tx.run(f"INSERT OR IGNORE INTO journal_entries ({columns}) VALUES ({places})", *row)


def _size_of(entry: Entry, words: str | None) -> int:
    """About how many bytes an entry adds to the file, counting its copies in the indexes."""
    names = f"{entry.repository}{entry.session_id}{entry.key}{entry.checkout}"
    texts = f"{entry.text}{entry.output}{words or ''}"
    return 100 + 3 * len(names) + 3 * len(texts.encode()) + len(entry.details)


def tidy(context: Context, tx: Tx) -> None:
    """What goes with each write: let go of some of the oldest entries, if they are past a bound."""
    _seal(tx, SEALED_PER_WRITE)
    excess = tx.value("SELECT size FROM journal_total") - context.limits.journal_max_bytes
    since_ms = kept_since_ms(context)
    oldest = tx.run(
        "SELECT number, at_ms, size FROM journal_entries ORDER BY at_ms LIMIT ?", MAX_PRUNED_ENTRIES
    )
    numbers = []
    freed = 0
    for number, at_ms, size in oldest:
        if freed >= MAX_PRUNED_BYTES or (at_ms >= since_ms and freed >= excess):
            break
        numbers.append(number)
        freed += size
    oldest.close()
    if numbers:
        places = ", ".join("?" * len(numbers))
        tx.run(f"DELETE FROM journal_entries WHERE number IN ({places})", *numbers)
