"""The export format: a plain tar of `<family>/...` files, and last a manifest.

The manifest holds one SHA-256 over every name, size and content before it, since tar itself
notices neither a changed byte nor a missing end. No name from an archive is ever used as a path
until its family has checked it.
"""

import hashlib
import io
import os
import tarfile
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple

import msgspec
from msgspec import Struct

from lifeloop.core.upkeep_contract import Member
from lifeloop.system.files import read_at
from lifeloop.system.paths import expanduser
from lifeloop_protocol.errors import InvalidArchive, NotFound
from lifeloop_protocol.limits import KIB

_FORMAT = "lifeloop.export.v1"
_MANIFEST = "manifest.json"


class _Manifest(Struct):
    format: str
    sha256: str


def _add_to_checksum(digest: "hashlib._Hash", member: Member) -> None:
    digest.update(f"{member.name}\0{member.size}\0".encode(errors="surrogateescape"))
    for chunk in member.chunks():
        digest.update(chunk)


def write_archive(file: BinaryIO, members: Iterable[Member], now: float) -> None:
    digest = hashlib.sha256()
    with tarfile.open(fileobj=file, mode="w:") as tar:

        def add(member: Member) -> None:
            _add_to_checksum(digest, member)
            info = tarfile.TarInfo(member.name)
            info.size, info.mode, info.mtime = member.size, 0o600, int(now)
            member.content.seek(0)
            tar.addfile(info, member.content)
            _forget_members(tar)

        for member in members:
            add(member)
        manifest = msgspec.json.encode(_Manifest(_FORMAT, digest.hexdigest()))
        add(Member(_MANIFEST, len(manifest), io.BytesIO(manifest)))


def _forget_members(tar: tarfile.TarFile) -> None:
    """A TarFile lists every member that it has met, so memory would grow with the archive."""
    tar.members.clear()  # type: ignore[attr-defined]


class Place(NamedTuple):
    """Where a member lies in an archive. With it, the member can be read again at once."""

    name: str
    start: int
    size: int

    def open(self, file: BinaryIO) -> Member:
        """The member. Any number can be open together, on any threads."""
        return Member(self.name, self.size, io.BufferedReader(_Content(file, self)))


class _Content(io.RawIOBase):
    """One member's bytes, as a file of their own. Those of `extractfile` share one position."""

    def __init__(self, archive: BinaryIO, place: Place) -> None:
        self._descriptor = archive.fileno()
        self._place = place
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, self._place.size)[whence]
        return self._position

    def readinto(self, buffer: Any, /) -> int:
        wanted = max(0, min(len(buffer), self._place.size - self._position))
        data = read_at(self._descriptor, wanted, self._place.start + self._position)
        if wanted and not data:
            raise InvalidArchive(f"The archive is cut short, inside {self._place.name!r}")
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def open_archive(path: str) -> BinaryIO:
    path = expanduser(path)
    if not os.path.isfile(path):
        raise NotFound(f"There is no file at {path}", field="path")
    return open(path, "rb")


def read_archive(file: BinaryIO) -> Iterator[tuple[Place, Member]]:
    """Each member. The archive is known to be whole only once this ends without an error."""
    digest = hashlib.sha256()
    places = _places(file)
    for place in places:
        member = place.open(file)
        if member.name == _MANIFEST:
            _verify_manifest(member, digest.hexdigest())
            if extra := next(places, None):
                raise InvalidArchive(f"{extra.name!r} was added after the manifest")
            return
        _add_to_checksum(digest, member)
        yield place, member
    raise InvalidArchive("The archive has no manifest: it is cut short, or is not an export")


def _places(file: BinaryIO) -> Iterator[Place]:
    """The tar's files from its start. Anything but a plain file with a relative name is refused."""
    file.seek(0)
    try:
        with tarfile.open(fileobj=file, mode="r:") as tar:
            for info in iter(tar.next, None):
                if info.name.startswith("/") or ".." in info.name.split("/"):
                    raise InvalidArchive(f"The path {info.name!r} leaves the state folder")
                if info.type != tarfile.REGTYPE or info.issparse() or info.size < 0:
                    raise InvalidArchive(f"{info.name!r} is not a plain file")
                yield Place(info.name, info.offset_data, info.size)
                _forget_members(tar)
    except tarfile.TarError as error:
        raise InvalidArchive(f"The file is not a whole, uncompressed tar ({error})") from None


def _verify_manifest(member: Member, sha256: str) -> None:
    try:
        manifest = msgspec.json.decode(member.content.read(64 * KIB), type=_Manifest)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InvalidArchive(f"The manifest is corrupt ({error})") from None
    if manifest.format != _FORMAT:
        raise InvalidArchive(f"Unknown format {manifest.format!r}; this Lifeloop reads {_FORMAT}")
    if manifest.sha256 != sha256:
        raise InvalidArchive("The contents do not match the manifest's checksum")
