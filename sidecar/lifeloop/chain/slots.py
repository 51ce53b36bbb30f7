"""Works out which output item a stream event is about.

A tidy backend gives every event an `output_index`. Real ones leave it out, give every item the
same one, leave ids out, or change them on the way. So an event is matched by the best that it has:
its index, then an id or a call id, and last its kind and its place in the order.
"""

import hashlib
from collections import OrderedDict, defaultdict, deque
from decimal import Decimal
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw, Struct


class Identity(Struct, frozen=True):
    """What an item says of itself that tells it from the others."""

    type: str | None = None
    id: str | None = None
    call_id: str | None = None

    @property
    def kind(self) -> str:
        return self.type or "message"

    @property
    def names(self) -> list[tuple[str, str]]:
        """Its call id and id, each with its kind, since a call and its output share a call id."""
        return [(self.kind, name) for name in (self.call_id, self.id) if name]

    def may_be(self, other: "Identity") -> bool:
        """Whether both can be one item. An id often changes on the way, a call id seldom."""
        differ = self.call_id and other.call_id and self.call_id != other.call_id
        return self.kind == other.kind and not differ


_decode_identity = msgspec.json.Decoder(Identity).decode


def identity_of(item: Raw) -> Identity | None:
    """An item's identity, or None if it is no JSON object."""
    if bytes(memoryview(item)[:1]) != b"{":
        return None
    try:
        return _decode_identity(item)
    except ValueError:  # A kind that we do not know may use these names otherwise.
        return Identity(type="unknown")


class Slot:
    """What has come so far of one output item."""

    def __init__(self, identity: Identity, index: int | None, position: int) -> None:
        self.identity = identity
        # The backend's `output_index`, if it gave one.
        self.index = index
        # Where it stands in the output. Slots with the same position keep their order of arrival.
        self.position = position
        # The item as it was announced, and as it was finished. Each is empty until then.
        self.added = b""
        self.done = b""
        self.deltas: Deltas = defaultdict(list)
        self.delta_bytes = 0


class Listed(NamedTuple):
    """An item that the terminal event lists."""

    identity: Identity
    item: Raw


class Slots:
    """One response's slots. Each `for_` method finds an event's slot, or makes it."""

    def __init__(self) -> None:
        self._all: list[Slot] = []
        self._by_index: dict[int, Slot] = {}
        self._by_name: dict[tuple[str, str], Slot] = {}
        # By kind, each a set that keeps its order of arrival.
        self._unfinished: dict[str, OrderedDict[Slot, None]] = defaultdict(OrderedDict)
        self._last_finished: Slot | None = None

    def __len__(self) -> int:
        return len(self._all)

    def in_order(self) -> list[Slot]:
        return sorted(self._all, key=lambda slot: slot.position)

    def for_added(self, identity: Identity, index: int | None) -> Slot:
        slot = self._named(identity, index)
        if slot is None:
            slot = self._numbered(identity, index)
            if slot and slot.added:  # It has its own announcement, so this is another item.
                slot = None
        if slot is None or slot.done:
            return self._new(identity, index)
        self._learn(slot, identity)
        return slot

    def for_delta(self, identity: Identity, index: int | None) -> Slot:
        return (
            self._named(identity, index)
            or self._numbered(identity, index)
            or self._waiting(identity, index, newest=True)
            or self._new(identity, index)
        )

    def for_done(self, identity: Identity, index: int | None, item: Raw) -> Slot:
        """The slot that is finished with `item`. It is finished already if the event repeats."""
        if slot := self._named(identity, index):
            return slot
        slot = self._numbered(identity, index)
        if slot and (not slot.done or slot.done == bytes(item)):
            return slot
        if slot := self._waiting(identity, index, newest=False):
            return slot
        last = self._last_finished
        if index is None and last and last.done == bytes(item):
            return last
        return self._renamed(identity, index) or self._new(identity, index)

    def for_listed(self, listed: list[Listed]) -> list[Slot]:
        """A slot of its own for each item of the terminal event: by name, or else in order."""
        named: dict[Slot, int] = {}
        for place, each in enumerate(listed):
            if slot := self._named(each.identity, place) or self._named(each.identity, None):
                named.setdefault(slot, place)
        by_place = {place: slot for slot, place in named.items()}
        spare: dict[str, deque[Slot]] = defaultdict(deque)
        for slot in self.in_order():
            if slot not in named:
                spare[slot.identity.kind].append(slot)
        for place, (identity, _) in enumerate(listed):
            if place not in by_place:
                of_its_kind = spare[identity.kind]
                slot = of_its_kind.popleft() if of_its_kind else self._new(identity, place)
                by_place[place] = slot
        return [by_place[place] for place in range(len(listed))]

    def mark_finished(self, slot: Slot, identity: Identity) -> None:
        self._unfinished[slot.identity.kind].pop(slot, None)
        self._last_finished = slot
        self._learn(slot, identity)

    def _named(self, identity: Identity, index: int | None) -> Slot | None:
        """The slot with this id or call id, unless an index shows that the name is reused."""
        numbered = self._numbered(identity, index)
        if numbered and set(identity.names) & set(numbered.identity.names):
            return numbered
        for name in identity.names:
            slot = self._by_name.get(name)
            if slot and slot.identity.may_be(identity) and _agree(slot.index, index):
                return slot
        return None

    def _numbered(self, identity: Identity, index: int | None) -> Slot | None:
        slot = None if index is None else self._by_index.get(index)
        return slot if slot and slot.identity.may_be(identity) else None

    def _waiting(self, identity: Identity, index: int | None, *, newest: bool) -> Slot | None:
        """An unfinished slot of this kind. Deltas follow the newest; the oldest finishes first."""
        unfinished = self._unfinished[identity.kind]
        slot = next(reversed(unfinished) if newest else iter(unfinished), None)
        if slot and slot.identity.may_be(identity) and _agree(slot.index, index):
            return slot
        return None

    def _renamed(self, identity: Identity, index: int | None) -> Slot | None:
        """The call that was announced in this place, under another call id."""
        slot = next(iter(self._unfinished[identity.kind]), None)
        if index is not None and not (slot and slot.index == index):
            slot = self._by_index.get(index)
        return slot if slot and not slot.done and slot.identity.kind == identity.kind else None

    def _new(self, identity: Identity, index: int | None) -> Slot:
        after_the_last = self._all[-1].position + 1 if self._all else 0
        slot = Slot(identity, index, after_the_last if index is None else index)
        self._all.append(slot)
        self._unfinished[identity.kind][slot] = None
        if index is not None:
            self._by_index[index] = slot
        self._learn(slot, identity)
        return slot

    def _learn(self, slot: Slot, identity: Identity) -> None:
        slot.identity = identity
        for name in identity.names:
            self._by_name[name] = slot


def _agree(index: int | None, other: int | None) -> bool:
    return index is None or other is None or index == other


# Builds an output item that never finished, from its announcement and its deltas.
#
# Invariant: what comes out is valid input for its kind, since the next turn sends it to a backend.
# An item that cannot be made so is left out.


class Target(NamedTuple):
    """Where a kind of delta goes, and in what kind of item."""

    item_type: str
    field: str
    # The item's member that holds the field, if the item does not hold it itself.
    within: str | None = None
    part_type: str | None = None


_REASONING = Target("reasoning", "text", "content", "reasoning_text")
# By the middle of the event's type, as in `response.output_text.delta`.
TARGETS = {
    "output_text": Target("message", "text", "content", "output_text"),
    "refusal": Target("message", "refusal", "content", "refusal"),
    "reasoning": _REASONING,
    "reasoning_text": _REASONING,
    "reasoning_summary_text": Target("reasoning", "text", "summary", "summary_text"),
    "function_call_arguments": Target("function_call", "arguments"),
    "mcp_call_arguments": Target("mcp_call", "arguments"),
    "custom_tool_call_input": Target("custom_tool_call", "input"),
    "code_interpreter_call_code": Target("code_interpreter_call", "code"),
    "shell_call_command": Target("shell_call", "commands", "action"),
}
# Pieces of text, by where they go and the index of their part.
Deltas = dict[tuple[Target, int], list[str]]


class _Shape(NamedTuple):
    """What a kind of item must hold to be taken as input."""

    # The fields that must have come, and not be empty.
    needed: tuple[str, ...]
    # The other required fields, with their values for when none came.
    defaults: dict[str, Any]
    has_status: bool = True
    # How its id starts, if it needs one and nothing else refers to it.
    id_prefix: str | None = None


# The kinds that mean something when partial.
_SHAPES = {
    "message": _Shape(("content",), {"role": "assistant"}, id_prefix="msg_"),
    # A summary is no content: a backend cannot go on from it.
    "reasoning": _Shape(("content",), {"summary": []}, id_prefix="rs_"),
    "function_call": _Shape(("call_id", "name"), {"arguments": ""}),
    "custom_tool_call": _Shape(("call_id", "name"), {"input": ""}, has_status=False),
    "mcp_call": _Shape(("id", "name", "server_label"), {"arguments": ""}),
    "code_interpreter_call": _Shape(("id", "container_id"), {"code": None, "outputs": None}),
    "shell_call": _Shape(("call_id", "action"), {}),
}

# With decimals, so that no number is rounded on its way through.
_decode_exactly = msgspec.json.Decoder(dict[str, Any], float_hook=Decimal).decode
_encode_exactly = msgspec.json.Encoder(decimal_format="number").encode


def assemble(kind: str, announced: bytes, deltas: Deltas, *, is_cut: bool) -> bytes:
    """The item as JSON, or nothing if it is left out. `is_cut` tells of the whole response."""
    shape = _SHAPES.get(kind)
    if shape is None:
        # Other kinds come whole, so only a completed response vouches for the announcement.
        return b"" if is_cut or kind == "compaction" else announced
    item = _decode_exactly(announced or b"{}") | {"type": kind}
    # What is announced is provisional, and a backend would reject it.
    item.pop("encrypted_content", None)
    item.pop("status", None)
    _apply(deltas, item)
    if not all(item.get(field) for field in shape.needed):
        return b""
    for field, default in shape.defaults.items():
        if item.get(field) is None:
            item[field] = default
    if shape.has_status:
        item["status"] = "incomplete" if is_cut else "completed"
    if shape.id_prefix and not item.get("id"):
        # From the content, so that a retry stores the very same turn.
        item["id"] = shape.id_prefix + hashlib.sha256(_encode_exactly(item)).hexdigest()[:32]
    return _encode_exactly(item)


def _apply(deltas: Deltas, item: dict[str, Any]) -> None:
    """Put the text that came into the item. Its parts are then those that got any, in order."""
    lists: dict[str, list[Any]] = {}
    for target, index in sorted(deltas, key=lambda place: place[1]):
        text = "".join(deltas[target, index])
        if target.within is None:
            item[target.field] = text
        else:
            part = _part(target, text) if target.part_type else text
            lists.setdefault(target.within, []).append(part)
    if item["type"] == "shell_call":
        action = item.get("action")
        action = action if isinstance(action, dict) else {}
        commands = lists.get("action") or action.get("commands")
        item["action"] = action | {"commands": commands} if commands else None
    else:
        item.update(lists)


def _part(target: Target, text: str) -> dict[str, Any]:
    part: dict[str, Any] = {"type": target.part_type, target.field: text}
    if target.part_type == "output_text":
        part["annotations"] = []
    return part
