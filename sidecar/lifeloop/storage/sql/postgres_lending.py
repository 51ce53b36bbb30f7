"""Chooses what lends a context its connections: a pool for a sidecar, and else just one."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from lifeloop.core.context import Context
from lifeloop.storage.sql.postgres_connection import Connection
from lifeloop_protocol.errors import InvalidParams

if TYPE_CHECKING:
    from lifeloop.storage.sql.postgres_pool import Pool

CONNECT_WAIT_S = 3
# Connection options that the URL may override.
_DEFAULTS = {"connect_timeout": CONNECT_WAIT_S, "fallback_application_name": "lifeloop"}


class OneConnection:
    """In place of a pool, for a process that makes one call at a time. It starts no thread."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self._idle: list[Connection] = []

    def borrow(self) -> Connection:
        with suppress(IndexError):
            return self._idle.pop()
        return Connection.connect(**self._options)

    def give_back(self, connection: Connection) -> None:
        if connection.is_reusable and not self._idle:
            self._idle.append(connection)
        else:
            connection.close()

    def close(self) -> None:
        with suppress(IndexError):
            self._idle.pop().close()

    discard_idle = close


def open_connections(context: Context) -> "Pool | OneConnection":
    """What lends connections to every family of a context."""
    try:
        given = conninfo_to_dict(context.settings.database_url or "")
    except (psycopg.Error, ValueError):  # Its message would quote the URL.
        raise InvalidParams(
            "database_url is not one that libpq can read", field="database_url"
        ) from None
    options = _DEFAULTS | given | {"client_encoding": "UTF8"}
    connections: Pool | OneConnection
    if context.long_lived:
        from lifeloop.storage.sql import postgres_pool

        connections = postgres_pool.Pool(options)
    else:
        connections = OneConnection(options)
    context.closers.append(connections.close)
    return connections
