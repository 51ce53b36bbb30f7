"""A sidecar's connections to PostgreSQL: psycopg's pool, small and shrinking.

The pool connects in a thread of its own, and would keep trying while its callers wait, never
telling them why. So when connecting fails and no connection is left to wait for, the pool is
closed. That wakes its callers, who are given the true error, and the next call opens a new pool.
"""

import atexit
import logging
import threading
from typing import Any, Self
from weakref import WeakSet

import psycopg
from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout

from lifeloop.storage.sql.postgres_connection import Connection

# For all families together. Two busy sidecars fit in the 20 that PgBouncer gives by default.
MAX_CONNECTIONS = 8
# It outlasts the wait for a lock of the calls that have the connections.
BORROW_WAIT_S = 10
# One unused connection is closed this often, until one is left.
SHRINK_INTERVAL_S = 1

# Whatever it would log is routine, or reaches a caller as an error.
logging.getLogger("psycopg.pool").disabled = True


class _FailFastPool(ConnectionPool[Connection]):
    """A pool that closes when it has no connection and cannot make one."""

    def __init__(self, options: dict[str, Any]) -> None:
        # Why the latest attempt to connect failed, if it did.
        self.failure: psycopg.Error | None = None
        self.has_given_up = False
        self._connections: WeakSet[Connection] = WeakSet()
        pool = self

        class Reporting(Connection):
            @classmethod
            def connect(cls, conninfo: str = "", **options: Any) -> Self:
                try:
                    connection = super().connect(conninfo, **options)
                except psycopg.Error as error:
                    pool.note_failure(error)
                    raise
                pool.note_success(connection)
                return connection

        super().__init__(
            connection_class=Reporting,
            kwargs=options,
            min_size=1,
            max_size=MAX_CONNECTIONS,
            max_idle=SHRINK_INTERVAL_S,
            reconnect_timeout=0,
            num_workers=1,
            open=False,
        )

    def note_success(self, connection: Connection) -> None:
        self.failure = None
        self._connections.add(connection)

    def note_failure(self, error: psycopg.Error) -> None:
        self.failure = error
        if all(connection.closed for connection in self._connections):
            self.has_given_up = True
            # Closing joins the pool's threads, and this is one of them.
            threading.Thread(target=self.close, args=(0,), daemon=True).start()


class Pool:
    """Lends connections to many threads. It opens on first use, and again after it is closed."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self._lock = threading.Lock()
        self._current: _FailFastPool | None = None
        self._lenders: dict[Connection, _FailFastPool] = {}

    def borrow(self) -> Connection:
        pool = self._opened()
        try:
            connection = pool.getconn(BORROW_WAIT_S)
        except PoolClosed as closed:
            raise _copy_of(pool.failure or closed) from None
        except PoolTimeout:
            raise self._why_none_came(pool) from None
        self._lenders[connection] = pool
        return connection

    def give_back(self, connection: Connection) -> None:
        if not connection.is_reusable:
            connection.close()  # The pool would roll it back, and without a deadline.
        self._lenders.pop(connection).putconn(connection)

    def discard_idle(self) -> None:
        if pool := self._current:
            pool.drain()

    def close(self) -> None:
        with self._lock:
            pool, self._current = self._current, None
        if pool:
            atexit.unregister(self.close)
            pool.close(timeout=0)  # A thread that is still connecting ends by itself.

    def _opened(self) -> _FailFastPool:
        with self._lock:
            if self._current is None:
                # Left to the last collection, a pool would wait for threads that no longer run.
                atexit.register(self.close)
            if self._current is None or self._current.has_given_up:
                self._current = _FailFastPool(self._options)
                self._current.open()
            return self._current

    def _why_none_came(self, pool: _FailFastPool) -> psycopg.Error:
        if pool.failure:
            return _copy_of(pool.failure)
        if not (in_use := len(self._lenders)):
            return psycopg.OperationalError(f"no connection was made within {BORROW_WAIT_S:g} s")
        return psycopg.Error(
            f"this sidecar's {in_use} connection(s) were all busy with its other calls for"
            f" {BORROW_WAIT_S:g} s, so this call was never sent. Send it again, or fewer at once"
        )


def _copy_of(error: psycopg.Error) -> psycopg.Error:
    """An error for one thread to raise, where several are told of the same failure."""
    return type(error)(*error.args)
