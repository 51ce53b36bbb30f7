"""The checksum of a stored turn, which is the last field of its head's JSON.

It covers the bytes as stored. The head's `sha256` cannot serve: that is a digest of the request,
parts of which are not kept. A turn that release 0.1.0 stored has no checksum, and is unchecked.
"""

from collections.abc import Sequence
from typing import Any
from zlib import crc32

import msgspec

_FIELD = b',"crc32":'

# A turn's id, scope, parent's id or "", depth, expiry, size, head, input and output.
Columns = Sequence[Any]


def head_with_checksum(columns: Columns) -> bytes:
    """The turn's head, with the right checksum in place of any that it has."""
    *numbers_and_ids, head, input_items, output_items = columns
    head = head_without_checksum(head)
    checksum = crc32(head, crc32(msgspec.json.encode(numbers_and_ids)))
    checksum = crc32(output_items, crc32(input_items, checksum))
    return b'%b%b"%08x"}' % (head[:-1], _FIELD, checksum)


def head_without_checksum(head: bytes) -> bytes:
    before, field, _ = head.rpartition(_FIELD)
    return before + b"}" if field else head


def is_intact(columns: Columns) -> bool:
    """Whether a turn agrees with its checksum, or has none."""
    *_, head, input_items, output_items = columns
    if not (type(head) is type(input_items) is type(output_items) is bytes):
        return False
    return _FIELD not in head or head == head_with_checksum(columns)
