"""Materializing and resolving. Every bound is checked on the small heads, before any content."""

from typing import Any

import msgspec
from msgspec import Raw

from lifeloop.chain import items as opaque
from lifeloop.chain.handlers import check_depth
from lifeloop.chain.items import Item, split_items
from lifeloop.chain.placement import Reader, Stores, reading, require_stored, scope_key
from lifeloop.chain.queries import Record, Table, referred_to
from lifeloop.core.context import Context
from lifeloop_protocol import chain as wire
from lifeloop_protocol import errors
from lifeloop_protocol.errors import InvalidParams, PreviousResponseNotFound
from lifeloop_protocol.method import invalid_params


class _Walk:
    def __init__(
        self, reader: Reader, key: str, bounds: wire.Bounds, new_input: list[Item]
    ) -> None:
        self._reader, self._key, self._bounds = reader, key, bounds
        self._item_count = self._bytes = 0
        self._pinned: wire.Lineage | None = None
        # Newest first. A connection-local chain may go on into the database.
        self.records: list[Record] = []
        self._runs: list[tuple[Table, str, int]] = []
        self.new_input = new_input
        self._count(len(new_input), sum(len(item.encoded) for item in new_input))
        self._item_count = self._bytes = 0

    def _count(self, items: int, size: int, *, bytes_first: bool = False) -> None:
        self._item_count += items
        self._bytes += size
        most_items = max(self._bounds.max_items, 0) or wire.DEFAULT_MAX_ITEMS
        most_bytes = max(self._bounds.max_bytes, 0) or wire.DEFAULT_MAX_BYTES
        if self._item_count > most_items and not (bytes_first and self._bytes > most_bytes):
            raise errors.MaterializedItemsExceeded(max=most_items)
        if self._bytes > most_bytes:
            raise errors.MaterializedSizeExceeded(max=most_bytes)

    def follow(self, response_id: str) -> None:
        starts = (table.live(self._key, response_id) for table in self._reader.tables())
        start = require_stored(next(filter(None, starts), None))
        most = min(start.depth, max(self._bounds.max_chain_depth, 0) or start.depth)
        seen: set[str] = set()
        wanted: str | None = response_id
        for table in self._reader.tables():
            run = table.ancestry(self._key, wanted or "", most)
            for record in run:
                self._check_link(record.response_id, seen, most)
                self._take(record)
                wanted = record.parent_id
            if run:
                self._runs.append((table, run[0].response_id, len(run)))
            if wanted is None:
                return
        self._check_link(wanted or "", seen, most)
        raise PreviousResponseNotFound

    def _check_link(self, response_id: str, seen: set[str], most: int) -> None:
        if response_id in seen:
            raise errors.CycleDetected
        seen.add(response_id)
        if len(seen) > most:
            raise errors.ChainDepthExceeded(f"The chain is deeper than {most}", max=most)

    def _take(self, record: Record) -> None:
        if not record.depth:
            raise PreviousResponseNotFound
        self._count(record.head.item_count, record.size, bytes_first=True)
        if (lineage := record.head.lineage).provider_bound:
            self._pinned = self._pinned or lineage
            if _binding(lineage) != _binding(self._pinned):
                raise errors.LineageMismatch
        self.records.append(record)

    def add_new_input(self) -> None:
        in_chain = {record.response_id for record in self.records}
        for index, item in enumerate(self.new_input):
            if item.is_reference:
                target = referred_to(item, self._reader.tables(), self._key, in_chain)
                if target is None:
                    raise errors.NotFound(
                        f"New item {index} refers to no item in this scope", field="new_input"
                    )
                self.new_input[index] = target
            self._count(1, len(self.new_input[index].encoded))

    def turns(self) -> list[tuple[list[Raw], list[Raw]]]:
        return [
            (split_items(inputs), split_items(outputs))
            for table, response_id, count in reversed(self._runs)
            for inputs, outputs in table.contents(response_id, count)
        ]

    def summary(self) -> dict[str, Any]:
        heads = [record.head for record in self.records]
        needs = [head.requirements for head in heads] + [opaque.requirements_of(self.new_input)]
        return {
            "chain_depth": len(heads),
            "total_bytes": self._bytes,
            "lineage": self._pinned or (heads[0].lineage if heads else wire.Lineage()),
            "requirements": opaque.merged(needs),
            "native_requirements": [each for head in heads for each in head.native_requirements],
        }


def _binding(lineage: wire.Lineage) -> tuple[str, str, str]:
    return lineage.provider_id, lineage.model, lineage.candidate_key


def _follow(context: Context, walk: _Walk, scope: wire.Scope, response_id: str) -> None:
    try:
        context.shared(Stores).checked(scope, response_id)
    except errors.StoreClosed:
        raise PreviousResponseNotFound from None
    walk.follow(response_id)


def materialize(context: Context, request: wire.Materialize) -> wire.Materialized:
    new_input = opaque.read_items(request.new_input, "new_input")
    with reading(context) as reader:
        walk = _Walk(reader, scope_key(request.scope), request.bounds, new_input)
        _follow(context, walk, request.scope, request.response_id)
        walk.add_new_input()
        turns = walk.turns()
    items = [item for turn in turns for part in turn for item in part]
    return wire.Materialized(
        **walk.summary(),
        items=items + [Raw(item.encoded) for item in walk.new_input],
        input_items=[item for inputs, _ in turns for item in inputs] if request.split else None,
        output_items=[item for _, outputs in turns for item in outputs] if request.split else None,
    )


def resolve(context: Context, request: wire.Resolve) -> wire.Resolved:
    body = {name: Raw(opaque.compact(value, "request")) for name, value in request.request.items()}
    parent_id = _member(body, "previous_response_id", str | None)
    if parent_id and _member(body, "conversation", Any):
        raise InvalidParams("Give previous_response_id or conversation, not both", field="request")
    given = _member(body, "input", str | list[Raw] | None) or []
    if isinstance(given, str):
        given = [Raw(msgspec.json.encode({"role": "user", "content": given}))]
    with reading(context) as reader:
        walk = _Walk(
            reader, scope_key(request.scope), request.bounds, opaque.read_items(given, "request")
        )
        if parent_id:
            try:
                _follow(context, walk, request.scope, parent_id)
            except (errors.CycleDetected, errors.LineageMismatch):
                raise PreviousResponseNotFound from None
        check_depth(context, len(walk.records) + 1)  # Now, and not after the model has run.
        walk.add_new_input()
        history = [item for turn in walk.turns() for part in turn for item in part]
    new_input, summary = [Raw(item.encoded) for item in walk.new_input], walk.summary()
    body.pop("previous_response_id", None)
    body["input"] = Raw(msgspec.json.encode(history + new_input))
    if summary["lineage"].model and not _member(body, "model", Any):
        body["model"] = Raw(msgspec.json.encode(summary["lineage"].model))
    return wire.Resolved(
        **summary, request=body, previous_response_id=parent_id or None, input_items=new_input
    )


def _member(body: dict[str, Raw], name: str, kind: Any) -> Any:
    try:
        return msgspec.json.decode(body.get(name, b"null"), type=kind)
    except msgspec.ValidationError as error:
        raise invalid_params(error, f"request.{name}") from None
