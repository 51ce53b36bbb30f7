"""Shows a person what the journal keeps, and erases it."""

import re
from contextlib import suppress

from lifeloop.core.context import Context
from lifeloop.core.paging import bad_cursor
from lifeloop.evidence.known_sessions import forget_session, known_session
from lifeloop.journal import details, store
from lifeloop.journal.run_entries import decode_run
from lifeloop.journal.store import Entry
from lifeloop.project.locate import find_project
from lifeloop_protocol import journal as wire
from lifeloop_protocol.errors import NotFound, printable
from lifeloop_protocol.evidence import Outcome


def list_entries(context: Context, request: wire.ListJournal) -> wire.JournalEntries:
    repository = printable(find_project(request.project).repository)
    query = (
        f"SELECT number, {store.COLUMNS} FROM journal_entries INDEXED BY journal_by_time"
        " WHERE at_ms >= ? AND (at_ms, number) < (?, ?) AND repository = ?"
        " AND session_id = coalesce(?, session_id) AND kind = coalesce(?, kind)"
        " ORDER BY at_ms DESC, number DESC LIMIT ?"
    )
    with store.database(context).read() as tx:
        rows = tx.run(
            query,
            *(store.kept_since_ms(context), *_position_of(request.cursor), repository),
            *(_stored_id(request.session_id), request.kind, request.limit + 1),
        ).fetchall()
        page = [(number, Entry(*columns)) for number, *columns in rows[: request.limit]]
        entries = [_listed(entry) for _, entry in page]
    cursor = f"{page[-1][1].at_ms}-{page[-1][0]}" if len(rows) > len(page) else None
    return wire.JournalEntries(entries=entries, next_cursor=cursor)


def _stored_id(session_id: str | None) -> str | None:
    return None if session_id is None else printable(session_id)


def _position_of(cursor: str | None) -> tuple[int, int]:
    """The time and number of the last entry that the caller has seen."""
    if not cursor:
        return 2**62, 0
    found = re.fullmatch("([0-9]{1,18})-([0-9]{1,18})", cursor)
    if found is None:
        raise bad_cursor()
    return int(found[1]), int(found[2])


def _listed(entry: Entry) -> wire.JournalEntry:
    return wire.JournalEntry(
        kind=entry.kind,
        at_epoch_s=entry.at_ms / 1000,
        session_id=entry.session_id,
        checkout=entry.checkout,
        text=entry.text,
        outcome=outcome_of(entry),
        output=entry.output,
    )


def outcome_of(entry: Entry) -> Outcome | None:
    if entry.kind == "command":
        return details.command_details(entry.details).outcome
    if entry.kind == "run":
        outcomes: dict[int | None, Outcome] = {None: "unknown", 0: "succeeded"}
        return outcomes.get(decode_run(entry.details).exit_status, "failed")
    return None


def forget(context: Context, request: wire.ForgetJournal) -> wire.ErasedEntries:
    """The file is scrubbed even if nothing is found, which finishes a call that was cut short."""
    repository = printable(find_project(request.project).repository)
    if request.session_id:
        _unbind(context, request.session_id, repository)
    journal = store.database(context)
    if not journal.exists():
        return wire.ErasedEntries(erased=0)
    with journal.write("") as tx:
        if request.session_id is None:
            query = "SELECT DISTINCT session_id FROM journal_entries WHERE repository = ?"
            for (session_id,) in tx.run(query, repository).fetchall():
                _unbind(context, session_id, repository)
        erased = tx.run(
            "DELETE FROM journal_entries"
            " WHERE repository = ? AND session_id = coalesce(?, session_id)",
            *(repository, _stored_id(request.session_id)),
        ).rowcount
        # Until its parts are merged, the index only marks a word as deleted.
        tx.run("INSERT INTO journal_words (journal_words) VALUES ('optimize')")
    journal.scrub()
    return wire.ErasedEntries(erased=erased)


def _unbind(context: Context, session_id: str, repository: str) -> None:
    """Forget where a session began, unless that was in another project."""
    known = known_session(context, session_id)
    with suppress(NotFound):  # A folder that is gone holds no session.
        if known and printable(find_project(known.started_in).repository) == repository:
            forget_session(context, session_id)
