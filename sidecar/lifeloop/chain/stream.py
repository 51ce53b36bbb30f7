"""Assembles a response's output from its stream events. Nothing here touches a store.

A finished item is taken, byte for byte, from `response.output_item.done`. The terminal event gives
the order, and any item that did not come so. Deltas matter only for an item that never finishes.
An event that cannot be read is passed over.
"""

from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw, Struct

from lifeloop.chain.slots import (
    TARGETS,
    Identity,
    Listed,
    Slot,
    Slots,
    Target,
    assemble,
    identity_of,
)

MAX_PARTS = 1000
# Counted for each item, so that a flood of empty ones still meets the limit.
_SLOT_OVERHEAD_BYTES = 64

# The status that a last event means. Its response's own status may say that it went worse.
_ENDINGS = {
    "response.completed": "completed",
    "response.done": "completed",
    "response.incomplete": "incomplete",
    "response.failed": "failed",
    "response.cancelled": "cancelled",
    "error": "failed",
}
_BEGINNINGS = ("response.created", "response.in_progress", "response.queued")
_FINAL_STATUSES = ("completed", "incomplete", "failed", "cancelled")
_SENTINEL = Raw(b'"[DONE]"')


class _Event(Struct):
    type: str
    output_index: int | None = None
    item_id: str | None = None
    content_index: int | None = None
    summary_index: int | None = None
    command_index: int | None = None
    item: Raw = Raw()
    delta: Any = None
    response: Raw = Raw()


_decode_event = msgspec.json.Decoder(_Event).decode
_decode_fields = msgspec.json.Decoder(dict[str, Any]).decode


def _read(raw: Raw | None, kind: Any) -> Any:
    """A value as a `kind`, or None if it is none: one odd field must not lose a whole answer."""
    try:
        return msgspec.json.decode(raw or b"null", type=kind)
    except msgspec.ValidationError:
        return None


class Stream:
    """One response's output so far. `feed` it events until `status` is set, then take `items`."""

    def __init__(self) -> None:
        self._slots = Slots()
        # The slots of the items that the terminal event lists, in its order.
        self._listed: list[Slot] = []
        self._content_bytes = 0
        # None until the stream ends.
        self.status: Any = None
        self.incomplete_reason: str | None = None
        # The model's own output, with each item counted once.
        self.output_bytes = 0

    @property
    def held_bytes(self) -> int:
        """What it holds in memory."""
        return self._content_bytes + len(self._slots) * _SLOT_OVERHEAD_BYTES

    def feed(self, raw: Raw) -> None:
        if raw == _SENTINEL:
            self._end_if_whole()
            return
        with suppress(ValueError, RecursionError):
            self._take(_decode_event(raw), raw)

    def _take(self, event: _Event, raw: Raw) -> None:
        kind, _, step = event.type.removeprefix("response.").rpartition(".")
        if event.type in _ENDINGS or (event.response and event.type not in _BEGINNINGS):
            self._end(event)
        elif kind == "output_item" and (identity := identity_of(event.item)):
            if step == "added":
                slot = self._slots.for_added(identity, event.output_index)
                self._content_bytes += len(event.item) - len(slot.added)
                slot.added = bytes(event.item)
            elif step == "done":
                slot = self._slots.for_done(identity, event.output_index, event.item)
                self._finish(slot, identity, event.item)
        elif target := TARGETS.get(kind):
            if step == "delta":
                self._add_text(target, event, event.delta, is_whole=False)
            elif step == "done":
                self._add_text(target, event, _decode_fields(raw).get(target.field), is_whole=True)

    def _add_text(self, target: Target, event: _Event, text: object, *, is_whole: bool) -> None:
        """Take a delta, or the whole text of a part that came without deltas."""
        part = event.content_index or event.summary_index or event.command_index or 0
        if not (text and isinstance(text, str) and 0 <= part < MAX_PARTS):
            return
        slot = self._slots.for_delta(Identity(target.item_type, event.item_id), event.output_index)
        if slot.done or (is_whole and (target, part) in slot.deltas):
            return
        slot.deltas[target, part].append(text)
        size = len(text.encode())
        slot.delta_bytes += size
        self.output_bytes += size
        self._content_bytes += size

    def _finish(self, slot: Slot, identity: Identity, item: Raw) -> None:
        """Take an item's final form, unless the slot has one."""
        if slot.done:
            return
        self._content_bytes += len(item) - len(slot.added) - slot.delta_bytes
        if not slot.delta_bytes:  # Otherwise its deltas were counted as they came.
            self.output_bytes += len(item)
        slot.done = bytes(item)
        slot.added = b""
        slot.deltas.clear()
        self._slots.mark_finished(slot, identity)

    def _end(self, event: _Event) -> None:
        """End the stream, if the event's name or its response's status says so."""
        response = _read(event.response, dict[str, Raw]) or {}
        self.status = _ENDINGS.get(event.type)
        status = _read(response.get("status"), str)
        if status in _FINAL_STATUSES and self.status in (None, "completed"):
            self.status = status
        if self.status is None:
            return
        details = _read(response.get("incomplete_details"), dict[str, Raw]) or {}
        self.incomplete_reason = _read(details.get("reason"), str)
        listed = [
            Listed(identity, item)
            for item in _read(response.get("output"), list[Raw]) or []
            if (identity := identity_of(item))
        ]
        self._listed = self._slots.for_listed(listed)
        # Its copies only fill gaps: their encrypted content differs from the finished items'.
        for slot, (identity, item) in zip(self._listed, listed, strict=True):
            if slot.done and not slot.identity.may_be(identity):
                # But a call is answered by its id, and the response has the last word on that.
                self._content_bytes += len(item) - len(slot.done)
                slot.done = bytes(item)
            self._finish(slot, identity, item)

    def _end_if_whole(self) -> None:
        """Take `[DONE]` for the missing last event, if an answer came and nothing is unfinished."""
        slots = self._slots.in_order()
        if slots and all(slot.done for slot in slots) and slots[-1].identity.kind != "reasoning":
            self.status = "completed"

    def items(self) -> list[Raw]:
        """The output in order, with each unfinished item assembled from its deltas."""
        slots = self._slots.in_order()
        if self._listed:
            # An item that neither finished nor is listed is no part of the response.
            slots = [slot for slot in slots if slot.done]
            if len(slots) == len(self._listed):
                slots = self._listed
        return [Raw(item) for slot in slots if (item := slot.done or self._assembled(slot))]

    def _assembled(self, slot: Slot) -> bytes:
        is_cut = self.status != "completed"
        try:
            return assemble(slot.identity.kind, slot.added, slot.deltas, is_cut=is_cut)
        except (ValueError, RecursionError):  # Its announcement cannot be read.
            return b""
