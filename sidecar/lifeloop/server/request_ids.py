"""A request's id, which comes back exactly as it was sent, even from a frame that is broken."""

import re

import msgspec
from msgspec import Raw

# Any id but an integer stays as its JSON text, which keeps a number's exact digits.
RequestId = int | Raw
NULL_ID = Raw(b"null")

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


def as_id(encoded: bytes | Raw) -> Raw | None:
    """The JSON as an id, or None if it is not a string, a number or null."""
    try:
        value = _decode_value(encoded)
    except (msgspec.DecodeError, UnicodeError):
        return None
    if isinstance(value, (bool, list, dict)):
        return None
    return Raw(encoded).copy()  # A copy, so that the frame can be freed.


def salvage_id(head: bytes, tail: bytes) -> Raw:
    """Find the top-level id at either end of a frame that cannot be decoded whole.

    An error with a null id reaches no caller, who would then wait out a timeout.
    """
    if not head.lstrip().startswith(b"{"):
        return NULL_ID
    depth = 0
    for token in _TOKEN.finditer(head):
        text = token[0]
        if token["id"] and depth == 1:
            return as_id(token["id"]) or NULL_ID
        if text == b'"':  # A string that the cut left open.
            break
        if text in (b"{", b"["):
            depth += 1
        elif text.endswith((b"}", b"]")):  # An inner id's token may end with its object's brace.
            depth -= 1
    if last := _LAST_ID.search(tail):
        return as_id(last["id"]) or NULL_ID
    return NULL_ID
