"""One entry's file: a big-endian u32 length, that much metadata JSON, and then the blob.

Invariant: an entry file is never changed in place, so an open one is one whole write.
"""

import errno
import os
from collections.abc import Iterator
from typing import Annotated, Self

import msgspec
from msgspec import Meta, Struct

from lifeloop.storage.folder import Folder
from lifeloop_protocol.limits import BLOB_CEILING_BYTES, KIB, MAX_U64, MIB, Limits

SCHEMA_VERSION = "lifeloop.continuation.v0.1"
LENGTH_BYTES = 4
MAX_METADATA_BYTES = Limits().max_metadata_bytes
# The kernel reads a whole page anyway, and it usually holds the metadata and a small blob.
_FIRST_READ_BYTES = 4 * KIB


class CorruptEntry(OSError):
    """A file that is not a whole entry. It is an OSError, and is reported as any failed read."""

    def __init__(self, problem: str) -> None:
        super().__init__(errno.EBADMSG, problem)


class _Versioned(Struct):
    """The one field that every version of the metadata has."""

    schema_version: str


class Metadata(_Versioned):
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


_decode_metadata = msgspec.json.Decoder(Metadata).decode


def header_length(start: bytes, file_bytes: int) -> int:
    """Where the blob begins, judged from a file's first bytes before anything is allocated."""
    if len(start) < LENGTH_BYTES:
        raise CorruptEntry("The entry is too short to hold its metadata length")
    declared = int.from_bytes(start[:LENGTH_BYTES], "big")
    if declared > MAX_METADATA_BYTES:
        raise CorruptEntry(f"The metadata claims {declared} bytes, over {MAX_METADATA_BYTES}")
    length = LENGTH_BYTES + declared
    if length > file_bytes:
        raise CorruptEntry("The entry ends inside its metadata")
    if file_bytes - length > BLOB_CEILING_BYTES:
        raise CorruptEntry(f"The blob is oversized: more than {BLOB_CEILING_BYTES} bytes")
    return length


def parse_metadata(encoded: bytes) -> Metadata:
    """Decode an entry's metadata, or raise CorruptEntry with what is wrong."""
    try:
        try:
            metadata = _decode_metadata(encoded)
        except msgspec.ValidationError:
            # Another version may have other fields, and then the version is the thing to report.
            _check_version(msgspec.json.decode(encoded, type=_Versioned))
            raise
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise CorruptEntry(f"The metadata is corrupt ({error})") from None
    _check_version(metadata)
    if metadata.written_at_epoch_s > MAX_U64 or (metadata.ttl_s or 0) > MAX_U64:
        raise CorruptEntry("The metadata holds a time that is no u64")
    return metadata


def _check_version(metadata: _Versioned) -> None:
    if metadata.schema_version != SCHEMA_VERSION:
        raise CorruptEntry(
            f"Unknown schema_version {metadata.schema_version[:100]!r};"
            f" this Lifeloop reads {SCHEMA_VERSION}"
        )


class EntryFile:
    """An open entry, with its metadata read and its blob not."""

    def __init__(self, folder: Folder, key: str) -> None:
        self.descriptor, self.file_bytes = folder.open_file(key)
        try:
            start = self._first_bytes = os.pread(self.descriptor, _FIRST_READ_BYTES, 0)
            self._blob_start = header_length(start, self.file_bytes)
            if self._blob_start > len(start):
                start = self._read(0, self._blob_start)
            self.metadata = parse_metadata(start[LENGTH_BYTES : self._blob_start])
        except OSError as error:
            os.close(self.descriptor)
            error.filename = f"{folder.path}/{key}"
            raise
        self.blob_bytes = self.file_bytes - self._blob_start

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        os.close(self.descriptor)

    def blob(self, offset: int = 0, length: int | None = None) -> bytes:
        """The blob, or as much of the given range as lies inside it."""
        available = self.blob_bytes - offset
        wanted = available if length is None else min(length, available)
        return self._read(self._blob_start + offset, wanted) if wanted > 0 else b""

    def chunks(self) -> Iterator[bytes]:
        return (self.blob(offset, MIB) for offset in range(0, self.blob_bytes, MIB))

    def sha256(self) -> str:
        import hashlib  # Slow to load, and a plain get never needs it.

        digest = hashlib.sha256()
        for chunk in self.chunks():
            digest.update(chunk)
        return digest.hexdigest()

    def _read(self, position: int, length: int) -> bytes:
        """Exactly `length` bytes of the file, from those read at opening if they reach."""
        if position + length <= len(self._first_bytes):
            return self._first_bytes[position : position + length]
        data = os.pread(self.descriptor, length, position)
        while len(data) < length:
            more = os.pread(self.descriptor, length - len(data), position + len(data))
            if not more:
                raise CorruptEntry("The entry shrank while it was being read")
            data += more
        return data
