"""Tells a commit whether its chain is whole, and what it is bound to, without walking all of it.

Theory of operation

A stored turn never changes, so what lies behind it changes only if a turn with children is
removed. That is a break, and it changes the scope's `Epoch`, which is stored, so every process
sees it. The outcome of a walk is remembered with the epoch at the time. While that lasts, a later
walk stops at the first turn that it knows: usually the second. In a new epoch, each chain is
walked whole again.
"""

import threading
from collections import OrderedDict
from typing import NamedTuple

from lifeloop.chain.placement import Tables
from lifeloop.chain.store.queries import Epoch, Table
from lifeloop.chain.store.records import Record
from lifeloop.core.context import Context
from lifeloop_protocol.chain import Lineage
from lifeloop_protocol.errors import LineageMismatch, PreviousResponseNotFound

MAX_REMEMBERED = 50_000
_FIRST_BATCH = 2
_BATCH_GROWTH = 8


def bound_to(lineage: Lineage) -> set[tuple[str, str, str]]:
    """The backend that a turn is bound to, if any. A chain may have only one."""
    backend = lineage.provider_id, lineage.model, lineage.candidate_key
    return {backend} if lineage.provider_bound else set()


class _Trace(NamedTuple):
    """What the way back from a turn shows, within one store."""

    epoch: Epoch
    # The id at which it leaves the store; None if it reaches the chain's first turn.
    first_missing: str | None
    backends: set[tuple[str, str, str]]


class Traces:
    """A connection's latest walks, by the turn that each began from."""

    def __init__(self, context: Context) -> None:
        self._lock = threading.Lock()
        self._known: OrderedDict[tuple[str, str], _Trace] = OrderedDict()

    def check(self, tables: Tables, record: Record, lineage: Lineage) -> None:
        """Refuse a new turn that no walk would accept: its chain is broken, or bound elsewhere."""
        with self._lock:  # In memory, a caller may use an id again.
            self._known.pop((record.scope, record.response_id), None)
        backends, missing = bound_to(lineage), record.parent_id
        for table in tables:
            if missing:
                _, missing, found = self._trace(table, record.scope, missing, record.depth)
                backends |= found
        if missing:
            raise PreviousResponseNotFound
        if lineage.provider_bound and len(backends) > 1:
            raise LineageMismatch

    def _trace(self, table: Table, scope: str, response_id: str, most: int) -> _Trace:
        """Go back from a turn, itself included. Give up after `most` turns, as in a cycle."""
        epoch = table.epoch(scope)
        backends = set()
        wanted: str | None = response_id
        batch = _FIRST_BATCH
        while wanted and most > 0 and (records := table.ancestry(scope, wanted, min(batch, most))):
            for record in records:
                most -= 1
                known = self._known.get((scope, record.response_id))
                if known and known.epoch == epoch:
                    backends |= known.backends
                    wanted = known.first_missing
                    break
                backends |= bound_to(record.head.lineage)
                wanted = record.parent_id
            batch *= _BATCH_GROWTH
        trace = _Trace(epoch, wanted, backends)
        if wanted != response_id:  # Or else the turn is not in this store.
            with self._lock:
                self._known[scope, response_id] = trace
                if len(self._known) > MAX_REMEMBERED:
                    self._known.popitem(last=False)
        return trace
