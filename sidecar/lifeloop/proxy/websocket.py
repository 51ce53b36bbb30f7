"""WebSocket mode: one turn after another on a connection, each put to the backend over HTTP.

Invariant: a `store: false` turn is kept only in the sidecar's memory, in a scope that no other
connection has, and is forgotten when the connection ends.
"""

import secrets
from contextlib import suppress
from typing import Literal

import anyio
import msgspec
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from msgspec import Struct
from msgspec.structs import replace
from starlette.websockets import WebSocket, WebSocketDisconnect

from lifeloop.proxy.errors import EXPECTED, ApiError, BackendRefusal, as_api_error
from lifeloop.proxy.gate import check_request_size, cleaning_up
from lifeloop.proxy.request import Question, read_request
from lifeloop.proxy.store import Fields, Store, raw
from lifeloop.proxy.turn import Turn, Turns
from lifeloop.responses import Json, encode
from lifeloop_protocol import chain
from lifeloop_protocol.opaque import without_half_pairs

LIFETIME_S = 3600
# With this many unanswered, the client's further messages are left unread.
_MAX_WAITING_MESSAGES = 4


class _Create(Struct):
    """The fields that a message has beyond those of a request."""

    type: Literal["response.create"]
    # False asks for no output, only for an id to continue from.
    generate: bool | None = None
    # A label, which the turn's events repeat.
    stream_id: str | None = None


class Connection:
    def __init__(self, turns: Turns, socket: WebSocket, store: Store) -> None:
        self._turns = turns
        self._socket = socket
        self._store = store
        self._own_scope = replace(store.scope, connection_id=secrets.token_hex(16))
        self._while_connected = anyio.CancelScope()
        self._label: Json = {}

    async def serve(self) -> None:
        await self._socket.accept()
        inlet, outlet = anyio.create_memory_object_stream[bytes](_MAX_WAITING_MESSAGES)
        try:
            with inlet, outlet, self._while_connected:
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(self._listen, inlet)
                    await self._answer_each(outlet)
                    self._while_connected.cancel()
        finally:
            with anyio.CancelScope(shield=True), suppress(*EXPECTED):
                closed = chain.CloseConnection(scope=self._own_scope)
                await self._turns.sidecar.call(chain.CLOSE, closed)

    async def _listen(self, messages: MemoryObjectSendStream[bytes]) -> None:
        """Reads on during a turn, so that hanging up cancels the backend's request."""
        while (message := await self._socket.receive())["type"] == "websocket.receive":
            await messages.send(message.get("bytes") or (message.get("text") or "").encode())
        self._while_connected.cancel()

    async def _answer_each(self, messages: MemoryObjectReceiveStream[bytes]) -> None:
        """Until the connection's time is up. A turn that has begun by then is finished."""
        deadline = anyio.current_time() + LIFETIME_S
        while True:
            self._label = {}
            with anyio.CancelScope(deadline=deadline) as waiting:
                message = await messages.receive()
            if waiting.cancelled_caught:
                break
            async with cleaning_up(self._socket):
                try:
                    await self._answer(message)
                except EXPECTED as problem:
                    await self._send_error(as_api_error(problem))
        reason = f"A connection lasts {LIFETIME_S // 60} minutes. Open a new one."
        await self._send_error(ApiError(400, "websocket_connection_limit_reached", reason))
        with anyio.move_on_after(self._turns.options.client_timeout_s):
            with suppress(WebSocketDisconnect):
                await self._socket.close()

    async def _answer(self, message: bytes) -> None:
        check_request_size(len(message), self._turns.options)
        try:
            create = msgspec.json.decode(without_half_pairs(message), type=_Create)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            reason = f"Each message must be a response.create event: {error}"
            raise ApiError(400, "invalid_event", reason) from None
        if create.stream_id is not None:
            self._label = {"stream_id": create.stream_id}
        question, fields = read_request(message)
        fields = {name: v for name, v in fields.items() if name not in _Create.__struct_fields__}
        fields["stream"] = raw(True)
        try:
            response = await self._run(question, fields, generates=create.generate is not False)
        except EXPECTED:
            await self._evict(question.previous_response_id)
            raise
        if response["status"] == "failed":
            await self._evict(question.previous_response_id)

    async def _run(self, question: Question, fields: Fields, *, generates: bool) -> Json:
        keep_in = self._own_scope if question.store is False else self._store.scope
        turn = Turn(self._turns, self._socket)
        plan = await turn.prepare(question, fields, self._store, keep_in)
        if plan.previous_id:
            # Many backends let it pass, and the client would not learn that it is out of step.
            plan.prompt.check_calls(len(plan.own_input))
        if generates:
            await turn.ask()
        return await turn.relay(self._send)

    async def _evict(self, response_id: str | None) -> None:
        """Forget the parent of a turn that failed, as Open Responses asks. A stored one stays."""
        if response_id:
            with suppress(*EXPECTED):
                parent = chain.DeleteResponse(scope=self._own_scope, response_id=response_id)
                await self._turns.sidecar.call(chain.DELETE, parent)

    async def _send_error(self, error: ApiError) -> None:
        fields = dict(error.fields)
        if isinstance(error, BackendRefusal):
            fields["headers"] = {
                name.decode("latin-1"): value.decode("latin-1")
                for name, value in error.headers
                if name.startswith((b"retry-after", b"x-"))
            }
        await self._send({"type": "error", "status": error.status, "error": fields})

    async def _send(self, event: Json) -> None:
        with anyio.move_on_after(self._turns.options.client_timeout_s):
            with suppress(WebSocketDisconnect):
                await self._socket.send_text(encode(event | self._label).decode())
                return
        # The client has gone, or has stopped reading, which is as good as gone.
        self._while_connected.cancel()
        await anyio.sleep_forever()
