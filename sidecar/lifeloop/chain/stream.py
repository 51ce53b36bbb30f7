"""Assembles a response's output from its stream events. Nothing here touches a store.

A finished item is taken, byte for byte, from `response.output_item.done`. Deltas matter only for
an item that never finishes. An event that cannot be read is passed over.
"""

from collections import defaultdict
from decimal import Decimal
from typing import Any

import msgspec
from msgspec import Raw, Struct

from lifeloop.chain.items import Item

MAX_PARTS = 1000
# Counted for each announced item, so that a flood of empty ones still meets the limit.
_SLOT_OVERHEAD_BYTES = 64


class _Target(Struct):
    """Where a kind of delta goes, and in what kind of item if none was announced."""

    item_type: str
    field: str
    # The item's member that holds the field, if the item does not hold it itself.
    within: str | None = None
    part_type: str | None = None


_REASONING = _Target("reasoning", "text", "content", "reasoning_text")
_TARGETS = {
    "output_text": _Target("message", "text", "content", "output_text"),
    "refusal": _Target("message", "refusal", "content", "refusal"),
    "reasoning": _REASONING,
    "reasoning_text": _REASONING,
    "reasoning_summary_text": _Target("reasoning", "text", "summary", "summary_text"),
    "function_call_arguments": _Target("function_call", "arguments"),
    "mcp_call_arguments": _Target("mcp_call", "arguments"),
    "custom_tool_call_input": _Target("custom_tool_call", "input"),
    "code_interpreter_call_code": _Target("code_interpreter_call", "code"),
    "shell_call_command": _Target("shell_call", "commands", "action"),
    "shell_call_output_content": _Target("shell_call_output", "stdout", "output"),
}
_ENDINGS = {
    "response.completed": "completed",
    "response.incomplete": "incomplete",
    "response.failed": "failed",
    "error": "failed",
}


class _IncompleteDetails(Struct):
    reason: str | None = None


class _Response(Struct):
    output: list[Raw] | None = None
    incomplete_details: _IncompleteDetails | None = None


class _Event(Struct):
    type: str
    output_index: int | None = None
    content_index: int | None = None
    summary_index: int | None = None
    command_index: int | None = None
    item: Raw = Raw()
    delta: str | dict[str, str | None] | None = None
    response: _Response | None = None


_decode_event = msgspec.json.Decoder(_Event).decode
# With decimals, so that no number is rounded on its way through.
_decode_exactly = msgspec.json.Decoder(dict[str, Any], float_hook=Decimal).decode
_encode_exactly = msgspec.json.Encoder(decimal_format="number").encode


class _Slot:
    """What has come so far of one output item."""

    def __init__(self) -> None:
        # The item as it was announced, and as it was finished. Each is empty until then.
        self.added = b""
        self.done = b""
        # Pieces of text, by the kind of delta, the part's index and the field.
        self.deltas: dict[tuple[str, int, str], list[str]] = defaultdict(list)
        self.delta_bytes = 0


class Stream:
    """One response's output so far. `feed` it events until `status` is set, then take `items`."""

    def __init__(self) -> None:
        self._slots: dict[int, _Slot] = defaultdict(_Slot)
        # The slot that an event goes to if it names none.
        self._latest = 0
        # None until the stream ends.
        self.status: Any = None
        self.incomplete_reason: str | None = None
        # What it holds in memory.
        self.held_bytes = 0
        # The model's own output, with each item counted once.
        self.output_bytes = 0

    def feed(self, raw: Raw) -> None:
        try:
            event = _decode_event(raw)
        except (ValueError, RecursionError):
            return
        if event.output_index is not None:
            self._latest = event.output_index
        elif event.type == "response.output_item.added":
            self._latest = max(self._slots, default=-1) + 1
        kind = event.type.removeprefix("response.").removesuffix(".delta")
        if event.type in _ENDINGS:
            self._end(event)
        elif kind == "output_item.added":
            self._slots[self._latest].added = bytes(event.item)
            self.held_bytes += len(event.item) + _SLOT_OVERHEAD_BYTES
        elif kind == "output_item.done":
            slot = self._slots[self._latest]
            if slot.done and slot.done != bytes(event.item):  # A backend that does not number them.
                slot = self._new_slot()
            self._finish(slot, event.item)
        elif kind in _TARGETS and event.type.endswith(".delta"):
            self._add_delta(self._slots[self._latest], kind, event)

    def _add_delta(self, slot: _Slot, kind: str, event: _Event) -> None:
        part = event.content_index or event.summary_index or event.command_index or 0
        pieces = (
            event.delta if isinstance(event.delta, dict) else {_TARGETS[kind].field: event.delta}
        )
        for field, text in pieces.items():
            if text and 0 <= part < MAX_PARTS and not slot.done:
                slot.deltas[kind, part, field].append(text)
                size = len(text.encode())
                slot.delta_bytes += size
                self.output_bytes += size
                self.held_bytes += size

    def _finish(self, slot: _Slot, item: Raw) -> None:
        """Take an item's final form, unless the slot has one or this is no JSON object."""
        if not slot.done and bytes(memoryview(item)[:1]) == b"{":
            self.held_bytes += len(item) - len(slot.added) - slot.delta_bytes
            if not slot.delta_bytes:  # Otherwise its deltas were counted as they came.
                self.output_bytes += len(item)
            slot.done = bytes(item)
            slot.added = b""
            slot.deltas.clear()

    def _end(self, event: _Event) -> None:
        self.status = _ENDINGS[event.type]
        response = event.response or _Response()
        self.incomplete_reason = (response.incomplete_details or _IncompleteDetails()).reason
        output = response.output or []
        slots = self._slots_in_order()
        # The terminal event only fills gaps. Its copies differ from the finished items.
        if len(output) > sum(bool(slot.done) for slot in slots):
            by_id = {_id_of(slot.done or slot.added): slot for slot in slots}
            for index, item in enumerate(output):
                item_id = _id_of(item)
                known = by_id.get(item_id) if item_id else None
                self._finish(known or self._slots[index], item)

    def _slots_in_order(self) -> list[_Slot]:
        return [self._slots[index] for index in sorted(self._slots)]

    def _new_slot(self) -> _Slot:
        return self._slots[max(self._slots, default=-1) + 1]

    def items(self) -> list[Raw]:
        """The output in order, with each unfinished item assembled from its deltas."""
        status = "completed" if self.status == "completed" else "incomplete"
        items = (slot.done or _assembled(slot, status) for slot in self._slots_in_order())
        return [Raw(item) for item in items if item]


def _id_of(item: bytes | Raw) -> str | None:
    try:
        return Item(bytes(item)).id
    except (ValueError, RecursionError):
        return None


def _assembled(slot: _Slot, status: str) -> bytes:
    """An item that never finished, built from its announcement and deltas. Empty if it has none."""
    try:
        item = _decode_exactly(slot.added)
    except (ValueError, RecursionError):
        item = {}
    # What `added` carries is not the final one, and a backend would reject it.
    item.pop("encrypted_content", None)
    for (kind, index, field), pieces in slot.deltas.items():
        target = _TARGETS[kind]
        item.setdefault("type", target.item_type)
        if target.within is None:
            item[field] = "".join(pieces)
        elif target.within == "action":
            action = _ensure_field(item, "action", dict)
            _ensure_list(action, field, index, str)[index] = "".join(pieces)
        else:
            parts = _ensure_list(item, target.within, index, dict)
            if target.part_type:
                parts[index]["type"] = target.part_type
            parts[index][field] = "".join(pieces)
    if item.get("type") == "message":
        item.setdefault("role", "assistant")
    return _encode_exactly(item | {"status": status}) if item else b""


def _ensure_field(owner: dict[str, Any], name: str, kind: type) -> Any:
    """`owner[name]`, which is first made an empty `kind` if it is anything else."""
    if not isinstance(owner.get(name), kind):
        owner[name] = kind()
    return owner[name]


def _ensure_list(owner: dict[str, Any], name: str, index: int, kind: type) -> list[Any]:
    """The list `owner[name]`, padded and mended so that it has a `kind` at `index`."""
    members: list[Any] = _ensure_field(owner, name, list)
    members += [kind() for _ in range(index + 1 - len(members))]
    if not isinstance(members[index], kind):
        members[index] = kind()
    return members
