"""Cuts what a client may send again into pieces, so that a scope stores each once. No I/O is here.

Theory of operation

A piece is an item, or a group: a JSON array of small items and of other pieces' keys. Its key is a
digest of its scope and its bytes. Items are objects and keys are strings, so both can be *parts* of
one array.

To fold a history, each item becomes a piece, runs of those become groups, runs of groups become
groups, and so on. Where a run ends depends on its parts, and not on their positions. So two
histories that mostly agree fold into mostly the same pieces, whether one is longer, has lost its
start or has another system prompt. The turn itself holds only each level's unfinished run.
"""

import base64
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from zlib import crc32

import msgspec
from msgspec import Raw

from lifeloop.chain.items import Item, compact, join_parts, split_items

# Below these, an input or an item costs less to repeat than to refer to.
_FOLD_FROM_BYTES = 512
_PIECE_FROM_BYTES = 128
_USUAL_RUN = 4
_LONGEST_RUN = 16
_ITEM, _GROUP = "i", "g"
_OPENING, _CLOSING = b'{"parts":', b"}"
# The fields that differ between one response of a conversation and the next.
_OWN_FIELDS = ("id", "previous_response_id", "created_at", "completed_at", "status", "usage")

# Each piece's bytes, by its key.
Bodies = Mapping[str, bytes]


def key_of(scope: str, body: bytes) -> str:
    digest = hashlib.sha256(scope.encode() + body).digest()[:15]
    return (_GROUP if body.startswith(b"[") else _ITEM) + base64.urlsafe_b64encode(digest).decode()


def is_key(name: str) -> bool:
    """Whether a name is a piece's key, and not a response's id."""
    return name.startswith((_ITEM, _GROUP))


def is_group(key: str) -> bool:
    return key.startswith(_GROUP)


def is_folded(input_items: bytes) -> bool:
    return input_items.startswith(_OPENING)


def parts_of_input(input_items: bytes) -> list[Raw]:
    """The parts of a turn's input, as it is stored."""
    if is_folded(input_items):
        return split_items(input_items[len(_OPENING) : -len(_CLOSING)])
    return split_items(input_items)


def parts_of_piece(key: str, body: bytes) -> list[Raw]:
    return split_items(body) if is_group(key) else [Raw(body)]


def _key_in(part: Raw) -> str | None:
    view = memoryview(part)
    return str(view[1:-1], errors="replace") if view[0] == ord('"') else None


def keys_among(parts: Iterable[Raw]) -> list[str]:
    return list(filter(None, map(_key_in, parts)))


def items_among(parts: Iterable[Raw]) -> list[Raw]:
    return [part for part in parts if not _key_in(part)]


def unfolded(parts: Iterable[Raw], bodies: Bodies) -> Iterator[Raw]:
    """The items that some parts stand for, in order."""
    for part in parts:
        if key := _key_in(part):
            yield from unfolded(parts_of_piece(key, bodies[key]), bodies)
        else:
            yield part


class Folding:
    """Folds one turn, and gathers the pieces that it is then made of."""

    def __init__(self, scope: str) -> None:
        self._scope = scope
        self.bodies: dict[str, bytes] = {}

    def input(self, items: list[Item]) -> bytes:
        """A turn's input, as it is to be stored. One item alone is no history, and stays whole."""
        level = [item.encoded for item in items]
        if len(level) < 2 or sum(map(len, level)) < _FOLD_FROM_BYTES:
            return join_parts(level)
        level = [self._part(item) for item in level]
        kept: list[bytes] = []
        while level:
            *runs, unfinished = _runs(level)
            kept = unfinished + kept
            level = [self._piece(join_parts(run)) for run in runs]
        return _OPENING + join_parts(kept) + _CLOSING

    def fields(self, fields: Mapping[str, Raw]) -> list[Raw]:
        """A response's fields as parts: objects that give the fields back when they are merged."""
        own: dict[str, Raw] = {}
        settings: dict[str, Raw] = {}
        large = []
        for name, value in fields.items():
            if len(value) >= _FOLD_FROM_BYTES:  # Such as its instructions, or its tools.
                large.append({name: value})
            else:
                (own if name in _OWN_FIELDS else settings)[name] = value
        shared = [self._part(_encoded(each)) for each in (settings, *large)]
        return [Raw(part) for part in (_encoded(own), *shared)]

    def _part(self, item: bytes) -> bytes:
        return item if len(item) < _PIECE_FROM_BYTES else self._piece(item)

    def _piece(self, body: bytes) -> bytes:
        """Make a piece, and give the part that stands for it."""
        key = key_of(self._scope, body)
        self.bodies[key] = body
        return b'"%b"' % key.encode()


def _encoded(fields: dict[str, Raw]) -> bytes:
    return compact(Raw(msgspec.json.encode(fields)), "response_fields")


def _runs(parts: list[bytes]) -> list[list[bytes]]:
    """The parts, cut into runs of at least two. The last run is unfinished, and may be empty."""
    runs: list[list[bytes]] = [[]]
    for part in parts:
        run = runs[-1]
        run.append(part)
        if len(run) == _LONGEST_RUN or (len(run) > 1 and crc32(part) % _USUAL_RUN == 0):
            runs.append([])
    return runs
