"""Chooses a family's database from the settings."""

from lifeloop.core.context import Context
from lifeloop.core.failures import require_extra
from lifeloop.storage.sql.sqlite import Sqlite
from lifeloop.storage.sql.transaction import Database, Schema


class Databases:
    """A family's `local` database, in the state folder, and the `current` one that is in use.

    They are the same unless a database URL is set. If that server is down, calls fail: they never
    fall back to the local one.
    """

    def __init__(
        self, context: Context, schema: Schema, server_schema: Schema | None = None
    ) -> None:
        """`server_schema` is for a family whose tables differ on PostgreSQL."""
        self.local = Sqlite(context, schema)
        self.current: Database = self.local
        if url := context.settings.database_url:
            require_extra("postgres")
            # psycopg is optional, and slow to import.
            from lifeloop.storage.sql.postgres import Postgres

            self.current = Postgres(context, server_schema or schema, url)

    @property
    def every(self) -> list[Database]:
        """Each database that may hold the family's rows, the local one first."""
        return [self.local] if self.current is self.local else [self.local, self.current]
