"""What the journal gives to others: calls for `proof` to judge, and texts for `recall`."""

from lifeloop.core.clock import iso_time
from lifeloop.core.context import Context
from lifeloop.journal import retention, store, writing
from lifeloop.journal.store import Entry
from lifeloop.project.locate import Project
from lifeloop.shell.call import Call
from lifeloop_protocol.errors import printable
from lifeloop_protocol.evidence import RUNS_SESSION_ID
from lifeloop_protocol.journal import Excerpt

MAX_RUNS_READ = 1000
MAX_COMMANDS_READ = 200

# What people wrote comes first, and what programs did last. Of a command that ran many times, only
# the latest run counts: SQLite takes a group's other columns from the row of its maximum.
_BEST_MATCHES = f"""
WITH found AS MATERIALIZED (SELECT rowid, rank FROM journal_words WHERE journal_words MATCH ?)
SELECT number, max(at_ms) AS latest
FROM found CROSS JOIN journal_entries ON number = found.rowid
WHERE repository = ? AND {retention.IS_KEPT} AND NOT is_withdrawn AND kind != 'fork'
GROUP BY kind, text
ORDER BY CASE WHEN {store.IS_CALL} OR kind = 'edit' THEN 2
    ELSE kind IN ('reply', 'summary') END, rank, latest DESC LIMIT ?
"""


def runs_of(context: Context, project: Project) -> list[Call]:
    """What `lifeloop run` ran in all of the project's checkouts, the latest first."""
    query = f"{store.IN_SESSION} AND at_ms >= ? ORDER BY {store.LAST_FIRST} LIMIT {MAX_RUNS_READ}"
    return _calls(context, project, query, printable(project.repository), RUNS_SESSION_ID)


def commands_in(context: Context, project: Project) -> list[Call]:
    """The shell calls that any session has made in the checkout, the latest first."""
    query = "checkout = ? AND kind = 'command' AND at_ms >= ?"
    query += f" ORDER BY {store.NEWEST_FIRST} LIMIT {MAX_COMMANDS_READ}"
    return _calls(context, project, query, printable(project.checkout))


def _calls(context: Context, project: Project, query: str, *arguments: object) -> list[Call]:
    """The query's last argument is the time before which calls have expired."""
    if not store.database(context).exists():  # Then a SQLite too old for it is no problem either.
        return []
    since_ms, _ = retention.since_ms(context, printable(project.repository))
    with writing.reading(context) as tx:
        return [entry.call() for entry in store.select(tx, query, *arguments, since_ms)]


def search(context: Context, project: Project, query: str, limit: int) -> list[Excerpt]:
    """The whole texts that best match an FTS5 query, in any of the project's checkouts."""
    repository = printable(project.repository)
    with writing.reading(context) as tx:
        since_ms = retention.since_ms(context, repository)
        numbers = tx.column(_BEST_MATCHES, query, repository, *since_ms, limit)
        return [_whole(store.select(tx, "number = ?", number)[0]) for number in numbers]


def _whole(entry: Entry) -> Excerpt:
    texts = entry.text, entry.output
    return Excerpt(
        kind=entry.kind,
        at=iso_time(entry.at_ms / 1000),
        label=entry.call().outcome if entry.is_call else "",
        entry_id=entry.entry_id,
        session_id=entry.session_id,
        text="\n".join(texts if entry.is_call else texts[::-1]).strip(),
    )
