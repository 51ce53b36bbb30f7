"""The family's part in `check`, `export` and `import`. An archive holds no search index."""

import os
from collections.abc import Iterable, Iterator
from functools import cache, partial
from glob import escape, glob
from itertools import chain, count, islice
from typing import Any, get_args

import msgspec
from msgspec import DecodeError, Raw
from msgspec.structs import asdict, astuple, replace

from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage, Member, Move, Rebuilt, Standing
from lifeloop.formats.search_words import TOKENIZER
from lifeloop.journal import retention, store, writing
from lifeloop.journal.retention import Bounds, Erasures
from lifeloop.journal.sessions import refile_sessions
from lifeloop.journal.store import Entry
from lifeloop.shell.call import Call
from lifeloop.storage.sql.sqlite import Sqlite
from lifeloop.storage.sql.sqlite_remains import Remains
from lifeloop.storage.sql.transaction import Row, Tx, checksum_of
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
from lifeloop_protocol.errors import InvalidArchive, UnusableFile
from lifeloop_protocol.journal import EntryKind
from lifeloop_protocol.upkeep import Check, Export

# An import restores each file in one transaction, for which hooks have to wait.
_ENTRIES_PER_FILE = 250
_ENTRIES_PER_REFILING = 2000
_CONTENT = ("checkout", "at_ms", "text", "output", "details")
_LOST_NOTE = (
    "Remove the file, and `lifeloop import` a backup with --on-conflict skip. Without one, set the"
    " project's limits again, and erase again after the next import."
)

# Entries go into an archive under the second name. Releases up to 0.2.0 had fewer columns.
_TABLE, _EXPORTED = "journal_entries", "journal_entries_2"
_FIRST_COLUMNS = (str, str, str, str, str, int, str, str, int, str)
_NOTES: dict[str, type[Bounds | Erasures]] = {
    "journal_bounds": Bounds,
    "journal_erasures": Erasures,
}
# The types of an Entry's fields, as a line holds them.
_TABLES: Tables = {
    _TABLE: _FIRST_COLUMNS,
    _EXPORTED: (*_FIRST_COLUMNS, int, str, str, str, int, int, int),
    **dict.fromkeys(_NOTES, (Raw,)),
}
# In the order of the file. An entry from before schema 2 may end at `words`.
_STORED_COLUMNS = (
    *("number", "size", "repository", "session_id", "kind", "key", "checkout", "at_ms", "weight"),
    *("details", "text", "output", "words", "shift_ms", "log_id", "branch", "commit_id"),
    *("is_scripted", "is_withdrawn", "pinned", "checksum"),
)
# SQLite does not check an index's words against their texts, so this makes a second index of them.
_SECOND_INDEX = f"""
CREATE VIRTUAL TABLE temp.afresh USING fts5(words, content = '', tokenize = "{TOKENIZER}");
INSERT INTO afresh (rowid, words)
    SELECT number, {store.INDEXED.format("")} FROM journal_entries;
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


local_database = store.database


def export(context: Context, request: Export) -> Iterator[Member | Damage]:
    """The notes of limits and erasures come first, since they decide what is restored."""
    journal, numbers = store.database(context), count(1)
    entries = rescue(journal, _stored_entries(context)) if journal.exists() else ()
    found = chain(_notes(context), entries)
    while batch := list(islice(found, _ENTRIES_PER_FILE)):
        yield from (each for each in batch if isinstance(each, Damage))
        if rows := [_as_row(each) for each in batch if not isinstance(each, Damage)]:
            with spooled(rows) as (file, file_bytes):
                yield Member(f"{next(numbers):06}.jsonl", file_bytes, file)


def _as_row(found: Entry | Bounds | Erasures) -> tuple[str, Row]:
    if isinstance(found, Entry):
        return _EXPORTED, astuple(found)
    return f"journal_{type(found).__name__.lower()}", [msgspec.json.encode(found)]


def _stored_entries(context: Context) -> Iterator[Entry | Damage]:
    with writing.reading(context) as tx:
        yield from _scan(tx, store.database(context))


def _notes(context: Context) -> Iterator[Bounds | Erasures | Damage]:
    folder = f"{escape(context.settings.state_dir)}/{retention.FOLDER}"
    for kind in _NOTES.values():
        for path in sorted(glob(f"{folder}/*.{kind.__name__.lower()}.json")):
            try:
                yield from filter(None, [retention.read_note(path, kind)])
            except UnusableFile as error:
                yield Damage(path, error.reason, _LOST_NOTE)


def compare(context: Context, member: Member) -> Standing:
    """A file conflicts if any of its entries does, and is otherwise new if any of them is."""
    state_dir = context.settings.state_dir
    notes, entries = _archived(member)
    with store.database(context).read() as tx:
        standings = {_standing(tx, entry) for entry in _not_erased(state_dir, entries)}
    if "conflict" in standings:
        return "conflict"
    is_new = "new" in standings or any(note.with_ours(state_dir) for note in notes)
    return "new" if is_new else "same"


def restore(context: Context, members: Iterable[Member], *, overwrite: bool) -> int:
    state_dir = context.settings.state_dir
    return sum(_restore_one(context, state_dir, member, overwrite) for member in members)


def _restore_one(context: Context, state_dir: str, member: Member, overwrite: bool) -> bool:
    """What was erased or has expired stays out. Calls past the size limit go with later writes."""
    notes, entries = _archived(member)
    bounds_of = cache(partial(retention.remembered_bounds, state_dir))
    with store.database(context).write("") as tx:
        restored = sum(_take_note(state_dir, note) for note in notes)
        for entry in _not_erased(state_dir, entries):
            bounds = replace(bounds_of(entry.repository), **context.settings.journal_limits)
            if bounds.has_expired(entry.kind, entry.at_ms, context.clock()) and not entry.pinned:
                continue
            standing = _standing(tx, entry)
            if standing == "new" or (overwrite and standing == "conflict"):
                store.put(tx, entry)
                restored += 1
    return restored > 0


def _archived(member: Member) -> tuple[list[Bounds | Erasures], list[Entry]]:
    notes, entries = [], []
    for table, columns in read_rows(member.lines(), _TABLES, member.name):
        if table in _NOTES:
            try:
                note = msgspec.json.decode(columns[0], type=_NOTES[table])
            except ValueError as error:
                raise InvalidArchive(f"In journal/{member.name}: {error}") from None
            move = member.moves.get(note.repository)
            notes.append(replace(note, repository=move.new) if move else note)
        elif problem := _problem_of(entry := Entry(*columns)):
            raise InvalidArchive(f"In journal/{member.name}: {problem}")
        else:
            entry = entry.weighed() if table == _TABLE else entry
            move = member.moves.get(entry.repository)
            entries.append(replace(entry, **_changes_by(move, entry)) if move else entry)
    return notes, entries


def _not_erased(state_dir: str, entries: list[Entry]) -> list[Entry]:
    erasures_of = cache(partial(retention.erasures_of, state_dir))
    return [entry for entry in entries if not erasures_of(entry.repository).cover(entry)]


def _take_note(state_dir: str, note: Bounds | Erasures) -> bool:
    if merged := note.with_ours(state_dir):
        retention.save(state_dir, merged)
    return bool(merged)


def _standing(tx: Tx, archived: Entry) -> Standing:
    """What a log has since told of an entry, such as its id there, makes no conflict."""
    try:
        if stored := store.find(tx, *archived.identity):
            is_same = all(getattr(stored, name) == getattr(archived, name) for name in _CONTENT)
            return "same" if is_same else "conflict"
        # It may have been read from the log meanwhile, under another key.
        logged = archived.log_id and store.find_logged(tx, *archived.identity[:3], archived.log_id)
        return "same" if logged else "new"
    except DecodeError:  # Ours is damaged.
        return "conflict"


def rebuild(remains: Remains, fresh: Context, backed_up: list[Member]) -> Rebuilt:
    """Keep every entry that is sound, in its place, and index them afresh."""
    defaults = asdict(Entry("", "", "prompt", "", "", 0, ""))
    with store.database(fresh).write("") as tx:
        for number, values in remains.records():
            row = dict(zip(_STORED_COLUMNS, values, strict=False))
            fields: list[Any] = [row.get(name, default) for name, default in defaults.items()]
            is_an_entry = number and "words" in row and has_shape(fields, _TABLES[_EXPORTED])
            if is_an_entry and not _problem_of(Entry(*fields), row.get("checksum")):
                store.put(tx, Entry(*fields), number)
    imported = sum(_restore_one(fresh, remains.state_dir, each, False) for each in backed_up)
    with store.database(fresh).read() as tx:
        missing = remains.missing_from(tx, _TABLE, ["repository", "session_id", "kind", "key"])
        sessions_and_kinds = None if missing is None else [key[1:3] for key in missing]
        return Rebuilt(imported, [lost_from(tx, _TABLE, "entries", sessions_and_kinds)])


# Following a project.


def filed_paths(context: Context) -> set[str]:
    if not store.database(context).exists():
        return set()
    with store.database(context).read() as tx:
        return set(tx.column("SELECT repository FROM journal_sizes WHERE size > 0"))


def refile(context: Context, move: Move) -> None:
    """File a project's notes, sessions and entries under its new path. It can be run again."""
    state_dir = context.settings.state_dir
    for kind in _NOTES.values():
        path = retention.path_of(state_dir, kind, move.old)
        if note := retention.read_note(path, kind):
            _take_note(state_dir, replace(note, repository=move.new))
            os.remove(path)
    refile_sessions(context, move)
    # The latest come first, since a hook may run out of time and leave the rest to the next.
    query = f"SELECT number, {store.COLUMNS} FROM journal_entries WHERE repository = ?"
    query += f" ORDER BY {store.LAST_FIRST} LIMIT {_ENTRIES_PER_REFILING}"
    is_done = not (store.database(context).exists() or writing.waiting(context))
    while not is_done:
        with writing.writing(context) as tx:
            rows = tx.run(query, move.old).fetchall()
            for number, *fields, checksum in rows:
                _refile_one(tx, move, number, Entry(*fields), checksum)
            tx.run("DELETE FROM journal_sizes WHERE size = 0")
        is_done = len(rows) < _ENTRIES_PER_REFILING


def _refile_one(tx: Tx, move: Move, number: int, entry: Entry, checksum: int | None) -> None:
    is_there = f"SELECT 1 FROM {_TABLE} WHERE {store.HAS_IDENTITY}"
    if tx.value(is_there, move.new, *entry.identity[1:]):
        store.remove(tx, entry)
    elif not _problem_of(entry, checksum):
        store.amend(tx, entry, **_changes_by(move, entry))
    else:  # It must stay as damaged as it is.
        tx.run(f"UPDATE {_TABLE} SET repository = ? WHERE number = ?", move.new, number)


def _changes_by(move: Move, entry: Entry) -> dict[str, str]:
    changes = {"repository": move.new, "checkout": move.checkout(entry.checkout)}
    if entry.is_call:
        call = msgspec.json.decode(entry.details, type=Call)
        call.cwd = call.cwd and move.place(call.cwd)
        if call.verdict:
            checks = (replace(each, folder=move.place(each.folder)) for each in call.verdict.checks)
            call.verdict = replace(call.verdict, checks=tuple(checks))
        changes["details"] = store.encoded(call)
    return changes


# Checking.


def check(context: Context, request: Check) -> Iterator[Damage | None]:
    journal = store.database(context)
    yield from (found for found in _notes(context) if isinstance(found, Damage))
    for path in writing.waiting(context):
        if os.path.exists(path) and not writing.read_waiting(path):
            yield Damage(path, "A write that waits to be stored is damaged", "Remove the file.")
    yield from checked(journal, _check_entries(journal))


def _check_entries(journal: Sqlite) -> Iterator[Damage | None]:
    with journal.read() as tx:
        for found in _scan(tx, journal):
            yield found if isinstance(found, Damage) else None
        tx.reusable = False  # The second index goes with the connection.
        tx.run_script(_SECOND_INDEX)
        if tx.value(_INDEXES_DIFFER):
            yield damage_in(journal, journal.name, "The search index is out of step")


def _scan(tx: Tx, journal: Sqlite) -> Iterator[Entry | Damage]:
    """Every entry or its damage, in the order of writing."""
    for row in tx.stream(f"SELECT {store.COLUMNS} FROM journal_entries ORDER BY number"):
        entry = Entry(*row[:-1])
        if problem := _problem_of(entry, row[-1]):
            where = f"{journal.name}, session {entry.session_id} of {entry.repository}"
            yield damage_in(journal, where, problem)
        else:
            yield entry


def _problem_of(entry: Entry, checksum: object = None) -> str | None:
    if any(isinstance(value, bytes) for value in astuple(entry)):
        return "An entry holds bytes in place of text"
    if entry.kind not in get_args(EntryKind):
        return f"An entry has the unknown kind {entry.kind!r}"
    numbers = entry.at_ms, entry.weight, isinstance(entry.shift_ms, int) and abs(entry.shift_ms)
    if not all(type(each) is int and 0 <= each < 2**47 for each in numbers):
        return f"A {entry.kind}'s time or weight is out of range"
    try:
        if entry.is_call:
            entry.call()
        elif entry.kind == "plan":
            entry.plan_lines()
        elif entry.kind == "fork":
            msgspec.json.decode(entry.details, type=int)
    except (DecodeError, RecursionError) as error:
        return f"A {entry.kind} cannot be read ({error})"
    if checksum is not None and checksum != checksum_of(astuple(entry)):
        return f"The {entry.kind} {entry.entry_id} does not match its checksum"
    return None
