"""What is stored of a reservation or a turn, and a turn's checksum. Nothing here does I/O.

The checksum is the last field of the head's JSON. It covers the turn's own columns, and so the keys
of its pieces, which vouch for the rest. The head's `sha256` cannot serve: that is a digest of the
request, parts of which are not kept. A turn that release 0.1.0 stored has none, and is unchecked.
"""

from typing import Literal, NamedTuple
from zlib import crc32

import msgspec
from msgspec import Raw, Struct

from lifeloop.chain.items import split_items
from lifeloop.chain.store.folding import is_folded, items_among, keys_among, parts_of_input
from lifeloop.chain.store.packing import unpacked
from lifeloop.storage.sql.transaction import Row
from lifeloop_protocol import chain as wire

# As a time: later than any other.
NEVER = 2**53
_CHECKSUM_FIELD = b',"crc32":'
_CHECKSUM_BYTES = len(_CHECKSUM_FIELD + b'"00000000"}')


class Head(Struct, kw_only=True, omit_defaults=True):
    """What a record says about its turn. It is small, and is read without the items."""

    policy: wire.Policy
    # While it is a reservation: when the record that it becomes will expire.
    record_expires_at: int = 0
    sha256: str = ""
    status: Literal["completed", "incomplete"] = "completed"
    item_count: int = 0
    lineage: wire.Lineage = wire.Lineage()
    requirements: wire.Requirements = wire.Requirements()
    native_requirements: tuple[wire.NativeRequirement, ...] = ()
    native_references: tuple[wire.NativeReference, ...] = ()
    # How much longer its input is when it is unfolded.
    folded_bytes: int = 0
    # As parts; see `Folding.fields`.
    response_fields: list[Raw] = []
    # Only where its expiry does not tell.
    stored_at: int | None = None

    def piece_keys(self, input_items: bytes) -> list[str]:
        """The keys of the pieces that a turn with this input names itself."""
        folded = parts_of_input(input_items) if is_folded(input_items) else []
        return keys_among(folded + self.response_fields)


decode_head = msgspec.json.Decoder(Head).decode


class Record(Struct):
    """A reservation or a stored turn, without its items."""

    response_id: str
    # The scope's key, from `placement.scope_key`.
    scope: str
    parent_id: str | None
    # Its place in its chain, from 1; or 0 while it is a reservation.
    depth: int
    expires_at: int
    # The bytes that it counts for against the store's limit. Its pieces count for themselves.
    size: int
    head: Head

    @property
    def is_committed(self) -> bool:
        """Whether it is a stored turn, and no longer a reservation."""
        return self.depth != 0

    @property
    def whole_size(self) -> int:
        """Its size with its input unfolded."""
        return self.size + self.head.folded_bytes

    @property
    def stored_at(self) -> int | None:
        """About when it was stored. Unknown for one that an earlier release stored for ever."""
        if self.head.stored_at or self.expires_at == NEVER:
            return self.head.stored_at
        return max(self.expires_at - (self.head.policy.ttl_s or 0) * 1000, 0) or None

    @property
    def is_connection_local(self) -> bool:
        return self.head.policy.mode == "connection_local"

    def row(self, input_items: bytes = b"[]", output_items: bytes = b"[]") -> "TurnRow":
        ids = (self.response_id, self.scope, self.parent_id or "")
        numbers = (self.depth, self.expires_at, self.size)
        return TurnRow(*ids, *numbers, msgspec.json.encode(self.head), input_items, output_items)


def record_of(row: Row) -> Record:
    """A record from the first seven columns of its row."""
    response_id, scope, parent_id, depth, expires_at, size, head = row[:7]
    head = decode_head(unpacked(head))
    return Record(response_id, scope, parent_id or None, depth, expires_at, size, head)


class TurnRow(NamedTuple):
    """A whole turn as plain JSON. The fields' order is the checksum's, and the archive's format."""

    response_id: str
    scope: str
    # Empty for a chain's first turn.
    parent_id: str
    depth: int
    expires_at: int
    size: int
    head: bytes
    input_items: bytes
    output_items: bytes

    @classmethod
    def from_columns(cls, columns: Row) -> "TurnRow":
        """From a row as it is stored, where only a folded turn is compressed."""
        row = cls(*columns)
        if type(row.input_items) is bytes and is_folded(row.input_items):
            return row._replace(head=unpacked(row.head), output_items=unpacked(row.output_items))
        return row

    def bare_head(self) -> bytes:
        """The head without its checksum."""
        ending = self.head[-_CHECKSUM_BYTES:]
        has_checksum = ending.startswith(_CHECKSUM_FIELD) and ending.endswith(b'"}')
        return self.head[:-_CHECKSUM_BYTES] + b"}" if has_checksum else self.head

    def checked_head(self) -> bytes:
        """The head with the checksum that it should have."""
        head = self.bare_head()
        checksum = crc32(head, crc32(msgspec.json.encode(self[:6])))
        checksum = crc32(self.output_items, crc32(self.input_items, checksum))
        return b'%b%b"%08x"}' % (head[:-1], _CHECKSUM_FIELD, checksum)

    def is_intact(self) -> bool:
        """Whether it agrees with its checksum, or has none."""
        if not (type(self.head) is type(self.input_items) is type(self.output_items) is bytes):
            return False
        return self.head == self.checked_head() or _CHECKSUM_FIELD not in self.head

    def own_items(self) -> list[Raw]:
        """The items that it holds itself, and not in pieces."""
        return items_among(parts_of_input(self.input_items)) + split_items(self.output_items)
