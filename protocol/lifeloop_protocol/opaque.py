"""JSON that is stored for a caller and never interpreted: its bounds, and its flaws."""

import re
from itertools import accumulate

from lifeloop_protocol.errors import check_limit

__all__ = []

# Far enough below Python's recursion limit that whatever is accepted can also be sent back.
MAX_JSON_DEPTH = 128
# Group 1 is the digits of half a surrogate pair. Other escapes match too, in order to be skipped.
SURROGATE_ESCAPE = re.compile(rb"\\ud[89ab]..\\ud[c-f]..|\\u(d[89a-f]..)|\\\\", re.IGNORECASE)
_NOT_A_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[^"\[\]{}]++')


def without_half_pairs(encoded: bytes) -> bytes:
    """JSON with U+FFFD for each lone half of a surrogate pair, which msgspec would refuse.

    JavaScript leaves one wherever it cuts a text within an emoji.
    """
    if b"\\ud" not in encoded and b"\\uD" not in encoded:
        return encoded
    return SURROGATE_ESCAPE.sub(lambda found: rb"\ufffd" if found[1] else found[0], encoded)


def check_depth(encoded: bytes, what: str) -> None:
    if encoded.count(b"[") + encoded.count(b"{") > MAX_JSON_DEPTH:
        steps = (1 if bracket in b"[{" else -1 for bracket in _NOT_A_BRACKET.sub(b"", encoded))
        depth = max(accumulate(steps), default=0)
        check_limit("max_json_depth", depth, MAX_JSON_DEPTH, f"The nesting of {what}")
