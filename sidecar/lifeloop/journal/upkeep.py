"""The family's part in `check`, `export` and `import`. An archive holds no search index."""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any, get_args

from msgspec import DecodeError
from msgspec.structs import astuple

from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage, Member, Rebuilt, Standing
from lifeloop.formats.search_words import TOKENIZER
from lifeloop.journal import store
from lifeloop.journal.store import Entry
from lifeloop.storage.sql.sqlite import Sqlite
from lifeloop.storage.sql.sqlite_remains import Remains
from lifeloop.storage.sql.transaction import Tx, checksum_of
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
from lifeloop_protocol.errors import InvalidArchive
from lifeloop_protocol.journal import EntryKind
from lifeloop_protocol.upkeep import Check, Export

# An import restores each file in one transaction, for which hooks have to wait.
ENTRIES_PER_FILE = 250

_TABLE = "journal_entries"
# The types of an Entry's fields, as a line holds them.
_TABLES: Tables = {_TABLE: (str, str, str, str, str, int, str, str, int, str)}
# In the order of the file. An entry from before schema 2 may lack the last.
_STORED_COLUMNS = (
    *("number", "size", "repository", "session_id", "kind", "key", "checkout", "at_ms", "weight"),
    *("details", "text", "output", "words", "checksum"),
)
# SQLite does not check an index's words against their texts, so this makes a second index of them.
_SECOND_INDEX = f"""
CREATE VIRTUAL TABLE temp.afresh USING fts5(words, content = '', tokenize = "{TOKENIZER}");
INSERT INTO afresh (rowid, words)
    SELECT number, coalesce(words, text || ' ' || output) FROM journal_entries;
CREATE VIRTUAL TABLE temp.wanted USING fts5vocab(temp, afresh, instance);
CREATE VIRTUAL TABLE temp.found USING fts5vocab(main, journal_words, instance);
"""
_INDEXES_DIFFER = """
SELECT (SELECT count(*) FROM journal_words) != (SELECT count(*) FROM journal_entries)
    OR (SELECT count(*) FROM found) != (SELECT count(*) FROM wanted)
    OR EXISTS (
        SELECT 1 FROM (SELECT term, total(doc) AS docs FROM wanted GROUP BY term) AS word
        WHERE docs != (SELECT total(doc) FROM found WHERE term = word.term))
"""


def local_database(context: Context) -> Sqlite:
    return store.database(context)


def export(context: Context, request: Export) -> Iterator[Member | Damage]:
    journal = store.database(context)
    if not journal.exists():
        return
    names = (f"{number:06}.jsonl" for number in count(1))
    batch: list[Entry] = []
    for found in rescue(journal, _stored_entries(journal)):
        if isinstance(found, Damage):
            yield found
            continue
        batch.append(found)
        if len(batch) == ENTRIES_PER_FILE:
            yield from _as_member(next(names), batch)
            batch = []
    if batch:
        yield from _as_member(next(names), batch)


def _stored_entries(journal: Sqlite) -> Iterator[Entry | Damage]:
    with journal.read() as tx:
        yield from scan(tx, journal)


def _as_member(name: str, entries: list[Entry]) -> Iterator[Member]:
    with spooled((_TABLE, astuple(entry)) for entry in entries) as (file, file_bytes):
        yield Member(name, file_bytes, file)


def compare(context: Context, member: Member) -> Standing:
    """A file conflicts if any of its entries does, and is otherwise new if any of them is."""
    with store.database(context).read() as tx:
        standings = {_standing(tx, entry) for entry in _archived_entries(member)}
    if "conflict" in standings:
        return "conflict"
    return "new" if "new" in standings else "same"


def restore(context: Context, members: Iterable[Member], *, overwrite: bool) -> int:
    return sum(_restore_one(context, member, overwrite) for member in members)


def _restore_one(context: Context, member: Member, overwrite: bool) -> bool:
    restored = False
    with store.database(context).write("") as tx:
        for entry in _archived_entries(member):
            standing = _standing(tx, entry)
            if standing == "new" or (overwrite and standing == "conflict"):
                store.put(tx, entry)
                store.tidy(context, tx)
                restored = True
    return restored


def _archived_entries(member: Member) -> Iterator[Entry]:
    for _, columns in read_rows(member.lines(), _TABLES, member.name):
        entry = Entry(*columns)
        if problem := problem_of(entry):
            raise InvalidArchive(f"In journal/{member.name}: {problem}")
        yield entry


def _standing(tx: Tx, archived: Entry) -> Standing:
    try:
        stored = store.find(tx, store.identity_of(archived))
    except DecodeError:  # Ours is damaged.
        return "conflict"
    if stored is None:
        return "new"
    return "same" if stored == archived else "conflict"


def rebuild(remains: Remains, fresh: Context, backed_up: list[Member]) -> Rebuilt:
    """Keep every entry that is sound, in its place, and index them afresh."""
    with store.database(fresh).write("") as tx:
        for number, values in remains.records():
            row = dict(zip(_STORED_COLUMNS, values, strict=False))
            fields: list[Any] = [row.get(name) for name in Entry.__struct_fields__]
            is_sealed_right = row.get("checksum") in (None, checksum_of(fields))
            is_an_entry = number and has_shape(fields, _TABLES[_TABLE])
            if is_an_entry and is_sealed_right and not problem_of(Entry(*fields)):
                store.put(tx, Entry(*fields), number)
    imported = restore(fresh, backed_up, overwrite=False)
    with store.database(fresh).read() as tx:
        missing = remains.missing_from(tx, _TABLE, ["repository", "session_id", "kind", "key"])
        sessions_and_kinds = None if missing is None else [key[1:3] for key in missing]
        return Rebuilt(imported, [lost_from(tx, _TABLE, "entries", sessions_and_kinds)])


# Checking.


def check(context: Context, request: Check) -> Iterator[Damage | None]:
    journal = store.database(context)
    return checked(journal, _check_entries(journal))


def _check_entries(journal: Sqlite) -> Iterator[Damage | None]:
    with journal.read() as tx:
        for found in scan(tx, journal):
            yield found if isinstance(found, Damage) else None
        tx.reusable = False  # The second index goes with the connection.
        tx.run_script(_SECOND_INDEX)
        if tx.value(_INDEXES_DIFFER):
            yield damage_in(journal, journal.name, "The search index is out of step")


def scan(tx: Tx, journal: Sqlite) -> Iterator[Entry | Damage]:
    """Every entry or its damage, in the order of writing."""
    for row in tx.stream(f"SELECT {store.COLUMNS} FROM journal_entries ORDER BY number"):
        entry = Entry(*row[:-1])
        problem = problem_of(entry)
        if not problem and row[-1] not in (None, checksum_of(row[:-1])):
            problem = f"The {entry.kind} {entry.entry_id} does not match its checksum"
        if problem:
            where = f"{journal.name}, session {entry.session_id} of {entry.repository}"
            yield damage_in(journal, where, problem)
        else:
            yield entry


def problem_of(entry: Entry) -> str | None:
    if any(isinstance(value, bytes) for value in astuple(entry)):
        return "An entry holds bytes in place of text"
    if entry.kind not in get_args(EntryKind):
        return f"An entry has the unknown kind {entry.kind!r}"
    if not all(isinstance(each, int) and 0 <= each < 2**47 for each in (entry.at_ms, entry.weight)):
        return f"A {entry.kind}'s time or weight is out of range"
    try:
        if entry.is_call:
            entry.call()
        elif entry.kind == "plan":
            entry.plan_lines()
    except (DecodeError, RecursionError) as error:
        return f"A {entry.kind} cannot be read ({error})"
    return None
