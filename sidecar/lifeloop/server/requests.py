"""Turns a frame into messages. What is wrong with one becomes its reply, under its own id.

An id comes back exactly as it was sent, even from a frame that is broken.
"""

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

_ABSENT = Raw()
_BAD_JSON = (msgspec.DecodeError, UnicodeError)

_ANY_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_OPENS_ARRAY = re.compile(rb"\s*\[")
# What JSON-RPC allows as params, if we add null: an object, an array or nothing.
_OPENS_PARAMS = re.compile(rb"[{\[n]|\Z")

# Any id but an integer stays as its JSON text, which keeps a number's exact digits.
RequestId = int | Raw
_NULL_ID = Raw(b"null")

_STRING = rb'"(?:[^"\\]|\\.)*+"'
_SCALAR = _STRING + rb"|[-+.\w]++"
# An id member, else a whole string, else a bracket or a quote that is never closed.
_TOKEN = re.compile(rb'"id"\s*:\s*(?P<id>%b)\s*[,}]|%b|["{}\[\]]' % (_SCALAR, _STRING))
# An id member with only scalar members between it and the closing brace.
_LAST_ID = re.compile(
    rb'[,{]\s*"id"\s*:\s*(?P<id>%b)\s*(?:,\s*%b\s*:\s*(?:%b)\s*)*}\s*\Z'
    % (_SCALAR, _STRING, _SCALAR)
)

_decode_value = msgspec.json.Decoder(float_hook=str).decode  # Any number will do, however large.


class Routed(Struct):
    """A request that is ready to run. A notification's id is None."""

    id: RequestId | None
    route: AnyRoute
    params: Any


class Rejected(Struct):
    """A request that cannot run, and why."""

    id: RequestId | None
    error: LifeloopError
    method: str = ""


Message = Routed | Rejected


class _Request(Struct, gc=False):
    """A well-formed request. Its params stay undecoded until their type is known."""

    jsonrpc: Literal["2.0"]
    method: str
    # Decoding accepts only the usual kind. `_read_unusual` fills in the others.
    id: int
    params: Raw = _ABSENT


class _AnyObject(Struct):
    """The members of a request, whatever each holds."""

    jsonrpc: Raw = _ABSENT
    method: Raw = _ABSENT
    params: Raw = _ABSENT
    id: Raw = _ABSENT


_decode_usual = msgspec.json.Decoder(_Request).decode
_decode_object = msgspec.json.Decoder(_AnyObject).decode
_decode_text = msgspec.json.Decoder(str).decode
_find_route = cache(find_route)


def read_frame(frame: Frame, limits: Limits) -> Message | list[Message]:
    """The message in a frame, or a batch's messages. Bad input is `Rejected`, and never raises."""
    if isinstance(frame, Oversized):
        too_large = LimitExceeded(
            "The frame is too large", limit="max_frame_bytes", max=limits.max_frame_bytes
        )
        return Rejected(_recover_id(frame.head, frame.tail), too_large)
    if isinstance(frame, Malformed):
        return Rejected(_recover_id(frame.head, b""), ParseError(frame.reason))
    try:
        if not frame.startswith(b"{") and _OPENS_ARRAY.match(frame):
            return _read_batch(frame, limits.max_batch_requests)
        return _read_request(frame)
    except RecursionError:
        error: LifeloopError = InvalidRequest("The JSON is nested too deeply")
    except _BAD_JSON as problem:
        changed = _invalidate_lone_surrogates(frame)
        if changed != frame:
            return read_frame(changed, limits)
        error = ParseError(str(problem))
    tail = frame[-END_BYTES:] if len(frame) > END_BYTES else b""
    return Rejected(_recover_id(bytes(frame[:END_BYTES]), bytes(tail)), error)


def _invalidate_lone_surrogates(frame: bytes | bytearray) -> bytes | bytearray:
    """The frame, with an invalid byte in place of each escaped half of a surrogate pair.

    The decoder gives up on the whole frame at such a half. An invalid byte spoils only the request
    that holds it.
    """
    if not _ANY_SURROGATE.search(frame):
        return frame
    return SURROGATE_ESCAPE.sub(lambda escape: b"\xff" if escape[1] else escape[0], frame)


@cache
def _first_members(count: int) -> type[Struct]:
    """A type that decodes an array's first members, so that millions more cost no memory."""
    fields = [(f"member_{index}", Raw, _ABSENT) for index in range(count)]
    return msgspec.defstruct("Members", fields, array_like=True)


def _read_batch(frame: bytes | bytearray, max_requests: int) -> Rejected | list[Message]:
    first = msgspec.json.decode(frame, type=_first_members(max_requests + 1))
    members = [member for member in msgspec.structs.astuple(first) if member]
    if not members:
        return Rejected(_NULL_ID, InvalidRequest("The batch is empty"))
    if len(members) > max_requests:
        error = LimitExceeded("The batch is too long", limit="max_batch_requests", max=max_requests)
        return Rejected(_NULL_ID, error)
    return [_read_request(member) for member in members]


def _read_request(encoded: bytes | bytearray | Raw) -> Message:
    """Decode one request, find its route, and decode its params as that route's type."""
    request: _Request | Rejected
    try:
        request = _decode_usual(encoded)
    except msgspec.ValidationError:
        request = _read_unusual(encoded)
        if isinstance(request, Rejected):
            return request
    try:
        route = _find_route(request.method)
        return Routed(request.id, route, route.method.decode(request.params))
    except LifeloopError as error:
        if not _OPENS_PARAMS.match(memoryview(request.params)):
            # This is no request at all, so it is answered even if it has no id.
            reply_id = _NULL_ID if request.id is None else request.id
            return Rejected(reply_id, InvalidRequest("params must be an object"))
        # The traceback would keep the whole frame alive.
        return Rejected(request.id, error.with_traceback(None), request.method)


def _read_unusual(encoded: bytes | bytearray | Raw) -> _Request | Rejected:
    """Decode a notification, a request whose id is no integer, or something that is neither."""
    try:
        members = _decode_object(encoded)
    except msgspec.ValidationError:
        msgspec.json.decode(encoded, type=Raw)  # Raises if it is not even JSON.
        return Rejected(_NULL_ID, InvalidRequest("A request must be an object"))
    request_id: Any = _as_id(members.id) if members.id else None
    if members.id and request_id is None:
        return Rejected(_NULL_ID, InvalidRequest("The id must be a string, a number or null"))
    with suppress(*_BAD_JSON):
        if _decode_text(members.jsonrpc) == "2.0":
            return _Request("2.0", _decode_text(members.method), request_id, members.params)
    reason = 'jsonrpc must be "2.0", and method a string'
    return Rejected(request_id or _NULL_ID, InvalidRequest(reason))


def _as_id(encoded: bytes | Raw) -> Raw | None:
    """The JSON as an id, or None if it is not a string, a number or null."""
    with suppress(*_BAD_JSON):
        if not isinstance(_decode_value(encoded), bool | list | dict):
            return Raw(encoded).copy()  # A copy, so that the frame can be freed.
    return None


def _recover_id(head: bytes, tail: bytes) -> Raw:
    """Find the top-level id at either end of a frame that cannot be decoded whole.

    An error with a null id reaches no caller, who would then wait out a timeout.
    """
    if not head.lstrip().startswith(b"{"):
        return _NULL_ID
    depth = 0
    for token in _TOKEN.finditer(head):
        text = token[0]
        if token["id"] and depth == 1:
            return _as_id(token["id"]) or _NULL_ID
        if text == b'"':  # A string that the cut left open.
            break
        if text in (b"{", b"["):
            depth += 1
        elif text.endswith((b"}", b"]")):  # An inner id's token may end with its object's brace.
            depth -= 1
    if last := _LAST_ID.search(tail):
        return _as_id(last["id"]) or _NULL_ID
    return _NULL_ID
