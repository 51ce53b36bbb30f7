"""A context's connections to PostgreSQL: one list of idle ones, small and shrinking.

psycopg's own pool connects in a thread, and keeps trying while its callers wait without telling
them why. Here a caller connects for itself, and so gets the true error at once.
"""

import threading
import time
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from lifeloop.core.context import Context
from lifeloop.storage.sql.postgres_connection import Connection
from lifeloop_protocol.errors import InvalidParams

# For all families together. Two busy sidecars fit in the 20 that PgBouncer gives by default.
MAX_CONNECTIONS = 8
_CONNECT_WAIT_S = 3
# It outlasts the wait for a lock of the calls that have the connections.
BORROW_WAIT_S = 10
# One unused connection is closed this often, until one is left.
SHRINK_INTERVAL_S = 1
# Connection options that the URL may override.
_DEFAULTS = {"connect_timeout": _CONNECT_WAIT_S, "fallback_application_name": "lifeloop"}
# Those that it may not. Statements are prepared only once the server is known to be no pooler.
_FIXED = {"client_encoding": "UTF8", "autocommit": True, "prepare_threshold": None}


class Pool:
    """Lends connections to many threads."""

    def __init__(self, context: Context) -> None:
        try:
            given = conninfo_to_dict(context.settings.database_url or "")
        except (psycopg.Error, ValueError):  # Its message would quote the URL.
            reason = "database_url is not one that libpq can read"
            raise InvalidParams(reason, field="database_url") from None
        self._options: dict[str, Any] = _DEFAULTS | given | _FIXED
        self._changed = threading.Condition()
        self._idle: list[Connection] = []
        # How many are lent, or are being made.
        self._in_use = 0
        self._shrinking: threading.Timer | None = None
        context.closers.append(self.discard_idle)

    def borrow(self) -> Connection:
        deadline = time.monotonic() + BORROW_WAIT_S
        refusal: psycopg.Error | None = None
        while True:
            with self._changed:
                # After a refusal, as by a server that is full, wait for those that we have.
                while not self._idle and self._in_use >= (1 if refusal else MAX_CONNECTIONS):
                    if not self._changed.wait(deadline - time.monotonic()):
                        raise refusal or self._all_busy()
                if self._idle:
                    self._in_use += 1
                    return self._idle.pop()
                if refusal:
                    raise refusal
                self._in_use += 1
            try:
                return self._connect()
            except psycopg.Error as error:
                refusal = error

    def _connect(self) -> Connection:
        opened_at = time.monotonic()
        try:
            connection = Connection.connect(cursor_factory=psycopg.RawCursor, **self._options)
        except BaseException:
            with self._changed:
                self._in_use -= 1
                self._changed.notify_all()
            raise
        connection.opened_at = opened_at
        return connection

    def _all_busy(self) -> psycopg.Error:
        return psycopg.Error(
            f"this sidecar's {self._in_use} connection(s) were all busy with its other calls for"
            f" {BORROW_WAIT_S:g} s, so this call was never sent. Send it again, or fewer at once"
        )

    def give_back(self, connection: Connection) -> None:
        with self._changed:
            self._in_use -= 1
            if connection.is_reusable:
                self._idle.append(connection)
                self._shrink_later()
            else:
                connection.close()
            self._changed.notify_all()

    def _shrink_later(self) -> None:
        if len(self._idle) > 1 and not self._shrinking:
            self._shrinking = threading.Timer(SHRINK_INTERVAL_S, self._shrink)
            self._shrinking.daemon = True
            self._shrinking.start()

    def _shrink(self) -> None:
        with self._changed:
            self._shrinking = None
            if len(self._idle) > 1:
                self._idle.pop(0).close()
            self._shrink_later()

    def discard_idle(self) -> None:
        with self._changed:
            while self._idle:
                self._idle.pop().close()
