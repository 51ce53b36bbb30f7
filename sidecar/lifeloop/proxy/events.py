"""A backend's event stream, relayed to the client as it arrives.

Invariants: the turn is stored before its last event is sent; and a stream that does not reach its
last event ends in an error.
"""

from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, suppress

import anyio
import msgspec
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from httpx_sse import ServerSentEvent
from msgspec import Raw, Struct
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from lifeloop.proxy.errors import EXPECTED, ApiError, as_api_error, bad_backend
from lifeloop.proxy.store import Fields, raw
from lifeloop.proxy.turn import Turn

# With this many unsent, the backend is read no faster than the client reads.
MAX_WAITING_EVENTS = 128
# A comment this often keeps load balancers from closing the stream while a model thinks.
HEARTBEAT_S = 15
LINGER_S = 1

_STORED_ENDINGS = ("response.completed", "response.incomplete")
_FAILED = "response.failed"
_ITEM_ADDED, _ITEM_DONE = "response.output_item.added", "response.output_item.done"
_PART_ADDED = "response.content_part.added"
_ABOUT_A_PART = tuple(
    f"response.{kind}." for kind in ("content_part", "output_text", "reasoning_text", "refusal")
)


# Supplies the `output_index` and `content_index` that some backends leave out of their events.
#
# The official client's `responses.stream()` cannot do without them.


class _Item(Struct):
    id: str | None = None
    call_id: str | None = None


class Positioned(Struct):
    """The fields by which an event says what it is about."""

    type: str = ""
    output_index: int | None = None
    content_index: int | None = None
    item_id: str | None = None
    item: _Item | None = None


class Positions:
    """Follows one stream's items, in the order in which they were added."""

    def __init__(self) -> None:
        self._added = 0
        self._unfinished: list[int] = []
        self._index_by_name: dict[str, int] = {}
        self._parts: Counter[int] = Counter()

    def missing_from(self, event: Positioned) -> dict[str, int]:
        """The indexes that the stream's next event should have, and lacks."""
        is_about_a_part = event.type.startswith(_ABOUT_A_PART)
        if not (event.item or event.item_id or is_about_a_part):
            return {}
        index = self._output_index(event)
        missing = {"output_index": index} if event.output_index is None else {}
        if event.type == _PART_ADDED:
            self._parts[index] += 1
        if is_about_a_part and event.content_index is None:
            missing["content_index"] = max(self._parts[index] - 1, 0)
        return missing

    def _output_index(self, event: Positioned) -> int:
        given = (event.item.id, event.item.call_id) if event.item else (event.item_id,)
        names = [name for name in given if name]
        known = (self._index_by_name[name] for name in names if name in self._index_by_name)
        if event.output_index is not None:
            index = event.output_index
        elif event.type == _ITEM_ADDED:
            index = self._added
        elif event.type == _ITEM_DONE and self._unfinished:
            index = next(known, self._unfinished[0])
        else:
            index = next(known, max(self._added - 1, 0))
        if event.type == _ITEM_ADDED:
            self._added = max(self._added, index + 1)
            self._unfinished.append(index)
            self._index_by_name |= dict.fromkeys(names, index)
        elif event.type == _ITEM_DONE and index in self._unfinished:
            self._unfinished.remove(index)
        return index


class _Event(Positioned):
    """The little that we read of an event."""

    sequence_number: int | None = None
    response: Fields | None = None
    response_id: Raw = Raw()


_decode_event = msgspec.json.Decoder(_Event).decode


class EventStream(Response):
    """One task reads the backend and another writes to the client, so a burst is one write."""

    def __init__(
        self, events: AsyncIterator[ServerSentEvent], turn: Turn, cleanup: AsyncExitStack
    ) -> None:
        self.raw_headers = [(b"content-type", b"text/event-stream; charset=utf-8")]
        self._events = events
        self._turn = turn
        self._cleanup = cleanup
        # The latest that the client has seen, from which a failure is told.
        self._response = turn.as_ours({"object": raw("response"), "output": raw([])})
        self._next_number = 0
        self._positions = Positions()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        inlet, outlet = anyio.create_memory_object_stream[bytes](MAX_WAITING_EVENTS)
        with inlet, outlet:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_write_frames, outlet, send)
                with inlet:
                    await self._read_frames(inlet)

    async def _linger(self) -> None:
        """Read what follows the last event, since only then can the connection be used again."""
        with anyio.move_on_after(LINGER_S), suppress(*EXPECTED):
            async for _ in self._events:
                pass

    async def _read_frames(self, frames: MemoryObjectSendStream[bytes]) -> None:
        try:
            await self._relay(frames)
        except EXPECTED as problem:
            await self._turn.release()
            await frames.send(self._failure(as_api_error(problem)))

    async def _relay(self, frames: MemoryObjectSendStream[bytes]) -> None:
        has_failed = False
        async for message in self._events:
            if message.data == "[DONE]":
                break
            if not message.data:
                continue
            event, data = self._rewritten(message.data)
            if event.type in _STORED_ENDINGS:
                if has_failed:
                    raise bad_backend("reported an error, and then a finished response")
                await self._turn.finish(event.type, self._response)
            elif event.type == _FAILED:
                await self._turn.release()
            frame = _frame(event.type, data)
            try:
                frames.send_nowait(frame)  # `send` would let the writer run after every event.
            except anyio.WouldBlock:
                await frames.send(frame)
            if event.type in (*_STORED_ENDINGS, _FAILED):
                self._cleanup.push_async_callback(self._linger)
                return
            if event.type == "error":
                has_failed = True
            else:
                await self._turn.note(data)
        raise bad_backend("ended its stream before the response was finished")

    def _rewritten(self, text: str) -> tuple[_Event, bytes]:
        """An event, and its JSON on one line with our id, and any index that it lacked."""
        data = text.replace("\n", " ").encode()
        try:
            event = _decode_event(data)
        except (msgspec.DecodeError, RecursionError):
            raise bad_backend("sent an event that cannot be read") from None
        ours = {name: raw(index) for name, index in self._positions.missing_from(event).items()}
        if event.response is not None:
            self._response = self._turn.as_ours(event.response)
            ours["response"] = raw(self._response)
        elif event.type in _STORED_ENDINGS:
            raise bad_backend("ended its stream without the response")
        if event.response_id:
            ours["response_id"] = raw(self._turn.id)
        self._next_number = (event.sequence_number or self._next_number) + 1
        if ours:
            data = msgspec.json.encode(msgspec.json.decode(data, type=Fields) | ours)
        return event, data

    def _failure(self, error: ApiError) -> bytes:
        """The two events that end a broken stream."""
        number = self._next_number
        # OpenAI's types have the fields at the top, but its clients raise only on `error`.
        alarm = error.fields | {"type": "error", "sequence_number": number, "error": error.fields}
        cause = {"code": "server_error", "message": str(error)}
        response = self._response | {"status": raw("failed"), "error": raw(cause)}
        ending = {"type": _FAILED, "sequence_number": number + 1, "response": response}
        encode = msgspec.json.encode
        return _frame("error", encode(alarm)) + _frame(_FAILED, encode(ending))


def _frame(name: str, data: bytes) -> bytes:
    if name and name.isprintable():
        return b"event: %b\ndata: %b\n\n" % (name.encode(), data)
    return b"data: %b\n\n" % data


async def _write_frames(frames: MemoryObjectReceiveStream[bytes], send: Send) -> None:
    with suppress(anyio.EndOfStream):
        while True:
            burst = []
            with anyio.move_on_after(HEARTBEAT_S):
                burst.append(await frames.receive())
            burst += [
                frames.receive_nowait() for _ in range(frames.statistics().current_buffer_used)
            ]
            body = b"".join(burst) or b": waiting\n\n"
            await send({"type": "http.response.body", "body": body, "more_body": True})
    await send({"type": "http.response.body"})
