"""The proxy's routes."""

from collections.abc import Mapping
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Raw, Struct
from starlette.applications import Starlette
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket

from lifeloop.client import AsyncClient
from lifeloop.proxy.errors import (
    EXPECTED,
    ApiError,
    as_api_error,
    bad_backend,
    json_response,
    no_such_path,
    unsupported,
)
from lifeloop.proxy.options import Options
from lifeloop.proxy.request import Plan, plan_for, read_request
from lifeloop.proxy.shapes import fill, full_usage, made_up_id, output_item, output_items
from lifeloop.proxy.store import Store, scope_of
from lifeloop.proxy.streaming import EventStream
from lifeloop.proxy.turn import Turn, Turns, new_id
from lifeloop.proxy.upstream.backend import Backend, relayed, with_headers_of
from lifeloop.proxy.upstream.events import now
from lifeloop.proxy.upstream.framing import read_objects
from lifeloop.proxy.websocket import Connection
from lifeloop.responses import Json, decode, typed

_ANY_METHOD = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]


class Proxy:
    def __init__(self, sidecar: AsyncClient, backend: Backend, options: Options) -> None:
        self._turns = Turns(sidecar, backend, options)

    def application(self) -> Starlette:
        """The ASGI application, which must stand behind a `Gate`."""
        one = "/v1/responses/{response_id}"
        routes = [
            Route("/v1/responses", self._create, methods=["POST"]),
            Route("/v1/responses/compact", self._compact, methods=["POST"]),
            Route("/v1/responses/input_tokens", self._count_tokens, methods=["POST"]),
            Route(one, self._retrieve, methods=["GET"]),
            Route(one, self._delete, methods=["DELETE"]),
            Route(f"{one}/input_items", self._list_input_items, methods=["GET"]),
            Route("/{path:path}", self._pass_through, methods=_ANY_METHOD),
            WebSocketRoute("/v1/responses", self._connect),
            WebSocketRoute("/{path:path}", _refuse_socket),
        ]
        return Starlette(routes=routes, exception_handlers=dict.fromkeys(EXPECTED, _explain))

    def _store(self, request: HTTPConnection) -> Store:
        return Store(self._turns.sidecar, scope_of(request.headers, self._turns.options.principal))

    async def _create(self, request: Request) -> Response:
        question, fields = read_request(request.state.body)
        store = self._store(request)
        keep_in = None if question.store is False else store.scope
        turn = Turn(self._turns, request)
        await turn.prepare(question, fields, store, keep_in)
        answer = await turn.ask()
        if question.stream:
            return with_headers_of(answer, EventStream(turn))
        return with_headers_of(answer, json_response(await turn.relay(_ignore)))

    async def _connect(self, socket: WebSocket) -> None:
        await Connection(self._turns, socket, self._store(socket)).serve()

    async def _plan_to_keep_nothing(self, request: Request) -> Plan:
        question, fields = read_request(request.state.body)
        return await plan_for(question, fields, self._store(request), None, self._turns.options)

    async def _count_tokens(self, request: Request) -> Response:
        plan = await self._plan_to_keep_nothing(request)
        return relayed(await self._turns.ask(request, plan.prompt))

    async def _compact(self, request: Request) -> Response:
        plan = await self._plan_to_keep_nothing(request)
        if not plan.model:
            raise ApiError(400, "missing_required_parameter", "Name a model.", param="model")
        answer = await self._turns.ask(request, plan.prompt)
        results = read_objects(answer)
        request.state.cleanup.push_async_callback(results.aclose)
        result: Json = await anext(results, {})
        output = typed(result, "output", list)
        if output is None or not all(isinstance(item, dict) for item in output):
            raise bad_backend("answered with something other than a compacted conversation")
        result = fill(
            result, {"id": new_id(), "object": "response.compaction", "created_at": now()}
        )
        result["output"] = output_items(output, result["id"])
        result["usage"] = full_usage(result.get("usage"))
        return with_headers_of(answer, json_response(result))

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
        return json_response(_page_of(items, request.query_params))

    async def _pass_through(self, request: Request) -> Response:
        # The backend would answer these with ids that nobody has stored, or not know ours.
        match [part for part in request.path_params["path"].split("/") if part]:
            case ["responses", *_]:
                raise no_such_path()
            case ["v1", "responses", _, "cancel"]:
                raise unsupported(None, "Nothing runs in the background. To cancel, hang up.")
            case ["v1", "responses", *_]:
                message = f"This proxy does not serve {request.method} {request.scope['path']}."
                raise ApiError(400, "unsupported_request", message)
        return relayed(await self._turns.backend.pass_on(request))


async def _ignore(event: Json) -> None:
    """Takes the events of a response that the client wants whole."""


async def _refuse_socket(socket: WebSocket) -> None:
    raise ApiError(404, "unknown_url", "Only /v1/responses takes a WebSocket.")


async def _explain(request: HTTPConnection, problem: Exception) -> Response:
    return as_api_error(problem).response()


class _Paging(Struct):
    after: str | None = None
    limit: Annotated[int, Meta(ge=1, le=100)] = 20
    order: Literal["asc", "desc"] = "desc"


def _page_of(items: list[Raw], query: Mapping[str, str]) -> Json:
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
        "data": [output_item(by_id[item_id] | {"id": item_id}, None) for item_id in shown],
        "first_id": shown[0] if shown else None,
        "last_id": shown[-1] if shown else None,
        "has_more": len(ids) > len(shown),
    }


def _by_id(items: list[Raw]) -> dict[str, Json]:
    """Paging needs an id for each item. One that has none, or a used one, gets one by its place."""
    by_id: dict[str, Json] = {}
    for place, encoded in enumerate(items):
        item = decode(encoded)
        item_id = typed(item, "id", str)
        if not item_id or item_id in by_id:
            item_id = made_up_id({}, [place, encoded])
        by_id[item_id] = item
    return by_id
