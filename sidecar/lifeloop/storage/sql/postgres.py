"""PostgreSQL, for several machines. A write locks one name, and time is the server's.

Invariants: no message holds the password, and no call outlasts its deadline, even to a server that
has frozen with the connection open.
"""

import hashlib
import os
import socket
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import islice
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from lifeloop.config import without_secrets
from lifeloop.core.clock import milliseconds
from lifeloop.core.context import Context
from lifeloop.storage.sql.transaction import Database, Row, Schema, Tx
from lifeloop_protocol.errors import InvalidParams, StorageFailure

CONNECT_WAIT_S = 3
REPLY_WAIT_S = 10
# A machine that dies in a transaction must not keep its lock.
ABANDONED_AFTER_S = 30
_DEFAULTS = {"connect_timeout": CONNECT_WAIT_S, "fallback_application_name": "lifeloop"}
_SESSION = """
SET lock_timeout = {lock_wait_ms};
SET statement_timeout = '{reply_wait_s}s';
SET idle_in_transaction_session_timeout = '{abandoned_s}s';
SET jit = off;
SELECT set_config('synchronous_commit', 'on', false)
WHERE current_setting('synchronous_commit') = 'off'
"""


@cache
def _translated(sql: str) -> bytes:
    if sql.lstrip().startswith("CREATE"):
        # "C" orders text by its bytes, as SQLite does.
        sql = sql.replace(" WITHOUT ROWID", "").replace(" TEXT", ' TEXT COLLATE "C"')
    return sql.replace("?", "%s").encode()


def _lock_number(name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"lifeloop/{name}".encode()).digest()[:7])


class _Watchdog:
    """Cuts the socket of a call that is overdue, which makes the call fail."""

    def __init__(self, context: Context) -> None:
        self.deadlines: dict[socket.socket, float] = {}
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        while True:
            time.sleep(0.25)
            for connection, deadline in self.deadlines.copy().items():
                if time.monotonic() > deadline:
                    with suppress(OSError):
                        connection.shutdown(socket.SHUT_RDWR)


class PostgresTx(Tx):
    def __init__(
        self, connection: psycopg.Connection[Any], schema: Schema, watchdog: _Watchdog
    ) -> None:
        self._connection, self._schema, self._deadlines = connection, schema, watchdog.deadlines
        self._cursors: dict[str, psycopg.Cursor[Any]] = {}
        self._gathered: list[tuple[str, Row]] | None = None
        self._socket = socket.socket(fileno=os.dup(connection.fileno()))

    def _in_time(self, call: Any, *arguments: Any, **options: Any) -> Any:
        self._deadlines[self._socket] = time.monotonic() + REPLY_WAIT_S
        try:
            return call(*arguments, **options)
        finally:
            del self._deadlines[self._socket]

    def script(self, statements: str) -> Any:
        """Several statements in one round trip. Gives the cursor at the last one's result."""
        cursor = self._in_time(self._connection.execute, statements, prepare=False)
        while cursor.nextset():
            pass
        return cursor

    def prepare(self) -> None:
        exists = self.value("SELECT to_regclass('lifeloop_schema') IS NOT NULL")
        query = "SELECT version FROM lifeloop_schema WHERE family = ?"
        if not exists or (self.value(query, self._schema.family) or 0) < len(
            self._schema.migrations
        ):
            self.script(self._locking("schema"))
            self.migrate(self._schema)
            self.script("COMMIT")

    def _locking(self, name: str) -> str:
        # Read committed, so that what follows the lock sees what its last holder wrote.
        lock = f"SELECT pg_advisory_xact_lock({_lock_number(name)})"
        return f"BEGIN ISOLATION LEVEL READ COMMITTED; {lock}"

    def begin(self, lock: str | None) -> None:
        family = self._schema.family
        start = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        now, version = self.script(
            f"{start if lock is None else self._locking(f'{family}/{lock}')};"
            " SELECT date_part('epoch', clock_timestamp()),"
            f" (SELECT version FROM lifeloop_schema WHERE family = '{family}')"
        ).fetchone()
        self._schema.check(version or 0)
        self.now = round(now, 3)

    def run(self, sql: str, *arguments: object) -> Any:
        if self._gathered is not None:
            return self._gathered.append((sql, arguments))
        # A cursor that runs the same statement again skips most of its set-up.
        cursor = self._cursors.pop(sql, None) or self._connection.cursor(binary=True)
        self._in_time(cursor.execute, _translated(sql), arguments)
        if cursor.rowcount <= 1:  # It holds on to its rows.
            self._cursors[sql] = cursor
        return cursor

    @contextmanager
    def together(self) -> Iterator[None]:
        gathered = self._gathered = []
        try:
            yield
        finally:
            self._gathered = None
        parts = ", ".join(f"write_{n} AS ({sql})" for n, (sql, _) in enumerate(gathered))
        self.run(f"WITH {parts} SELECT", *(each for _, row in gathered for each in row))

    def run_many(self, sql: str, rows: Iterable[Row]) -> None:
        remaining = iter(rows)
        while batch := list(islice(remaining, 1000)):
            if len(batch) > 2:
                self._in_time(self._connection.cursor().executemany, _translated(sql), batch)
            else:  # Setting up the pipeline would cost more than the round trips.
                for row in batch:
                    self.run(sql, *row)

    def stream(self, sql: str, *arguments: object) -> Iterator[Row]:
        name = f"rows_{os.urandom(8).hex()}"
        self._in_time(
            self._connection.execute,
            f"DECLARE {name} CURSOR FOR ".encode() + _translated(sql),
            arguments,
        )
        while rows := self.script(f"FETCH 200 FROM {name}").fetchall():
            yield from rows

    def was_cut(self) -> bool:
        return self._connection.broken

    def close(self) -> None:
        self._socket.close()
        self._connection.close()


class Postgres(Database):
    kind = "postgresql"
    errors = psycopg.Error

    def __init__(self, context: Context, schema: Schema, url: str) -> None:
        super().__init__(schema)
        self._context = context
        self.name = without_secrets(url)
        try:
            self._options: dict[str, Any] = (
                _DEFAULTS | conninfo_to_dict(url) | {"client_encoding": "UTF8"}
            )
        except (psycopg.Error, ValueError):  # Its message would quote the URL.
            raise InvalidParams(
                "database_url is not one that libpq can read", field="database_url"
            ) from None

    def _connect(self, *, write: bool) -> Tx:
        connection = psycopg.connect(autocommit=True, **self._options)
        tx = PostgresTx(connection, self.schema, self._context.shared(_Watchdog))
        try:
            if connection.info.parameter_status("server_encoding") not in ("UTF8", "SQL_ASCII"):
                raise StorageFailure(f"{self.name} must be created with the encoding UTF8")
            tx.script(
                _SESSION.format(
                    lock_wait_ms=milliseconds(self._context.database_wait_s),
                    reply_wait_s=REPLY_WAIT_S,
                    abandoned_s=ABANDONED_AFTER_S,
                )
            )
            tx.prepare()
        except BaseException:
            tx.close()
            raise
        return tx

    def _describe(self, error: Exception) -> str:
        return f"{self.name}: {' '.join(str(error).split())}"
