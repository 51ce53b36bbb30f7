"""Finds calls in a session's logs. Each log is read once, however much is asked of it."""

import re
import time
from collections import deque
from collections.abc import Callable, Collection

from msgspec import Struct

from lifeloop.hosts.log_contract import Extent, Log, ToolEnd, ToolUse, epoch_s, extent_of
from lifeloop.proof.logs import Logs, placed_call
from lifeloop.shell.call import Call
from lifeloop.shell.lines import runs_under_lifeloop

# How long to wait for the result of a call that a log shows to have begun.
RESULT_WAIT_S = 3
# After this long, a call without a result has died with its host, and a log gets no more lines.
ABANDONED_AFTER_S = 3600
# How many candidates are held before they are sifted, and how far a result may precede its call.
_MAX_CANDIDATES = 256
_MAX_EARLY_RESULTS = 16
_POLL_S = 0.02


class Query(Struct, frozen=True):
    """Asks for the latest shell call that `accepts` takes. The line of each holds `hint`."""

    hint: str
    accepts: Callable[[Call], bool]

    def takes(self, call: Call) -> bool:
        return bool(call.command) and self.hint in call.command and self.accepts(call)


class UnreadLine(Struct):
    """The last line of a log that could not be read."""

    log: Log
    position: int
    # It was written no later than this.
    before_s: float | None = None

    def may_follow(self, call: Call) -> bool:
        if call.in_log and call.in_log.path == self.log.path:
            return self.position > call.in_log.position
        return (self.before_s or extent_of(self.log).modified_s) >= call.at_s


class Found(Struct):
    by_id: dict[str, Call] = {}
    latest: dict[Query, Call] = {}
    unread: list[UnreadLine] = []
    # Each log's extent when its reading began.
    extents: dict[Log, Extent] = {}


def search_settled(logs: Logs, root: Log, ids: set[str], queries: Collection[Query]) -> Found:
    """Search once the logs have caught up with what happened before we were asked.

    A host may write its log late. So the search is repeated whenever a log grows, until the host's
    lag has passed and no call that matters is waiting for its result, or the wait is over.
    """
    asked = time.monotonic()
    is_live = logs.context.clock() - extent_of(root).modified_s < ABANDONED_AFTER_S
    found = search(logs, root, ids, queries)
    while is_live and time.monotonic() < asked + RESULT_WAIT_S:
        is_due = time.monotonic() >= asked + root.lag_s
        if any(extent_of(log) != extent for log, extent in found.extents.items()):
            found = search(logs, root, ids, queries)
        elif not is_due or _is_pending(found):
            time.sleep(_POLL_S)
        if is_due and not _is_pending(found):
            break
    return found


def _is_pending(found: Found) -> bool:
    """Whether more of the log could still change the answer."""
    if any(line.before_s is None for line in found.unread):
        return True
    return any(
        not call.has_ended and not runs_under_lifeloop(call)
        for call in (*found.by_id.values(), *found.latest.values())
    )


def search(
    logs: Logs,
    root: Log,
    ids: set[str],
    queries: Collection[Query],
) -> Found:
    """For an id, the first log with the call's end decides. For a query, the last call does."""
    found = Found()
    for log, lineage in logs.walk(root):
        found.extents[log] = extent_of(log)
        scan = _Scan(log, lineage, ids, queries, logs.context.clock())
        scan.read()
        for call_id, call in scan.by_id().items():
            if call_id not in found.by_id or not found.by_id[call_id].has_ended:
                found.by_id[call_id] = call
        for query, call in scan.latest().items():
            if query not in found.latest or call.is_after(found.latest[query]):
                found.latest[query] = call
        if scan.unread:
            found.unread.append(scan.unread)
        if not queries and sum(each.has_ended for each in found.by_id.values()) == len(ids):
            break
    return found


class _Sighting(Struct, gc=False):
    use: ToolUse
    end: ToolEnd | None
    position: int


class _Scan:
    """One reading of one log.

    Parsing a command line is slow, and only the last that fits matters. So every call whose line
    holds a query's hint is kept unparsed, and these are sifted from the newest backwards.
    """

    def __init__(
        self,
        log: Log,
        lineage: tuple[str, ...],
        ids: set[str],
        queries: Collection[Query],
        now_s: float,
    ) -> None:
        self._log = log
        self._lineage = lineage
        self._ids = ids
        self._queries = queries
        self._now_s = now_s
        # By id, in the order of their last events.
        self._kept: dict[str, _Sighting] = {}
        self._early_ends: deque[ToolEnd] = deque(maxlen=_MAX_EARLY_RESULTS)
        self._ends_of_ids: dict[str, ToolEnd] = {}
        self.unread: UnreadLine | None = None

    def read(self) -> None:
        hints = [re.escape(query.hint.encode()) for query in self._queries]
        holds_hint = re.compile(b"|".join(hints)).search
        # This runs for every call in a log of any size, so most events take no further call.
        ids, early_ends = self._ids, self._early_ends
        for position, event in enumerate(self._log.events()):
            if type(event) is ToolUse:
                # The input is searched as it stands, since decoding it costs more than the rest.
                if event.id in ids or (hints and event.is_shell and holds_hint(bytes(event.input))):
                    self._keep(event, position)
            elif type(event) is not ToolEnd:
                self.unread = UnreadLine(self._log, position)
            elif event.id in self._kept or event.id in ids or self.unread:
                self._end(event, position)
            else:
                early_ends.append(event)

    def _keep(self, use: ToolUse, position: int) -> None:
        if earlier := self._kept.get(use.id):  # Announced again, perhaps after its result.
            use.at = earlier.use.at or use.at
            earlier.use = use
            return
        early = next((end for end in self._early_ends if end.id == use.id), None)
        self._kept[use.id] = _Sighting(use, early or self._ends_of_ids.get(use.id), position)
        if len(self._kept) > _MAX_CANDIDATES + len(self._ids):
            self._sift()

    def _end(self, end: ToolEnd, position: int) -> None:
        if self.unread and self.unread.before_s is None:
            self.unread.before_s = epoch_s(end.at) or self._now_s
        if sighting := self._kept.pop(end.id, None):
            self._kept[end.id] = _Sighting(sighting.use, end, position)
        elif end.id in self._ids:
            self._ends_of_ids[end.id] = end
        else:
            self._early_ends.append(end)

    def _sift(self) -> None:
        """Keep the cited calls, each query's latest, and the newest that may yet end."""
        unended = [
            id for id, each in self._kept.items() if not each.end or each.end.outcome == "unknown"
        ]
        wanted = {call.call_id for call in self.latest(ended_only=True).values()}
        wanted |= {*self._ids, *unended[-_MAX_CANDIDATES // 2 :]}
        self._kept = {id: each for id, each in self._kept.items() if id in wanted}

    def _call(self, sighting: _Sighting) -> Call:
        return placed_call(sighting.use, sighting.end, self._log, self._lineage, sighting.position)

    def by_id(self) -> dict[str, Call]:
        return {id: self._call(self._kept[id]) for id in self._ids if id in self._kept}

    def latest(self, *, ended_only: bool = False) -> dict[Query, Call]:
        latest: dict[Query, Call] = {}
        for call in map(self._call, reversed(self._kept.values())):
            if len(latest) == len(self._queries):
                break
            if call.has_ended or not (ended_only or self._is_abandoned(call)):
                for query in self._queries:
                    if query not in latest and query.takes(call):
                        latest[query] = call
        return latest

    def _is_abandoned(self, call: Call) -> bool:
        started_s = call.started_at_epoch_s or extent_of(self._log).modified_s
        return self._now_s - started_s > ABANDONED_AFTER_S
