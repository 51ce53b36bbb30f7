"""The journal's tables. They are always in the state folder, since they describe this machine.

Invariants: an entry has had its secrets blanked before it comes here; and its text is never
changed, only replaced, so that triggers keep the search index and each project's size true.
"""

import hashlib
import sqlite3
from contextlib import closing, suppress
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import astuple, replace

from lifeloop.core.context import Context
from lifeloop.formats.search_words import TOKENIZER, name_parts, searchable
from lifeloop.hosts.conversation import PlanItem, PlanStatus
from lifeloop.journal import wording
from lifeloop.shell.call import Call
from lifeloop.storage.sql.sqlite import Sqlite
from lifeloop.storage.sql.transaction import Row, Schema, Tx, checksum_of, verified
from lifeloop_protocol.journal import EntryKind

# How many entries from before schema 2 are brought up to date by the migration, and with each later
# write. A full journal would take longer than a hook may.
SEALED_AT_FIRST, SEALED_PER_WRITE = 5000, 100
# The values of `Entry.pinned`.
NOT_PINNED, FOR_PROJECT, FOR_ALL_PROJECTS = range(3)
END_OF_TIME_MS = 2**62


class PlanLine(PlanItem, frozen=True, kw_only=True):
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
    # The words, the plan's lines, the path or the command. For a fork, its parent's id.
    text: str
    # A call's output, or the question that the words answer.
    output: str = ""
    # Above 0 if a brief may want it: the user's `wording.weight_of`, or 1 for a check's result.
    weight: int = 0
    # As JSON: a plan's lines, the rest of a call, or the last position that a fork inherits.
    details: str = "null"
    # What is added to its time to keep its session in order, whatever the clock did.
    shift_ms: int = 0
    # What the host's log knows it by. Empty until it has been found there.
    log_id: str = ""
    branch: str = ""
    commit_id: str = ""
    # These two are 0 or 1.
    is_scripted: int = 0
    is_withdrawn: int = 0
    pinned: int = NOT_PINNED

    @property
    def position(self) -> int:
        return self.at_ms + self.shift_ms

    def at_position(self, position: int) -> "Entry":
        return replace(self, shift_ms=position - self.at_ms)

    @property
    def identity(self) -> tuple[str, str, str, str]:
        return self.repository, self.session_id, self.kind, self.key

    @property
    def entry_id(self) -> str:
        """It is made of nothing that a backup, a repair or a moved project would change."""
        return _id_of(self.session_id, self.kind, self.key)

    @property
    def is_call(self) -> bool:
        return self.kind in CALL_KINDS

    def weighed(self) -> "Entry":
        """With the weight and the pin that its words call for, if they are the user's."""
        if self.kind not in USERS_KINDS:
            return self
        weight = wording.weight_of(self.text, settles=self.kind != "prompt")
        pinned = FOR_PROJECT if wording.asks_for_a_pin(self.text) else NOT_PINNED
        return replace(self, weight=weight, pinned=pinned)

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


def _id_of(session_id: str, kind: str, key: str) -> str:
    return hashlib.sha256(f"{session_id} {kind} {key}".encode()).hexdigest()[:20]


def encoded(details: object) -> str:
    return msgspec.json.encode(details).decode()


_decode_call = msgspec.json.Decoder(Call).decode
_FIELDS = ", ".join(Entry.__struct_fields__)
# What `entry_of` takes.
COLUMNS = f"{_FIELDS}, checksum"
_IDENTITY = "repository, session_id, kind, key"
_INSERTED = f"{COLUMNS}, words, name_parts, size, number"
_INSERT = f"INSERT OR IGNORE INTO journal_entries ({_INSERTED}) VALUES"
_PLACES = f"({', '.join('?' for _ in _INSERTED.split())})"
_ENTRIES_PER_INSERT = 200
NEWEST_FIRST = "at_ms DESC, number DESC"
POSITION = "at_ms + shift_ms"
IN_ORDER, LAST_FIRST = f"{POSITION}, number", f"{POSITION} DESC, number DESC"
IN_SESSION = "repository = ? AND session_id = ?"
OF_SESSION = f"{IN_SESSION} AND kind = ?"
HAS_IDENTITY = f"{OF_SESSION} AND key = ?"
# What the user said themselves; and all that was said, which a rewind takes back.
USERS_KINDS = ("prompt", "answer", "refusal")
SPOKEN_KINDS = (*USERS_KINDS, "reply", "approved_plan", "summary")
CALL_KINDS = ("command", "run")
# What was done, rather than said.
ACTION_KINDS = ("edit", *CALL_KINDS)
IS_CALL = f"kind IN {CALL_KINDS}"
IS_USERS = f"kind IN {USERS_KINDS} AND NOT is_withdrawn"
IS_AGENTS = "kind IN ('reply', 'edit', 'plan', 'approved_plan') AND NOT is_withdrawn"
IS_PINNED_FOR = f"pinned > 0 AND (repository = ? OR pinned = {FOR_ALL_PROJECTS})"
IS_CHECK = "weight > 0 AND kind = 'command'"
IS_QUOTABLE = "weight > 0 AND kind != 'command'"
# A rule, or what may withdraw one. These are looked for further back.
IS_FIRM = f"weight >= {wording.RULE}"
# What the search index has of a row.
INDEXED = "coalesce({0}words, {0}text || ' ' || {0}output) || {0}name_parts"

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


_COUNT_SIZE = f"""
    INSERT INTO journal_sizes VALUES (%(row)s.repository, %(row)s.{IS_CALL}, %(sign)s%(row)s.size)
        ON CONFLICT (repository, of_calls) DO UPDATE SET size = size + excluded.size;
"""
_ADD_SIZE = _COUNT_SIZE % {"row": "new", "sign": ""}
_SUBTRACT_SIZE = _COUNT_SIZE % {"row": "old", "sign": "-"}
_INDEX_NEW = (
    f"INSERT INTO journal_words (rowid, words) VALUES (new.number, {INDEXED.format('new.')});"
)
_UNINDEX_OLD = f"""INSERT INTO journal_words (journal_words, rowid, words)
    VALUES ('delete', old.number, {INDEXED.format("old.")});"""
_VERSION_2 = f"""
ALTER TABLE journal_entries ADD COLUMN shift_ms BIGINT NOT NULL DEFAULT 0;
ALTER TABLE journal_entries ADD COLUMN log_id TEXT NOT NULL DEFAULT '';
ALTER TABLE journal_entries ADD COLUMN branch TEXT NOT NULL DEFAULT '';
ALTER TABLE journal_entries ADD COLUMN commit_id TEXT NOT NULL DEFAULT '';
ALTER TABLE journal_entries ADD COLUMN is_scripted BIGINT NOT NULL DEFAULT 0;
ALTER TABLE journal_entries ADD COLUMN is_withdrawn BIGINT NOT NULL DEFAULT 0;
ALTER TABLE journal_entries ADD COLUMN pinned BIGINT NOT NULL DEFAULT 0;
ALTER TABLE journal_entries ADD COLUMN checksum BIGINT;
ALTER TABLE journal_entries ADD COLUMN name_parts TEXT NOT NULL DEFAULT '';
DROP INDEX journal_by_time;
DROP INDEX journal_by_session;
DROP INDEX journal_weighty_by_session;
CREATE INDEX journal_unsealed ON journal_entries (number) WHERE checksum IS NULL;
CREATE INDEX journal_in_order ON journal_entries (repository, {POSITION});
CREATE INDEX journal_by_session ON journal_entries (repository, session_id, {POSITION});
CREATE INDEX journal_by_log_id ON journal_entries (repository, log_id, session_id, kind);
CREATE INDEX journal_calls ON journal_entries (repository, at_ms) WHERE {IS_CALL};
CREATE INDEX journal_users_words
    ON journal_entries (repository, session_id, {POSITION}) WHERE {IS_USERS};
CREATE INDEX journal_agents_deeds
    ON journal_entries (repository, session_id, kind, {POSITION}) WHERE {IS_AGENTS};
CREATE INDEX journal_checks
    ON journal_entries (repository, session_id, {POSITION}) WHERE {IS_CHECK};
CREATE INDEX journal_requests
    ON journal_entries (checkout, is_scripted, at_ms) WHERE kind = 'prompt' AND weight > 0;
CREATE INDEX journal_quotable
    ON journal_entries (repository, is_scripted, at_ms) WHERE {IS_QUOTABLE};
CREATE INDEX journal_firm ON journal_entries (repository, is_scripted, at_ms) WHERE {IS_FIRM};
CREATE INDEX journal_pins ON journal_entries (at_ms) WHERE pinned > 0;
CREATE TABLE journal_sizes (
    repository TEXT NOT NULL, of_calls BIGINT NOT NULL, size BIGINT NOT NULL,
    PRIMARY KEY (repository, of_calls));
INSERT INTO journal_sizes
    SELECT repository, {IS_CALL}, sum(size) FROM journal_entries NOT INDEXED GROUP BY 1, 2;
DROP TRIGGER journal_added;
DROP TRIGGER journal_removed;
DROP TABLE journal_total;
CREATE TRIGGER journal_added AFTER INSERT ON journal_entries BEGIN {_INDEX_NEW} {_ADD_SIZE} END;
CREATE TRIGGER journal_removed AFTER DELETE ON journal_entries BEGIN
    {_UNINDEX_OLD} {_SUBTRACT_SIZE}
END;
CREATE TRIGGER journal_parted AFTER UPDATE OF name_parts ON journal_entries
    WHEN new.name_parts != old.name_parts BEGIN {_UNINDEX_OLD} {_INDEX_NEW} END;
CREATE TRIGGER journal_refiled AFTER UPDATE OF repository ON journal_entries BEGIN
    {_SUBTRACT_SIZE} {_ADD_SIZE}
END;
"""


def _to_version_2(tx: Tx) -> None:
    tx.run_script(_VERSION_2)
    seal(tx, SEALED_AT_FIRST)


def seal(tx: Tx, count: int) -> None:
    """Give the newest entries without a checksum one, and weigh and index them as today's are."""
    query = f"SELECT number, {_FIELDS} FROM journal_entries WHERE checksum IS NULL"
    sealed = []
    # Text that is not UTF-8 cannot be read. It is for `check` to name, and must stop no write.
    with suppress(sqlite3.OperationalError, TypeError):
        for number, *fields in tx.run(f"{query} ORDER BY number DESC LIMIT ?", count):
            entry = Entry(*fields).weighed()
            parts = name_parts(entry.text + " " + entry.output)
            sealed.append((entry.weight, entry.pinned, checksum_of(astuple(entry)), parts, number))
    settings = "weight = ?, pinned = ?, checksum = ?, name_parts = ?"
    tx.run_many(f"UPDATE journal_entries SET {settings} WHERE number = ?", sealed)


SCHEMA = Schema("journal", (_VERSION_1, _to_version_2), min_sqlite=(3, 35, 0))


def database(context: Context) -> Sqlite:
    return context.shared(_open)


def _open(context: Context) -> Sqlite:
    return Sqlite(context, SCHEMA)


def entry_of(row: Row) -> Entry:
    """Raises DecodeError if the row has changed since it was written."""
    return Entry(*(row[:-1] if row[-1] is None else verified(row)))


def select(tx: Tx, condition: str, *arguments: object) -> list[Entry]:
    query = f"SELECT {COLUMNS} FROM journal_entries WHERE {condition}"
    return [entry_of(row) for row in tx.run(query, *arguments)]


def first(tx: Tx, condition: str, *arguments: object) -> Entry | None:
    return next(iter(select(tx, f"{condition} LIMIT 1", *arguments)), None)


def find(tx: Tx, repository: str, session_id: str, kind: str, key: str) -> Entry | None:
    return first(tx, HAS_IDENTITY, repository, session_id, kind, key)


def numbered(tx: Tx, number: int) -> Entry:
    return select(tx, "number = ?", number)[0]


def number_of(tx: Tx, repository: str | None, entry_id: str) -> int | None:
    """Find a pin for all projects, or an entry of this project; with None, of any."""
    query = "SELECT number, session_id, kind, key FROM journal_entries WHERE "
    places = [
        (f"pinned > 0 AND pinned = {FOR_ALL_PROJECTS}",),
        ("repository = ?", repository) if repository else ("TRUE",),
    ]
    for condition, *arguments in places:
        with closing(tx.run(query + condition, *arguments)) as rows:
            if found := next((row[0] for row in rows if _id_of(*row[1:]) == entry_id), None):
                return int(found)
    return None


def find_logged(tx: Tx, repository: str, session_id: str, kind: str, log_id: str) -> Entry | None:
    """The session's entry that a log's id stands for."""
    ours = "SELECT number FROM journal_entries WHERE repository = ?1 AND session_id = ?2"
    either = f"({ours} AND kind = ?3 AND key = ?4), ({ours} AND kind = ?3 AND log_id = ?4)"
    return first(tx, f"number = coalesce({either})", repository, session_id, kind, log_id)


def last_position(tx: Tx, repository: str, session_id: str) -> int:
    query = f"SELECT max({POSITION}) FROM journal_entries WHERE {IN_SESSION}"
    return int(tx.value(query, repository, session_id) or 0)


def remove(tx: Tx, entry: Entry) -> None:
    tx.run(f"DELETE FROM journal_entries WHERE {HAS_IDENTITY}", *entry.identity)


def put(tx: Tx, entry: Entry, number: int | None = None) -> None:
    """Add an entry, in place of any with the same identity. By default it is numbered last."""
    remove(tx, entry)
    add(tx, entry, number)


def add(tx: Tx, entry: Entry, number: int | None = None) -> None:
    """Any that has the same identity stays instead."""
    tx.run(f"{_INSERT} {_PLACES}", *_row_of(entry, number))


def add_all(tx: Tx, entries: list[Entry]) -> list[Entry]:
    """As `add`, and gives those that were new.

    Many go in one statement, since the search index writes a new part of itself after each.
    """
    added = []
    for start in range(0, len(entries), _ENTRIES_PER_INSERT):
        some = entries[start : start + _ENTRIES_PER_INSERT]
        insert = f"{_INSERT} {', '.join([_PLACES] * len(some))} RETURNING {_IDENTITY}"
        rows = tx.run(insert, *(value for entry in some for value in _row_of(entry, None)))
        by_identity = {entry.identity: entry for entry in reversed(some)}  # The first of twins.
        added += [by_identity[identity] for identity in rows]
    return added


def _row_of(entry: Entry, number: int | None) -> Row:
    plain = f"{entry.text} {entry.output}"
    words = None if plain.isascii() else searchable(plain)
    fields = astuple(entry)
    return *fields, checksum_of(fields), words, name_parts(plain), size_of(entry, words), number


def amend(tx: Tx, entry: Entry, **changes: Any) -> Entry:
    """Change columns of a stored entry, other than its text and its output."""
    amended, settings = replace(entry, **changes), "".join(f"{name} = ?, " for name in changes)
    update = f"UPDATE journal_entries SET {settings}checksum = ? WHERE {HAS_IDENTITY}"
    tx.run(update, *changes.values(), checksum_of(astuple(amended)), *entry.identity)
    return amended


def pins_named(pins: list[Entry], text: str) -> list[Entry]:
    """Those with the same words, or failing that, those that hold all of the words."""
    words = wording.same_words(text)
    same = [each for each in pins if wording.same_words(each.text) == words]
    return same or [each for each in pins if wording.holds_every_word(each.text, words)]


def are_one_pin(pins: list[Entry]) -> bool:
    return len({wording.same_words(each.text) for each in pins}) == 1


def unpin(tx: Tx, entry: Entry) -> None:
    if entry.kind == "pin":
        remove(tx, entry)
    else:  # It must not come back as a quotation.
        plain = wording.REQUEST + (entry.weight & wording.WITHDRAWS)
        weight = plain if entry.kind in USERS_KINDS else entry.weight
        amend(tx, entry, pinned=NOT_PINNED, weight=weight)


def pins_ended_by(tx: Tx, entry: Entry) -> list[Entry]:
    """The project's earlier pin that a prompt names after `forget:`, unless it names several."""
    if not (words := entry.kind == "prompt" and wording.words_to_unpin(entry.text)):
        return []
    earlier = select(tx, f"{IS_PINNED_FOR} AND at_ms <= ?", entry.repository, entry.at_ms)
    named = pins_named(earlier, words)
    return [each for each in named if each.pinned == FOR_PROJECT] if are_one_pin(named) else []


def size_of(entry: Entry, words: str | None = None) -> int:
    """About how many bytes an entry adds to the file, counting its copies in the indexes."""
    names = f"{entry.repository}{entry.session_id}{entry.key}{entry.checkout}"
    texts = f"{entry.text}{entry.output}{words or ''}"
    return 200 + 4 * len(names) + 3 * len(texts.encode()) + len(entry.details)


def sizes(tx: Tx, repository: str) -> tuple[int, int]:
    """How many bytes a project's words take, and how many its calls."""
    query = "SELECT of_calls, size FROM journal_sizes WHERE repository = ?"
    found = dict(tx.run(query, repository).fetchall())
    return found.get(0, 0), found.get(1, 0)
