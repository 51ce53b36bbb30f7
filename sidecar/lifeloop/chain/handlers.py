"""Reserve, commit, get, delete and close.

A response id is first reserved, so that it can be sent before the model has answered. Committing
turns the reservation into a stored turn, which never changes.
"""

import base64
import hashlib
import os
from contextlib import ExitStack, suppress
from functools import partial

import msgspec
from msgspec.structs import replace

from lifeloop.chain.folding import Folding, is_folded, items_among, parts_of_input
from lifeloop.chain.items import Item, join_items, merged, read_items, requirements_of, split_items
from lifeloop.chain.placement import (
    RECLAIM_PER_RESERVE,
    Stores,
    is_response_id,
    limit_exceeded,
    make_room,
    require_committed,
    scope_key,
    write_in_scope,
)
from lifeloop.chain.queries import NEVER, Record, RecordDetails, Table, scope_lock
from lifeloop.chain.references import referred_to
from lifeloop.chain.walk import Backend, Traces, backend_of, check_chain_depth
from lifeloop.core.clock import milliseconds
from lifeloop.core.context import Context
from lifeloop.storage.sql.transaction import Database
from lifeloop_protocol import chain as wire
from lifeloop_protocol import errors

RESERVATION_S = 24 * 3600


def reserve(context: Context, request: wire.Reserve) -> wire.Reserved:
    """Make a new response id, and fix the policy of the turn that will be stored under it."""
    stores = context.shared(Stores)
    if not scope_key(request.scope):
        raise errors.PreviousResponseNotFound
    database = stores.for_policy(request.policy)
    key = stores.checked_key(request.scope)
    response_id = "resp_" + base64.urlsafe_b64encode(os.urandom(16)).decode().rstrip("=")

    def save_reservation(table: Table) -> None:
        table.reclaim(RECLAIM_PER_RESERVE)
        record = _reservation(context, table, key, response_id, request.policy)
        make_room(context, table, record, is_new=True)
        table.save(record)

    write_in_scope(database, key, save_reservation)
    return wire.Reserved(response_id=response_id)


def _reservation(
    context: Context, table: Table, key: str, response_id: str, policy: wire.Policy
) -> Record:
    """An unsaved record that holds an id, with the defaults filled into its policy."""
    ttl_s = context.limits.chain_ttl_s if policy.ttl_s is None else policy.ttl_s
    expires_at = table.now + ttl_s * 1000 if ttl_s else NEVER
    held_until = min(expires_at, table.now + (policy.ttl_s or RESERVATION_S) * 1000)
    details = RecordDetails(
        policy=replace(policy, ttl_s=ttl_s, mode=policy.mode or "persistent"),
        record_expires_at=expires_at,
    )
    return Record(
        response_id, key, parent_id=None, depth=0, expires_at=held_until, size=0, details=details
    )


def commit(context: Context, request: wire.CommitResponse) -> wire.Stored:
    """Store a finished turn under its reserved id. Sending the same turn again is a retry."""
    if request.status in ("in_progress", "queued"):
        raise errors.RecordNotReady
    stores = context.shared(Stores)
    key = stores.checked_key(request.scope, request.response_id)
    inputs = read_items(request.input_items, "input_items")
    outputs = read_items(request.output_items, "output_items")
    digest = _digest(request, inputs, outputs)
    _check_size(context, sum(map(len, (request.response_fields or {}).values())))
    database = _destination(stores, key, request)

    def save_turn(table: Table) -> wire.Stored:
        existing = table.live(key, request.response_id)
        if existing and existing.is_committed:
            if existing.details.sha256 != digest:
                raise errors.AlreadyExists(
                    "Another turn is stored under that id", field="response_id"
                )
            return wire.Stored(response_id=existing.response_id, chain_depth=existing.depth)
        if existing:
            record = existing
        elif request.policy and database is stores.memory and not table.find(request.response_id):
            # In memory a turn needs no reservation, if it brings a policy of its own.
            record = _reservation(context, table, key, request.response_id, request.policy)
        else:
            raise errors.PreviousResponseNotFound
        _check_eligible(request, record)
        if request.policy and request.policy.ttl_s not in (None, record.details.policy.ttl_s):
            reason = "The reservation fixed ttl_s; expires_at_epoch_s can shorten it"
            raise errors.InvalidPolicy(reason, field="ttl_s")
        with ExitStack() as stack:
            tables = [table]
            # A turn in memory may build on the database, but never the other way round.
            if record.is_connection_local:
                tables.append(Table(stack.enter_context(stores.persistent.read())))
            _link(context, tables, record, request.previous_response_id)
            _check_lineage(request.lineage, _trace_chain(context, tables, record))
            own_inputs = _dereferenced(context, tables, record, inputs)
        _fill(record, request, digest, own_inputs + outputs)
        _save(context, table, record, request, own_inputs, outputs, is_new=existing is None)
        return wire.Stored(response_id=record.response_id, chain_depth=record.depth)

    return write_in_scope(database, key, save_turn)


def _save(
    context: Context,
    table: Table,
    record: Record,
    request: wire.CommitResponse,
    inputs: list[Item],
    outputs: list[Item],
    *,
    is_new: bool,
) -> None:
    """Store a turn, and share with its scope what the client may have sent before."""
    details = record.details
    folding = Folding(record.scope)
    input_json = folding.input(inputs)
    output_json = join_items(outputs)
    if is_folded(input_json):
        details.folded_bytes = len(join_items(inputs)) - len(input_json)
        inputs = [Item(bytes(raw)) for raw in items_among(parts_of_input(input_json))]
    if request.response_fields is not None:
        details.response_fields = folding.fields(request.response_fields)
    if record.expires_at == NEVER or request.expires_at_epoch_s is not None:
        details.stored_at = table.now
    record.size = len(input_json) + len(output_json) + len(msgspec.json.encode(details))
    _check_size(context, record.whole_size)
    pieces_bytes = 0
    if folding.bodies:
        pieces_bytes = table.take_pieces(record, input_json, folding.bodies.__getitem__)
    make_room(context, table, record, is_new=is_new, pieces_bytes=pieces_bytes)
    table.save(record, input_json, output_json, inputs + outputs, was_reserved=not is_new)


def _destination(stores: Stores, key: str, request: wire.CommitResponse) -> Database:
    """The store that a turn is to be committed to."""
    database = stores.holding(key, request.response_id)
    if database is stores.memory:
        return database
    if request.policy and request.policy.mode == "connection_local":
        with database.read() as tx:
            # A reservation's policy replaces the one that the turn brings.
            if Table(tx).live(key, request.response_id) is None:
                return stores.for_policy(request.policy)
    parent_id = request.previous_response_id
    if parent_id and stores.holding(key, parent_id) is not database:
        reason = "A persistent turn cannot follow a connection_local one"
        raise errors.InvalidPolicy(reason, field="mode")
    return database


def _digest(request: wire.CommitResponse, inputs: list[Item], outputs: list[Item]) -> str:
    """A turn's fingerprint, which tells a retry from another turn under the same id."""
    rest = replace(request, scope=wire.Scope(), policy=None, input_items=[], output_items=[])
    digest = hashlib.sha256(msgspec.json.encode(rest, order="sorted"))
    digest.update(join_items(inputs))
    digest.update(join_items(outputs))
    return digest.hexdigest()


def _check_eligible(request: wire.CommitResponse, record: Record) -> None:
    """Raise unless the record's policy lets such a turn be stored."""
    if request.native_references and not record.is_connection_local:
        raise errors.NativeReferencesUnprotected
    allowed = record.details.policy.allow_incomplete or request.incomplete_reason == "steered"
    if request.status == "incomplete" and not allowed:
        raise errors.IncompleteNotEligible
    if request.status in ("failed", "cancelled"):
        raise errors.RecordNotEligible


def _link(context: Context, tables: list[Table], record: Record, parent_id: str | None) -> None:
    """Give a record its parent and its depth."""
    record.depth = 1
    if parent_id:
        if not is_response_id(parent_id):
            raise errors.PreviousResponseNotFound
        parents = (table.live_or_held(record.scope, parent_id) for table in tables)
        record.parent_id = parent_id
        record.depth = require_committed(next(filter(None, parents), None)).depth + 1
    check_chain_depth(context, record.depth)


def _trace_chain(context: Context, tables: list[Table], record: Record) -> set[Backend]:
    """What the turns before a record are bound to. Raises if one of them is missing."""
    traces = context.shared(Traces)
    traces.forget(record.scope, record.response_id)
    backends: set[Backend] = set()
    missing = record.parent_id
    for table in tables:
        if missing:
            missing, bound_to = traces.trace(table, record.scope, missing, record.depth)
            backends |= bound_to
    if missing:
        raise errors.PreviousResponseNotFound
    return backends


def _ancestor_ids(tables: list[Table], record: Record, most: int) -> list[str]:
    """The ids of up to `most` turns before a record, newest first."""
    ids = []
    parent_id = record.parent_id
    for table in tables:
        for ancestor in table.ancestry(record.scope, parent_id or "", min(most, record.depth)):
            ids.append(ancestor.response_id)
            parent_id = ancestor.parent_id
    return ids[:most]


def _check_lineage(lineage: wire.Lineage | None, chain_backends: set[Backend]) -> None:
    """Refuse a turn that is bound to another backend than its chain: no walk would accept it."""
    if lineage and lineage.provider_bound and chain_backends - {backend_of(lineage)}:
        raise errors.LineageMismatch


def _check_size(context: Context, size: int) -> None:
    if size > context.limits.chain_max_record_bytes:
        raise limit_exceeded("chain_max_record_bytes", context.limits.chain_max_record_bytes)


def _dereferenced(
    context: Context, tables: list[Table], record: Record, items: list[Item]
) -> list[Item]:
    """The items with each reference replaced by its item, so that the turn outlives the source.

    A reference that leads nowhere is kept as it came.
    """
    chain_ids = partial(_ancestor_ids, tables, record)
    check_size = partial(_check_size, context)
    targets = referred_to(items, tables, record.scope, chain_ids, check_size)
    if not targets:
        return items
    resolved = [targets.get(item.id, item) if item.is_reference else item for item in items]
    check_size(sum(len(item.encoded) for item in resolved))  # Before any of it is copied.
    return resolved


def _fill(record: Record, request: wire.CommitResponse, digest: str, items: list[Item]) -> None:
    """Replace a reservation's expiry and details with those of the turn that it becomes."""
    record.expires_at = record.details.record_expires_at
    if request.expires_at_epoch_s is not None:
        record.expires_at = min(record.expires_at, milliseconds(request.expires_at_epoch_s))
    record.details = RecordDetails(
        policy=record.details.policy,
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
    key = stores.checked_key(request.scope, request.response_id)
    with stores.holding(key, request.response_id).read() as tx:
        table = Table(tx)
        record = require_committed(table.live(key, request.response_id))
        [turn] = table.turn_items(record.response_id)
        inputs = split_items(turn.input_items)
        outputs = split_items(turn.output_items)
        response_fields = table.response_fields(record)
    return wire.ResponseRecord(
        response_id=record.response_id,
        chain_depth=record.depth,
        previous_response_id=record.parent_id,
        status=record.details.status,
        input_items=inputs,
        output_items=outputs,
        policy=record.details.policy,
        expires_at_epoch_s=None if record.expires_at == NEVER else record.expires_at / 1000,
        size_bytes=record.whole_size,
        lineage=record.details.lineage,
        requirements=record.details.requirements,
        native_requirements=record.details.native_requirements,
        native_references=record.details.native_references,
        response_fields=response_fields,
    )


def delete(context: Context, request: wire.DeleteResponse) -> wire.Forgotten:
    """Delete a turn or a reservation. Deleting one that is absent succeeds."""
    with suppress(errors.PreviousResponseNotFound):
        remove(context, request.scope, request.response_id, only_reserved=False)
    return wire.Forgotten()


def remove(context: Context, scope: wire.Scope, response_id: str, *, only_reserved: bool) -> bool:
    """Delete a record, and say whether a turn is, or was, stored under its id.

    With `only_reserved`, a stored turn is kept.
    """
    stores = context.shared(Stores)
    key = stores.checked_key(scope, response_id)
    database = stores.holding(key, response_id)

    def remove_record(table: Table) -> bool:
        record = table.find(response_id)  # Even if expired: a child may be keeping its content.
        if record is None or record.scope != key:
            return False
        if not (only_reserved and record.is_committed):
            table.remove(response_id)
        return record.is_committed

    was_stored = write_in_scope(database, key, remove_record)
    if was_stored and not only_reserved:
        database.erase_deleted()
    return was_stored


def close(context: Context, request: wire.CloseConnection) -> wire.Forgotten:
    """Forget a scope's records in memory. If the scope is a connection's, refuse it from now on."""
    stores = context.shared(Stores)
    key = scope_key(request.scope)
    if stores.memory:
        with stores.memory.write(scope_lock(key)) as tx:
            table = Table(tx)
            for response_id in table.ids_in_memory(key):
                table.remove(response_id)
    if request.scope.connection_id:
        stores.close(key)
    return wire.Forgotten()
