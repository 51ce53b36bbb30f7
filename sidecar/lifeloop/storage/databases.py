"""A family's databases: the state folder's own, and the one in use. There is no fallback."""

from lifeloop.context import Context
from lifeloop.storage.sql import Database, Schema
from lifeloop.storage.sqlite import Sqlite


class Databases:
    def __init__(self, context: Context, schema: Schema) -> None:
        self.local = Sqlite(context, schema)
        self.current: Database = self.local
        if url := context.settings.database_url:
            from lifeloop.extras import require_extra

            require_extra("postgres")
            from lifeloop.storage.postgres import Postgres

            self.current = Postgres(context, schema, url)

    @property
    def every(self) -> list[Database]:
        return [self.local] if self.current is self.local else [self.local, self.current]
