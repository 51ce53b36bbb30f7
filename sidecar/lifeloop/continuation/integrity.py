"""The family's part in `check`."""

from collections.abc import Iterator

from lifeloop.continuation.scan import as_damage, scan_entries
from lifeloop.continuation.tree import Tree
from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage
from lifeloop_protocol.upkeep import Check


def check(context: Context, request: Check) -> Iterator[Damage | None]:
    """Read every entry through. Gives each one's damage, or None if it is sound."""
    tree = context.shared(Tree)
    for found in scan_entries(tree):
        if isinstance(found, Damage):
            yield found
            continue
        try:
            for _ in found.chunks():  # Only reading finds a bad sector.
                pass
        except OSError as error:
            yield as_damage(tree, found.name, error)
        else:
            yield None
