"""The family's part in `recall`."""

from lifeloop.core.clock import iso_time
from lifeloop.core.context import Context
from lifeloop.journal import store
from lifeloop.journal.handlers import outcome_of
from lifeloop.journal.store import Entry
from lifeloop.project.locate import Project
from lifeloop_protocol.errors import printable
from lifeloop_protocol.journal import Excerpt

# What people wrote comes before what programs printed. Of a command that ran many times, only the
# latest run that matches counts: SQLite takes a group's other columns from the row of its maximum.
_BEST_MATCHES = """
WITH found AS MATERIALIZED (SELECT rowid, rank FROM journal_words WHERE journal_words MATCH ?)
SELECT number, max(at_ms) AS latest
FROM found CROSS JOIN journal_entries ON number = found.rowid
WHERE repository = ? AND at_ms >= ?
GROUP BY kind, text
ORDER BY kind IN ('command', 'run'), rank, latest DESC LIMIT ?
"""


def search(context: Context, project: Project, query: str, limit: int) -> list[Excerpt]:
    """The whole texts that best match an FTS5 query, in any of the project's checkouts."""
    with store.database(context).read() as tx:
        repository, since_ms = printable(project.repository), store.kept_since_ms(context)
        numbers = tx.column(_BEST_MATCHES, query, repository, since_ms, limit)
        return [_whole(store.select(tx, "number = ?", number)[0]) for number in numbers]


def _whole(entry: Entry) -> Excerpt:
    return Excerpt(
        kind=entry.kind,
        at=iso_time(entry.at_ms / 1000),
        label=outcome_of(entry) or "",
        session_id=entry.session_id,
        text=f"{entry.text}\n{entry.output}".strip(),
    )
