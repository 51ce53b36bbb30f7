"""Where a record lives: the database, or for a connection-local one this sidecar's memory."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache

import msgspec
from msgspec.structs import astuple

from lifeloop.chain.queries import SCHEMA, Record, Table
from lifeloop.core.context import Context
from lifeloop.storage.sql.databases import Databases
from lifeloop.storage.sql.sqlite import Memory
from lifeloop.storage.sql.transaction import Database
from lifeloop_protocol.chain import Policy, Scope
from lifeloop_protocol.errors import InvalidPolicy, PreviousResponseNotFound, StoreClosed

MAX_CLOSED_REMEMBERED = 10_000
_ID = re.compile(r"resp_[A-Za-z0-9_-]{22,507}").fullmatch


def is_response_id(text: str) -> bool:
    # No base64 text leaves one character over.
    return bool(_ID(text)) and (len(text) - len("resp_")) % 4 != 1


@lru_cache(maxsize=256)
def scope_key(scope: Scope) -> str:
    """Empty for a blank scope, which no record has."""
    parts = [part or "" for part in astuple(scope)]
    return (
        hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:32]
        if "".join(parts).strip()
        else ""
    )


class Stores:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.databases = Databases(context, SCHEMA)
        self.persistent = self.databases.current
        self.memory: Database | None = None
        self._closed: dict[str, None] = {}

    def for_policy(self, policy: Policy) -> Database:
        if policy.mode not in (None, "", "persistent", "connection_local"):
            raise InvalidPolicy("mode must be persistent or connection_local", field="mode")
        for field in ("ttl_s", "max_record_bytes"):
            if (getattr(policy, field) or 0) < 0:
                raise InvalidPolicy(f"{field} must not be negative", field=field)
        if policy.mode != "connection_local":
            return self.persistent
        if not self._context.long_lived:
            raise InvalidPolicy(
                "A connection_local record lives in the memory of `lifeloop serve`,"
                " and would end with this one-shot command",
                field="mode",
            )
        self.memory = self._context.shared(_memory)
        return self.memory

    def holding(self, key: str, response_id: str) -> Database:
        if self.memory:
            with self.memory.read() as tx:
                if (record := Table(tx).find(response_id)) and record.scope == key:
                    return self.memory
        return self.persistent

    def checked(self, scope: Scope, response_id: str | None = None) -> str:
        """The scope's key, if it and the id could name a record."""
        key = scope_key(scope)
        if not key or not (response_id is None or is_response_id(response_id)):
            raise PreviousResponseNotFound
        if key in self._closed:
            raise StoreClosed
        return key

    def close(self, key: str) -> None:
        self._closed[key] = None
        for oldest in list(self._closed)[:-MAX_CLOSED_REMEMBERED]:
            self._closed.pop(oldest, None)


def require_stored(record: Record | None) -> Record:
    if record is None or not record.depth:
        raise PreviousResponseNotFound
    return record


def _memory(context: Context) -> Database:
    return Memory(context, SCHEMA)


class Reader:
    """One snapshot of each store, opened when it is first needed."""

    def __init__(self, stores: Stores, stack: ExitStack) -> None:
        self._stores, self._stack = stores, stack
        self._tables: dict[Database, Table] = {}

    def tables(self) -> Iterator[Table]:
        for database in filter(None, (self._stores.memory, self._stores.persistent)):
            if database not in self._tables:
                self._tables[database] = Table(self._stack.enter_context(database.read()))
            yield self._tables[database]


@contextmanager
def reading(context: Context) -> Iterator[Reader]:
    with ExitStack() as stack:
        yield Reader(context.shared(Stores), stack)
