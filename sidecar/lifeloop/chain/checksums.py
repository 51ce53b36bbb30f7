"""The checksum of a stored turn, which is the last field of its head's JSON.

It covers the turn's own columns, and so the keys of its pieces, which vouch for the rest. The
head's `sha256` cannot serve: that is a digest of the request, parts of which are not kept. A turn
that release 0.1.0 stored has no checksum, and is unchecked.
"""

from collections.abc import Sequence
from typing import Any
from zlib import crc32

import msgspec

_FIELD = b',"crc32":'
_CHECKSUM_BYTES = len(_FIELD + b'"00000000"}')

# A turn's id, scope, parent's id or "", depth, expiry, size, head, input and output.
Columns = Sequence[Any]


def head_ending(ids_and_numbers: Columns, bare_head: bytes, inputs: bytes, outputs: bytes) -> bytes:
    """The end of a head, from its checksum's field on."""
    checksum = crc32(bare_head, crc32(msgspec.json.encode(ids_and_numbers)))
    return b'%b"%08x"}' % (_FIELD, crc32(outputs, crc32(inputs, checksum)))


def head_without_checksum(head: bytes) -> bytes:
    has_checksum = head[-_CHECKSUM_BYTES:].startswith(_FIELD)
    return head[:-_CHECKSUM_BYTES] + b"}" if has_checksum else head


def is_intact(columns: Columns) -> bool:
    """Whether a turn agrees with its checksum, or has none."""
    head, input_items, output_items = columns[-3:]
    if not (type(head) is type(input_items) is type(output_items) is bytes):
        return False
    bare_head = head[:-_CHECKSUM_BYTES] + b"}"
    ending = head_ending(columns[:-3], bare_head, input_items, output_items)
    return head.endswith(ending) or _FIELD not in head
