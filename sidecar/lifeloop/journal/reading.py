"""The calls that the journal gives to `proof` to judge."""

from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.journal import retention, store, writing
from lifeloop.project.locate import Project
from lifeloop.shell.call import Call, latest_first
from lifeloop.storage.sql.transaction import Row
from lifeloop_protocol.errors import printable
from lifeloop_protocol.evidence import RUNS_SESSION_ID

_MAX_RUNS_READ = 1000
_MAX_COMMANDS_READ = 200
# Among this many of the last writes, a call is found whatever its date.
_LAST_WRITES = 1000


def runs_of(context: Context, project: Project) -> list[Call]:
    """What `lifeloop run` ran in all of the project's checkouts, the latest first."""
    ours = f"{store.IN_SESSION} AND at_ms >= ? ORDER BY {store.LAST_FIRST} LIMIT {_MAX_RUNS_READ}"
    return _calls(context, project, "run", [ours], printable(project.repository), RUNS_SESSION_ID)


def commands_in(context: Context, project: Project) -> list[Call]:
    """The last shell calls, and the last checks, of any session in the checkout, latest first."""
    checkout, ours = printable(project.checkout), "checkout = ? AND kind = 'command'"
    newest = f"at_ms >= ? ORDER BY {store.NEWEST_FIRST} LIMIT {_MAX_COMMANDS_READ}"
    last_written = f"number > (SELECT max(number) FROM journal_entries) - {_LAST_WRITES}"
    conditions = [
        f"{ours} AND {newest}",
        f"{ours} AND weight > 0 AND {newest}",
        f"+{ours} AND +weight > 0 AND {last_written} AND +at_ms >= ?"
        f" ORDER BY number DESC LIMIT {_MAX_COMMANDS_READ}",
    ]
    return _calls(context, project, "command", conditions, checkout)


def _calls(
    context: Context, project: Project, kind: str, conditions: list[str], *arguments: str
) -> list[Call]:
    """Those that are stored, and those that wait to be, since a failure must never be missed.

    Each condition's last argument is the time before which calls have expired.
    """
    repository, rows = printable(project.repository), dict[int, Row]()
    # Read first, so that one which is being stored is in one place or the other.
    writes = filter(None, map(writing.read_waiting, writing.waiting(context)))
    waiting = [
        each
        for write in writes
        for each in write.entries
        if (each.repository, each.kind) == (repository, kind)
        and (kind == "run" or each.checkout == printable(project.checkout))
    ]
    if store.database(context).exists():  # Otherwise a SQLite too old for it is no problem either.
        since_ms, _ = retention.bounds_of(context, repository).since_ms(context.clock())
        with writing.reading(context) as tx:
            for condition in conditions:
                query = f"SELECT number, {store.COLUMNS} FROM journal_entries WHERE {condition}"
                rows |= {row[0]: row[1:] for row in tx.run(query, *arguments, since_ms)}
    stored = [replace(store.entry_of(row).call(), number=number) for number, row in rows.items()]
    latest_s = max((call.at_s for call in stored), default=0)
    unstored = (
        replace(entry.call(), number=2**62 + at, follows_s=latest_s)
        for at, entry in enumerate(waiting)
    )
    calls = {(call.session_id, call.call_id): call for call in (*stored, *unstored)}
    return latest_first(calls.values())
