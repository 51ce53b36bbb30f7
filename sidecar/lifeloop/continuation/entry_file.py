"""One entry's file: a big-endian u32 length, that much metadata JSON, and then the blob.

Invariant: an entry file is never changed in place, so an open one is one whole write.
"""

import errno
import os
import struct
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Annotated, Self
from zlib import crc32

import msgspec
from msgspec import Meta, Struct

from lifeloop.storage.folder import Draft, Folder
from lifeloop.system.files import read_at, read_attribute, write_attribute
from lifeloop_protocol.limits import BLOB_CEILING_BYTES, KIB, MAX_U64, MIB, Limits

SCHEMA_VERSION = "lifeloop.continuation.v0.1"
LENGTH_BYTES = 4
_MAX_METADATA_BYTES = Limits().max_metadata_bytes
# The kernel reads a whole page anyway, and it usually holds the metadata and a small blob.
_FIRST_READ_BYTES = 4 * KIB
ATTRIBUTE = "user.lifeloop.crc32"
# The largest blob then needs 2 KiB, and ext4 allows a file 4 KiB of attributes.
BLOCK_BYTES = 2 * MIB
_START = struct.Struct(">IQ")
_START_BYTES = _START.size
_CRC_BYTES = 4


class CorruptEntry(OSError):
    """A file that is not a whole entry. It is an OSError, and is reported as any failed read."""

    def __init__(self, problem: str) -> None:
        super().__init__(errno.EBADMSG, problem)


class _Versioned(Struct, frozen=True, gc=False):
    """The one field that every version of the metadata has."""

    schema_version: str


class Metadata(_Versioned, frozen=True):
    """What an entry's file says about its blob."""

    client_id: str
    written_at_epoch_s: Annotated[int, Meta(ge=0)]
    ttl_s: Annotated[int, Meta(ge=0)] | None = None

    def expired(self, now: float) -> bool:
        return self.ttl_s is not None and now >= self.written_at_epoch_s + self.ttl_s

    def header(self) -> bytes:
        """All that comes before the blob in the file."""
        encoded = msgspec.json.encode(self)
        return len(encoded).to_bytes(LENGTH_BYTES, "big") + encoded


_decode_version = msgspec.json.Decoder(_Versioned).decode
_decode_metadata = msgspec.json.Decoder(Metadata).decode


def header_length(start: bytes, file_bytes: int) -> int:
    """Where the blob begins, judged from a file's first bytes before anything is allocated."""
    if len(start) < LENGTH_BYTES:
        raise CorruptEntry("The entry is too short to hold its metadata length")
    declared = int.from_bytes(start[:LENGTH_BYTES], "big")
    if declared > _MAX_METADATA_BYTES:
        raise CorruptEntry(f"The metadata claims {declared} bytes, over {_MAX_METADATA_BYTES}")
    length = LENGTH_BYTES + declared
    if length > file_bytes:
        raise CorruptEntry("The entry ends inside its metadata")
    if file_bytes - length > BLOB_CEILING_BYTES:
        raise CorruptEntry(f"The blob is oversized: more than {BLOB_CEILING_BYTES} bytes")
    return length


def parse_metadata(encoded: bytes) -> Metadata:
    """Decode an entry's metadata, or raise CorruptEntry with what is wrong."""
    try:
        # Another version may have other fields, and then the version is the thing to report.
        version = _decode_version(encoded).schema_version
        if version != SCHEMA_VERSION:
            raise CorruptEntry(
                f"Unknown schema_version {version[:100]!r}; this Lifeloop reads {SCHEMA_VERSION}"
            )
        metadata = _decode_metadata(encoded)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise CorruptEntry(f"The metadata is corrupt ({error})") from None
    if metadata.written_at_epoch_s > MAX_U64 or (metadata.ttl_s or 0) > MAX_U64:
        raise CorruptEntry("The metadata holds a time that is no u64")
    return metadata


@lru_cache(maxsize=64)
def _parse_header(header: bytes) -> tuple[Metadata, int]:
    """Its metadata and its CRC. All that one client writes within a second has the same header."""
    return parse_metadata(header[LENGTH_BYTES:]), crc32(header)


def blocks_of(blob: bytes | memoryview) -> Iterator[memoryview]:
    view = memoryview(blob)
    return (view[start : start + BLOCK_BYTES] for start in range(0, len(blob), BLOCK_BYTES))


def write_entry(draft: Draft, header: bytes, blocks: Iterable[bytes | memoryview]) -> None:
    """Fill a draft with an entry, and give it its checksum."""
    blob_bytes, crcs = 0, b""
    draft.write(header)
    for block in blocks:
        draft.write(block)
        blob_bytes += len(block)
        crcs += crcs_of(block)
    save_checksum(draft.descriptor, header, blob_bytes, crcs)


class EntryFile:
    """An open entry, with its metadata read and its blob not."""

    def __init__(self, folder: Folder, key: str) -> None:
        try:
            descriptor, file_bytes, first = folder.open_and_read(key, _FIRST_READ_BYTES)
        except OSError as error:
            error.filename = f"{folder.path}/{key}"
            raise
        self.descriptor, self.file_bytes, self._first_bytes = descriptor, file_bytes, first
        self._folder_path, self._key = folder.path, key
        self._crcs: bytes | None = None
        try:
            start = self._blob_start = header_length(first, file_bytes)
            self.blob_bytes = file_bytes - start
            header = first[:start] if start <= len(first) else self._read(0, start)
            self.metadata, header_crc = _parse_header(header)
            saved = read_attribute(descriptor, ATTRIBUTE)
            if saved is not None and len(saved) >= _START_BYTES:
                if saved[:_START_BYTES] != _START.pack(header_crc, self.blob_bytes):
                    raise _mismatch(saved, header, self.blob_bytes)
                self._crcs = saved[_START_BYTES:]
        except OSError as error:
            self.__exit__(OSError, error, None)
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        os.close(self.descriptor)
        if isinstance(error, OSError) and error.filename is None:
            error.filename = f"{self._folder_path}/{self._key}"

    def own_status(self) -> os.stat_result:
        return os.fstat(self.descriptor)

    def blob(self, offset: int = 0, length: int | None = None) -> bytes:
        """The blob, or as much of the given range as lies inside it, checked where it can be."""
        if not offset and length is None and self.file_bytes < _FIRST_READ_BYTES:
            data = self._first_bytes[self._blob_start :]  # The usual case, in a third of the time.
            if self._crcs == crc32(data).to_bytes(_CRC_BYTES):
                return data
        end = self.blob_bytes if length is None else min(offset + length, self.blob_bytes)
        if offset >= end:
            return b""
        if self._crcs is None:
            return self._read(self._blob_start + offset, end - offset)
        # Only whole blocks can be checked.
        block_number, skipped = divmod(offset, BLOCK_BYTES)
        first = offset - skipped
        last = end if length is None else min(end + -end % BLOCK_BYTES, self.blob_bytes)
        data = self._read(self._blob_start + first, last - first)
        if not self._crcs.startswith(crcs_of(data), block_number * _CRC_BYTES):
            raise CorruptEntry("The blob differs from what was written: its checksum fails")
        return data[skipped : end - first]

    def blocks(self) -> Iterator[bytes]:
        return (self.blob(start, BLOCK_BYTES) for start in range(0, self.blob_bytes, BLOCK_BYTES))

    def verify(self) -> None:
        """Read the blob through, which finds a changed byte or a bad sector."""
        for _ in self.blocks():
            pass

    def sha256(self) -> str:
        import hashlib  # Slow to load, and a plain get never needs it.

        digest = hashlib.sha256()
        for block in self.blocks():
            digest.update(block)
        return digest.hexdigest()

    def _read(self, position: int, length: int) -> bytes:
        """Exactly `length` bytes of the file, from those read at opening if they reach."""
        if position + length <= len(self._first_bytes):
            return self._first_bytes[position : position + length]
        data = read_at(self.descriptor, length, position)
        while len(data) < length:
            more = read_at(self.descriptor, length - len(data), position + len(data))
            if not more:
                raise CorruptEntry("The entry shrank while it was being read")
            data += more
        return data


# An entry's checksum. The specification fixes the file's bytes, so it is an extended attribute.
#
# It holds, big-endian: the CRC-32 of the file's header, the blob's size as a u64, and the CRC-32 of
# each block of the blob. Blocks let a part of a large blob be checked without reading the rest.
#
# Another program that replaces an entry, as the specification has it do, leaves no attribute. The
# entry is then unchecked. A change in place cannot be told from damage.


def crcs_of(blocks: bytes | memoryview) -> bytes:
    """The CRC-32 of each block of a run of them, as the attribute holds these."""
    if len(blocks) <= BLOCK_BYTES:
        return crc32(blocks).to_bytes(_CRC_BYTES)
    return b"".join(map(crcs_of, blocks_of(blocks)))


def save_checksum(descriptor: int, header: bytes, blob_bytes: int, crcs: bytes) -> None:
    write_attribute(descriptor, ATTRIBUTE, _START.pack(crc32(header), blob_bytes) + crcs)


def _mismatch(saved: bytes, header: bytes, blob_bytes: int) -> CorruptEntry:
    """What is wrong with a file whose header or size is not the one in its attribute."""
    header_crc, written_bytes = _START.unpack_from(saved)
    if header_crc != crc32(header):
        return CorruptEntry("The metadata differs from what was written: its checksum fails")
    return CorruptEntry(f"The blob has {blob_bytes} bytes, but {written_bytes} were written")
