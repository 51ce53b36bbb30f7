"""PostgreSQL, for several machines. A write locks one name, and time is the server's.

Invariants: no message holds the password; and no setting, lock or cursor outlives its transaction,
since a pooler may give the session to another client then.
"""

import hashlib
import os
import time
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from typing import Any
from urllib.parse import quote

import psycopg
from msgspec import Struct

from lifeloop.config import without_secrets
from lifeloop.core.clock import milliseconds
from lifeloop.core.context import Context
from lifeloop.storage.sql.postgres_connection import REPLY_WAIT_S, Connection, cure_for
from lifeloop.storage.sql.postgres_dialect import split_script, translate
from lifeloop.storage.sql.postgres_home import Survey, home_marker, identifier, literal, survey
from lifeloop.storage.sql.postgres_pool import Pool
from lifeloop.storage.sql.transaction import Database, Lock, PartLock, Query, Row, Schema, Tx
from lifeloop_protocol.errors import StorageFailure

# A machine that dies in a transaction must not keep its lock.
ABANDONED_AFTER_S = 30
REWRITE_WAIT_S = 1800
_ROWS_PER_PIPELINE = 1000
_ROWS_PER_FETCH = 200
_SETTINGS = (
    f"SET LOCAL statement_timeout = '{REPLY_WAIT_S}s';"
    f" SET LOCAL idle_in_transaction_session_timeout = '{ABANDONED_AFTER_S}s';"
    " SET LOCAL jit = off"
)
_NOW = "date_part('epoch', clock_timestamp())"
_WALK_INDEXES = "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;"
_PRIMARY_KEYS = """
SELECT indrelid::regclass::text, quote_ident(index.relname) FROM pg_index
JOIN pg_class AS index ON index.oid = indexrelid
WHERE indisprimary AND pg_table_is_visible(indrelid) AND index.relname ~ ? ORDER BY 1
"""
# A server that is set to acknowledge before it syncs is overruled.
_SYNC = (
    "CASE current_setting('synchronous_commit') WHEN 'off'"
    " THEN set_config('synchronous_commit', 'on', true) END"
)


def _lock_number(*names: str) -> int:
    """The number that the server knows a lock by."""
    return int.from_bytes(hashlib.sha256("/".join(("lifeloop", *names)).encode()).digest()[:7])


def _begin_sql(lock: Lock | None, lock_wait_s: float, *within: str) -> str:
    """The statements that start a read, or a write under a lock whose name is `within` a family."""
    settings = f"{_SETTINGS}; SET LOCAL lock_timeout = {milliseconds(lock_wait_s)}"
    if lock is None:
        return f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {settings}"
    if isinstance(lock, PartLock):
        wait = (
            f"SELECT pg_advisory_xact_lock_shared({_lock_number(*within, lock.whole)});"
            f" SELECT pg_advisory_xact_lock({_lock_number(*within, *lock)})"
        )
    else:
        wait = f"SELECT pg_advisory_xact_lock({_lock_number(*within, lock)})"
    # Read committed, so that what follows the lock sees what its last holder wrote.
    return f"BEGIN ISOLATION LEVEL READ COMMITTED; {settings}; {wait}, {_SYNC}"


@cache
def _circumstances_sql(family: str) -> str:
    """Asks for the time, the version of the family's tables, and whether writes are refused."""
    return (
        f"SELECT {_NOW},"
        f" (SELECT version FROM lifeloop_schema WHERE family = {literal(family)}),"
        " current_setting('transaction_read_only') = 'on'"
    )


class _Write(Struct):
    """A statement that is held back, to be sent with others."""

    # What it changes.
    table: str
    sql: str
    arguments: Row


@cache
def _as_one_write(statements: tuple[str, ...]) -> bytes:
    """Each write as a clause of one statement. The line break ends any comment in it."""
    clauses = [f"write_{number} AS ({sql}\n)" for number, sql in enumerate(statements)]
    return translate(f"WITH {', '.join(clauses)} SELECT")


@cache
def _as_one_read(queries: tuple[str, ...]) -> bytes:
    """A query of one row, in which each column holds all the rows of one of these."""
    columns = [f"ARRAY(SELECT found FROM ({sql}\n) AS found)" for sql in queries]
    return translate(f"SELECT {', '.join(columns)}")


class PostgresTx(Tx):
    """One transaction, on a connection that it borrows as it begins and gives back as it closes."""

    kind = "postgresql"
    writes_overlap = True

    def __init__(self, database: "Postgres") -> None:
        self._lock_wait_s = database.context.database_wait_s
        self._database = database
        self._schema = database.schema
        self._borrowed: Connection | None = None
        self._held_writes: list[_Write] = []
        self._read_ahead: dict[Query, list[Row]] = {}

    @property
    def _connection(self) -> Connection:
        assert self._borrowed, "The transaction is not open"
        return self._borrowed

    def begin(self, lock: Lock | None) -> None:
        connections = self._database.connections
        started_at = time.monotonic()
        while True:
            connection = self._borrowed = connections.borrow()
            is_old = connection.opened_at < started_at
            try:
                is_read_only = self._begin(lock)
                if not (is_old and is_read_only and lock is not None):
                    return
            except psycopg.Error:
                if not (is_old and connection.broken):
                    raise
            # Since this connection and the other idle ones were made, the server has restarted or
            # may have handed over to another. Nothing is written yet, so starting afresh is safe.
            self.close()
            connections.discard_idle()

    def _begin(self, lock: Lock | None) -> bool:
        """Take the settings, the lock and the time in one round trip. True if it cannot write."""
        family = self._schema.family
        search_paths = self._connection.search_paths
        tables = family, len(self._schema.migrations)
        if tables not in search_paths:
            search_paths[tables] = self._prepare_tables()
        now, version, is_read_only = self._connection.script(
            f"{_begin_sql(lock, self._lock_wait_s, family)};"
            f" {_WALK_INDEXES if self._schema.is_fully_indexed else ''}"
            f" SET LOCAL search_path = {search_paths[tables]}; {_circumstances_sql(family)}"
        ).fetchone()
        self._schema.check(version or 0)
        self.now = round(now, 3)
        return bool(is_read_only)

    def _prepare_tables(self) -> str:
        """Find the family's tables, migrate them if need be, and give the search path to them."""
        connection = self._connection
        if connection.info.parameter_status("server_encoding") not in ("UTF8", "SQL_ASCII"):
            raise StorageFailure(f"{self._database.name} must be created with the encoding UTF8")
        self._database.role = identifier(connection.info.user)
        found = self._survey()
        if found.home.version >= len(self._schema.migrations) and not found.is_undecided:
            return found.search_path
        connection.script(_begin_sql("schema", self._lock_wait_s))
        found = self._survey()  # Another first start may have held the lock before us.
        now = connection.script(f"SET LOCAL search_path = {found.search_path}; SELECT {_NOW}")
        self.now = round(now.fetchone()[0], 3)
        if 0 < found.home.version < len(self._schema.migrations):
            # Every transaction begins by reading this table, so none runs beside the migration.
            connection.script("LOCK TABLE lifeloop_schema")
        self.migrate(self._schema)
        if found.is_undecided:
            self.run("INSERT INTO lifeloop_schema VALUES (?, 0, '')", home_marker(self._schema))
        connection.script("COMMIT")
        return found.search_path

    def _survey(self) -> Survey:
        found = survey(self._connection, self._schema)
        if found.home.name:
            self._database.home = identifier(found.home.name)
        return found

    def survey_afresh(self) -> Survey:
        """Where the family's tables are now, along the user's whole search path."""
        self._connection.script("SET LOCAL search_path TO DEFAULT")
        return self._survey()

    def rewrite(self, table: str, index: str) -> None:
        """Copy a table's live rows to new files. Unlike VACUUM FULL, this runs in a transaction."""
        script = f"SET LOCAL statement_timeout = '{REWRITE_WAIT_S}s'; CLUSTER {table} USING {index}"
        connection = self._connection
        connection.in_time(connection.execute, script, wait_s=REWRITE_WAIT_S, prepare=False)

    def try_lock(self, lock: PartLock) -> bool:
        number = _lock_number(self._schema.family, *lock)
        return bool(self.value("SELECT pg_try_advisory_xact_lock(?)", number))

    def run(self, sql: str, *arguments: object) -> Any:
        self._read_ahead.clear()  # It may be a write.
        return self._statement(translate(sql), arguments)

    def _statement(self, sql: bytes, arguments: Row) -> Any:
        self._send_held_writes()
        return self._connection.statement(sql, tuple(arguments))

    def rows(self, query: Query) -> list[Row]:
        if query in self._read_ahead:
            return self._read_ahead[query]
        sql, arguments = query
        rows: list[Row] = self._statement(translate(sql), arguments).fetchall()
        return rows

    def read_ahead(self, queries: Iterable[Query]) -> None:
        wanted = list(queries)
        sql = _as_one_read(tuple(sql for sql, _ in wanted))
        arguments = [argument for _, arguments in wanted for argument in arguments]
        found = self._statement(sql, arguments).fetchone()
        self._read_ahead = dict(zip(wanted, found, strict=True))

    def write(self, table: str, sql: str, *arguments: object) -> None:
        self._read_ahead.clear()
        # The clauses of one statement do not see each other's effects.
        if any(held.table == table for held in self._held_writes):
            self._send_held_writes()
        self._held_writes.append(_Write(table, sql, arguments))

    def _send_held_writes(self) -> None:
        writes, self._held_writes = self._held_writes, []
        if writes:
            arguments = tuple(argument for write in writes for argument in write.arguments)
            self._connection.statement(_as_one_write(tuple(each.sql for each in writes)), arguments)

    def end(self, *, commit: bool) -> None:
        if not commit:
            self._held_writes.clear()
        super().end(commit=commit)

    def run_many(self, sql: str, rows: Iterable[Row]) -> None:
        connection = self._connection
        remaining = iter(rows)
        while batch := list(islice(remaining, _ROWS_PER_PIPELINE)):
            if len(batch) > 2:
                self._read_ahead.clear()
                self._send_held_writes()
                connection.in_time(connection.cursor().executemany, translate(sql), batch)
            else:  # Setting up the pipeline would cost more than the round trips.
                for row in batch:
                    self.run(sql, *row)

    def stream(self, sql: str, *arguments: object) -> Iterator[Row]:
        connection = self._connection
        self._send_held_writes()
        name = f"rows_{os.urandom(8).hex()}"
        declaration = f"DECLARE {name} CURSOR FOR ".encode() + translate(sql)
        connection.in_time(connection.execute, declaration, arguments)
        while True:
            rows = self._connection.script(f"FETCH {_ROWS_PER_FETCH} FROM {name}").fetchall()
            yield from rows
            if len(rows) < _ROWS_PER_FETCH:
                self._connection.script(f"CLOSE {name}")  # Or its table could not be altered.
                return

    def run_script(self, script: str) -> None:
        for statement in split_script(script):
            self.run(statement)

    def close(self) -> None:
        connection, self._borrowed = self._borrowed, None
        if connection:
            self._database.connections.give_back(connection)


class Postgres(Database):
    """A family's tables on the server at `url`. The first transaction creates them."""

    kind = "postgresql"
    errors = psycopg.Error

    def __init__(self, context: Context, schema: Schema, url: str) -> None:
        super().__init__(context, schema, without_secrets(url))
        self.connections = context.shared(Pool)
        # What a cure has to name, quoted as for SQL, as far as it has been learnt.
        self.role = "ROLE"
        self.home = "SCHEMA"

    def _connect(self, *, write: bool) -> Tx:
        return PostgresTx(self)

    def _failure(self, error: Exception) -> StorageFailure:
        cure = cure_for(error, role=self.role, schema=self.home)
        # The server's primary message leaves out its quotation of our SQL.
        cause = (isinstance(error, psycopg.Error) and error.diag.message_primary) or str(error)
        sentence = " ".join(cause.split())
        if not sentence.endswith((".", "?")):
            sentence += "."
        return StorageFailure(f"{self.name}: {sentence} {cure}".rstrip())

    def scrub(self) -> None:
        with self.read() as tx:
            tables = tx.run(_PRIMARY_KEYS, f"^{self.schema.family}_").fetchall()
        for table, index in tables:
            # A transaction for each, since locking two at once could deadlock with a reader.
            with self.write("scrub") as tx:
                assert isinstance(tx, PostgresTx)
                tx.rewrite(table, index)

    def damage(self) -> list[str]:
        """None that we can tell. But rows that another schema hides are a failure to read all."""
        with self.read() as tx:
            assert isinstance(tx, PostgresTx)
            found = tx.survey_afresh()
        if hidden := [other.name for other in found.others if other.has_rows]:
            options = quote(f"-csearch_path={identifier(hidden[0])}")
            raise StorageFailure(
                f"The {self.schema.family} tables in the schema {found.home.name} hide those in"
                f" {hidden[0]}, which also hold rows. Nothing is damaged: reach them with"
                f" options={options} in the URL, move out what you need, then take {hidden[0]} off"
                " the search path."
            )
        return []
