"""A family's databases: the state folder's own, and the one in use. There is no fallback."""

from lifeloop.core.context import Context
from lifeloop.storage.sql.sqlite import Sqlite
from lifeloop.storage.sql.transaction import Database, Schema


class Databases:
    def __init__(self, context: Context, schema: Schema) -> None:
        self.local = Sqlite(context, schema)
        self.current: Database = self.local
        if url := context.settings.database_url:
            from lifeloop.core.extras import require_extra

            require_extra("postgres")
            from lifeloop.storage.sql.postgres import Postgres

            self.current = Postgres(context, schema, url)

    @property
    def every(self) -> list[Database]:
        return [self.local] if self.current is self.local else [self.local, self.current]
