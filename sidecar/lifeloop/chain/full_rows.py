"""Stored turns as whole rows, which `check` verifies and an archive holds."""

from collections.abc import Iterator
from typing import NamedTuple

from lifeloop.chain.checksum import head_without_checksum, is_intact
from lifeloop.chain.items import Item, read_items, split_items
from lifeloop.chain.placement import is_response_id
from lifeloop.chain.queries import NEVER, TURN_COLUMNS, Record, decode_details
from lifeloop.core.upkeep_contract import Damage
from lifeloop.storage.sql.cures import damage_in
from lifeloop.storage.sql.transaction import DamagedDatabase, Database, Tx
from lifeloop_protocol.errors import LifeloopError

_SELECT_TURN = f"""
SELECT {TURN_COLUMNS} FROM chain_records AS record WHERE response_id = ? AND depth > 0
"""


class FullRow(NamedTuple):
    """A stored turn with its JSON not yet decoded. The fields' order is the archive's format."""

    response_id: str
    scope: str
    # Empty for a chain's first turn.
    parent_id: str
    depth: int
    expires_at: int
    size: int
    details: bytes
    input_items: bytes
    output_items: bytes

    def record(self) -> Record:
        return Record(
            response_id=self.response_id,
            scope=self.scope,
            parent_id=self.parent_id or None,
            depth=self.depth,
            expires_at=self.expires_at,
            size=self.size,
            details=decode_details(self.details),
        )

    def items(self) -> list[Item]:
        return read_items(split_items(self.input_items) + split_items(self.output_items), "items")

    def without_checksum(self) -> "FullRow":
        return self._replace(details=head_without_checksum(self.details))

    def problem(self) -> str | None:
        """What is wrong with the row, or None if it is sound."""
        if not is_intact(self):
            return "It does not match its checksum"
        try:
            details = decode_details(self.details)
            items = self.items()
        except (ValueError, TypeError, RecursionError, LifeloopError) as error:
            return f"It is damaged ({error})"
        if (
            not is_response_id(self.response_id)
            or details.item_count != len(items)
            or details.native_references  # Only a record in memory may have them.
        ):
            return "It disagrees with its own head"
        if not all(0 <= number <= NEVER for number in (self.depth, self.expires_at, self.size)):
            return "A number is out of range"
        return None


def find_row(tx: Tx, response_id: str) -> FullRow | None:
    """The turn stored under an id, expired or not. A reservation is no turn."""
    rows = tx.run(_SELECT_TURN, response_id).fetchall()
    return FullRow(*rows[0]) if rows else None


def scan_rows(database: Database, tx: Tx) -> Iterator[FullRow | Damage]:
    """Each stored turn, or its damage.

    Children come first, so that an import never leaves an expired parent to be reclaimed alone.
    """
    order = "SELECT response_id FROM chain_records WHERE depth > 0 ORDER BY depth DESC, 1"
    for (response_id,) in tx.stream(order):
        row = find_row(tx, response_id)
        if row is None:
            raise DamagedDatabase(f"The index of {database.name} lacks {response_id}")
        if problem := row.problem():
            yield damage_in(database, f"{database.name}, {response_id}", problem)
        else:
            yield row
