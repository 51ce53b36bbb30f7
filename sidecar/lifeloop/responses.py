"""Follows the output items of a Responses API stream, for the proxy and for `chain.record`.

A tidy backend announces each item and each of its parts, gives their text in deltas, and closes
them. Real ones skip steps, leave indexes and ids out, or change an id on the way. So an event is
matched by the best that it has: a call id, an id, an index, and last its kind and its place.

Invariants: text is only ever repeated from the backend, and nothing here does I/O.
"""

from collections import defaultdict, deque
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Raw

from lifeloop_protocol.errors import LimitExceeded

Json = dict[str, Any]
T = TypeVar("T")

# A fraction is kept as its text, so that no number is rounded on its way through.
decode = msgspec.json.Decoder(float_hook=Raw).decode
encode = msgspec.json.Encoder().encode

MAX_ITEMS = 10_000
MAX_PARTS = 10_000
IDS = ("id", "call_id")
OPENINGS = ("response.created", "response.queued", "response.in_progress")
FINAL_STATUSES = ("completed", "incomplete", "failed", "cancelled")
_ENDINGS = {f"response.{status}": status for status in FINAL_STATUSES}
_ENDINGS |= {"response.done": "completed", "error": "failed"}


class TooMany(LimitExceeded):
    """A stream has more items, or an item more parts, than we follow."""


def typed(holder: object, name: str, kind: type[T]) -> T | None:
    """An object's field, or None if it is absent or not of this kind."""
    value = holder.get(name) if isinstance(holder, dict) else None
    return value if isinstance(value, kind) else None


def kind_of(item: Json) -> str:
    """An item's type. Only a message may leave it out."""
    return typed(item, "type", str) or ("message" if "role" in item or "content" in item else "")


def names_of(item: Json) -> set[str]:
    """An item's id and call id, if it has them."""
    return {name for field in IDS if (name := typed(item, field, str))}


def final_status(name: str, response: object) -> str | None:
    """How an event ends the stream, if it does. Its response may say that it went worse."""
    by_name, own = _ENDINGS.get(name), typed(response, "status", str)
    return own if own in FINAL_STATUSES and by_name in (None, "completed") else by_name


class Text(NamedTuple):
    """A kind of text that comes in deltas, and where an item holds it."""

    # The middle of its events' type, as in `response.output_text.delta`.
    name: str
    item_type: str
    field: str
    # The item's list of parts and the part's type, unless the item holds the field itself.
    within: str = ""
    part_type: str = ""

    def as_part(self, text: str) -> Json:
        part: Json = {"type": self.part_type, self.field: text}
        return part | {"annotations": []} if self.name == "output_text" else part


TEXTS = {
    text.name: text
    for text in (
        Text("output_text", "message", "text", "content", "output_text"),
        Text("refusal", "message", "refusal", "content", "refusal"),
        Text("reasoning", "reasoning", "text", "content", "reasoning_text"),
        Text("reasoning_summary_text", "reasoning", "text", "summary", "summary_text"),
        Text("function_call_arguments", "function_call", "arguments"),
        Text("custom_tool_call_input", "custom_tool_call", "input"),
    )
}
TEXTS["reasoning_text"] = TEXTS["reasoning"]  # OpenAI's name for it.


class Part:
    """One text of an item: its pieces so far, and the steps that a client has been told."""

    def __init__(self, text: Text, index: int) -> None:
        self.text = text
        self.index = index
        self.pieces: list[str] = []
        self.told: set[str] = set()


class OutputItem:
    """What has come so far of one item."""

    def __init__(self, announced: Json, index: int, their_index: int | None) -> None:
        self.announced = announced
        self.kind = kind_of(announced)
        # Its place by arrival, and by the backend's `output_index`.
        self.index = index
        self.their_index = their_index
        self.their_names = names_of(announced)
        self.parts: dict[tuple[str, int], Part] = {}
        # The index of the latest part, in the content and in the summary.
        self._latest: dict[str, int] = {}
        self.done: Json = {}

    def likeness(self, given: Json, index: int | None) -> int:
        """How surely an event is about this item: 0 if nothing says so, and -1 if it is not."""
        call_id, item_id = typed(given, "call_id", str), typed(given, "id", str)
        likeness = 4 * (call_id in self.their_names) + 2 * (item_id in self.their_names)
        if index is None or self.their_index is None:
            return likeness
        return likeness + 1 if index == self.their_index else likeness or -1

    def part(self, text: Text, index: int | None, *, is_new: bool = False) -> Part:
        """The part with an index. Without one it is the latest, or with `is_new` the next."""
        if index is None or not text.within:
            index = max(self._latest.get(text.within, -1) + is_new, 0)
        if (text.within, index) not in self.parts:
            if len(self.parts) >= MAX_PARTS:
                raise TooMany(f"An item has over {MAX_PARTS} parts", limit="parts", max=MAX_PARTS)
            self.parts[text.within, index] = Part(text, index)
            self._latest[text.within] = index
        return self.parts[text.within, index]

    def so_far(self) -> Json:
        """The announcement, with the text that has come since."""
        # Both are provisional in an announcement.
        item = {k: v for k, v in self.announced.items() if k not in ("encrypted_content", "status")}
        lists = defaultdict(list)
        for _, part in sorted(self.parts.items()):
            if part.pieces and part.text.within:
                lists[part.text.within].append(part.text.as_part("".join(part.pieces)))
            elif part.pieces:
                item[part.text.field] = "".join(part.pieces)
        return item | lists


class Follower:
    """One response's items, in their order of arrival."""

    def __init__(self) -> None:
        self.items: list[OutputItem] = []
        self.open: list[OutputItem] = []
        self._closings: dict[bytes, set[int | None]] = defaultdict(set)

    @property
    def seems_whole(self) -> bool:
        """Whether nothing is unfinished, and the last item is more than a preamble."""
        return bool(self.items) and not self.open and self.items[-1].kind != "reasoning"

    def begin(self, announced: Json, event: Json) -> OutputItem:
        if len(self.items) >= MAX_ITEMS:
            raise TooMany(f"It has over {MAX_ITEMS} items", limit="items", max=MAX_ITEMS)
        item = OutputItem(announced, len(self.items), typed(event, "output_index", int))
        self.items.append(item)
        self.open.append(item)
        return item

    def close(self, item: OutputItem, done: Json) -> None:
        item.done, item.parts = done, {}
        self.open.remove(item)

    def find(
        self, given: Json, event: Json, kind: str | None, *, newest: bool
    ) -> OutputItem | None:
        """The unfinished item that is meant. Text follows the newest; the oldest finishes first."""
        index = typed(event, "output_index", int)
        best, most = None, -1
        for item in reversed(self.open) if newest else self.open:
            if kind in (None, item.kind) and (likeness := item.likeness(given, index)) > most:
                best, most = item, likeness
        return best

    def about(self, event: Json, kind: str | None = None) -> OutputItem | None:
        """The unfinished item that an event without an `item`, such as a delta, belongs to."""
        only = self.open[0] if len(self.open) == 1 else None
        if only and only.kind == kind and only.their_index == event.get("output_index"):
            return only  # As for nearly every delta.
        return self.find({"id": event.get("item_id")}, event, kind, newest=True)

    def closes_again(self, given: Json, event: Json) -> bool:
        """Note a closing, and tell if it is a repeat, on which a client would make a call twice."""
        names, kind, index = names_of(given), kind_of(given), typed(event, "output_index", int)
        # An id alone may be reused, so without an index the content must repeat too.
        what = typed(given, "call_id", str) or (index is not None and sorted(names)) or given
        places = self._closings[encode([kind, what])]
        is_repeat = index in places or bool(places and (index is None or None in places))
        places.add(index)
        # Some backends give the same id, or none, to one item after another.
        waits = (item.kind == kind and item.their_names <= names for item in self.open)
        return is_repeat and not any(waits)

    def matched(self, listed: list[Json]) -> list[OutputItem | None]:
        """The item for each that the last event lists: by a name, or else by its kind, in order."""
        named: dict[object, deque[OutputItem]] = defaultdict(deque)
        for item in self.items:
            for name in item.their_names | names_of(item.done):
                named[item.kind, name].append(item)
            named[item.kind].append(item)
        matches: list[OutputItem | None] = [None] * len(listed)
        taken = set()
        for field in ("call_id", "id", None):
            for place, given in enumerate(listed):
                kind = kind_of(given)
                candidates = named[(kind, typed(given, field, str)) if field else kind]
                while candidates and not matches[place]:
                    if (item := candidates.popleft()) not in taken:
                        matches[place] = item
                        taken.add(item)
        return matches
