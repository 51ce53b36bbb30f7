"""The calls that the journal gives to `proof` to judge."""

from lifeloop.core.context import Context
from lifeloop.journal import retention, store, writing
from lifeloop.project.locate import Project
from lifeloop.shell.call import Call
from lifeloop_protocol.errors import printable
from lifeloop_protocol.evidence import RUNS_SESSION_ID

MAX_RUNS_READ = 1000
MAX_COMMANDS_READ = 200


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
