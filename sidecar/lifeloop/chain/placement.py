"""Where a record lives: the database, or for a connection-local one this sidecar's memory."""

import hashlib
import re
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache

import msgspec
from msgspec.structs import astuple

from lifeloop.chain.queries import MEMORY_SCHEMA, SCHEMA, SERVER_SCHEMA, Record, Table
from lifeloop.core.context import Context
from lifeloop.storage.sql.databases import Databases
from lifeloop.storage.sql.sqlite import Memory
from lifeloop.storage.sql.transaction import Database
from lifeloop_protocol.chain import Policy, Scope
from lifeloop_protocol.errors import InvalidPolicy, PreviousResponseNotFound, StoreClosed

MAX_CLOSED_REMEMBERED = 10_000
_ID = re.compile(r"resp_[A-Za-z0-9_-]{22,507}").fullmatch


def is_response_id(text: str) -> bool:
    """Whether text has the form of a response id: `resp_` and then unpadded base64."""
    # No base64 text leaves one character over.
    return bool(_ID(text)) and (len(text) - len("resp_")) % 4 != 1


@lru_cache(maxsize=256)
def scope_key(scope: Scope) -> str:
    """The digest that a scope's records are stored under.

    It is empty for a blank scope, which no record has.
    """
    parts = [part or "" for part in astuple(scope)]
    if not "".join(parts).strip():
        return ""
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:32]


class Stores:
    """The two places for records, and the choice between them. A connection has one."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.databases = Databases(context, SCHEMA, SERVER_SCHEMA)
        self.persistent = self.databases.current
        # Made when the first connection-local record comes.
        self.memory: Database | None = None
        # The keys of closed connections' scopes, as a set that keeps its order.
        self._closed: OrderedDict[str, None] = OrderedDict()

    def for_policy(self, policy: Policy) -> Database:
        """The store that a policy asks for. Raises InvalidPolicy for one that cannot be kept."""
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
        """The store to look in for a record: memory if it is there, else the database."""
        if self.memory:
            with self.memory.read() as tx:
                if (record := Table(tx).find(response_id)) and record.scope == key:
                    return self.memory
        return self.persistent

    def checked_key(self, scope: Scope, response_id: str | None = None) -> str:
        """The scope's key. Raises if the scope is closed, or it and the id can name no record."""
        key = scope_key(scope)
        if not key or not (response_id is None or is_response_id(response_id)):
            raise PreviousResponseNotFound
        if key in self._closed:
            raise StoreClosed
        return key

    def close(self, key: str) -> None:
        """Refuse this scope from now on."""
        self._closed[key] = None
        if len(self._closed) > MAX_CLOSED_REMEMBERED:
            self._closed.popitem(last=False)


def require_committed(record: Record | None) -> Record:
    """The record, if it is a stored turn. To a reader, a reservation is not found."""
    if record is None or not record.is_committed:
        raise PreviousResponseNotFound
    return record


def _memory(context: Context) -> Database:
    return Memory(context, MEMORY_SCHEMA)


class Reader:
    """One snapshot of each store, opened when it is first needed."""

    def __init__(self, stores: Stores, stack: ExitStack) -> None:
        self._stores = stores
        self._stack = stack
        self._tables: dict[Database, Table] = {}

    def tables(self) -> Iterator[Table]:
        """Each store's table, memory's first."""
        for database in filter(None, (self._stores.memory, self._stores.persistent)):
            if database not in self._tables:
                self._tables[database] = Table(self._stack.enter_context(database.read()))
            yield self._tables[database]


@contextmanager
def reading(context: Context) -> Iterator[Reader]:
    with ExitStack() as stack:
        yield Reader(context.shared(Stores), stack)
