"""One connection to PostgreSQL.

Invariant: no call outlasts its deadline, even to a server that has frozen with the connection open.
"""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import psycopg
from psycopg import errors
from psycopg.pq import TransactionStatus

REPLY_WAIT_S = 10
WATCH_INTERVAL_S = 0.25


class NoReply(psycopg.OperationalError):
    """A call reached its deadline."""


@cache
def _deadlines() -> dict[socket.socket, float]:
    """The calls under way. A watchdog cuts the socket of one that is overdue, so that it fails."""
    deadlines: dict[socket.socket, float] = {}

    def watch_forever() -> None:
        while True:
            time.sleep(WATCH_INTERVAL_S)
            for connection, deadline in deadlines.copy().items():
                if time.monotonic() > deadline:
                    with suppress(OSError):
                        connection.shutdown(socket.SHUT_RDWR)

    threading.Thread(target=watch_forever, daemon=True).start()
    return deadlines


class Connection(psycopg.Connection[Any]):
    """The driver's connection, with deadlines. Its cursors are raw ones, to which `%` is text."""

    # When connecting began, on the monotonic clock. The pool sets it.
    opened_at: float

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # By a family and its version, the search path to its tables alone, once they are found.
        self.search_paths: dict[tuple[str, int], str] = {}
        self._has_failed = False
        self._cursors_by_sql: dict[bytes, psycopg.Cursor[Any]] = {}
        # A copy of the descriptor, so that the watchdog never cuts one that has been reused.
        self._socket = socket.socket(fileno=socket.dup(self.fileno()))

    def prepare_statements_if_direct(self, server_process_id: int) -> None:
        """Spare the server planning each statement anew, unless a pooler stands between.

        A pooler may give each transaction another server process, which lacks what we prepared. For
        that very reason it greets us with a process id of its own making.
        """
        if server_process_id == self.info.backend_pid:
            self.prepare_threshold = 5

    @property
    def is_reusable(self) -> bool:
        """Whether it is outside any transaction, and has never failed.

        After a failure, a new connection may find another server, or the tables somewhere else.
        """
        return not self._has_failed and self.pgconn.transaction_status == TransactionStatus.IDLE

    def in_time(
        self, call: Callable[..., Any], *arguments: Any, wait_s: float | None = None, **options: Any
    ) -> Any:
        """Make a call to the server, which the watchdog ends if it takes too long."""
        deadlines = _deadlines()
        wait_s = wait_s or REPLY_WAIT_S
        deadline = deadlines[self._socket] = time.monotonic() + wait_s
        try:
            return call(*arguments, **options)
        except psycopg.Error:
            self._has_failed = True
            if self.broken and time.monotonic() > deadline:
                raise NoReply(f"no reply came within {wait_s:g} s") from None
            raise
        finally:
            del deadlines[self._socket]

    def script(self, statements: str) -> Any:
        """Run statements without arguments in one round trip, and give the last one's cursor."""
        cursor = self.in_time(self.execute, statements, prepare=False)
        while cursor.nextset():
            pass
        return cursor

    def statement(self, sql: bytes, arguments: tuple[object, ...]) -> Any:
        """Run one statement, and give its cursor."""
        # A cursor that runs the same statement again skips most of its set-up.
        cursor = self._cursors_by_sql.pop(sql, None) or self.cursor(binary=True)
        self.in_time(cursor.execute, sql, arguments)
        if cursor.rowcount <= 1:  # A kept cursor holds on to its rows, so keep only small ones.
            self._cursors_by_sql[sql] = cursor
        return cursor

    def close(self) -> None:
        self._socket.close()
        super().close()


# What a person can do about an error from PostgreSQL. Few of them are damage.
_TRY_AGAIN = "Nothing is damaged: try again."
_BY_TYPE: dict[type[Exception], str] = {
    NoReply: "The server is frozen or out of reach, or its pooler has no connection to spare.",
    errors.InsufficientPrivilege: (
        "Nothing is damaged: the role lacks a right. As the owner of the schema and its tables, run"
        " `GRANT USAGE, CREATE ON SCHEMA {schema} TO {role};"
        " GRANT ALL ON ALL TABLES IN SCHEMA {schema} TO {role}`."
        " Only the tables' owner can migrate them."
    ),
    errors.InvalidSchemaName: (
        "The search path names no schema that the role may use. Create the one that it names, or as"
        " the database's owner run `CREATE SCHEMA AUTHORIZATION {role}`."
    ),
    errors.ReadOnlySqlTransaction: (
        "Nothing is damaged: the server is read-only. Name the primary in the URL, or turn"
        " default_transaction_read_only off."
    ),
    errors.DiskFull: "Make room on the server's disk.",
    errors.LockNotAvailable: f"Another write held the lock for too long. {_TRY_AGAIN}",
    errors.QueryCanceled: f"The server was too slow, or the statement was stopped. {_TRY_AGAIN}",
    errors.DataCorrupted: "The server's files are damaged: restore its backup.",
    errors.IndexCorrupted: "Rebuild the index, with `REINDEX SCHEMA {schema}`.",
    errors.UndefinedTable: "One of Lifeloop's tables is gone: restore the server's backup.",
}
# An error in connecting has no code, only words.
_BY_WORDS = {
    "authentication failed": "Correct the role or its password, in the URL or in ~/.pgpass.",
    "no password supplied": "Give the password, in the URL or in ~/.pgpass.",
    "pg_hba.conf": "Let this machine in, in the server's pg_hba.conf, or correct sslmode.",
    "permission denied for database": "As its owner, grant the role CONNECT on the database.",
    "does not exist": (
        "Correct the URL, or create what it names: `createuser --pwprompt ROLE`, and"
        " `createdb --owner ROLE --encoding UTF8 DATABASE`."
    ),
    "unsupported startup parameter": (
        "A pooler passes no `options` on. Take them out of the URL, and set them with"
        " `ALTER ROLE {role} SET`."
    ),
    "too many": "Allow more connections on the server, or put PgBouncer before it.",
    "no more connections": "Raise the pooler's max_client_conn.",
}
_OUT_OF_REACH = "Nothing is damaged: start the server, or correct its address in the URL."


def cure_for(error: Exception, *, role: str, schema: str) -> str:
    """The next step, or "" if none is known. The names must be quoted as for SQL."""
    cure = _BY_TYPE.get(type(error), "")
    if not cure and isinstance(error, psycopg.OperationalError):
        matches = (cure for words, cure in _BY_WORDS.items() if words in str(error))
        cure = next(matches, "" if error.sqlstate else _OUT_OF_REACH)
    return cure.format(role=role, schema=schema)
