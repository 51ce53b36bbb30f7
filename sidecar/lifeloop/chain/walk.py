"""Materialize and resolve: both walk back along a chain to rebuild its conversation.

Every bound is checked on the records, which are small, before any of their items are read.
"""

from contextlib import suppress
from itertools import filterfalse
from typing import Any

import msgspec
from msgspec import Raw

from lifeloop.chain.items import (
    Item,
    compact,
    is_compaction_trigger,
    merged,
    read_items,
    requirements_of,
)
from lifeloop.chain.placement import Stores, Tables, require_committed, scope_key, write_in_scope
from lifeloop.chain.references import dereferenced
from lifeloop.chain.store.queries import Table, TurnItems
from lifeloop.chain.store.records import Record
from lifeloop.chain.traces import bound_to
from lifeloop.core.context import Context
from lifeloop_protocol import chain as wire
from lifeloop_protocol import errors
from lifeloop_protocol.errors import InvalidParams, PreviousResponseNotFound
from lifeloop_protocol.method import invalid_params

# How long a turn that was begun has to be committed, should its parent expire meanwhile.
_HOLD_S = 3600


class _Conversation:
    """The chain that ends in a response, if one is given, and new input, within some bounds."""

    def __init__(
        self,
        context: Context,
        request: wire.Materialize | wire.Resolve,
        response_id: str | None,
        new_input: list[Item],
    ) -> None:
        self._stores = stores = context.shared(Stores)
        self._bounds = request.bounds
        self._item_count = self._bytes = 0
        # The newest lineage that is bound to a provider. Every other such must agree with it.
        self._pinned: wire.Lineage | None = None
        # Newest first, by store: a connection-local chain may go on into the database.
        self._stretches: list[tuple[Table, list[Record]]] = []
        # New input that is too large by itself is refused before anything is looked up.
        self._check_items(len(new_input))
        self._check_bytes(sum(len(item.encoded) for item in new_input))
        with Tables(stores.memory, stores.persistent) as tables:
            newest = None
            if response_id is not None:
                newest = self._follow(tables, request.scope, response_id)
            key = scope_key(request.scope)
            self.new_input = dereferenced(new_input, tables, key, newest, self._check_bytes)
            for index, item in enumerate(self.new_input):
                if item.is_reference:
                    reason = f"New item {index} refers to no item in this scope"
                    raise errors.NotFound(reason, field="new_input")
                self._item_count += 1
                self._bytes += len(item.encoded)
                self._check_items(self._item_count)
                self._check_bytes(self._bytes)
            # Oldest first.
            self.turns: list[TurnItems] = []
            for table, records in reversed(self._stretches):
                self.turns += table.turn_items(records[0], len(records))

    def _check_items(self, count: int) -> None:
        if count > (most := max(self._bounds.max_items, 0) or wire.DEFAULT_MAX_ITEMS):
            raise errors.MaterializedItemsExceeded(max=most)

    def _check_bytes(self, size: int) -> None:
        if size > (most := max(self._bounds.max_bytes, 0) or wire.DEFAULT_MAX_BYTES):
            raise errors.MaterializedSizeExceeded(max=most)

    def _follow(self, tables: Tables, scope: wire.Scope, response_id: str) -> Record:
        """Gather the records from this one back to the first. Only this one must be live."""
        try:
            key = self._stores.checked_key(scope, response_id)
        except errors.StoreClosed:
            raise PreviousResponseNotFound from None
        newest = require_committed(table.live(key, response_id) for table in tables)
        most = min(newest.depth, max(self._bounds.max_chain_depth, 0) or newest.depth)
        seen = set()
        for table, records in tables.ancestry(newest, most):
            self._stretches.append((table, records))
            for record in records:
                self._take(require_committed([record]))
                seen.add(record.response_id)
                if record.parent_id is None:
                    return newest
                if record.parent_id in seen:
                    raise errors.CycleDetected
                if len(seen) == most:
                    raise errors.ChainDepthExceeded(f"The chain is deeper than {most}", max=most)
        raise PreviousResponseNotFound

    def _take(self, record: Record) -> None:
        """Count the next older record, if it fits the bounds and the chain's lineage."""
        self._bytes += record.whole_size
        self._item_count += record.head.item_count
        self._check_bytes(self._bytes)
        self._check_items(self._item_count)
        if (lineage := record.head.lineage).provider_bound:
            self._pinned = self._pinned or lineage
            if bound_to(lineage) != bound_to(self._pinned):
                raise errors.LineageMismatch

    def items(self) -> list[Raw]:
        """Each turn's input and then its output, and last the new input.

        A compaction trigger is valid only as the last item, so what follows a stored one spends it.
        """
        items: list[Raw] = []
        for turn in self.turns:
            is_last = turn is self.turns[-1] and not turn.outputs and not self.new_input
            items += turn.inputs if is_last else filterfalse(is_compaction_trigger, turn.inputs)
            items += turn.outputs
        return items + [Raw(item.encoded) for item in self.new_input]

    def summary(self) -> dict[str, Any]:
        """The fields that the results of `materialize` and `resolve` share."""
        heads = [record.head for _, records in self._stretches for record in records]
        needs = [head.requirements for head in heads] + [requirements_of(self.new_input)]
        return {
            "chain_depth": len(heads),
            "total_bytes": self._bytes,
            "lineage": self._pinned or (heads[0].lineage if heads else wire.Lineage()),
            "requirements": merged(needs),
            "native_requirements": [need for head in heads for need in head.native_requirements],
        }

    def hold_if_expiring(self) -> None:
        """Keep a parent that will soon expire, so that the turn now begun can be committed."""
        read_from, (parent, *_) = self._stretches[0]
        until = read_from.now + _HOLD_S * 1000
        if parent.expires_at >= until:
            return
        scope, response_id = parent.scope, parent.response_id
        database = self._stores.holding(scope, response_id)
        # A store that cannot be written to can still be read.
        with suppress(errors.StorageFailure, OSError):
            if not write_in_scope(database, scope, lambda it: it.hold(scope, response_id, until)):
                raise PreviousResponseNotFound


def materialize(context: Context, request: wire.Materialize) -> wire.Materialized:
    """A chain's whole conversation, followed by the new input."""
    new_input = read_items(request.new_input, "new_input")
    conversation = _Conversation(context, request, request.response_id, new_input)
    if new_input:
        conversation.hold_if_expiring()
    turns = conversation.turns
    return wire.Materialized(
        **conversation.summary(),
        items=conversation.items(),
        input_items=[item for turn in turns for item in turn.inputs] if request.split else None,
        output_items=[item for turn in turns for item in turn.outputs] if request.split else None,
    )


def resolve(context: Context, request: wire.Resolve) -> wire.Resolved:
    """Rewrite a Responses request for a stateless backend: its history in place of its parent."""
    body = {name: Raw(compact(value, "request")) for name, value in request.request.items()}
    parent_id = _field(body, "previous_response_id", str | None) or None
    if parent_id and _field(body, "conversation"):
        raise InvalidParams("Give previous_response_id or conversation, not both", field="request")
    given = _field(body, "input", str | list[Raw] | None) or []
    if isinstance(given, str):
        given = [Raw(msgspec.json.encode({"role": "user", "content": given}))]
    try:
        conversation = _Conversation(context, request, parent_id, read_items(given, "request"))
    except (errors.CycleDetected, errors.LineageMismatch):
        raise PreviousResponseNotFound from None
    asks_to_store = _field(body, "store") is not False
    if asks_to_store if request.will_store is None else request.will_store:
        check_chain_depth(context, len(conversation.turns) + 1)  # Now, before the model runs.
    summary = conversation.summary()
    lineage, model = summary["lineage"], _field(body, "model")
    is_bound = lineage.provider_bound and lineage.model
    if lineage.model and not model:
        body["model"] = Raw(msgspec.json.encode(lineage.model))
    elif is_bound and model not in (lineage.model, lineage.route_selector):
        raise errors.LineageMismatch(f"The chain is bound to the model {lineage.model!r}")
    if parent_id:
        conversation.hold_if_expiring()
    body.pop("previous_response_id", None)
    body["input"] = Raw(msgspec.json.encode(conversation.items()))
    own_input = [Raw(item.encoded) for item in conversation.new_input]
    return wire.Resolved(
        **summary, request=body, previous_response_id=parent_id, input_items=own_input
    )


def _field(body: dict[str, Raw], name: str, kind: Any = Any) -> Any:
    """Decode one field of a request's body as a `kind`. An absent field reads as null."""
    try:
        return msgspec.json.decode(body.get(name, b"null"), type=kind)
    except msgspec.ValidationError as error:
        raise invalid_params(error, f"request.{name}") from None


def check_chain_depth(context: Context, depth: int) -> None:
    if depth > (most := context.limits.chain_max_depth):
        raise errors.ChainDepthExceeded(f"Turn {depth} is too deep to store", max=most)
