"""Assembles a response's output from its stream events. Nothing here touches a store.

A finished item is taken, byte for byte, from `response.output_item.done`. The terminal event gives
the order, and any item that did not come so. Deltas matter only for an item that never finishes.
An event that cannot be read is passed over.
"""

import hashlib
from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec import Raw

from lifeloop.chain.items import split_fields, split_items
from lifeloop.responses import (
    IDS,
    OPENINGS,
    TEXTS,
    Follower,
    Json,
    OutputItem,
    Text,
    decode,
    encode,
    final_status,
    kind_of,
    names_of,
    typed,
)
from lifeloop_protocol.errors import InvalidParams

# Counted for each item, so that a flood of empty ones still meets the limit.
_ITEM_OVERHEAD_BYTES = 64
# These matter only for a stream that is cut, so the proxy passes them on unread.
_MORE_TEXTS = (
    Text("mcp_call_arguments", "mcp_call", "arguments"),
    Text("code_interpreter_call_code", "code_interpreter_call", "code"),
    Text("shell_call_command", "shell_call", "command", "command"),
)
_TEXTS = TEXTS | {text.name: text for text in _MORE_TEXTS}


class _Shape(NamedTuple):
    """What a kind of item must hold to be taken as input."""

    # The fields that must have come, and not be empty.
    needed: tuple[str, ...]
    # The other required fields, with their values for when none came.
    defaults: Json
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


class Stream(Follower):
    """One response's output so far. `feed` it events until `status` is set, then take `output`."""

    def __init__(self) -> None:
        super().__init__()
        self._finished: dict[OutputItem, Raw] = {}
        # The items that the terminal event lists, in its order.
        self._listed: list[OutputItem] = []
        self._sizes: Counter[OutputItem] = Counter()
        # None until the stream ends.
        self.status: Any = None
        self.incomplete_reason: str | None = None
        # What it holds in memory; and the model's own output, with each item counted once.
        self.held_bytes = self.output_bytes = 0

    def feed(self, raw: Raw) -> None:
        try:
            event = decode(raw)
        except (ValueError, RecursionError) as error:  # It may hold an item, which would be lost.
            raise InvalidParams(f"An event cannot be read: {error}", field="events") from None
        if event == "[DONE]" and self.seems_whole:  # It stands in for a missing last event.
            self.status = "completed"
        elif (name := typed(event, "type", str)) and name not in OPENINGS:
            with suppress(ValueError, RecursionError):
                self._take(name, event, raw)

    def _take(self, name: str, event: Json, raw: Raw) -> None:
        subject, _, step = name.removeprefix("response.").rpartition(".")
        if status := final_status(name, event.get("response")):
            self.status = status
            self._end(event.get("response"), raw)
        elif subject == "output_item" and (given := typed(event, "item", dict)) is not None:
            exact = split_fields(raw)["item"]
            if step == "added":
                self._announce(given, event, len(exact))
            elif step == "done" and not self.closes_again(given, event):
                item = self.find(given, event, kind_of(given), newest=False)
                self._finish(item or self.begin(given, event), given, exact)
        elif subject in _TEXTS and step in ("delta", "done"):
            self._add_text(_TEXTS[subject], event, is_whole=step == "done")

    def _hold(self, item: OutputItem, size: int) -> None:
        """Count an item as having this size from now on."""
        overhead = 0 if item in self._sizes else _ITEM_OVERHEAD_BYTES
        self.held_bytes += overhead + size - self._sizes[item]
        self._sizes[item] = size

    def _announce(self, given: Json, event: Json, size: int) -> None:
        """Begin an item, unless its deltas or an earlier announcement have."""
        item = self.find(given, event, kind_of(given), newest=True)
        if item and _has_begun_as(item, given, event.get("output_index")):
            item.announced, item.their_names = given, names_of(given)
            self._hold(item, self._sizes[item] + size)
        else:
            self._hold(self.begin(given, event), size)

    def _add_text(self, text: Text, event: Json, *, is_whole: bool) -> None:
        """Take a delta, or the whole text of a part that came without deltas."""
        if not (piece := typed(event, text.field if is_whole else "delta", str)):
            return
        item, item_id = self.about(event, text.item_type), typed(event, "item_id", str)
        is_anothers = item and item.their_names and item_id not in item.their_names
        is_unnumbered = item and item.their_index is None
        if is_anothers and is_unnumbered and any(item_id in e.their_names for e in self._finished):
            return  # It came after its item was finished, and another has begun.
        if not item:
            given = {"type": text.item_type, "id": event.get("item_id")}
            index = typed(event, "output_index", int)
            of_its_kind = (each for each in self._finished if each.kind == text.item_type)
            if any(each.likeness(given, index) > 0 for each in of_its_kind):
                return  # It came after its item was finished.
            item = self.begin(given, event)
        part = item.part(text, typed(event, f"{text.within}_index", int))
        if not (is_whole and part.pieces):
            part.pieces.append(piece)
            size = len(piece.encode())
            self.output_bytes += size
            self._hold(item, self._sizes[item] + size)

    def _finish(self, item: OutputItem, given: Json, exact: Raw) -> None:
        if not item.done:
            if not item.parts:  # Otherwise its deltas were counted as they came.
                self.output_bytes += len(exact)
            item.announced = {}
            self.close(item, {name: given.get(name) for name in IDS})
        self._finished[item] = exact.copy()
        self._hold(item, len(exact))

    def _end(self, response: object, raw: Raw) -> None:
        self.incomplete_reason = typed(typed(response, "incomplete_details", dict), "reason", str)
        if not (output := typed(response, "output", list)):
            return
        exact = split_items(split_fields(split_fields(raw)["response"])["output"])
        places = [place for place, given in enumerate(output) if isinstance(given, dict)]
        for place, item in zip(places, self.matched([output[at] for at in places]), strict=True):
            given = output[place]
            item = item or self.begin(given, {"output_index": place})
            # Its copies only fill gaps: their encrypted content differs from the finished items'.
            # But a call is answered by its id, and the response has the last word on that.
            streamed_id, listed_id = item.done.get("call_id"), given.get("call_id")
            if not item.done or (streamed_id and listed_id and streamed_id != listed_id):
                self._finish(item, given, exact[place])
            self._listed.append(item)

    def output(self) -> list[Raw]:
        """The output in order, with each unfinished item assembled from its deltas."""
        items = sorted(self.items, key=_position)
        if self._listed:
            # An item that neither finished nor is listed is no part of the response.
            items = [item for item in items if item.done]
            if len(items) == len(self._listed):
                items = self._listed
        is_cut = self.status != "completed"
        output = (self._finished.get(item) or _assembled(item, is_cut=is_cut) for item in items)
        return list(filter(None, output))


def _has_begun_as(item: OutputItem, given: Json, index: object) -> bool:
    """Whether an announcement is of this open item, and not of the next."""
    if item.their_names and item.their_names <= names_of(given):
        return item.their_index == index or None in (item.their_index, index)
    is_unnamed = item.announced == {"type": item.kind, "id": None}
    is_from_deltas = item.announced.keys() == {"type", "id"} and bool(item.parts)
    return item.their_index == index and (is_unnamed or is_from_deltas)


def _position(item: OutputItem) -> int:
    return item.index if item.their_index is None else item.their_index


def _assembled(unfinished: OutputItem, *, is_cut: bool) -> Raw | None:
    """An item as valid input, which the next turn sends to a backend; or None to leave it out."""
    kind = unfinished.kind
    if not (shape := _SHAPES.get(kind)):
        # Other kinds come whole, so only a completed response vouches for the announcement.
        return None if is_cut or kind == "compaction" else Raw(encode(unfinished.announced))
    item = unfinished.so_far() | {"type": kind}
    if kind == "shell_call":
        action = typed(item, "action", dict) or {}
        streamed: Any = item.pop("command") if unfinished.parts else []
        commands = [part["command"] for part in streamed] or action.get("commands")
        item["action"] = action | {"commands": commands} if commands else None
    if not all(item.get(field) for field in shape.needed):
        return None
    item |= {name: value for name, value in shape.defaults.items() if item.get(name) is None}
    if shape.has_status:
        item["status"] = "incomplete" if is_cut else "completed"
    if shape.id_prefix and not item.get("id"):
        # From the content, so that a retry stores the very same turn.
        item["id"] = shape.id_prefix + hashlib.sha256(encode(item)).hexdigest()[:32]
    return Raw(encode(item))
