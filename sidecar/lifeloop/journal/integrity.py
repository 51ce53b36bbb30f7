"""The family's part in `check`."""

from collections.abc import Iterator
from typing import get_args

from msgspec import DecodeError
from msgspec.structs import astuple

from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage
from lifeloop.journal import store
from lifeloop.journal.store import Entry
from lifeloop.storage.sql.cures import (
    damage_in,
    failure_as_damage,
    file_damage,
    stray_logs,
)
from lifeloop.storage.sql.sqlite import Sqlite
from lifeloop.storage.sql.transaction import Tx, checksum_of
from lifeloop_protocol.errors import StorageFailure
from lifeloop_protocol.journal import EntryKind
from lifeloop_protocol.upkeep import Check


def check(context: Context, request: Check) -> Iterator[Damage | None]:
    journal = store.database(context)
    yield from stray_logs(journal)
    if not journal.exists():  # Then a SQLite that is too old for it is no problem either.
        return
    if damages := list(file_damage(journal)):
        yield from damages
        return
    try:
        with journal.read() as tx:
            for found in scan(tx, journal):
                yield found if isinstance(found, Damage) else None
            indexed = tx.value("SELECT count(*) FROM journal_words")
            if indexed != tx.value("SELECT count(*) FROM journal_entries"):
                yield damage_in(journal, journal.name, "The search index is out of step")
    except StorageFailure as failure:
        yield failure_as_damage(journal, failure)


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
    if not all(isinstance(each, int) and 0 <= each < 2**47 for each in (entry.at_ms, entry.weight)):
        return f"A {entry.kind}'s time or weight is out of range"
    try:
        if entry.is_call:
            entry.call()
        elif entry.kind == "plan":
            entry.plan_lines()
    except (DecodeError, RecursionError) as error:
        return f"A {entry.kind} cannot be read ({error})"
    return None
