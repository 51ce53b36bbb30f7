"""Materialize and resolve: both walk back along a chain to rebuild its conversation.

Every bound is checked on the records, which are small, before any of their items are read.
"""

import threading
from collections import OrderedDict
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw, Struct

from lifeloop.chain.items import Item, compact, merged, read_items, requirements_of, split_items
from lifeloop.chain.placement import (
    Reader,
    Stores,
    reading,
    require_committed,
    scope_key,
    write_in_scope,
)
from lifeloop.chain.queries import Epoch, Record, Table
from lifeloop.chain.references import referred_to
from lifeloop.core.context import Context
from lifeloop_protocol import chain as wire
from lifeloop_protocol import errors
from lifeloop_protocol.errors import InvalidParams, PreviousResponseNotFound
from lifeloop_protocol.method import invalid_params

# How long a turn that was begun has to be committed, should its parent expire meanwhile.
HOLD_S = 3600
MAX_REMEMBERED = 50_000
_FIRST_BATCH = 2
_BATCH_GROWTH = 8

Backend = tuple[str, str, str]


class _Stretch(NamedTuple):
    """Consecutive turns of a chain that lie in one store."""

    table: Table
    newest_id: str
    length: int


class _Turn(Struct):
    inputs: list[Raw]
    outputs: list[Raw]
    # False for nearly all, which saves looking into each item.
    may_have_trigger: bool


class _Walk:
    """One request's way back along a chain, within the request's bounds.

    Call `follow` if there is a chain, then `add_new_input`, and then read `turns` and `summary`.
    """

    def __init__(
        self, reader: Reader, key: str, bounds: wire.Bounds, new_input: list[Item]
    ) -> None:
        self._reader = reader
        self._key = key
        self._max_depth = bounds.max_chain_depth
        self._max_items = bounds.max_items if bounds.max_items > 0 else wire.DEFAULT_MAX_ITEMS
        self._max_bytes = bounds.max_bytes if bounds.max_bytes > 0 else wire.DEFAULT_MAX_BYTES
        self._item_count = 0
        self._bytes = 0
        # The newest lineage that is bound to a provider. Every other such must agree with it.
        self._pinned: wire.Lineage | None = None
        # Both newest first. A connection-local chain may go on into the database.
        self.records: list[Record] = []
        self._stretches: list[_Stretch] = []
        self.new_input = new_input
        # New input that is too large by itself is refused before anything is looked up.
        self._check_items(len(new_input))
        self._check_bytes(sum(len(item.encoded) for item in new_input))

    def _check_items(self, item_count: int) -> None:
        if item_count > self._max_items:
            raise errors.MaterializedItemsExceeded(max=self._max_items)

    def _check_bytes(self, size: int) -> None:
        if size > self._max_bytes:
            raise errors.MaterializedSizeExceeded(max=self._max_bytes)

    def follow(self, response_id: str) -> None:
        """Gather the records from this one back to the first. Only this one must be live."""
        starts = (table.live(self._key, response_id) for table in self._reader.tables())
        start = require_committed(next(filter(None, starts), None))
        most = min(start.depth, self._max_depth) if self._max_depth > 0 else start.depth
        seen: set[str] = set()
        wanted: str | None = response_id
        for table in self._reader.tables():
            records = table.ancestry(self._key, wanted or "", most)
            for record in records:
                self._check_link(record.response_id, seen, most)
                self._take(record)
                wanted = record.parent_id
            if records:
                self._stretches.append(_Stretch(table, records[0].response_id, len(records)))
            if wanted is None:
                return
        # The first turn was not reached. Say why: a cycle, the bound, or else a missing ancestor.
        self._check_link(wanted or "", seen, most)
        raise PreviousResponseNotFound

    def _check_link(self, response_id: str, seen: set[str], most: int) -> None:
        """Add an id to `seen`, unless it closes a cycle or makes the chain longer than `most`."""
        if response_id in seen:
            raise errors.CycleDetected
        seen.add(response_id)
        if len(seen) > most:
            raise errors.ChainDepthExceeded(f"The chain is deeper than {most}", max=most)

    def _take(self, record: Record) -> None:
        """Add the next older record, if it fits the bounds and the chain's lineage."""
        require_committed(record)
        self._bytes += record.whole_size
        self._check_bytes(self._bytes)
        self._item_count += record.details.item_count
        self._check_items(self._item_count)
        if (lineage := record.details.lineage).provider_bound:
            if self._pinned is None:
                self._pinned = lineage
            elif backend_of(lineage) != backend_of(self._pinned):
                raise errors.LineageMismatch
        self.records.append(record)

    def add_new_input(self) -> None:
        """Replace each reference in the new input with its item, and count it all."""
        targets = referred_to(
            self.new_input,
            self._reader.tables(),
            self._key,
            chain_ids=lambda most: [record.response_id for record in self.records[:most]],
            check_size=self._check_bytes,
        )
        for index, item in enumerate(self.new_input):
            if item.is_reference:
                target = targets.get(item.id)
                if target is None:
                    raise errors.NotFound(
                        f"New item {index} refers to no item in this scope", field="new_input"
                    )
                self.new_input[index] = target
            self._item_count += 1
            self._check_items(self._item_count)
            self._bytes += len(self.new_input[index].encoded)
            self._check_bytes(self._bytes)

    def turns(self) -> list[_Turn]:
        """Read the items of the records that were gathered, oldest turn first."""
        return [
            _Turn(
                split_items(stored.input_items),
                split_items(stored.output_items),
                b"compaction_trigger" in stored.input_items,
            )
            for stretch in reversed(self._stretches)
            for stored in stretch.table.turn_items(stretch.newest_id, stretch.length)
        ]

    @property
    def now(self) -> int:
        """The time at which the chain's newest turn was found live."""
        return self._stretches[0].table.now

    def summary(self) -> dict[str, Any]:
        """The fields that the results of `materialize` and `resolve` share."""
        details = [record.details for record in self.records]
        needs = [each.requirements for each in details] + [requirements_of(self.new_input)]
        newest_lineage = details[0].lineage if details else wire.Lineage()
        return {
            "chain_depth": len(details),
            "total_bytes": self._bytes,
            "lineage": self._pinned or newest_lineage,
            "requirements": merged(needs),
            "native_requirements": [need for each in details for need in each.native_requirements],
        }


def _conversation(turns: list[_Turn], new_input: list[Item]) -> list[Raw]:
    """Each turn's input and then its output, and last the new input.

    A compaction trigger is valid only as the last item, so a stored one is spent by what follows.
    """
    items = []
    for turn in turns:
        is_last = turn is turns[-1] and not turn.outputs and not new_input
        if turn.may_have_trigger and not is_last:
            items += [raw for raw in turn.inputs if not Item(bytes(raw)).is_compaction_trigger]
        else:
            items += turn.inputs
        items += turn.outputs
    return items + [Raw(item.encoded) for item in new_input]


def _hold_if_expiring(context: Context, parent: Record, now: int) -> None:
    """Keep a parent that will soon expire, so that the turn now begun can still be committed."""
    until = now + HOLD_S * 1000
    if parent.expires_at >= until:
        return
    database = context.shared(Stores).holding(parent.scope, parent.response_id)

    def hold(table: Table) -> None:
        if not table.hold(parent.scope, parent.response_id, until):
            raise PreviousResponseNotFound

    # A store that cannot be written to can still be read.
    with suppress(errors.StorageFailure, OSError):
        write_in_scope(database, parent.scope, hold)


def _check_model(model: object, lineage: wire.Lineage) -> None:
    """Refuse a request for another model than its chain is bound to, by name or by route."""
    is_bound = lineage.provider_bound and lineage.model
    if is_bound and model and model not in (lineage.model, lineage.route_selector):
        raise errors.LineageMismatch(f"The chain is bound to the model {lineage.model!r}")


def _follow(context: Context, walk: _Walk, scope: wire.Scope, response_id: str) -> None:
    """Follow a chain from an id that the caller gave. A closed scope's chains are not found."""
    try:
        context.shared(Stores).checked_key(scope, response_id)
    except errors.StoreClosed:
        raise PreviousResponseNotFound from None
    walk.follow(response_id)


def materialize(context: Context, request: wire.Materialize) -> wire.Materialized:
    """A chain's whole conversation, followed by the new input."""
    new_input = read_items(request.new_input, "new_input")
    with reading(context) as reader:
        walk = _Walk(reader, scope_key(request.scope), request.bounds, new_input)
        _follow(context, walk, request.scope, request.response_id)
        walk.add_new_input()
        turns = walk.turns()
    if new_input:
        _hold_if_expiring(context, walk.records[0], walk.now)
    return wire.Materialized(
        **walk.summary(),
        items=_conversation(turns, walk.new_input),
        input_items=[item for turn in turns for item in turn.inputs] if request.split else None,
        output_items=[item for turn in turns for item in turn.outputs] if request.split else None,
    )


def resolve(context: Context, request: wire.Resolve) -> wire.Resolved:
    """Rewrite a Responses request for a stateless backend: its history in place of its parent."""
    body = {name: Raw(compact(value, "request")) for name, value in request.request.items()}
    parent_id = _field(body, "previous_response_id", str | None)
    if parent_id and _field(body, "conversation", Any):
        raise InvalidParams("Give previous_response_id or conversation, not both", field="request")
    given = _field(body, "input", str | list[Raw] | None) or []
    if isinstance(given, str):
        given = [Raw(msgspec.json.encode({"role": "user", "content": given}))]
    with reading(context) as reader:
        walk = _Walk(reader, scope_key(request.scope), request.bounds, read_items(given, "request"))
        if parent_id:
            try:
                _follow(context, walk, request.scope, parent_id)
            except (errors.CycleDetected, errors.LineageMismatch):
                raise PreviousResponseNotFound from None
        if _will_store(request, body):  # Refused now, and not after the model has run.
            check_chain_depth(context, len(walk.records) + 1)
        walk.add_new_input()
        conversation = _conversation(walk.turns(), walk.new_input)
    new_input = [Raw(item.encoded) for item in walk.new_input]
    summary = walk.summary()
    _check_model(_field(body, "model", Any), summary["lineage"])
    if parent_id:
        _hold_if_expiring(context, walk.records[0], walk.now)
    body.pop("previous_response_id", None)
    body["input"] = Raw(msgspec.json.encode(conversation))
    if summary["lineage"].model and not _field(body, "model", Any):
        body["model"] = Raw(msgspec.json.encode(summary["lineage"].model))
    return wire.Resolved(
        **summary, request=body, previous_response_id=parent_id or None, input_items=new_input
    )


def _will_store(request: wire.Resolve, body: dict[str, Raw]) -> bool:
    if request.will_store is None:
        return _field(body, "store", Any) is not False
    return request.will_store


def _field(body: dict[str, Raw], name: str, kind: Any) -> Any:
    """Decode one field of a request's body as a `kind`. An absent field reads as null."""
    try:
        return msgspec.json.decode(body.get(name, b"null"), type=kind)
    except msgspec.ValidationError as error:
        raise invalid_params(error, f"request.{name}") from None


def check_chain_depth(context: Context, depth: int) -> None:
    if depth > (most := context.limits.chain_max_depth):
        raise errors.ChainDepthExceeded(f"Turn {depth} is too deep to store", max=most)


# Tells a commit whether its chain is whole, and what it is bound to, without walking all of it.
#
# Theory of operation
#
# A stored turn never changes, so what lies behind it changes only if a turn with children is
# removed. That is a break, and it changes the scope's `Epoch`, which is stored, so every process
# sees it. The outcome of a walk is remembered with the epoch at the time. While that lasts, a later
# walk stops at the first turn that it knows: usually the second. In a new epoch, each chain is
# walked whole again.


def backend_of(lineage: wire.Lineage) -> Backend:
    """What must stay the same along a chain that is bound to a provider."""
    return lineage.provider_id, lineage.model, lineage.candidate_key


class Trace(NamedTuple):
    """What the way back from a turn shows, within one store."""

    # The id at which it leaves the store; None if it reaches the chain's first turn.
    first_missing: str | None
    # What the turns on the way are bound to.
    backends: frozenset[Backend]


class _Known(NamedTuple):
    trace: Trace
    epoch: Epoch


class Traces:
    """A connection's latest walks, by the turn that each began from."""

    def __init__(self, context: Context) -> None:
        self._lock = threading.Lock()
        self._known: OrderedDict[tuple[str, str], _Known] = OrderedDict()

    def trace(self, table: Table, scope: str, response_id: str, most: int) -> Trace:
        """Go back from a turn, itself included. Give up after `most` turns, as in a cycle."""
        epoch = table.epoch(scope)
        backends: set[Backend] = set()
        wanted: str | None = response_id
        batch = _FIRST_BATCH
        while wanted and most > 0:
            records = table.ancestry(scope, wanted, min(batch, most))
            if not records:
                break
            for record in records:
                most -= 1
                known = self._known.get((scope, record.response_id))
                if known and known.epoch == epoch:
                    backends |= known.trace.backends
                    wanted = known.trace.first_missing
                    break
                if record.details.lineage.provider_bound:
                    backends.add(backend_of(record.details.lineage))
                wanted = record.parent_id
            batch *= _BATCH_GROWTH
        trace = Trace(wanted, frozenset(backends))
        if wanted != response_id:  # Or else the turn is not in this store.
            self._remember(scope, response_id, _Known(trace, epoch))
        return trace

    def _remember(self, scope: str, response_id: str, known: _Known) -> None:
        with self._lock:
            self._known[scope, response_id] = known
            if len(self._known) > MAX_REMEMBERED:
                self._known.popitem(last=False)

    def forget(self, scope: str, response_id: str) -> None:
        """Make way for a new turn under this id. In memory, a caller may use an id again."""
        with self._lock:
            self._known.pop((scope, response_id), None)
