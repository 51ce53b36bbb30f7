"""A client's request for a response: read, checked, and made self-contained."""

from codecs import BOM_UTF8

import msgspec
from msgspec import Raw, Struct
from starlette.requests import Request

from lifeloop.proxy.errors import ApiError, previous_not_found, unsupported
from lifeloop.proxy.store import Fields, Store
from lifeloop_protocol import chain
from lifeloop_protocol.errors import PreviousResponseNotFound


class Question(Struct):
    """The fields that the proxy acts on. The rest are the backend's business."""

    model: chain.Label | None = None
    previous_response_id: chain.Label | None = None
    stream: bool | None = None
    store: bool | None = None
    background: bool | None = None
    conversation: str | dict[str, Raw] | None = None


async def resolve(request: Request, store: Store) -> tuple[Question, chain.Resolved]:
    """What a request asks for, and its body with the history in place of the previous id."""
    if request.headers.get("content-encoding", "identity") != "identity":
        raise ApiError(415, "unsupported_encoding", "Send the body without compression.")
    body = request.state.body.removeprefix(BOM_UTF8)
    try:
        question = msgspec.json.decode(body.decode(), type=Question)
        fields = msgspec.json.decode(body, type=Fields)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ApiError(400, "invalid_json", f"The body is not a valid request: {error}") from None
    if question.background:
        message = "This proxy runs no response in the background. Leave background out, and stream."
        raise unsupported("background", message)
    if question.conversation:
        message = "This proxy keeps no conversation objects. Use previous_response_id."
        raise unsupported("conversation", message)
    try:
        asked = chain.Resolve(scope=store.scope, request=fields)
        return question, await store.sidecar.call(chain.RESOLVE, asked)
    except PreviousResponseNotFound:
        raise previous_not_found(question.previous_response_id) from None
