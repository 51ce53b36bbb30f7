"""What a person can do about an error from PostgreSQL. Few of them are damage."""

import psycopg
from psycopg import errors

from lifeloop.storage.sql.postgres_connection import NoReply

_TRY_AGAIN = "Nothing is damaged: try again."
_BY_TYPE: dict[type[Exception], str] = {
    NoReply: "The server is frozen or out of reach, or its pooler has no connection to spare.",
    errors.InsufficientPrivilege: (
        "Nothing is damaged: the role lacks a right. As the owner of the schema and its tables, run"
        " `GRANT USAGE, CREATE ON SCHEMA {schema} TO {role};"
        " GRANT ALL ON ALL TABLES IN SCHEMA {schema} TO {role}`."
        " Only the tables' owner can migrate them."
    ),
    errors.InvalidSchemaName: (
        "The search path names no schema that the role may use. Create the one that it names, or as"
        " the database's owner run `CREATE SCHEMA AUTHORIZATION {role}`."
    ),
    errors.ReadOnlySqlTransaction: (
        "Nothing is damaged: the server is read-only. Name the primary in the URL, or turn"
        " default_transaction_read_only off."
    ),
    errors.DiskFull: "Make room on the server's disk.",
    errors.LockNotAvailable: f"Another write held the lock for too long. {_TRY_AGAIN}",
    errors.QueryCanceled: f"The server was too slow, or the statement was stopped. {_TRY_AGAIN}",
    errors.DataCorrupted: "The server's files are damaged: restore its backup.",
    errors.IndexCorrupted: "Rebuild the index, with `REINDEX SCHEMA {schema}`.",
    errors.UndefinedTable: "One of Lifeloop's tables is gone: restore the server's backup.",
}
# An error in connecting has no code, only words.
_BY_WORDS = {
    "authentication failed": "Correct the role or its password, in the URL or in ~/.pgpass.",
    "no password supplied": "Give the password, in the URL or in ~/.pgpass.",
    "pg_hba.conf": "Let this machine in, in the server's pg_hba.conf, or correct sslmode.",
    "permission denied for database": "As its owner, grant the role CONNECT on the database.",
    "does not exist": (
        "Correct the URL, or create what it names: `createuser --pwprompt ROLE`, and"
        " `createdb --owner ROLE --encoding UTF8 DATABASE`."
    ),
    "unsupported startup parameter": (
        "A pooler passes no `options` on. Take them out of the URL, and set them with"
        " `ALTER ROLE {role} SET`."
    ),
    "too many": "Allow more connections on the server, or put PgBouncer before it.",
    "no more connections": "Raise the pooler's max_client_conn.",
}
_OUT_OF_REACH = "Nothing is damaged: start the server, or correct its address in the URL."


def cure_for(error: Exception, *, role: str, schema: str) -> str:
    """The next step, or "" if none is known. The names must be quoted as for SQL."""
    cure = _BY_TYPE.get(type(error), "")
    if not cure and isinstance(error, psycopg.OperationalError):
        matches = (cure for words, cure in _BY_WORDS.items() if words in str(error))
        cure = next(matches, "" if error.sqlstate else _OUT_OF_REACH)
    return cure.format(role=role, schema=schema)
