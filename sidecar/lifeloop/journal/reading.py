"""What the journal gives to others: calls for `proof` to judge, and texts for `recall`."""

from lifeloop.core.clock import iso_time
from lifeloop.core.context import Context
from lifeloop.journal import store
from lifeloop.journal.store import Entry
from lifeloop.project.locate import Project
from lifeloop.shell.call import Call
from lifeloop_protocol.errors import printable
from lifeloop_protocol.evidence import RUNS_SESSION_ID
from lifeloop_protocol.journal import Excerpt

MAX_RUNS_READ = 1000
MAX_COMMANDS_READ = 200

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


def runs_of(context: Context, project: Project) -> list[Call]:
    """What `lifeloop run` ran in all of the project's checkouts, the latest first."""
    of_project = printable(project.repository), RUNS_SESSION_ID, "run"
    return _latest(context, MAX_RUNS_READ, store.OF_SESSION, *of_project)


def commands_in(context: Context, project: Project) -> list[Call]:
    """The shell calls that any session has made in the checkout, the latest first."""
    condition = "checkout = ? AND kind = 'command'"
    return _latest(context, MAX_COMMANDS_READ, condition, printable(project.checkout))


def _latest(context: Context, count: int, condition: str, *arguments: object) -> list[Call]:
    journal = store.database(context)
    if not journal.exists():  # Then a SQLite that is too old for it is no problem either.
        return []
    with journal.read() as tx:
        query = f"{condition} AND at_ms >= ? ORDER BY {store.NEWEST_FIRST} LIMIT ?"
        entries = store.select(tx, query, *arguments, store.kept_since_ms(context), count)
        return [entry.call() for entry in entries]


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
        label=entry.call().outcome if entry.is_call else "",
        entry_id=entry.entry_id,
        session_id=entry.session_id,
        text=f"{entry.text}\n{entry.output}".strip(),
    )
