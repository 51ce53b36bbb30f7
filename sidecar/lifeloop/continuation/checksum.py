"""An entry's checksum. The specification fixes the file's bytes, so it is an extended attribute.

It holds, big-endian: the CRC-32 of the file's header, the blob's size as a u64, and the CRC-32 of
each block of the blob. Blocks let a part of a large blob be checked without reading the rest.

Another program that replaces an entry leaves no attribute. One that rewrites it in place leaves
ours, but beside a new header. Either way the entry is unchecked, and never called damaged.
"""

import struct
from zlib import crc32

from lifeloop.system.files import read_attribute, write_attribute
from lifeloop_protocol.limits import MIB

ATTRIBUTE = "user.lifeloop.crc32"
# The largest blob then needs 2 KiB, and ext4 allows a file 4 KiB of attributes.
BLOCK_BYTES = 2 * MIB
_START = struct.Struct(">IQ")
CRC_BYTES = 4


def crcs_of(blocks: bytes | memoryview) -> bytes:
    """The CRC-32 of each block of a run of them, as the attribute holds these."""
    if len(blocks) <= BLOCK_BYTES:
        return crc32(blocks).to_bytes(CRC_BYTES)
    view = memoryview(blocks)
    starts = range(0, len(blocks), BLOCK_BYTES)
    return b"".join(crcs_of(view[start : start + BLOCK_BYTES]) for start in starts)


def save_checksum(descriptor: int, header: bytes, blob_bytes: int, crcs: bytes) -> None:
    write_attribute(descriptor, ATTRIBUTE, _START.pack(crc32(header), blob_bytes) + crcs)


def saved_checksum(descriptor: int, header: bytes) -> tuple[int, bytes] | None:
    """The blob's size and its blocks' CRCs, from the write that made this header, if known."""
    saved = read_attribute(descriptor, ATTRIBUTE)
    if saved is None or len(saved) < _START.size:
        return None
    header_crc, blob_bytes = _START.unpack_from(saved)
    return (blob_bytes, saved[_START.size :]) if header_crc == crc32(header) else None
