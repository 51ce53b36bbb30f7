"""A turn's events over HTTP. A stream that does not reach its last event ends in an error."""

from contextlib import suppress

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from lifeloop.proxy.errors import EXPECTED, as_api_error
from lifeloop.proxy.turn import Turn
from lifeloop.responses import Json, encode

# With this many unsent, the backend is read no faster than the client reads.
_MAX_WAITING_EVENTS = 128
# A sign of life this often keeps load balancers from closing a connection while a model thinks.
HEARTBEAT_S = 15


class EventStream(Response):
    """One task reads the backend and another writes to the client, so a burst is one write."""

    def __init__(self, turn: Turn) -> None:
        self.raw_headers = [(b"content-type", b"text/event-stream; charset=utf-8")]
        self._turn = turn

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        inlet, outlet = anyio.create_memory_object_stream[bytes](_MAX_WAITING_EVENTS)
        with inlet, outlet:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_write_frames, outlet, send)
                with inlet:
                    await self._read_frames(inlet, send)

    async def _read_frames(self, frames: MemoryObjectSendStream[bytes], send: Send) -> None:
        async def emit(event: Json) -> None:
            frame = _frame(event)
            if event["sequence_number"] == 0:  # The first does not wait for the rest of its burst.
                await send({"type": "http.response.body", "body": frame, "more_body": True})
                return
            try:
                frames.send_nowait(frame)  # `send` would let the writer run after every event.
            except anyio.WouldBlock:
                await frames.send(frame)

        try:
            await self._turn.relay(emit)
        except EXPECTED as problem:
            await self._turn.fail(as_api_error(problem), emit)


def _frame(event: Json) -> bytes:
    if event["type"].isprintable():
        return b"event: %b\ndata: %b\n\n" % (event["type"].encode(), encode(event))
    return b"data: %b\n\n" % encode(event)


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
