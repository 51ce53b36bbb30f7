"""`journal.list` and `journal.sessions`."""

import re

from lifeloop.core.context import Context
from lifeloop.core.paging import bad_cursor
from lifeloop.journal import store
from lifeloop.journal.memory.conversation import Conversation, memory_of
from lifeloop.journal.store import (
    END_OF_TIME_MS,
    IN_ORDER,
    IS_PINNED_FOR,
    LAST_FIRST,
    POSITION,
    Entry,
)
from lifeloop.journal.wording import shortened
from lifeloop.project.locate import find_project
from lifeloop_protocol import journal as wire
from lifeloop_protocol.errors import printable
from lifeloop_protocol.evidence import RUNS_SESSION_ID

# The session of words that were given to `journal.pin`.
PINS_SESSION_ID = "lifeloop-pin"
_MAX_SUMMARY_CHARS = 200
# All but the last two parts of a long link or path, which would fill the line.
_LONG_PATHS_START = r"(?<!\S)[!-~]{20,}(?=/[^/\s]+/[^/\s])"
_SCOPES: tuple[wire.PinScope | None, ...] = (None, "project", "all_projects")


def list_entries(context: Context, request: wire.ListJournal) -> wire.JournalEntries:
    index = "journal_by_session" if request.session_id else "journal_in_order"
    index, whose = ("journal_pins", IS_PINNED_FOR) if request.pinned else (index, "repository = ?")
    session = [printable(request.session_id)] if request.session_id else []
    condition = (
        f"{whose}{' AND session_id = ?' * len(session)} AND {POSITION} <= ?"
        f" AND ({IN_ORDER}) < (?, ?) AND kind = coalesce(?, kind) ORDER BY {LAST_FIRST} LIMIT ?"
    )
    position, number = _place_of(request.cursor)
    with memory_of(context, find_project(request.project)) as memory:
        arguments = *session, position, position, number, request.kind, request.limit + 1
        columns = f"number, {store.COLUMNS}"
        rows = memory.rows(columns, index, condition, memory.repository, *arguments)
        page = [(row[0], store.entry_of(row[1:])) for row in rows[: request.limit]]
        entries = [listed(entry) for _, entry in page]
    cursor = f"{page[-1][1].position}-{page[-1][0]}" if len(rows) > len(page) else None
    return wire.JournalEntries(entries=entries, next_cursor=cursor)


def list_sessions(context: Context, request: wire.ListSessions) -> wire.JournalSessions:
    query = (
        f"SELECT session_id, max({POSITION}) AS last, max(number) AS newest FROM journal_entries"
        " INDEXED BY journal_by_session WHERE repository = ? AND session_id NOT IN (?, ?)"
        " GROUP BY session_id HAVING (last, newest) < (?, ?) ORDER BY last DESC, newest DESC"
    )
    arguments = RUNS_SESSION_ID, PINS_SESSION_ID, *_place_of(request.cursor)
    sessions: list[wire.JournalSession] = []
    cursor = None
    with memory_of(context, find_project(request.project)) as memory:
        for name, last, newest in list(memory.tx.run(query, memory.repository, *arguments)):
            if session := summary_of(Conversation(memory, name)):
                if len(sessions) == request.limit:
                    return wire.JournalSessions(sessions=sessions, next_cursor=cursor)
                sessions.append(session)
                cursor = f"{last}-{newest}"
    return wire.JournalSessions(sessions=sessions, next_cursor=None)


def summary_of(session: Conversation) -> wire.JournalSession | None:
    """None if nothing of it is kept."""
    if not session.ends:
        return None
    (first, last), reply = session.ends, session.latest("reply")
    words = session.task or next(iter(session.words), None)
    asked = session.memory.entry(words.number).text if words else ""
    if (plan := session.latest("approved_plan")) and not (words and words.at_ms <= plan.at_ms):
        asked = plan.text.strip().partition("\n")[0]  # The session was opened to carry it out.
    return wire.JournalSession(
        session_id=session.session_id,
        started_at_epoch_s=first.at_ms / 1000,
        last_at_epoch_s=last.at_ms / 1000,
        checkout=last.checkout,
        branch=last.branch or (reply and reply.branch) or first.branch or None,
        asked=_opening(asked),
        ended=_opening(reply.text if reply else ""),
        scripted=bool(last.is_scripted),
    )


def _opening(text: str) -> str:
    """The start of a text, without the marks of Markdown, which a cut would leave open."""
    start = re.sub(_LONG_PATHS_START, "…", text[: 4 * _MAX_SUMMARY_CHARS])
    return shortened(re.sub(r"(?m)`+|\*\*|^#+ ", "", start), _MAX_SUMMARY_CHARS)


def _place_of(cursor: str | None) -> tuple[int, int]:
    """The position and number of the last entry that the caller has seen."""
    if not cursor:
        return END_OF_TIME_MS, 0
    found = re.fullmatch("([0-9]{1,18})-([0-9]{1,18})", cursor)
    if found is None:
        raise bad_cursor()
    return int(found[1]), int(found[2])


def listed(entry: Entry) -> wire.JournalEntry:
    return wire.JournalEntry(
        entry_id=entry.entry_id,
        kind=entry.kind,
        at_epoch_s=entry.at_ms / 1000,
        session_id=entry.session_id,
        checkout=entry.checkout,
        text=entry.text,
        outcome=entry.call().outcome if entry.is_call else None,
        output=entry.output if entry.is_call else "",
        question=None if entry.is_call else entry.output or None,
        branch=entry.branch or None,
        commit=entry.commit_id or None,
        scripted=bool(entry.is_scripted),
        withdrawn=bool(entry.is_withdrawn),
        pinned=_SCOPES[entry.pinned],
    )
