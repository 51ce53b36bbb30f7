"""Tells a commit whether its chain is whole, and what it is bound to, without walking all of it.

Theory of operation

A stored turn never changes, so what lies behind it changes only if a turn with children is removed.
That is a break, and it changes the scope's `Epoch`, which is stored, so every process sees it. The
outcome of a walk is remembered with the epoch at the time. While that lasts, a later walk stops at
the first turn that it knows: usually the second. In a new epoch, each chain is walked whole again.
"""

import threading
from collections import OrderedDict
from typing import NamedTuple

from lifeloop.chain.queries import Epoch, Table
from lifeloop.core.context import Context
from lifeloop_protocol import chain as wire

MAX_REMEMBERED = 50_000
_FIRST_BATCH = 2
_BATCH_GROWTH = 8

Backend = tuple[str, str, str]


def backend_of(lineage: wire.Lineage) -> Backend:
    """What must stay the same along a chain that is bound to a provider."""
    return lineage.provider_id, lineage.model, lineage.candidate_key


class Trace(NamedTuple):
    """What the way back from a turn shows, within one store."""

    # The id at which it leaves the store; None if it reaches the chain's first turn.
    first_missing: str | None
    # What the turns on the way are bound to.
    backends: frozenset[Backend]


class _Known(NamedTuple):
    trace: Trace
    epoch: Epoch


class Traces:
    """A connection's latest walks, by the turn that each began from."""

    def __init__(self, context: Context) -> None:
        self._lock = threading.Lock()
        self._known: OrderedDict[tuple[str, str], _Known] = OrderedDict()

    def trace(self, table: Table, scope: str, response_id: str, most: int) -> Trace:
        """Go back from a turn, itself included. Give up after `most` turns, as in a cycle."""
        epoch = table.epoch(scope)
        backends: set[Backend] = set()
        wanted: str | None = response_id
        batch = _FIRST_BATCH
        while wanted and most > 0:
            records = table.ancestry(scope, wanted, min(batch, most))
            if not records:
                break
            for record in records:
                most -= 1
                known = self._known.get((scope, record.response_id))
                if known and known.epoch == epoch:
                    backends |= known.trace.backends
                    wanted = known.trace.first_missing
                    break
                if record.details.lineage.provider_bound:
                    backends.add(backend_of(record.details.lineage))
                wanted = record.parent_id
            batch *= _BATCH_GROWTH
        trace = Trace(wanted, frozenset(backends))
        if wanted != response_id:  # Or else the turn is not in this store.
            self._remember(scope, response_id, _Known(trace, epoch))
        return trace

    def _remember(self, scope: str, response_id: str, known: _Known) -> None:
        with self._lock:
            self._known[scope, response_id] = known
            if len(self._known) > MAX_REMEMBERED:
                self._known.popitem(last=False)

    def forget(self, scope: str, response_id: str) -> None:
        """Make way for a new turn under this id. In memory, a caller may use an id again."""
        with self._lock:
            self._known.pop((scope, response_id), None)
