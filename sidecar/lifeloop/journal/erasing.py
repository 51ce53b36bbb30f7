"""`journal.forget`. What is to go is noted first, so that nothing can bring it back meanwhile."""

from lifeloop.core.clock import milliseconds
from lifeloop.core.context import Context
from lifeloop.journal import retention, store, writing
from lifeloop.journal.retention import Erasures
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
    journal, state_dir = store.database(context), context.settings.state_dir
    repository, now_ms = printable(project.repository), milliseconds(context.clock())
    with writing.writing(context) as tx:
        doomed = _entry_named(tx, repository, request.entry_id) if request.entry_id else []
        # A pin for all projects may be filed under another.
        erasures = retention.erasures_of(state_dir, doomed[0].repository if doomed else repository)
        if doomed:
            erasures.add_entry(doomed[0], now_ms, alone=True)
        elif request.entry_id:
            if request.entry_id not in erasures.until_ms:
                return None
        else:
            doomed = _sessions_named(context, tx, project, erasures, request.session_id, now_ms)
        retention.save(state_dir, erasures)
        if not request.entry_id:
            recorded = {entry.session_id for entry in doomed}
            forget_sessions(context, project, request.session_id, recorded)
        for entry in doomed:
            store.remove(tx, entry)
        tx.run("DELETE FROM journal_sizes WHERE size = 0")
        # Until its parts are merged, the index only marks a word as deleted.
        tx.run("INSERT INTO journal_words (journal_words) VALUES ('optimize')")
    journal.scrub()
    return len(doomed)


def _entry_named(tx: Tx, repository: str, entry_id: str) -> list[Entry]:
    """Its checksum is not asked for, since a damaged one must be erasable too."""
    query = f"SELECT {store.COLUMNS} FROM journal_entries WHERE number = ?"
    return [Entry(*row[:-1]) for row in tx.run(query, store.number_of(tx, repository, entry_id))]


def _sessions_named(
    context: Context,
    tx: Tx,
    project: Project,
    erasures: Erasures,
    session_id: str | None,
    now_ms: int,
) -> list[Entry]:
    """The entries of one session, or with None of all, without their texts."""
    if session_id:
        sessions = [session_id]
    else:
        records = latest_sessions(context)
        sessions = [each.session_id for each in records if each.repository == project.repository]
    for each in sessions:
        erasures.add_session(printable(each), now_ms)
    query = (
        "SELECT session_id, kind, key, at_ms, log_id FROM journal_entries"
        " WHERE repository = ? AND session_id = coalesce(?, session_id)"
    )
    rows = tx.run(query, erasures.repository, session_id and printable(session_id))
    found = [
        Entry(erasures.repository, session, kind, key, "", at_ms, "", log_id=log_id)
        for session, kind, key, at_ms, log_id in rows
    ]
    for entry in found:
        erasures.add_session(entry.session_id, max(now_ms, entry.at_ms))
        erasures.add_entry(entry, now_ms, alone=False)
    return found
