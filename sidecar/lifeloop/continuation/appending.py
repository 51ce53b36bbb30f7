"""Chooses an appended entry's key: its prefix, the next number, and its operation's digest if any.

Theory of operation. The keys alone say which number is next and which operations have run, so both
outlive a crash and travel in an export. But reading them costs more the longer a thread is, so a
process remembers what it read, and each prefix has a mark that says whether that still holds.

A mark is a dot-file with the last number given and a random token. An append changes the token,
with the thread locked, so a process that finds its own token there has missed nothing. Any other
reads the keys again, as every new process does, which is why a mark needs no sync. The number keeps
the keys of dropped entries from being given again.
"""

import os
import re
from bisect import bisect_left
from functools import lru_cache

from msgspec import Struct

from lifeloop.continuation.tree import Tree
from lifeloop.core.context import Context
from lifeloop.storage.folder import Draft, Folder, write_all
from lifeloop.system.files import read_at
from lifeloop_protocol import continuation as wire
from lifeloop_protocol.errors import OperationMismatch, StorageFailure

_DIGITS = 12
_DIGEST_CHARS = 32
_TOKEN_BYTES = 8
_REMEMBERED_PREFIXES = 256
_parse_key = re.compile(rf"(.*?)([0-9]{{{_DIGITS}}})(-[0-9a-f]{{{_DIGEST_CHARS}}})?").fullmatch


def _mark_of(prefix: str) -> str:
    return f".lifeloop-{prefix}.last"


def is_mark(name: str) -> bool:
    return name.startswith(".lifeloop-") and name.endswith(".last")


def note_put(folder: Folder, key: str) -> None:
    """If a put or an import adds a key like an append's, have the next append read the keys."""
    if (parts := _parse_key(key)) and folder.status(key) is None:
        folder.remove(_mark_of(parts[1]))


def rivals_of(key: str, sorted_keys: list[str]) -> list[str]:
    """The keys that other operations were given for this key's place in its log."""
    if not (parts := _parse_key(key)):
        return []
    place = parts[1] + parts[2]
    near = sorted_keys[bisect_left(sorted_keys, place) : bisect_left(sorted_keys, place + ".")]
    return [
        other
        for other in near
        if other != key and (theirs := _parse_key(other)) and theirs[1] + theirs[2] == place
    ]


class _Log(Struct):
    """What this process knows of one prefix. It is changed only with the thread locked."""

    mark: bytes | None = None
    last_number: int = 0
    keys_by_suffix: dict[str, str] = {}

    def read_keys(self, folder: Folder, prefix: str, mark: bytes) -> None:
        number = mark[:_DIGITS]
        self.last_number = int(number) if number.isdigit() else 0
        self.keys_by_suffix = {}
        for key in folder.names():
            if key.startswith(prefix) and (parts := _parse_key(key)) and parts[1] == prefix:
                self.last_number = max(self.last_number, int(parts[2]))
                if parts[3]:
                    self.keys_by_suffix[parts[3]] = key

    def write_mark(self, descriptor: int) -> None:
        mark = b"%0*d %b" % (_DIGITS, self.last_number, os.urandom(_TOKEN_BYTES).hex().encode())
        os.lseek(descriptor, 0, os.SEEK_SET)
        write_all(descriptor, mark)
        self.mark = mark


class Appender:
    """Publishes drafts under their next keys. A connection's requests share one."""

    def __init__(self, context: Context) -> None:
        self._tree = context.shared(Tree)
        self._log_of = lru_cache(_REMEMBERED_PREFIXES)(lambda thread, prefix: _Log())

    def publish(
        self, request: wire.Append, folder: Folder, draft: Draft, now: int
    ) -> wire.Appended:
        """Give a synced draft the next key, unless this is a retry. The caller holds the lock."""
        prefix, suffix = request.prefix, _suffix_for(request.operation_id)
        log = self._log_of(request.thread, prefix)
        descriptor = folder.create(_mark_of(prefix), exclusive=False)
        try:
            mark = read_at(descriptor, _DIGITS + 1 + 2 * _TOKEN_BYTES, 0)
            # Another program keeps no marks, so the name itself is checked too.
            if mark != log.mark or folder.status(numbered(prefix, log.last_number + 1, suffix)):
                log.read_keys(folder, prefix, mark)
            if earlier := self._replay(request, folder, log.keys_by_suffix.get(suffix)):
                return earlier
            key = numbered(prefix, log.last_number + 1, suffix)
            self._tree.check_case(folder.path, key, "prefix")
            # The token changes before the rename and the number after it. So if we are killed, the
            # next append neither misses this key nor skips its number.
            log.write_mark(descriptor)
            log.mark = None
            draft.publish(key)
            log.last_number += 1
            if suffix:
                log.keys_by_suffix[suffix] = key
            log.write_mark(descriptor)
        finally:
            os.close(descriptor)
        return wire.Appended(key=key, written_at_epoch_s=now)

    def _replay(
        self, request: wire.Append, folder: Folder, key: str | None
    ) -> wire.Appended | None:
        """The result that this operation had before, if its entry is still there."""
        if not key or not (entry := self._tree.open_entry(folder, key)):
            return None
        with entry:
            if entry.blob() != request.blob:
                raise OperationMismatch(f"This operation_id has stored another blob, as {key}")
        return wire.Appended(key=key, written_at_epoch_s=entry.metadata.written_at_epoch_s)


def numbered(prefix: str, number: int, suffix: str = "") -> str:
    if number >= 10**_DIGITS:
        raise StorageFailure(f"A key under {prefix!r} has the highest number; use another prefix")
    return f"{prefix}{number:0{_DIGITS}}{suffix}"


def _suffix_for(operation_id: str | None) -> str:
    if operation_id is None:
        return ""
    import hashlib  # Slow to load, and a put never needs it.

    return "-" + hashlib.sha256(operation_id.encode()).hexdigest()[:_DIGEST_CHARS]
