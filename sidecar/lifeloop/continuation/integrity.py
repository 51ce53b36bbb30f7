"""The family's part in `check`."""

from collections.abc import Iterator

from lifeloop.continuation.backup import _damage, _walk
from lifeloop.continuation.tree import Tree
from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage
from lifeloop_protocol.upkeep import Check


def check(context: Context, request: Check) -> Iterator[Damage | None]:
    for item in _walk(context.shared(Tree), ()):
        if isinstance(item, Damage):
            yield item
            continue
        try:
            for _ in item.chunks():  # Only reading finds a bad sector.
                pass
        except OSError as error:
            yield _damage(context.shared(Tree), item.name, error)
        else:
            yield None
