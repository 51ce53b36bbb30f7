"""Supplies the events about a response's output items that a backend left out.

Invariants: text is only ever repeated from the backend, and nothing here does I/O.
"""

from collections.abc import Generator, Iterator

from lifeloop.proxy.shapes import full_item, full_part, output_item
from lifeloop.proxy.upstream.framing import check_size
from lifeloop.responses import (
    IDS,
    TEXTS,
    Follower,
    Json,
    OutputItem,
    Part,
    Text,
    encode,
    kind_of,
    typed,
)

_BY_PART = {text.part_type: text for text in TEXTS.values() if text.within}
_BY_CALL = {text.item_type: text for text in TEXTS.values() if not text.within}
_PART_EVENTS = {"content": "content_part", "summary": "reasoning_summary_part"}


def _place(item: OutputItem, part: Part | None = None) -> Json:
    """The fields by which an event says that it is about an item, or a part of it."""
    place = {"item_id": item.announced.get("id"), "output_index": item.index}
    if part and part.text.within:
        place[f"{part.text.within}_index"] = part.index
    return place


def _texts_in(item: Json) -> Iterator[tuple[Text, int, Json]]:
    """Each text that an item holds: its kind, its index, and the part or item that has it."""
    if (text := _BY_CALL.get(kind_of(item))) and typed(item, text.field, str):
        yield text, 0, item
    for within in _PART_EVENTS:
        for index, part in enumerate(typed(item, within, list) or []):
            text = _BY_PART.get(typed(part, "type", str) or "")
            if text and text.within == within and typed(part, text.field, str):
                yield text, index, part


class Output(Follower):
    """`take` each event that is not about the whole response, and then `finish`."""

    def __init__(self, response_id: str) -> None:
        super().__init__()
        self._response_id = response_id
        self._done_bytes = self._streamed_size = 0
        # The output as the client is shown it, and as it is stored. `finish` makes both.
        self.shown: list[Json] = []
        self.kept: list[Json] = []

    @property
    def finished(self) -> list[Json]:
        return [item.done for item in self.items if item.done]

    def take(self, event: Json) -> Iterator[Json]:
        """The event in full, after any that should have come before it."""
        subject, _, step = event["type"].removeprefix("response.").rpartition(".")
        if subject in TEXTS and step in ("delta", "done"):
            if item := (yield from self._item_for(event, TEXTS[subject], step)):
                yield from self._take_text(item, event, TEXTS[subject], step)
        elif subject == "output_item" and (given := typed(event, "item", dict)):
            if step == "added":
                self._hold(len(encode(given)))
                yield event | self._announce(given, event)
            elif not self.closes_again(given, event):
                item = self.find(given, event, kind_of(given), newest=False)
                yield from self._close(item, given, event, "completed")
        elif subject in _PART_EVENTS.values() and (
            text := _BY_PART.get(typed(event.get("part"), "type", str) or "")
        ):
            if item := (yield from self._item_for(event, text, step)):
                yield from self._take_part(item, event, text, step)
        elif subject == "output_text.annotation" and (item := self.about(event, "message")):
            part = item.part(TEXTS["output_text"], typed(event, "content_index", int))
            yield event | _place(item, part)
        elif ("item_id" in event or "output_index" in event) and (item := self.about(event)):
            yield event | _place(item)
        else:
            yield event

    def _announce(self, given: Json, event: Json) -> Json:
        """Begin an item, which is then the last of `items`, and give the event that says so."""
        item = self.begin(given, event)
        item.announced = output_item(given, [self._response_id, item.index], "in_progress")
        name = "response.output_item.added"
        return {"type": name, "output_index": item.index, "item": item.announced}

    def _hold(self, size: int) -> None:
        self._streamed_size += size
        check_size(self._streamed_size)

    def _item_for(
        self, event: Json, text: Text, step: str
    ) -> Generator[Json, None, OutputItem | None]:
        """Returns the item that a text belongs to, after announcing it if the backend has not.

        There is none for a call, whose name is unknown until it is done, or for a late closing.
        """
        if item := self.about(event, text.item_type):
            return item
        if not text.within or (step == "done" and self.items and self.items[-1].done):
            return None
        yield self._announce({"type": text.item_type, "id": event.get("item_id")}, event)
        return self.items[-1]

    def _take_text(self, item: OutputItem, event: Json, text: Text, step: str) -> Iterator[Json]:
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
        yield event | _place(item, part)

    def _take_part(self, item: OutputItem, event: Json, text: Text, step: str) -> Iterator[Json]:
        part = item.part(text, typed(event, f"{text.within}_index", int), is_new=step == "added")
        if step != "added":
            yield from self._tell(item, part, typed(event["part"], text.field, str) or "")
        part.told.add(step)
        yield event | _place(item, part) | {"part": full_part(event["part"])}

    def _tell(self, item: OutputItem, part: Part, whole: str) -> Iterator[Json]:
        """Open a part if that is still to do, and give its text if no delta has."""
        if "added" not in part.told and part.text.within:
            name = f"response.{_PART_EVENTS[part.text.within]}.added"
            yield {"type": name, **_place(item, part), "part": part.text.as_part("")}
        part.told.add("added")
        if whole and not part.pieces:
            part.pieces.append(whole)
            self._hold(len(whole))
            yield _text_event(item, part, "delta", {"delta": whole})

    def _close(
        self, item: OutputItem | None, given: Json, event: Json, status: str
    ) -> Iterator[Json]:
        """Finish an item with `given`, after every step that the client has not been told."""
        if item is None:
            yield self._announce(_emptied(full_item(given)), event)
            item = self.items[-1]
        so_far = item.so_far()
        lacking = [name for name in (*IDS, "name") if name in so_far and not given.get(name)]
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
            holder = holders.get(key) or part.text.as_part("".join(part.pieces))
            yield from _closing(item, part, holder)
        self._done_bytes += len(encode(done))
        check_size(self._done_bytes)
        self.close(item, done)
        closing = {"type": "response.output_item.done", "output_index": item.index, "item": done}
        yield event | closing

    def finish(self, listed: list[Json], status: str) -> Iterator[Json]:
        """Close what is open, given the items that the last event lists, and settle the output.

        An item keeps the ids that were streamed, since the client may have acted on them.
        """
        versions: dict[OutputItem, Json] = {}
        for given, item in zip(listed, self.matched(listed), strict=True):
            if not (item and item.done):
                yield from self._close(item, given, {}, status)
            item = item or self.items[-1]
            versions[item] = _latest(item.done, given)
        if not listed:
            for item in list(self.open):
                so_far = item.so_far()
                is_whole = status == "completed" and item.kind not in ("message", "reasoning")
                if is_whole or any(_texts_in(so_far)):
                    yield from self._close(item, so_far, {}, status)
        finished = [item for item in self.items if item.done]
        for item in versions if len(versions) == len(finished) else finished:
            self.shown.append(versions.get(item, item.done))
            self.kept.append(item.done if item.done.get("encrypted_content") else self.shown[-1])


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
    news = {name: value for name, value in listed.items() if value and name not in IDS}
    return output_item(done | news, None)


def _text_event(item: OutputItem, part: Part, step: str, fields: Json) -> Json:
    if part.text.name == "output_text":
        fields["logprobs"] = []
    return {"type": f"response.{part.text.name}.{step}", **_place(item, part), **fields}


def _closing(item: OutputItem, part: Part, holder: Json) -> Iterator[Json]:
    """The events that end a part, but for those that the backend has sent."""
    field = part.text.field
    if not part.told & {"text", "done"}:
        yield _text_event(item, part, "done", {field: holder.get(field, "")})
    if "done" not in part.told and part.text.within:
        name = f"response.{_PART_EVENTS[part.text.within]}.done"
        yield {"type": name, **_place(item, part), "part": holder}
