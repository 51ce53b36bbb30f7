"""The request that the backend gets: the whole conversation, in a form that it can take.

Invariant: what is left out here stays in the store. Nothing here does I/O.
"""

import re
from collections.abc import Iterator
from itertools import accumulate

from lifeloop.proxy.errors import ApiError
from lifeloop.proxy.shapes import full_item, output_item
from lifeloop.responses import Json, encode, kind_of, typed

_ENCRYPTED_REASONING = "reasoning.encrypted_content"
_CALLS = ("function_call", "custom_tool_call")
# Backends agree on no code for either refusal, so their words must do.
_REFUSES_INCLUDE = re.compile(r"\binclude\b|encrypted.content", re.IGNORECASE)
_CONTEXT_IS_FULL = re.compile(
    r"context.(length|size|window|limit)|exceed.context|max(imum)?.(model|prompt).len"
    r"|(prompt|input)( is)? too long|too many (input )?tokens|maximum number of tokens",
    re.IGNORECASE,
)
# With this share dropped at each try, all tries together send about four times the conversation.
_SHARE_DROPPED = 0.25


class Prompt:
    def __init__(self, request: Json) -> None:
        self.settings = {name: value for name, value in request.items() if name != "input"}
        self.may_shorten = request.get("truncation") == "auto"
        self.asks_for_reasoning = False
        self._items = list(_sendable(_without_loose_ends(request["input"])))
        # How many of the oldest items are dropped, but for those that always stay.
        self.cut = 0

    @property
    def items(self) -> list[Json]:
        if not self.cut:
            return self._items
        dropped, rest = self._items[: self.cut], self._items[self.cut :]
        # A cut among the calls of one task keeps the message that set the task.
        task = None if _is_users(rest[0]) else next(filter(_is_users, reversed(dropped)), None)
        return [item for item in dropped if item is task or _always_stays(item)] + rest

    def body(self) -> bytes:
        request = self.settings | {"input": self.items}
        included = request.get("include") or []
        if self.asks_for_reasoning and _ENCRYPTED_REASONING not in included:
            request["include"] = [*included, _ENCRYPTED_REASONING]
        return encode(request)

    def forget_items(self) -> None:
        """Free the conversation, which no further try will need."""
        self._items, self.cut = [], 0

    def give_way(self, refusal: ApiError) -> bool:
        """Change what the backend refused, if we may. True if another try is worth making."""
        if self.overflows(refusal):
            return self.shorten()
        is_ours = _ENCRYPTED_REASONING not in (self.settings.get("include") or [])
        if self.asks_for_reasoning and is_ours and _says(refusal, _REFUSES_INCLUDE):
            self.asks_for_reasoning = False
            return True
        return False

    def overflows(self, error: ApiError) -> bool:
        """Whether the backend says that its context is full, and the client lets us shorten."""
        return self.may_shorten and _says(error, _CONTEXT_IS_FULL)

    def shorten(self) -> bool:
        """Drop the oldest turns: one, or up to a quarter of the rest. False if none can go."""
        cuts = [cut for cut in _cuts(self._items) if cut > self.cut]
        if not cuts:
            return False
        sizes = (
            0 if _always_stays(item) else len(encode(item)) for item in self._items[self.cut :]
        )
        freed = dict(enumerate(accumulate(sizes), self.cut + 1))
        most = freed[len(self._items)] * _SHARE_DROPPED
        self.cut = max((cut for cut in cuts if freed[cut] <= most), default=cuts[0])
        return True

    def shorten_to(self, most_bytes: int, most_items: int) -> None:
        while len(self.items) > most_items or len(encode(self.items)) > most_bytes:
            if not self.shorten():
                return

    def cut_from(self, place: int) -> None:
        """Drop at least the items before a place, as an earlier turn had to."""
        if place > self.cut:
            self.cut = next((cut for cut in _cuts(self._items) if cut >= place), self.cut)

    def check_calls(self, new_items: int) -> None:
        """Refuse new input that answers a call which the conversation does not hold."""
        made = {typed(item, "call_id", str) for item in self._items if not _is_result(item)}
        for item in filter(_is_result, self._items[max(len(self._items) - new_items, 0) :]):
            if (call_id := typed(item, "call_id", str)) and call_id not in made:
                message = f"No tool call found for the output with call_id '{call_id}'."
                raise ApiError(400, "invalid_value", message, param="input")


def _says(error: ApiError, words: re.Pattern[str]) -> bool:
    # A refused key or a rate limit may speak of tokens too.
    return error.status not in (401, 403, 429) and bool(words.search(encode(error.fields).decode()))


def _without_loose_ends(items: list[Json]) -> list[Json]:
    """The items without what a cut answer left unfinished, which a backend would refuse.

    That is a cut call that has no output, and encrypted reasoning that led to nothing.
    """
    answered = {_call_of(item) for item in items if "output" in item}
    kept: list[Json] = []
    talk_goes_on = False
    for item in reversed(items):
        if talk_goes_on and _is_unfinished(item, answered):
            continue
        talk_goes_on = item.get("role") in ("user", "system", "developer")
        kept.append(item)
    return kept[::-1]


def _is_unfinished(item: Json, answered: set[str | None]) -> bool:
    """Whether an item cannot be the last of an answer."""
    kind = kind_of(item)
    if kind == "reasoning":  # It is by the id that a backend misses what should follow.
        return bool(item.get("id") and item.get("encrypted_content"))
    is_cut_call = kind in _CALLS and item.get("status") == "incomplete"
    return is_cut_call and _call_of(item) not in answered


def _sendable(items: list[Json]) -> Iterator[Json]:
    """Each item in its full form, without reasoning that only a backend's own store could resolve.

    The items that such reasoning led to lose their ids, by which a backend would miss it.
    """
    lost_reasoning = False
    for place, item in enumerate(items):
        kind = kind_of(item)
        if kind == "reasoning":
            lost_reasoning = bool(item.get("id")) and not (
                item.get("encrypted_content") or item.get("content")
            )
            if lost_reasoning:
                continue
        elif lost_reasoning and (_is_users(item) or _is_result(item)):
            lost_reasoning = False
        elif lost_reasoning and kind in ("message", *_CALLS):
            item = {name: value for name, value in item.items() if name != "id"}
        yield output_item(item, place) if item.get("role") == "assistant" else full_item(item)


def _cuts(items: list[Json]) -> Iterator[int]:
    """Where a shortened conversation may begin, so that no call is parted from its output.

    That is at a user's message, and after the last of those also where a round of calls is over.
    """
    last_asked = max((place for place, item in enumerate(items) if _is_users(item)), default=-1)
    answered_at = {_call_of(item): place for place, item in enumerate(items) if _is_result(item)}
    first_droppable = next((at for at, item in enumerate(items) if not _always_stays(item)), 0)
    open_calls: set[str | None] = set()
    for place, item in enumerate(items):
        if place > first_droppable and not open_calls and not _is_result(item):
            ends_round = place > last_asked and _is_result(items[place - 1])
            if _is_users(item) or (ends_round and not _always_stays(item)):
                yield place
        if _is_result(item):
            open_calls.discard(_call_of(item))
        elif (call := _call_of(item)) and answered_at.get(call, -1) > place:
            open_calls.add(call)


def _call_of(item: Json) -> str | None:
    """The name that a call and its output share."""
    names = ("call_id", "approval_request_id") if _is_result(item) else ("call_id", "id")
    return typed(item, names[0], str) or typed(item, names[1], str)


def _is_users(item: Json) -> bool:
    return item.get("role") == "user"


def _is_result(item: Json) -> bool:
    return kind_of(item).endswith(("_output", "_approval_response"))


def _always_stays(item: Json) -> bool:
    """Standing orders, and what stands for all the turns that were compacted."""
    return item.get("role") in ("system", "developer") or kind_of(item).startswith("compaction")
