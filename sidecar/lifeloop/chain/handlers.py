"""Reserve, commit, get, delete and close.

A response id is first reserved, so that it can be sent before the model has answered. Committing
turns the reservation into a stored turn, which never changes.
"""

import hashlib
import secrets
from contextlib import suppress
from functools import partial

import msgspec
from msgspec.structs import replace

from lifeloop.chain.items import Item, join_items, merged, read_items, requirements_of
from lifeloop.chain.placement import (
    RECLAIM_PER_RESERVE,
    Stores,
    Tables,
    is_response_id,
    make_room,
    require_committed,
    scope_key,
    write_in_scope,
)
from lifeloop.chain.references import dereferenced
from lifeloop.chain.store import pieces
from lifeloop.chain.store.folding import Folding
from lifeloop.chain.store.queries import Table, scope_lock
from lifeloop.chain.store.records import NEVER, Head, Record
from lifeloop.chain.traces import Traces
from lifeloop.chain.walk import check_chain_depth
from lifeloop.core.clock import milliseconds
from lifeloop.core.context import Context
from lifeloop.storage.sql.transaction import Database
from lifeloop_protocol import chain as wire
from lifeloop_protocol import errors

_RESERVATION_S = 24 * 3600


def reserve(context: Context, request: wire.Reserve) -> wire.Reserved:
    """Make a new response id, and fix the policy of the turn that will be stored under it."""
    stores = context.shared(Stores)
    key = stores.checked_key(request.scope)
    response_id = f"resp_{secrets.token_urlsafe(16)}"

    def save_reservation(table: Table) -> None:
        table.reclaim(RECLAIM_PER_RESERVE)
        record = _reservation(context, table, key, response_id, request.policy)
        make_room(context, table, record, is_new=True)
        table.save(record.row())

    write_in_scope(stores.for_policy(request.policy), key, save_reservation)
    return wire.Reserved(response_id=response_id)


def _reservation(
    context: Context, table: Table, key: str, response_id: str, policy: wire.Policy
) -> Record:
    """An unsaved record that holds an id, with the defaults filled into its policy."""
    ttl_s = context.limits.chain_ttl_s if policy.ttl_s is None else policy.ttl_s
    expires_at = table.now + ttl_s * 1000 if ttl_s else NEVER
    held_until = min(expires_at, table.now + (policy.ttl_s or _RESERVATION_S) * 1000)
    policy = replace(policy, ttl_s=ttl_s, mode=policy.mode or "persistent")
    head = Head(policy=policy, record_expires_at=expires_at)
    return Record(response_id, key, None, depth=0, expires_at=held_until, size=0, head=head)


def commit(context: Context, request: wire.CommitResponse) -> wire.Stored:
    """Store a finished turn under its reserved id. Sending the same turn again is a retry."""
    if request.status in ("in_progress", "queued"):
        raise errors.RecordNotReady
    stores, response_id = context.shared(Stores), request.response_id
    key = stores.checked_key(request.scope, response_id)
    inputs = read_items(request.input_items, "input_items")
    outputs = read_items(request.output_items, "output_items")
    digest = _digest(request, inputs, outputs)
    check_size(context, sum(map(len, (request.response_fields or {}).values())))
    database = _destination(stores, key, request)

    def save_turn(table: Table) -> Record:
        existing = table.live(key, response_id)
        if existing and existing.is_committed:
            if existing.head.sha256 != digest:
                reason = "Another turn is stored under that id"
                raise errors.AlreadyExists(reason, field="response_id")
            return existing
        if existing:
            record = existing
        elif request.policy and database is stores.memory and not table.find(response_id):
            # In memory a turn needs no reservation, if it brings a policy of its own.
            record = _reservation(context, table, key, response_id, request.policy)
        else:
            raise errors.PreviousResponseNotFound
        _check_eligible(request, record)
        # A turn in memory may build on the database, but never the other way round.
        with Tables(table, stores.persistent if record.is_connection_local else None) as tables:
            parent = _link(context, tables, record, request)
            # References are replaced, so that the turn outlives their source.
            own_inputs = dereferenced(inputs, tables, key, parent, partial(check_size, context))
        _fill(record, request, digest, own_inputs + outputs, table.now)
        _save(context, table, record, request, own_inputs, outputs, is_new=existing is None)
        return record

    stored = write_in_scope(database, key, save_turn)
    return wire.Stored(response_id=response_id, chain_depth=stored.depth)


def _destination(stores: Stores, key: str, request: wire.CommitResponse) -> Database:
    """The store that a turn is to be committed to."""
    database = stores.holding(key, request.response_id)
    if database is stores.memory:
        return database
    policy, parent_id = request.policy, request.previous_response_id
    # A reservation's policy replaces the one that the turn brings.
    if policy and policy.mode == "connection_local" and not stores.live(key, request.response_id):
        return stores.for_policy(policy)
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
    allowed = record.head.policy.allow_incomplete or request.incomplete_reason == "steered"
    if request.status == "incomplete" and not allowed:
        raise errors.IncompleteNotEligible
    if request.status in ("failed", "cancelled"):
        raise errors.RecordNotEligible
    if request.policy and request.policy.ttl_s not in (None, record.head.policy.ttl_s):
        reason = "The reservation fixed ttl_s; expires_at_epoch_s can shorten it"
        raise errors.InvalidPolicy(reason, field="ttl_s")


def _link(
    context: Context, tables: Tables, record: Record, request: wire.CommitResponse
) -> Record | None:
    """Give a record its place in a chain that is whole and will take it. Returns its parent."""
    parent, record.depth = None, 1
    if parent_id := request.previous_response_id:
        if not is_response_id(parent_id):
            raise errors.PreviousResponseNotFound
        parent = require_committed(table.live_or_held(record.scope, parent_id) for table in tables)
        record.parent_id, record.depth = parent_id, parent.depth + 1
    check_chain_depth(context, record.depth)
    context.shared(Traces).check(tables, record, request.lineage or wire.Lineage())
    return parent


def check_size(context: Context, size: int) -> None:
    if size > (most := context.limits.chain_max_record_bytes):
        limit = "chain_max_record_bytes"
        raise errors.StorageLimitExceeded(f"It would pass {limit}", limit=limit, max=most)


def _fill(
    record: Record, request: wire.CommitResponse, digest: str, items: list[Item], now: int
) -> None:
    """Replace a reservation's expiry and head with those of the turn that it becomes."""
    record.expires_at = record.head.record_expires_at
    if request.expires_at_epoch_s is not None:
        record.expires_at = min(record.expires_at, milliseconds(request.expires_at_epoch_s))
    expiry_tells_age = record.expires_at != NEVER and request.expires_at_epoch_s is None
    record.head = Head(
        policy=record.head.policy,
        sha256=digest,
        status="incomplete" if request.status == "incomplete" else "completed",
        item_count=len(items),
        lineage=request.lineage or wire.Lineage(),
        requirements=merged([request.requirements or wire.Requirements(), requirements_of(items)]),
        native_requirements=request.native_requirements,
        native_references=request.native_references,
        stored_at=None if expiry_tells_age else now,
    )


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
    folding = Folding(record.scope)
    input_json, output_json = folding.input(inputs), join_items(outputs)
    record.head.folded_bytes = len(join_items(inputs)) - len(input_json)
    if request.response_fields is not None:
        record.head.response_fields = folding.fields(request.response_fields)
    record.size = len(input_json) + len(output_json) + len(msgspec.json.encode(record.head))
    check_size(context, record.whole_size)
    keys = record.head.piece_keys(input_json)
    pieces_bytes = table.take_pieces(record.scope, keys, folding.bodies.__getitem__)
    make_room(context, table, record, is_new=is_new, pieces_bytes=pieces_bytes)
    table.save(record.row(input_json, output_json), is_new=is_new)


def get(context: Context, request: wire.GetResponse) -> wire.ResponseRecord:
    stores = context.shared(Stores)
    key = stores.checked_key(request.scope, request.response_id)
    with stores.holding(key, request.response_id).read() as tx:
        table = Table(tx)
        record = require_committed([table.live(key, request.response_id)])
        [turn], head = table.turn_items(record), record.head
        fields = pieces.fields(tx, key, head.response_fields) if head.response_fields else None
    return wire.ResponseRecord(
        response_id=record.response_id,
        chain_depth=record.depth,
        previous_response_id=record.parent_id,
        status=head.status,
        input_items=turn.inputs,
        output_items=turn.outputs,
        policy=head.policy,
        expires_at_epoch_s=None if record.expires_at == NEVER else record.expires_at / 1000,
        size_bytes=record.whole_size,
        lineage=head.lineage,
        requirements=head.requirements,
        native_requirements=head.native_requirements,
        native_references=head.native_references,
        response_fields=fields,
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
        # Even if it has expired: a child may be keeping its content.
        record = table.find(response_id, "AND scope = ?", key)
        if record and not (only_reserved and record.is_committed):
            table.remove(response_id)
        return bool(record and record.is_committed)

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
            query = "SELECT response_id FROM chain_records WHERE scope = ? ORDER BY depth DESC"
            for response_id in tx.column(query, key):
                Table(tx).remove(response_id)
    if request.scope.connection_id:
        stores.close(key)
    return wire.Forgotten()
