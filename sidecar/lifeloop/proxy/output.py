"""Follows a response's output items through a stream, and supplies the events that are missing.

A tidy backend announces each item and each of its parts, gives their text in deltas, and closes
them. Real ones skip steps, leave indexes and ids out, or change an id on the way. So an event is
matched by the best that it has: a call id, an id, an index, and last its kind and its place.

Invariants: text is only ever repeated from the backend, and nothing here does I/O.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from lifeloop.proxy.errors import bad_backend
from lifeloop.proxy.framing import check_size
from lifeloop.proxy.shapes import Json, encode, full_item, full_part, kind_of, output_item, typed

MAX_ITEMS = 10_000
MAX_PARTS = 10_000


class _Text(NamedTuple):
    """A kind of text that comes in deltas, and where an item holds it."""

    # The middle of its events' type, as in `response.output_text.delta`.
    name: str
    item_type: str
    field: str
    # The item's list of parts and the part's type, unless the item holds the field itself.
    within: str = ""
    part_type: str = ""


_KINDS_OF_TEXT = (
    _Text("output_text", "message", "text", "content", "output_text"),
    _Text("refusal", "message", "refusal", "content", "refusal"),
    _Text("reasoning", "reasoning", "text", "content", "reasoning_text"),
    _Text("reasoning_summary_text", "reasoning", "text", "summary", "summary_text"),
    _Text("function_call_arguments", "function_call", "arguments"),
    _Text("custom_tool_call_input", "custom_tool_call", "input"),
)
_BY_NAME = {text.name: text for text in _KINDS_OF_TEXT}
_BY_NAME["reasoning_text"] = _BY_NAME["reasoning"]  # OpenAI's name for it.
_BY_PART = {text.part_type: text for text in _KINDS_OF_TEXT if text.within}
_BY_CALL = {text.item_type: text for text in _KINDS_OF_TEXT if not text.within}
_PART_EVENTS = {"content": "content_part", "summary": "reasoning_summary_part"}
_IDS = ("id", "call_id")


class _Part:
    """One text of an item: its pieces so far, and the steps that the client has been told."""

    def __init__(self, text: _Text, index: int) -> None:
        self.text = text
        self.index = index
        self.pieces: list[str] = []
        self.told: set[str] = set()

    def holding(self, text: str) -> Any:
        return full_part({"type": self.text.part_type, self.text.field: text})


class _Item:
    def __init__(self, announced: Json, index: int, given: Json, event: Json) -> None:
        self.announced = announced
        self.index = index
        self.kind = kind_of(announced)
        self.their_index = typed(event, "output_index", int)
        self.their_names = {typed(given, name, str) for name in _IDS} - {None}
        self.parts: dict[tuple[str, int], _Part] = {}
        # The index of the latest part, in the content and in the summary.
        self.latest: dict[str, int] = {}
        self.done: Json = {}

    def likeness(self, given: Json, index: int | None) -> int:
        """How surely an event is about this item: 0 if nothing says so, and -1 if it is not."""
        call_id, item_id = typed(given, "call_id", str), typed(given, "id", str)
        likeness = 4 * (call_id in self.their_names) + 2 * (item_id in self.their_names)
        if index is None or self.their_index is None:
            return likeness
        return likeness + 1 if index == self.their_index else likeness or -1

    def part(self, text: _Text, index: int | None, *, is_new: bool = False) -> _Part:
        """The part with an index. Without one it is the latest, or with `is_new` the next."""
        if index is None or not text.within:
            index = max(self.latest.get(text.within, -1) + is_new, 0)
        if (text.within, index) not in self.parts:
            if len(self.parts) >= MAX_PARTS:
                raise bad_backend(f"sent an item of over {MAX_PARTS} parts")
            self.parts[text.within, index] = _Part(text, index)
            self.latest[text.within] = index
        return self.parts[text.within, index]

    def place(self, part: _Part | None = None) -> Json:
        """The fields by which an event says that it is about this item, or a part of it."""
        place = {"item_id": self.announced.get("id"), "output_index": self.index}
        if part and part.text.within:
            place[f"{part.text.within}_index"] = part.index
        return place

    def so_far(self) -> Json:
        """The announcement, with the text that has come since."""
        # Both are provisional in an announcement.
        item = {k: v for k, v in self.announced.items() if k not in ("encrypted_content", "status")}
        lists = defaultdict(list)
        for _, part in sorted(self.parts.items()):
            if part.pieces and part.text.within:
                lists[part.text.within].append(part.holding("".join(part.pieces)))
            elif part.pieces:
                item[part.text.field] = "".join(part.pieces)
        return item | lists


def _texts_in(item: Json) -> Iterator[tuple[_Text, int, Json]]:
    """Each text that an item holds: its kind, its index, and the part or item that has it."""
    if (text := _BY_CALL.get(kind_of(item))) and typed(item, text.field, str):
        yield text, 0, item
    for within in _PART_EVENTS:
        for index, part in enumerate(typed(item, within, list) or []):
            text = _BY_PART.get(typed(part, "type", str) or "")
            if text and text.within == within and typed(part, text.field, str):
                yield text, index, part


class Output:
    """`take` each event that is not about the whole response, and then `finish`."""

    def __init__(self, response_id: str) -> None:
        self._response_id = response_id
        self._items: list[_Item] = []
        self._open: list[_Item] = []
        # Some backends close an item twice, and a client would then make its call twice.
        self._closings: set[bytes] = set()
        self._done_bytes = self._streamed_size = 0
        # The output as the client is shown it, and as it is stored. `finish` makes both.
        self.shown: list[Json] = []
        self.kept: list[Json] = []

    def __bool__(self) -> bool:
        return bool(self._items)

    @property
    def finished(self) -> list[Json]:
        return [item.done for item in self._items if item.done]

    @property
    def seems_whole(self) -> bool:
        """Whether nothing is unfinished, and the last item is more than a preamble."""
        return bool(self._items) and not self._open and self._items[-1].kind != "reasoning"

    def take(self, event: Json) -> Iterator[Json]:
        """The event in full, after any that should have come before it."""
        subject, _, step = event["type"].removeprefix("response.").rpartition(".")
        if subject in _BY_NAME and step in ("delta", "done"):
            yield from self._take_text(event, _BY_NAME[subject], step)
        elif subject == "output_item" and (given := typed(event, "item", dict)):
            yield from self._take_item(event, given, step)
        elif subject in _PART_EVENTS.values() and (
            text := _BY_PART.get(typed(event.get("part"), "type", str) or "")
        ):
            yield from self._take_part(event, text, step)
        elif subject == "output_text.annotation" and (item := self._about(event, "message")):
            part = item.part(_BY_NAME["output_text"], typed(event, "content_index", int))
            yield event | item.place(part)
        elif ("item_id" in event or "output_index" in event) and (item := self._about(event)):
            yield event | item.place()
        else:
            yield event

    def _find(self, given: Json, event: Json, kind: str | None, *, newest: bool) -> _Item | None:
        """The unfinished item that is meant. Text follows the newest; the oldest finishes first."""
        index = typed(event, "output_index", int)
        best, most = None, -1
        for item in reversed(self._open) if newest else self._open:
            if kind in (None, item.kind) and (likeness := item.likeness(given, index)) > most:
                best, most = item, likeness
        return best

    def _about(self, event: Json, kind: str | None = None) -> _Item | None:
        only = self._open[0] if len(self._open) == 1 else None
        if only and only.kind == kind and only.their_index == event.get("output_index"):
            return only  # As for nearly every delta.
        return self._find({"id": event.get("item_id")}, event, kind, newest=True)

    def _announce(self, given: Json, event: Json) -> Iterator[Json]:
        """Begin an item, which is then the last of `_items`."""
        index = len(self._items)
        if index >= MAX_ITEMS:
            raise bad_backend(f"sent over {MAX_ITEMS} items")
        announced = output_item(given, [self._response_id, index], "in_progress")
        item = _Item(announced, index, given, event)
        self._items.append(item)
        self._open.append(item)
        yield {"type": "response.output_item.added", "output_index": index, "item": announced}

    def _hold(self, size: int) -> None:
        self._streamed_size += size
        check_size(self._streamed_size)

    def _take_item(self, event: Json, given: Json, step: str) -> Iterator[Json]:
        if step == "added":
            self._hold(len(encode(given)))
            for announcement in self._announce(given, event):
                yield event | announcement
        elif (closing := encode([event.get("output_index"), given])) not in self._closings:
            self._closings.add(closing)
            item = self._find(given, event, kind_of(given), newest=False)
            yield from self._close(item, given, event, "completed")

    def _item_for(self, event: Json, text: _Text, step: str) -> tuple[_Item | None, list[Json]]:
        """The item that a text belongs to, and its announcement if the backend made none.

        There is none for a call, whose name is unknown until it is done, or for a late closing.
        """
        if item := self._about(event, text.item_type):
            return item, []
        if not text.within or (step == "done" and self._items and self._items[-1].done):
            return None, []
        events = list(self._announce({"type": text.item_type, "id": event.get("item_id")}, event))
        return self._items[-1], events

    def _take_text(self, event: Json, text: _Text, step: str) -> Iterator[Json]:
        item, announcement = self._item_for(event, text, step)
        yield from announcement
        if not item:
            return
        part = item.part(text, typed(event, f"{text.within}_index", int))
        if step == "delta":
            if "added" not in part.told:
                yield from self._tell(item, part, "")
            if piece := typed(event, "delta", str):
                part.pieces.append(piece)
                self._hold(len(piece))
            event["delta"] = piece or ""
        else:
            event[text.field] = typed(event, text.field, str) or "".join(part.pieces)
            yield from self._tell(item, part, event[text.field])
            part.told.add("text")
        if text.name == "output_text" and event.get("logprobs") is None:
            event["logprobs"] = []
        yield event | item.place(part)

    def _take_part(self, event: Json, text: _Text, step: str) -> Iterator[Json]:
        item, announcement = self._item_for(event, text, step)
        yield from announcement
        if not item:
            return
        part = item.part(text, typed(event, f"{text.within}_index", int), is_new=step == "added")
        if step != "added":
            yield from self._tell(item, part, typed(event["part"], text.field, str) or "")
        part.told.add(step)
        yield event | item.place(part) | {"part": full_part(event["part"])}

    def _tell(self, item: _Item, part: _Part, whole: str) -> Iterator[Json]:
        """Open a part if that is still to do, and give its text if no delta has."""
        if "added" not in part.told and part.text.within:
            name = f"response.{_PART_EVENTS[part.text.within]}.added"
            yield {"type": name, **item.place(part), "part": part.holding("")}
        part.told.add("added")
        if whole and not part.pieces:
            part.pieces.append(whole)
            self._hold(len(whole))
            yield _text_event(item, part, "delta", {"delta": whole})

    def _close(self, item: _Item | None, given: Json, event: Json, status: str) -> Iterator[Json]:
        """Finish an item with `given`, after every step that the client has not been told."""
        if item is None:
            yield from self._announce(_emptied(full_item(given)), event)
            item = self._items[-1]
        so_far = item.so_far()
        lacking = [name for name in (*_IDS, "name") if name in so_far and not given.get(name)]
        done = output_item(given | {name: so_far[name] for name in lacking}, None, status)
        if not any(_texts_in(done)) and any(_texts_in(so_far)):
            done = so_far | {name: value for name, value in done.items() if value}
        if "id" in so_far and not done.get("encrypted_content"):  # That is bound to its own id.
            done["id"] = so_far["id"]
        if not any(_texts_in(so_far)):
            for text, index, holder in _texts_in(done):
                yield from self._tell(item, item.part(text, index), holder[text.field])
        holders = {(text.within, index): holder for text, index, holder in _texts_in(done)}
        for key, part in item.parts.items():
            yield from _closing(item, part, holders.get(key) or part.holding("".join(part.pieces)))
        self._done_bytes += len(encode(done))
        check_size(self._done_bytes)
        item.done, item.parts = done, {}
        self._open.remove(item)
        closing = {"type": "response.output_item.done", "output_index": item.index, "item": done}
        yield event | closing

    def finish(self, listed: list[Json], status: str) -> Iterator[Json]:
        """Close what is open, given the items that the last event lists, and settle the output.

        An item keeps the ids that were streamed, since the client may have acted on them.
        """
        versions: dict[_Item, Json] = {}
        for given, item in zip(listed, self._matched(listed), strict=True):
            if not (item and item.done):
                yield from self._close(item, given, {}, status)
            item = item or self._items[-1]
            versions[item] = _latest(item.done, given)
        if not listed:
            for item in list(self._open):
                so_far = item.so_far()
                is_whole = status == "completed" and item.kind not in ("message", "reasoning")
                if is_whole or any(_texts_in(so_far)):
                    yield from self._close(item, so_far, {}, status)
        finished = [item for item in self._items if item.done]
        for item in versions if len(versions) == len(finished) else finished:
            self.shown.append(versions.get(item, item.done))
            self.kept.append(item.done if item.done.get("encrypted_content") else self.shown[-1])

    def _matched(self, listed: list[Json]) -> list[_Item | None]:
        """The streamed item for each listed one: by a name, or else by its kind, in order."""
        named: dict[object, deque[_Item]] = defaultdict(deque)
        for item in self._items:
            for name in item.their_names | {typed(item.done, name, str) for name in _IDS} - {None}:
                named[item.kind, name].append(item)
            named[item.kind].append(item)
        matches: list[_Item | None] = [None] * len(listed)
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


def _emptied(item: Json) -> Json:
    """A finished item as it would have been announced."""
    blanks: Json = {"status": "in_progress"} if "status" in item else {}
    for text, _, _ in _texts_in(item):
        blanks[text.within or text.field] = [] if text.within else ""
    return {name: value for name, value in item.items() if name != "encrypted_content"} | blanks


def _latest(done: Json, listed: Json) -> Json:
    """A finished item with what the last event adds to it."""
    if done.get("encrypted_content") and listed.get("id") != done.get("id"):
        return done
    news = {name: value for name, value in listed.items() if value and name not in _IDS}
    return output_item(done | news, None)


def _text_event(item: _Item, part: _Part, step: str, fields: Json) -> Json:
    if part.text.name == "output_text":
        fields["logprobs"] = []
    return {"type": f"response.{part.text.name}.{step}", **item.place(part), **fields}


def _closing(item: _Item, part: _Part, holder: Json) -> Iterator[Json]:
    """The events that end a part, but for those that the backend has sent."""
    field = part.text.field
    if not part.told & {"text", "done"}:
        yield _text_event(item, part, "done", {field: holder.get(field, "")})
    if "done" not in part.told and part.text.within:
        name = f"response.{_PART_EVENTS[part.text.within]}.done"
        yield {"type": name, **item.place(part), "part": holder}
