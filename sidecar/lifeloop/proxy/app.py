"""The proxy's routes."""

from typing import Literal

import msgspec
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
from lifeloop.proxy.listing import page_of
from lifeloop.proxy.options import Options
from lifeloop.proxy.question import resolve
from lifeloop.proxy.store import Fields, Store, raw
from lifeloop.proxy.turn import Turn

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
