"""Reserve, commit, get and delete. Absent becomes reserved, and reserved becomes stored."""

import base64
import hashlib
import os
from contextlib import ExitStack, suppress

import msgspec
from msgspec.structs import replace

from lifeloop.chain.items import Item, join_items, merged, read_items, requirements_of, split_items
from lifeloop.chain.placement import Stores, is_response_id, require_stored, scope_key
from lifeloop.chain.queries import LOCK, NEVER, Head, Record, Table, referred_to
from lifeloop.core.clock import milliseconds
from lifeloop.core.context import Context
from lifeloop.storage.sql.transaction import Database
from lifeloop_protocol import chain as wire
from lifeloop_protocol import errors
from lifeloop_protocol.limits import MIB

RESERVATION_S = 24 * 3600
# More than the one record that a turn adds, so that expired ones cannot pile up.
RECLAIM_PER_RESERVE = 8
RECLAIM_WHEN_FULL = 2000
MEMORY_MAX_RECORDS = 10_000
MEMORY_MAX_BYTES = 256 * MIB


def reserve(context: Context, request: wire.Reserve) -> wire.Reserved:
    stores = context.shared(Stores)
    if not scope_key(request.scope):
        raise errors.PreviousResponseNotFound
    database = stores.for_policy(request.policy)
    key = stores.checked(request.scope)
    response_id = "resp_" + base64.urlsafe_b64encode(os.urandom(16)).decode().rstrip("=")
    with database.write(LOCK) as tx:
        table = Table(tx)
        table.reclaim(RECLAIM_PER_RESERVE)
        record = _reservation(context, table, key, response_id, request.policy)
        _make_room(context, table, record, 1)
        table.save(record)
    return wire.Reserved(response_id=response_id)


def _reservation(
    context: Context, table: Table, key: str, response_id: str, policy: wire.Policy
) -> Record:
    ttl_s = context.limits.chain_ttl_s if policy.ttl_s is None else policy.ttl_s
    expires_at = table.now + ttl_s * 1000 if ttl_s else NEVER
    held_until = min(expires_at, table.now + (policy.ttl_s or RESERVATION_S) * 1000)
    head = Head(
        policy=replace(policy, ttl_s=ttl_s, mode=policy.mode or "persistent"),
        record_expires_at=expires_at,
    )
    return Record(response_id, key, None, 0, held_until, 0, head)


def _is_local(record: Record) -> bool:
    return record.head.policy.mode == "connection_local"


def _make_room(context: Context, table: Table, record: Record, new_records: int) -> None:
    most_records, most_bytes = context.limits.chain_max_records, context.limits.chain_max_bytes
    if _is_local(record):
        most_records, most_bytes = (
            min(most_records, MEMORY_MAX_RECORDS),
            min(most_bytes, MEMORY_MAX_BYTES),
        )

    def shortage() -> errors.StorageLimitExceeded | None:
        records, size = table.usage()
        if new_records and records + new_records > most_records:
            return _full("chain_max_records", most_records)
        return (
            _full("chain_max_bytes", most_bytes)
            if record.size and size + record.size > most_bytes
            else None
        )

    if not shortage():
        return
    for _ in range(RECLAIM_WHEN_FULL // RECLAIM_PER_RESERVE):
        if not (shortage() and table.reclaim(RECLAIM_PER_RESERVE)):
            break
    # Memory is a cache: a connection gives up its own oldest turns, and never another's.
    for oldest, depth in table.ids_in_memory(record.scope) if _is_local(record) else ():
        if not shortage():
            return
        if depth:
            table.remove(oldest)
    if refusal := shortage():
        raise refusal


def _full(limit: str, most: int) -> errors.StorageLimitExceeded:
    return errors.StorageLimitExceeded(f"It would pass {limit}", limit=limit, max=most)


def commit(context: Context, request: wire.CommitResponse) -> wire.Stored:
    if request.status in ("in_progress", "queued"):
        raise errors.RecordNotReady
    stores = context.shared(Stores)
    key = stores.checked(request.scope, request.response_id)
    inputs = read_items(request.input_items, "input_items")
    outputs = read_items(request.output_items, "output_items")
    digest = _digest(request, inputs, outputs)
    database = _destination(stores, key, request)
    with database.write(LOCK) as tx, ExitStack() as stack:
        table = Table(tx)
        reserved = table.live(key, request.response_id)
        if reserved and reserved.depth:
            if reserved.head.sha256 != digest:
                raise errors.AlreadyExists(
                    "Another turn is stored under that id", field="response_id"
                )
            return wire.Stored(response_id=reserved.response_id, chain_depth=reserved.depth)
        if reserved:
            record = reserved
        elif request.policy and database is stores.memory and not table.find(request.response_id):
            record = _reservation(context, table, key, request.response_id, request.policy)
        else:
            raise errors.PreviousResponseNotFound
        _check_eligible(request, record)
        if request.policy and request.policy.ttl_s not in (None, record.head.policy.ttl_s):
            reason = "The reservation fixed ttl_s; expires_at_epoch_s can shorten it"
            raise errors.InvalidPolicy(reason, field="ttl_s")
        tables = [table]
        if _is_local(record):  # It may build on the database, but never the other way round.
            tables.append(Table(stack.enter_context(stores.persistent.read())))
        _link(context, tables, record, request.previous_response_id)
        if any(item.is_reference for item in inputs):
            inputs = _dereferenced(context, tables, record, inputs)
        contents = join_items(inputs), join_items(outputs)
        _fill(record, request, digest, inputs + outputs)
        record.size = sum(map(len, contents)) + len(msgspec.json.encode(record.head))
        _check_size(context, record.size)
        _make_room(context, table, record, 0 if reserved else 1)
        table.save(record, *contents, inputs + outputs, was_reserved=bool(reserved))
    return wire.Stored(response_id=record.response_id, chain_depth=record.depth)


def _destination(stores: Stores, key: str, request: wire.CommitResponse) -> Database:
    database, parent_id = stores.holding(key, request.response_id), request.previous_response_id
    if database is stores.memory:
        return database
    if request.policy and request.policy.mode == "connection_local":
        with database.read() as tx:
            # A reservation's policy replaces the one that the turn brings.
            if Table(tx).live(key, request.response_id) is None:
                return stores.for_policy(request.policy)
    if parent_id and stores.holding(key, parent_id) is not database:
        reason = "A persistent turn cannot follow a connection_local one"
        raise errors.InvalidPolicy(reason, field="mode")
    return database


def _digest(request: wire.CommitResponse, inputs: list[Item], outputs: list[Item]) -> str:
    rest = replace(request, scope=wire.Scope(), policy=None, input_items=[], output_items=[])
    digest = hashlib.sha256(msgspec.json.encode(rest, order="sorted"))
    digest.update(join_items(inputs))
    digest.update(join_items(outputs))
    return digest.hexdigest()


def _check_eligible(request: wire.CommitResponse, record: Record) -> None:
    if request.native_references and not _is_local(record):
        raise errors.NativeReferencesUnprotected
    allowed = record.head.policy.allow_incomplete or request.incomplete_reason == "steered"
    if request.status == "incomplete" and not allowed:
        raise errors.IncompleteNotEligible
    if request.status in ("failed", "cancelled"):
        raise errors.RecordNotEligible


def _link(context: Context, tables: list[Table], record: Record, parent_id: str | None) -> None:
    record.depth = 1
    if parent_id:
        if not is_response_id(parent_id):
            raise errors.PreviousResponseNotFound
        parent = next(filter(None, (each.live(record.scope, parent_id) for each in tables)), None)
        record.parent_id, record.depth = parent_id, require_stored(parent).depth + 1
    check_depth(context, record.depth)


def check_depth(context: Context, depth: int) -> None:
    if depth > (most := context.limits.chain_max_depth):
        raise errors.ChainDepthExceeded(f"Turn {depth} is too deep to store", max=most)


def _check_size(context: Context, size: int) -> None:
    if size > context.limits.chain_max_record_bytes:
        raise _full("chain_max_record_bytes", context.limits.chain_max_record_bytes)


def _dereferenced(
    context: Context, tables: list[Table], record: Record, items: list[Item]
) -> list[Item]:
    """So that the turn outlives what it refers to. One that leads nowhere is kept as it came."""
    in_chain, parent_id = set(), record.parent_id
    for table in tables:
        for ancestor in table.ancestry(record.scope, parent_id or "", record.depth):
            in_chain.add(ancestor.response_id)
            parent_id = ancestor.parent_id
    resolved, size = [], 0
    for item in items:
        target = referred_to(item, tables, record.scope, in_chain) if item.is_reference else None
        resolved.append(target or item)
        _check_size(context, size := size + len(resolved[-1].encoded))
    return resolved


def _fill(record: Record, request: wire.CommitResponse, digest: str, items: list[Item]) -> None:
    record.expires_at = record.head.record_expires_at
    if request.expires_at_epoch_s is not None:
        record.expires_at = min(record.expires_at, milliseconds(request.expires_at_epoch_s))
    record.head = Head(
        policy=record.head.policy,
        sha256=digest,
        status="incomplete" if request.status == "incomplete" else "completed",
        item_count=len(items),
        lineage=request.lineage or wire.Lineage(),
        requirements=merged([request.requirements or wire.Requirements(), requirements_of(items)]),
        native_requirements=request.native_requirements,
        native_references=request.native_references,
    )


def get(context: Context, request: wire.GetResponse) -> wire.ResponseRecord:
    stores = context.shared(Stores)
    key = stores.checked(request.scope, request.response_id)
    with stores.holding(key, request.response_id).read() as tx:
        table = Table(tx)
        record = require_stored(table.live(key, request.response_id))
        inputs, outputs = map(split_items, table.contents(record.response_id)[0])
    return wire.ResponseRecord(
        response_id=record.response_id,
        chain_depth=record.depth,
        previous_response_id=record.parent_id,
        status=record.head.status,
        input_items=inputs,
        output_items=outputs,
        policy=record.head.policy,
        expires_at_epoch_s=None if record.expires_at == NEVER else record.expires_at / 1000,
        size_bytes=record.size,
        lineage=record.head.lineage,
        requirements=record.head.requirements,
        native_requirements=record.head.native_requirements,
        native_references=record.head.native_references,
    )


def delete(context: Context, request: wire.DeleteResponse) -> wire.Forgotten:
    with suppress(errors.PreviousResponseNotFound):
        remove(context, request.scope, request.response_id, only_reserved=False)
    return wire.Forgotten()


def remove(context: Context, scope: wire.Scope, response_id: str, *, only_reserved: bool) -> bool:
    """True if a turn is, or was, stored under the id."""
    stores = context.shared(Stores)
    key = stores.checked(scope, response_id)
    database = stores.holding(key, response_id)
    with database.write(LOCK) as tx:
        table = Table(tx)
        record = table.find(response_id)  # Even if expired: a child may be keeping its content.
        if record is None or record.scope != key:
            return False
        if not (only_reserved and record.depth):
            table.remove(response_id)
    if record.depth and not only_reserved:
        database.erase_deleted()
    return bool(record.depth)


def close(context: Context, request: wire.CloseConnection) -> wire.Forgotten:
    stores, key = context.shared(Stores), scope_key(request.scope)
    if stores.memory:
        with stores.memory.write(LOCK) as tx:
            table = Table(tx)
            for response_id, _ in table.ids_in_memory(key):
                table.remove(response_id)
    if request.scope.connection_id:
        stores.close(key)
    return wire.Forgotten()
