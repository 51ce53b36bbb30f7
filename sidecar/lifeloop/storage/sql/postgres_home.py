"""Finds a family's home: the one schema, of those on the search path, that holds its tables.

PostgreSQL looks for a table along the whole path, but creates one in the path's first schema, and
the path grows as soon as someone makes a schema named after the role. So each transaction narrows
its path to the home, and a new family joins the others wherever they are.

Release 0.1.0 did neither, and may have left a family's tables in two schemas. Then the home is the
first that holds rows. That choice is recorded, since rows come and go and all replicas must agree.
"""

import re

from msgspec import Struct
from psycopg.sql import Identifier, Literal

from lifeloop.storage.sql.postgres_connection import Connection
from lifeloop.storage.sql.transaction import Schema

# Each schema on the path; and whether we may read its `lifeloop_schema`, or NULL if it has none.
_PATH = """
SELECT name, has_table_privilege(to_regclass(quote_ident(name) || '.lifeloop_schema'), 'SELECT'),
    pg_backend_pid()
FROM unnest(current_schemas(false)) WITH ORDINALITY AS path (name, place) ORDER BY place
"""


class Place(Struct):
    """A schema, and what it holds of one family."""

    name: str
    # Of the family's tables there; 0 if it has none.
    version: int = 0
    is_recorded_home: bool = False
    # Looked at only if the family has tables in several schemas.
    has_rows: bool = False


class Survey(Struct):
    """Where a family's tables are, or are to be made."""

    home: Place
    # The other schemas that have tables of the family.
    others: list[Place]
    # As `SET search_path` takes it.
    search_path: str

    @property
    def is_undecided(self) -> bool:
        return bool(self.others) and not self.home.is_recorded_home


def identifier(name: str) -> str:
    return Identifier(name).as_string()


def literal(text: str) -> str:
    return Literal(text).as_string()


def home_marker(schema: Schema) -> str:
    """The `family` of the row in `lifeloop_schema` that records the choice of a home."""
    return f"home of {schema.family}"


def survey(connection: Connection, schema: Schema) -> Survey:
    """Look along the search path for the family's tables."""
    rows = connection.script(_PATH).fetchall()
    if rows:
        connection.prepare_statements_if_direct(rows[0][2])
    path = [name for name, _, _ in rows]
    stores = [name for name, is_readable, _ in rows if is_readable is not None]
    readable = [name for name, is_readable, _ in rows if is_readable]
    # A later store that we may not read is another role's. The first is never passed over: if we
    # may not read it, it is the home all the same, and using it will name the missing right.
    ours = readable if readable[:1] == stores[:1] else []
    places = [place for name in ours if (place := _look_in(connection, name, schema)).version]
    if len(places) > 1:
        for place in places:
            place.has_rows = _has_rows(connection, place.name, schema)
        places.sort(key=lambda place: (not place.is_recorded_home, not place.has_rows))
    # With no schema to use, "" makes the server refuse to create a table.
    candidates = [*stores, *(name for name in path if name != "pg_catalog"), ""]
    home, *others = places or [Place(candidates[0])]
    # The catalog is searched first, unless the user has given it a later place.
    narrowed = [identifier(name) for name in path if name in (home.name, "pg_catalog")]
    return Survey(home, others, ", ".join(narrowed) or "''")


def _look_in(connection: Connection, name: str, schema: Schema) -> Place:
    query = f"SELECT family, version FROM {identifier(name)}.lifeloop_schema"
    versions = dict(connection.script(query).fetchall())
    return Place(name, versions.get(schema.family, 0), home_marker(schema) in versions)


def _has_rows(connection: Connection, name: str, schema: Schema) -> bool:
    """Whether anything is in the family's main table, which is the first that it creates."""
    table = re.findall(r"CREATE TABLE (\w+)", str(schema.migrations[0]))[0]
    query = f"SELECT EXISTS (SELECT FROM {identifier(name)}.{table})"
    return bool(connection.script(query).fetchone()[0])
