"""Turns a frame into calls. What is wrong with one becomes its reply, under its own id."""

import re
from contextlib import suppress
from functools import cache
from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct

from lifeloop.core.binding import AnyRoute
from lifeloop.routing import find_route
from lifeloop_protocol.errors import InvalidRequest, LifeloopError, LimitExceeded, ParseError
from lifeloop_protocol.framing import END_BYTES, Frame, Malformed, Oversized
from lifeloop_protocol.limits import Limits
from lifeloop_protocol.opaque import SURROGATE_ESCAPE

NULL = Raw(b"null")
_ABSENT = Raw()
_BAD_JSON = (msgspec.DecodeError, UnicodeError)

_STRING = rb'"(?:[^"\\]|\\.)*+"'
_SCALAR = _STRING + rb"|[-+.\w]++"
_TOKEN = re.compile(rb'"id"\s*:\s*(%b)\s*[,}]|%b|["{}\[\]]' % (_SCALAR, _STRING))
_LAST_ID = re.compile(
    rb'[,{]\s*"id"\s*:\s*(%b)\s*(?:,\s*%b\s*:\s*(?:%b)\s*)*}\s*\Z' % (_SCALAR, _STRING, _SCALAR)
)
_HALF_OR_PAIR = re.compile(rb"\\u[dD][89a-fA-F]")
_OPENS_ARRAY = re.compile(rb"\s*\[")
_OPENS_PARAMS = re.compile(rb"[{\[n]|\Z")


class Call(Struct):
    """A request that is ready to run. A notification has no id."""

    id: int | Raw | None
    route: AnyRoute
    params: Any


class Rejected(Struct):
    """A request that cannot run."""

    id: int | Raw | None
    error: LifeloopError
    method: str = ""


Message = Call | Rejected


class _Envelope(Struct):
    # Raw keeps an id's exact digits, and leaves params undecoded until their type is known.
    jsonrpc: Raw = _ABSENT
    method: Raw = _ABSENT
    params: Raw = _ABSENT
    id: Raw = _ABSENT


class _Request(Struct, gc=False):
    jsonrpc: Literal["2.0"]
    method: str
    id: int
    params: Raw = _ABSENT


_decode_usual = msgspec.json.Decoder(_Request).decode
_decode_envelope = msgspec.json.Decoder(_Envelope).decode
_decode_text = msgspec.json.Decoder(str).decode
_decode_id = msgspec.json.Decoder(float_hook=str).decode  # Any number will do, however large.
_find_route = cache(find_route)


def read_frame(frame: Frame, limits: Limits) -> Message | list[Message]:
    if isinstance(frame, Oversized):
        too_large = LimitExceeded(
            "The frame is too large", limit="max_frame_bytes", max=limits.max_frame_bytes
        )
        return Rejected(_salvage_id(frame.head, frame.tail), too_large)
    if isinstance(frame, Malformed):
        return Rejected(_salvage_id(frame.head, b""), ParseError(frame.reason))
    try:
        if _OPENS_ARRAY.match(frame):
            return _read_batch(frame, limits.max_batch_requests)
        return _read_request(frame)
    except RecursionError:
        error: LifeloopError = InvalidRequest("The JSON is nested too deeply")
    except _BAD_JSON as problem:
        # The decoder gives up on the whole frame at half a surrogate pair. As an invalid byte, that
        # spoils only the request that holds it.
        if _HALF_OR_PAIR.search(frame):
            spoiled = SURROGATE_ESCAPE.sub(
                lambda escape: b"\xff" if escape[1] else escape[0], frame
            )
            if spoiled != frame:
                return read_frame(spoiled, limits)
        error = ParseError(str(problem))
    tail = frame[-END_BYTES:] if len(frame) > END_BYTES else b""
    return Rejected(_salvage_id(bytes(frame[:END_BYTES]), bytes(tail)), error)


@cache
def _first_members(count: int) -> type[Struct]:
    """Decodes an array's first members and skips the rest, so millions of them cost no memory."""
    fields = [(f"member_{index}", Raw, _ABSENT) for index in range(count)]
    return msgspec.defstruct("Members", fields, array_like=True)


def _read_batch(frame: bytes | bytearray, most: int) -> Rejected | list[Message]:
    first = msgspec.json.decode(frame, type=_first_members(most + 1))
    members = [member for member in msgspec.structs.astuple(first) if member]
    if not members:
        return Rejected(NULL, InvalidRequest("The batch is empty"))
    if len(members) > most:
        error = LimitExceeded("The batch is too long", limit="max_batch_requests", max=most)
        return Rejected(NULL, error)
    return [_read_request(member) for member in members]


def _read_request(encoded: bytes | bytearray | Raw) -> Message:
    try:
        request = _decode_usual(encoded)
    except msgspec.ValidationError:
        request = _examine(encoded)
        if isinstance(request, Rejected):
            return request
    try:
        route = _find_route(request.method)
        return Call(request.id, route, route.method.decode(request.params))
    except LifeloopError as error:
        if not _OPENS_PARAMS.match(memoryview(request.params)):
            reply_id = NULL if request.id is None else request.id
            return Rejected(reply_id, InvalidRequest("params must be an object"))
        # The traceback would keep the whole frame alive.
        return Rejected(request.id, error.with_traceback(None), request.method)


def _examine(encoded: bytes | bytearray | Raw) -> Any:
    """For a notification, an id that is no integer, or something that is no request at all."""
    try:
        envelope = _decode_envelope(encoded)
    except msgspec.ValidationError:
        msgspec.json.decode(encoded, type=Raw)  # Raises if it is not even JSON.
        return Rejected(NULL, InvalidRequest("A request must be an object"))
    request_id: Any = None
    if envelope.id and (request_id := _as_id(envelope.id)) is None:
        return Rejected(NULL, InvalidRequest("The id must be a string, a number or null"))
    with suppress(*_BAD_JSON):
        if _decode_text(envelope.jsonrpc) == "2.0":
            return _Request("2.0", _decode_text(envelope.method), request_id, envelope.params)
    reason = 'jsonrpc must be "2.0", and method a string'
    return Rejected(request_id or NULL, InvalidRequest(reason))


def _as_id(encoded: bytes | Raw) -> Raw | None:
    try:
        value = _decode_id(encoded)
    except _BAD_JSON:
        return None
    # A copy, so that the frame can be freed.
    return None if isinstance(value, (bool, list, dict)) else Raw(encoded).copy()


def _salvage_id(head: bytes, tail: bytes) -> Raw:
    """Find the top-level id at either end of a frame that cannot be decoded whole.

    An error with a null id reaches no caller, who would then wait out a timeout.
    """
    if not head.lstrip().startswith(b"{"):
        return NULL
    depth = 0
    for token in _TOKEN.finditer(head):
        if token[1] and depth == 1:
            return _as_id(token[1]) or NULL
        if token[0] == b'"':  # A string that the cut left open.
            break
        depth += (token[0] in b"{[") - token[0].endswith((b"}", b"]"))
    last = _LAST_ID.search(tail)
    return (last and _as_id(last[1])) or NULL
