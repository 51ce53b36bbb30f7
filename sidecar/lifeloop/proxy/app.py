"""The proxy's routes."""

import hashlib
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Raw, Struct
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from lifeloop.client import AsyncClient
from lifeloop.proxy.backend import (
    Backend,
    is_event_stream,
    read_events,
    read_whole,
    relayed,
    with_headers_of,
)
from lifeloop.proxy.errors import (
    EXPECTED,
    ApiError,
    as_api_error,
    bad_backend,
    json_response,
    unsupported,
)
from lifeloop.proxy.events import EventStream
from lifeloop.proxy.options import Options
from lifeloop.proxy.store import Fields, Store, raw
from lifeloop.proxy.turn import Turn, resolve

_ANY_METHOD = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]


class _Outcome(msgspec.Struct):
    """The little that we read of a response that came whole."""

    status: Literal["completed", "incomplete", "failed", "cancelled"] = "completed"
    output: list[Fields] | None = None


class Proxy:
    def __init__(self, sidecar: AsyncClient, backend: Backend, options: Options) -> None:
        self._sidecar = sidecar
        self._backend = backend
        self._options = options

    def application(self) -> Starlette:
        """The ASGI application, which must stand behind a `Gate`."""
        one = "/v1/responses/{response_id}"
        routes = [
            Route("/v1/responses", self._create, methods=["POST"]),
            Route("/v1/responses/compact", self._forward_with_history, methods=["POST"]),
            Route("/v1/responses/input_tokens", self._forward_with_history, methods=["POST"]),
            Route(one, self._retrieve, methods=["GET"]),
            Route(one, self._delete, methods=["DELETE"]),
            Route(f"{one}/input_items", self._list_input_items, methods=["GET"]),
            Route("/{path:path}", self._pass_through, methods=_ANY_METHOD),
        ]
        return Starlette(routes=routes, exception_handlers=dict.fromkeys(EXPECTED, _explain))

    def _store(self, request: Request) -> Store:
        return Store(self._sidecar, request.headers)

    async def _create(self, request: Request) -> Response:
        store = self._store(request)
        question, resolved = await resolve(request, store)
        turn = Turn(store, question, resolved)
        if turn.is_to_be_stored:
            if turn.input_bytes > (most := self._options.max_turn_bytes):
                message = f"An input of over {most} bytes cannot be stored. Send store: false."
                raise ApiError(413, "request_too_large", message, param="input")
            request.state.cleanup.push_async_callback(turn.release)
            await turn.reserve()
        body = msgspec.json.encode(resolved.request | {"store": raw(False)})
        answer = await self._backend.post(request, body)
        if not answer.is_success:
            await turn.release()
            return relayed(answer)
        if not question.stream:
            return with_headers_of(answer, await _whole_response(await read_whole(answer), turn))
        if not is_event_stream(answer):
            raise bad_backend("was asked for an event stream, and sent something else")
        stream = EventStream(read_events(answer), turn, request.state.cleanup)
        return with_headers_of(answer, stream)

    async def _forward_with_history(self, request: Request) -> Response:
        _, resolved = await resolve(request, self._store(request))
        return relayed(await self._backend.post(request, msgspec.json.encode(resolved.request)))

    async def _retrieve(self, request: Request) -> Response:
        if request.query_params.get("stream", "false").lower() != "false":
            raise unsupported("stream", "This proxy keeps no events to stream again.")
        response_id = request.path_params["response_id"]
        return json_response(await self._store(request).response(response_id))

    async def _delete(self, request: Request) -> Response:
        response_id = request.path_params["response_id"]
        await self._store(request).delete(response_id)
        return json_response({"id": response_id, "object": "response", "deleted": True})

    async def _list_input_items(self, request: Request) -> Response:
        items = await self._store(request).input_items(request.path_params["response_id"])
        return json_response(page_of(items, request.query_params))

    async def _pass_through(self, request: Request) -> Response:
        # The backend would answer these with ids that nobody has stored, or not know ours.
        match [part for part in request.path_params["path"].split("/") if part]:
            case ["responses", *_]:
                raise ApiError(404, "unknown_url", "No such path. The base URL ends in /v1.")
            case ["v1", "responses", _, "cancel"]:
                raise unsupported(None, "Nothing runs in the background. To cancel, hang up.")
            case ["v1", "responses", *_]:
                message = f"This proxy does not serve {request.method} {request.scope['path']}."
                raise ApiError(400, "unsupported_request", message)
        return relayed(await self._backend.pass_on(request))


async def _whole_response(encoded: bytes, turn: Turn) -> Response:
    """Store a response that was not streamed, and give it to the client."""
    unfinished = bad_backend("answered with something other than a finished response")
    try:
        outcome = msgspec.json.decode(encoded, type=_Outcome)
        response = turn.as_ours(msgspec.json.decode(encoded, type=Fields))
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise unfinished from None
    if outcome.status in ("failed", "cancelled"):
        await turn.release()
    elif outcome.output is None:
        raise unfinished
    else:
        await turn.finish(f"response.{outcome.status}", response)
    return json_response(response)


async def _explain(request: Request, problem: Exception) -> Response:
    return as_api_error(problem).response()


# A response's input items, one page at a time. Nothing here does I/O.


class _Paging(Struct):
    after: str | None = None
    limit: Annotated[int, Meta(ge=1, le=100)] = 20
    order: Literal["asc", "desc"] = "desc"


def page_of(items: list[Raw], query: Mapping[str, str]) -> dict[str, Any]:
    """The page that a query asks for, of items that are given oldest first."""
    try:
        paging = msgspec.convert(dict(query), _Paging, strict=False)
    except msgspec.ValidationError as error:
        raise ApiError(400, "invalid_value", f"The query is not valid: {error}") from None
    by_id = _by_id(items)
    ids = list(by_id if paging.order == "asc" else reversed(by_id))
    if paging.after:
        if paging.after not in by_id:
            message = f"Item with id '{paging.after}' not found."
            raise ApiError(400, "invalid_value", message, param="after")
        ids = ids[ids.index(paging.after) + 1 :]
    shown = ids[: paging.limit]
    return {
        "object": "list",
        "data": [_as_listed(by_id[item_id]) | {"id": raw(item_id)} for item_id in shown],
        "first_id": shown[0] if shown else None,
        "last_id": shown[-1] if shown else None,
        "has_more": len(ids) > len(shown),
    }


def _by_id(items: list[Raw]) -> dict[str, Fields]:
    """Paging needs an id for each item. One that has none, or a used one, gets one by its place."""
    by_id: dict[str, Fields] = {}
    for place, item in enumerate(items):
        fields = msgspec.json.decode(item, type=Fields)
        item_id = _text(fields, "id")
        if not item_id or item_id in by_id:
            item_id = "item_" + hashlib.sha256(b"%d %b" % (place, item)).hexdigest()[:32]
        by_id[item_id] = fields
    return by_id


def _as_listed(item: Fields) -> Fields:
    """An item in full, where a request may give it in short."""
    kind = _text(item, "type") or "message"
    if kind in ("message", "function_call", "function_call_output"):
        item = {"status": raw("completed")} | item | {"type": raw(kind)}
    if kind == "message" and (text := _text(item, "content")) is not None:
        part: dict[str, Any] = {"type": "input_text", "text": text}
        if _text(item, "role") == "assistant":
            part |= {"type": "output_text", "annotations": []}
        item["content"] = raw([part])
    return item


def _text(item: Fields, name: str) -> str | None:
    """A field's value, if it is a string."""
    try:
        return msgspec.json.decode(item.get(name, b"null"), type=str)
    except msgspec.ValidationError:
        return None
