"""The family's part in `check`."""

from collections.abc import Iterator

from lifeloop.continuation.scan import scan_entries
from lifeloop.continuation.tree import Tree
from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage
from lifeloop_protocol.upkeep import Check


def check(context: Context, request: Check) -> Iterator[Damage | None]:
    """Read every entry through. Gives each one's damage, or None if it is sound."""
    for found in scan_entries(context.shared(Tree)):
        yield found if isinstance(found, Damage) else None
