"""`journal.forget`. What is to go is noted first, so that nothing can bring it back meanwhile."""

from lifeloop.core.clock import milliseconds
from lifeloop.core.context import Context
from lifeloop.journal import retention, store, writing
from lifeloop.journal.retention import mark_of, mark_of_text
from lifeloop.journal.sessions import forget_sessions, latest_sessions
from lifeloop.journal.store import Entry
from lifeloop.project.locate import Project, find_project
from lifeloop.storage.sql.transaction import Tx
from lifeloop_protocol import journal as wire
from lifeloop_protocol.errors import NotFound, printable


def forget(context: Context, request: wire.ForgetJournal) -> wire.ErasedEntries:
    project = find_project(request.project)
    other_dir = context.settings.unused_dirs.get("journal")
    places = [context, *([context.in_folder(other_dir)] if other_dir else [])]
    counts = [_forget_in(each, project, request) for each in places]
    if counts.count(None) == len(counts):
        reason = f"This project has no entry {request.entry_id}; see `lifeloop journal list`"
        raise NotFound(reason, field="entry_id")
    return wire.ErasedEntries(erased=sum(filter(None, counts)))


def _forget_in(context: Context, project: Project, request: wire.ForgetJournal) -> int | None:
    """The file is scrubbed even if nothing is found, which finishes a call that was cut short."""
    with writing.writing(context) as tx:
        if request.entry_id:
            doomed = _note_entry(context, tx, printable(project.repository), request.entry_id)
        else:
            doomed = _note_sessions(context, tx, project, request.session_id)
        if doomed is None:
            return None
        for entry in doomed:
            store.remove(tx, entry)
        tx.run("DELETE FROM journal_sizes WHERE size = 0")
        # Until its parts are merged, the index only marks a word as deleted.
        tx.run("INSERT INTO journal_words (journal_words) VALUES ('optimize')")
    store.database(context).scrub()
    return len(doomed)


def _note_entry(context: Context, tx: Tx, repository: str, entry_id: str) -> list[Entry] | None:
    """The entry; or nothing if it was erased before, and None if it never was there."""
    state_dir, now_ms = context.settings.state_dir, milliseconds(context.clock())
    query = f"SELECT {store.COLUMNS} FROM journal_entries WHERE number = ?"
    row = tx.run(query, store.number_of(tx, repository, entry_id)).fetchone()
    if row is None:
        return [] if entry_id in retention.erasures_of(state_dir, repository).until_ms else None
    entry = Entry(*row[:-1])  # Its checksum is not asked for: a damaged one must be erasable too.
    # A pin for all projects may be filed under another.
    erasures = retention.erasures_of(state_dir, entry.repository)
    marks = [entry_id, mark_of(entry.kind, entry.log_id or entry.key)]
    erasures.add(marks if entry.log_id else [*marks, mark_of_text(entry)], max(now_ms, entry.at_ms))
    retention.save(state_dir, erasures)
    return [entry]


def _note_sessions(context: Context, tx: Tx, project: Project, name: str | None) -> list[Entry]:
    """The entries of one session, or with None of all, without their texts. Their records go."""
    state_dir, now_ms = context.settings.state_dir, milliseconds(context.clock())
    erasures = retention.erasures_of(state_dir, printable(project.repository))
    if name:
        erasures.add([mark_of(printable(name))], now_ms)
    else:
        ours = (each for each in latest_sessions(context) if each.repository == project.repository)
        erasures.add([mark_of(), *(mark_of(printable(each.session_id)) for each in ours)], now_ms)
    query = (
        "SELECT repository, session_id, kind, key, checkout, at_ms, '', log_id FROM journal_entries"
        " WHERE repository = ? AND session_id = coalesce(?, session_id)"
    )
    found = []
    for *fields, log_id in tx.run(query, erasures.repository, name and printable(name)):
        found.append(entry := Entry(*fields))
        # The second mark is for a fork's copy.
        marks = mark_of(entry.session_id), mark_of(entry.kind, log_id or entry.key)
        erasures.add(marks, max(now_ms, entry.at_ms))
    retention.save(state_dir, erasures)
    forget_sessions(context, project, name, {entry.session_id for entry in found})
    return found
