"""PostgreSQL, for several machines. A write locks one name, and time is the server's.

Invariants: no message holds the password, and no call outlasts its deadline, even to a server that
has frozen with the connection open.
"""

import hashlib
import os
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import islice
from typing import Any

import psycopg
from msgspec import Struct
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import Literal

from lifeloop.config import without_secrets
from lifeloop.core.clock import milliseconds
from lifeloop.core.context import Context
from lifeloop.storage.sql.postgres_dialect import split_script, translate
from lifeloop.storage.sql.transaction import Database, Lock, PartLock, Row, Schema, Tx
from lifeloop_protocol.errors import InvalidParams, StorageFailure

CONNECT_WAIT_S = 3
REPLY_WAIT_S = 10
# A machine that dies in a transaction must not keep its lock.
ABANDONED_AFTER_S = 30
WATCH_INTERVAL_S = 0.25
ROWS_PER_PIPELINE = 1000
ROWS_PER_FETCH = 200
# Connection options that the URL may override.
_DEFAULTS = {"connect_timeout": CONNECT_WAIT_S, "fallback_application_name": "lifeloop"}
# Run on each new connection. A server that is set to acknowledge before it syncs is overruled.
_SESSION = """
SET lock_timeout = {lock_wait_ms};
SET statement_timeout = '{reply_wait_s}s';
SET idle_in_transaction_session_timeout = '{abandoned_s}s';
SET jit = off;
SELECT set_config('synchronous_commit', 'on', false)
WHERE current_setting('synchronous_commit') = 'off'
"""


def _lock_number(*names: str) -> int:
    """The number that the server knows a lock by."""
    return int.from_bytes(hashlib.sha256("/".join(("lifeloop", *names)).encode()).digest()[:7])


def _begin_write_sql(lock: Lock, *within: str) -> str:
    """The statements that start a write and wait for its lock, whose name is `within` a family."""
    if isinstance(lock, PartLock):
        wait = (
            f"SELECT pg_advisory_xact_lock_shared({_lock_number(*within, lock.whole)});"
            f" SELECT pg_advisory_xact_lock({_lock_number(*within, *lock)})"
        )
    else:
        wait = f"SELECT pg_advisory_xact_lock({_lock_number(*within, lock)})"
    # Read committed, so that what follows the lock sees what its last holder wrote.
    return f"BEGIN ISOLATION LEVEL READ COMMITTED; {wait}"


class _Watchdog:
    """Cuts the socket of a call that is overdue, which makes the call fail."""

    def __init__(self) -> None:
        self.deadlines: dict[socket.socket, float] = {}
        threading.Thread(target=self._watch_forever, daemon=True).start()

    def _watch_forever(self) -> None:
        while True:
            time.sleep(WATCH_INTERVAL_S)
            for connection, deadline in self.deadlines.copy().items():
                if time.monotonic() > deadline:
                    with suppress(OSError):
                        connection.shutdown(socket.SHUT_RDWR)


@cache
def _watchdog() -> _Watchdog:
    """The process's watchdog, started on first use."""
    return _Watchdog()


class _Write(Struct):
    """A statement that `together` is holding back."""

    sql: str
    arguments: Row


class PostgresTx(Tx):
    """A connection to PostgreSQL. Its cursors must be raw ones, to which a `%` is only text."""

    writes_overlap = True

    def __init__(self, connection: psycopg.Connection[Any], schema: Schema) -> None:
        self._connection = connection
        self._schema = schema
        self._deadlines = _watchdog().deadlines
        # A copy of the descriptor, so that the watchdog never cuts one that has been reused.
        self._socket = socket.socket(fileno=os.dup(connection.fileno()))
        self._cursors_by_sql: dict[str, psycopg.Cursor[Any]] = {}
        # A list while inside `together`.
        self._held_writes: list[_Write] | None = None
        # A script cannot take arguments, so the driver quotes the family's name.
        self._time_and_version_sql = (
            "SELECT date_part('epoch', clock_timestamp()), (SELECT version FROM lifeloop_schema"
            f" WHERE family = {Literal(schema.family).as_string(connection)})"
        )

    def _in_time(self, call: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """Make a call to the server, which the watchdog ends if it takes too long."""
        self._deadlines[self._socket] = time.monotonic() + REPLY_WAIT_S
        try:
            return call(*arguments, **options)
        finally:
            del self._deadlines[self._socket]

    def script(self, statements: str) -> Any:
        """Run untranslated statements in one round trip, and give the last one's cursor."""
        cursor = self._in_time(self._connection.execute, statements, prepare=False)
        while cursor.nextset():
            pass
        return cursor

    def prepare(self) -> None:
        """Migrate the family's tables, if they are missing or old."""
        if self.value("SELECT to_regclass('lifeloop_schema') IS NOT NULL"):
            query = "SELECT version FROM lifeloop_schema WHERE family = ?"
            version = self.value(query, self._schema.family) or 0
            if version >= len(self._schema.migrations):
                return
        self.script(_begin_write_sql("schema"))
        self.migrate(self._schema)
        self.script("COMMIT")

    def begin(self, lock: Lock | None) -> None:
        if lock is None:
            start = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        else:
            start = _begin_write_sql(lock, self._schema.family)
        now, version = self.script(f"{start}; {self._time_and_version_sql}").fetchone()
        self._schema.check(version or 0)
        self.now = round(now, 3)

    def try_lock(self, lock: PartLock) -> bool:
        number = _lock_number(self._schema.family, *lock)
        return bool(self.value("SELECT pg_try_advisory_xact_lock(?)", number))

    def run(self, sql: str, *arguments: object) -> Any:
        if self._held_writes is not None:
            self._held_writes.append(_Write(sql, arguments))
            return None
        # A cursor that runs the same statement again skips most of its set-up.
        cursor = self._cursors_by_sql.pop(sql, None) or self._connection.cursor(binary=True)
        self._in_time(cursor.execute, translate(sql), arguments)
        if cursor.rowcount <= 1:  # A kept cursor holds on to its rows, so keep only small ones.
            self._cursors_by_sql[sql] = cursor
        return cursor

    @contextmanager
    def together(self) -> Iterator[None]:
        writes: list[_Write] = []
        self._held_writes = writes
        try:
            yield
        finally:
            self._held_writes = None
        if not writes:
            return
        # Each write is a clause of one statement. The line break ends any comment in it.
        clauses = [f"write_{number} AS ({write.sql}\n)" for number, write in enumerate(writes)]
        arguments = [argument for write in writes for argument in write.arguments]
        self.run(f"WITH {', '.join(clauses)} SELECT", *arguments)

    def run_many(self, sql: str, rows: Iterable[Row]) -> None:
        remaining = iter(rows)
        while batch := list(islice(remaining, ROWS_PER_PIPELINE)):
            if len(batch) > 2:
                self._in_time(self._connection.cursor().executemany, translate(sql), batch)
            else:  # Setting up the pipeline would cost more than the round trips.
                for row in batch:
                    self.run(sql, *row)

    def stream(self, sql: str, *arguments: object) -> Iterator[Row]:
        name = f"rows_{os.urandom(8).hex()}"
        declaration = f"DECLARE {name} CURSOR FOR ".encode() + translate(sql)
        self._in_time(self._connection.execute, declaration, arguments)
        while rows := self.script(f"FETCH {ROWS_PER_FETCH} FROM {name}").fetchall():
            yield from rows

    def split(self, script: str) -> Iterator[str]:
        return split_script(script)

    def was_cut(self) -> bool:
        return self._connection.broken

    def close(self) -> None:
        self._socket.close()
        self._connection.close()


class Postgres(Database):
    """A family's tables on the server at `url`. The first connection creates them."""

    kind = "postgresql"
    errors = psycopg.Error

    def __init__(self, context: Context, schema: Schema, url: str) -> None:
        super().__init__(schema)
        self._context = context
        self.name = without_secrets(url)
        context.closers.append(self.close_idle)
        try:
            self._options: dict[str, Any] = (
                _DEFAULTS | conninfo_to_dict(url) | {"client_encoding": "UTF8"}
            )
        except (psycopg.Error, ValueError):  # Its message would quote the URL.
            raise InvalidParams(
                "database_url is not one that libpq can read", field="database_url"
            ) from None

    def _connect(self, *, write: bool) -> Tx:
        connection = psycopg.connect(
            autocommit=True, cursor_factory=psycopg.RawCursor, **self._options
        )
        tx = PostgresTx(connection, self.schema)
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
