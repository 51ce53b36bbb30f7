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
_CRC = struct.Struct(">I")


class Checksum:
    """What a blob was when it was written."""

    __slots__ = ("_block_crcs", "blob_bytes")

    def __init__(self, blob_bytes: int = 0, block_crcs: bytes = b"") -> None:
        self.blob_bytes = blob_bytes
        self._block_crcs = block_crcs

    def add(self, block: bytes | memoryview) -> None:
        """Take in the blob's next block. Only the last may be shorter than BLOCK_BYTES."""
        self.blob_bytes += len(block)
        self._block_crcs += _CRC.pack(crc32(block))

    def matches(self, offset: int, block: bytes | memoryview) -> bool:
        """Whether `block` is what was written at `offset` of the blob."""
        position = offset // BLOCK_BYTES * _CRC.size
        return self._block_crcs.startswith(_CRC.pack(crc32(block)), position)

    def save(self, descriptor: int, header: bytes) -> None:
        start = _START.pack(crc32(header), self.blob_bytes)
        write_attribute(descriptor, ATTRIBUTE, start + self._block_crcs)


def saved_checksum(descriptor: int, header: bytes) -> Checksum | None:
    """The checksum of the write that made this header, if the file has it."""
    saved = read_attribute(descriptor, ATTRIBUTE)
    if saved is None or len(saved) < _START.size:
        return None
    header_crc, blob_bytes = _START.unpack_from(saved)
    return Checksum(blob_bytes, saved[_START.size :]) if header_crc == crc32(header) else None
