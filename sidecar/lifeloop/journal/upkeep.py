"""The family's part in `check`, `export` and `import`. An archive holds no search index."""

import os
from collections.abc import Iterable, Iterator
from functools import cache, partial
from glob import escape, glob
from itertools import chain, count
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
ENTRIES_PER_FILE = 250
ENTRIES_PER_REFILING = 2000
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


def local_database(context: Context) -> Sqlite:
    return store.database(context)


def export(context: Context, request: Export) -> Iterator[Member | Damage]:
    """The notes of limits and erasures come first, since they decide what is restored."""
    journal = store.database(context)
    names = (f"{number:06}.jsonl" for number in count(1))
    batch: list[tuple[str, Row]] = []
    entries = rescue(journal, _stored_entries(context)) if journal.exists() else ()
    for found in chain(_notes(context), entries):
        if isinstance(found, Damage):
            yield found
        elif isinstance(found, Entry):
            batch.append((_EXPORTED, astuple(found)))
        else:
            table = next(name for name, kind in _NOTES.items() if kind is type(found))
            batch.append((table, [msgspec.json.encode(found)]))
        if len(batch) == ENTRIES_PER_FILE:
            yield from _as_member(next(names), batch)
            batch = []
    if batch:
        yield from _as_member(next(names), batch)


def _stored_entries(context: Context) -> Iterator[Entry | Damage]:
    with writing.reading(context) as tx:
        yield from scan(tx, store.database(context))


def _notes(context: Context) -> Iterator[Bounds | Erasures | Damage]:
    folder = escape(retention.folder_in(context.settings.state_dir))
    for kind in _NOTES.values():
        for path in sorted(glob(f"{folder}/*.{kind.__name__.lower()}.json")):
            try:
                yield from filter(None, [retention.read_note(path, kind)])
            except UnusableFile as error:
                yield Damage(path, error.reason, _LOST_NOTE)


def _as_member(name: str, rows: list[tuple[str, Row]]) -> Iterator[Member]:
    with spooled(rows) as (file, file_bytes):
        yield Member(name, file_bytes, file)


def compare(context: Context, member: Member) -> Standing:
    """A file conflicts if any of its entries does, and is otherwise new if any of them is."""
    state_dir = context.settings.state_dir
    notes, entries = _archived(member)
    with store.database(context).read() as tx:
        standings = {_standing(tx, entry) for entry in _not_erased(state_dir, entries)}
    if "conflict" in standings:
        return "conflict"
    is_new = "new" in standings or any(_with_ours(state_dir, note) for note in notes)
    return "new" if is_new else "same"


def restore(context: Context, members: Iterable[Member], *, overwrite: bool) -> int:
    state_dir = context.settings.state_dir
    return sum(_restore_one(context, state_dir, member, overwrite) for member in members)


def _restore_one(context: Context, state_dir: str, member: Member, overwrite: bool) -> bool:
    """What was erased or has expired stays out. Calls past the size limit go with later writes."""
    notes, entries = _archived(member)
    bounds_of = cache(partial(retention.remembered_bounds, state_dir))
    with store.database(context).write("") as tx:
        restored = any([_take_note(state_dir, note) for note in notes])  # noqa: C419
        for entry in _not_erased(state_dir, entries):
            bounds = replace(bounds_of(entry.repository), **context.settings.journal_limits)
            has_expired = bounds.has_expired(entry.at_ms, context.clock(), is_call=entry.is_call)
            if has_expired and not entry.pinned:
                continue
            standing = _standing(tx, entry)
            if standing == "new" or (overwrite and standing == "conflict"):
                store.put(tx, entry)
                restored = True
    return restored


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
        elif problem := problem_of(entry := Entry(*columns)):
            raise InvalidArchive(f"In journal/{member.name}: {problem}")
        else:
            entry = entry.weighed() if table == _TABLE else entry
            move = member.moves.get(entry.repository)
            entries.append(replace(entry, **_changes_by(move, entry)) if move else entry)
    return notes, entries


def _not_erased(state_dir: str, entries: list[Entry]) -> list[Entry]:
    erasures_of = cache(partial(retention.erasures_of, state_dir))
    return [entry for entry in entries if not erasures_of(entry.repository).cover(entry)]


def _with_ours(state_dir: str, note: Bounds | Erasures) -> Bounds | Erasures | None:
    """Our note with what another adds to it, or None if it adds nothing. Our limits stand."""
    if isinstance(note, Bounds):
        is_unset = retention.remembered_bounds(state_dir, note.repository) == Bounds(
            note.repository
        )
        return note if is_unset and note != Bounds(note.repository) else None
    ours = retention.erasures_of(state_dir, note.repository)
    before = dict(ours.until_ms)
    ours.add_all(note)
    return None if ours.until_ms == before else ours


def _take_note(state_dir: str, note: Bounds | Erasures) -> bool:
    if merged := _with_ours(state_dir, note):
        retention.save(state_dir, merged)
    return bool(merged)


def _standing(tx: Tx, archived: Entry) -> Standing:
    """What a log has since told of an entry, such as its id there, makes no conflict."""
    try:
        stored = store.find(tx, store.identity_of(archived))
        name = archived.repository, archived.session_id, archived.kind
        if stored is None and archived.log_id and store.find_logged(tx, *name, archived.log_id):
            return "same"  # It has been read from the log meanwhile, under another key.
    except DecodeError:  # Ours is damaged.
        return "conflict"
    if stored is None:
        return "new"
    is_same = all(getattr(stored, name) == getattr(archived, name) for name in _CONTENT)
    return "same" if is_same else "conflict"


def rebuild(remains: Remains, fresh: Context, backed_up: list[Member]) -> Rebuilt:
    """Keep every entry that is sound, in its place, and index them afresh."""
    defaults = asdict(Entry("", "", "prompt", "", "", 0, ""))
    with store.database(fresh).write("") as tx:
        for number, values in remains.records():
            row = dict(zip(_STORED_COLUMNS, values, strict=False))
            fields: list[Any] = [row.get(name, default) for name, default in defaults.items()]
            is_sealed_right = row.get("checksum") in (None, checksum_of(fields))
            is_an_entry = number and "words" in row and has_shape(fields, _TABLES[_EXPORTED])
            if is_an_entry and is_sealed_right and not problem_of(Entry(*fields)):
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
        return set(store.repositories(tx))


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
    query += f" ORDER BY {store.LAST_FIRST} LIMIT {ENTRIES_PER_REFILING}"
    is_done = not (store.database(context).exists() or writing.waiting(context))
    while not is_done:
        with writing.writing(context) as tx:
            rows = tx.run(query, move.old).fetchall()
            for number, *fields, checksum in rows:
                _refile_one(tx, move, number, Entry(*fields), checksum)
            tx.run("DELETE FROM journal_sizes WHERE size = 0")
        is_done = len(rows) < ENTRIES_PER_REFILING


def _refile_one(tx: Tx, move: Move, number: int, entry: Entry, checksum: int | None) -> None:
    if tx.value(
        f"SELECT 1 FROM {_TABLE} WHERE {store.OF_SESSION} AND key = ?",
        move.new,
        *store.identity_of(entry)[1:],
    ):
        store.remove(tx, entry)
    elif checksum in (None, checksum_of(astuple(entry))) and not problem_of(entry):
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
        changes["details"] = msgspec.json.encode(call).decode()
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
    return None
