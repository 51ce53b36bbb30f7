"""Finds calls in a session's logs. Each log is read once, however much is asked of it."""

import re
import time
from collections import deque
from collections.abc import Callable, Collection

from msgspec import Struct, field

from lifeloop.hosts.log_contract import Extent, Log, ToolEnd, ToolUse, epoch_s
from lifeloop.proof.logs import Logs, placed_call
from lifeloop.shell.call import Call
from lifeloop.shell.lines import runs_under_lifeloop

# How long to wait for the result of a call that a log shows to have begun.
_RESULT_WAIT_S = 3
# After this long, a call without a result has died with its host, and a log gets no more lines.
ABANDONED_AFTER_S = 3600
# How many candidates are held before they are sifted, and how far a result may precede its call.
_MAX_CANDIDATES = 256
_MAX_EARLY_RESULTS = 16
_POLL_S = 0.02


class Query(Struct, frozen=True):
    """Asks for the latest shell call that `accepts` takes. The pattern `hint` is in each."""

    hint: str
    accepts: Callable[[Call], bool]

    def takes(self, call: Call) -> bool:
        return bool(call.command and re.search(self.hint, call.command) and self.accepts(call))


class _UnreadLine(Struct):
    """The last line of a log that could not be read."""

    log: Log
    position: int
    # It was written no later than this.
    before_s: float | None = None

    def may_follow(self, call: Call) -> bool:
        if call.in_log and call.in_log.path == self.log.path:
            return self.position > call.in_log.position
        return (self.before_s or self.log.extent().modified_s) >= call.at_s


class Found(Struct):
    by_id: dict[str, Call] = {}
    latest: dict[Query, Call] = {}
    unread: list[_UnreadLine] = []
    # Each log's extent when its reading began.
    extents: dict[Log, Extent] = {}


def search_settled(logs: Logs, root: Log, ids: set[str], queries: Collection[Query]) -> Found:
    """Search once the logs have caught up with what happened before we were asked.

    A host may write its log late. So the search is repeated whenever a log grows, until the host's
    lag has passed and no call that matters is waiting for its result, or the wait is over.
    """
    asked = time.monotonic()
    is_live = logs.context.clock() - root.extent().modified_s < ABANDONED_AFTER_S
    found = search(logs, root, ids, queries)
    while is_live and time.monotonic() < asked + _RESULT_WAIT_S:
        is_due = time.monotonic() >= asked + root.lag_s
        if any(log.extent() != extent for log, extent in found.extents.items()):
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


def search(logs: Logs, root: Log, ids: set[str], queries: Collection[Query]) -> Found:
    """For an id, the first log with the call's end decides. For a query, the last call does."""
    found = Found()
    for log, lineage in logs.walk(root):
        found.extents[log] = log.extent()
        scan = _Scan(log, lineage, ids, queries, logs.context.clock())
        scan.read()
        for call_id in ids & scan.kept.keys():
            if call_id not in found.by_id or not found.by_id[call_id].has_ended:
                found.by_id[call_id] = scan.call(call_id)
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


class _Scan(Struct):
    """One reading of one log.

    Parsing a command line is slow, and only the last that fits matters. So every call whose line
    holds a query's hint is kept unparsed, and these are sifted from the newest backwards.
    """

    log: Log
    lineage: tuple[str, ...]
    ids: set[str]
    queries: Collection[Query]
    now_s: float
    # By id, in the order of their last events.
    kept: dict[str, _Sighting] = {}
    # Results that came before their calls: the latest few, and those of the cited calls.
    early_ends: deque[ToolEnd] = field(default_factory=lambda: deque(maxlen=_MAX_EARLY_RESULTS))
    cited_ends: dict[str, ToolEnd] = {}
    unread: _UnreadLine | None = None

    def read(self) -> None:
        holds_hint = re.compile("|".join(query.hint for query in self.queries).encode()).search
        # This runs for every call in a log of any size, so most events take no further call.
        ids, asks = self.ids, bool(self.queries)
        for position, event in enumerate(self.log.events()):
            if type(event) is ToolUse:
                # The input is searched as it stands, since decoding it costs more than the rest.
                if event.id in ids or (asks and event.is_shell and holds_hint(bytes(event.input))):
                    self._keep(event, position)
            elif type(event) is ToolEnd:
                if self.unread and self.unread.before_s is None:
                    self.unread.before_s = epoch_s(event.at) or self.now_s
                if event.id in self.kept:
                    self.kept[event.id] = _Sighting(self.kept.pop(event.id).use, event, position)
                elif event.id in ids:
                    self.cited_ends[event.id] = event
                else:
                    self.early_ends.append(event)
            else:
                self.unread = _UnreadLine(self.log, position)

    def _keep(self, use: ToolUse, position: int) -> None:
        if earlier := self.kept.get(use.id):  # Announced again, perhaps after its result.
            use.at = earlier.use.at or use.at
            earlier.use = use
            return
        early = next((end for end in self.early_ends if end.id == use.id), None)
        self.kept[use.id] = _Sighting(use, early or self.cited_ends.get(use.id), position)
        if len(self.kept) > _MAX_CANDIDATES + len(self.ids):
            self._sift()

    def _sift(self) -> None:
        """Keep the cited calls, each query's latest, and the newest that may yet end."""
        ends = ((id, each.end) for id, each in self.kept.items())
        unended = [id for id, end in ends if not end or end.outcome == "unknown"]
        wanted = {call.call_id for call in self.latest(ended_only=True).values()}
        wanted |= {*self.ids, *unended[-_MAX_CANDIDATES // 2 :]}
        self.kept = {id: each for id, each in self.kept.items() if id in wanted}

    def call(self, call_id: str) -> Call:
        seen = self.kept[call_id]
        return placed_call(seen.use, seen.end, self.log, self.lineage, seen.position)

    def latest(self, *, ended_only: bool = False) -> dict[Query, Call]:
        latest: dict[Query, Call] = {}
        for call in map(self.call, reversed(self.kept)):
            if len(latest) == len(self.queries):
                break
            if call.has_ended or not (ended_only or self._is_abandoned(call)):
                unanswered = (query for query in self.queries if query not in latest)
                latest |= {query: call for query in unanswered if query.takes(call)}
        return latest

    def _is_abandoned(self, call: Call) -> bool:
        started_s = call.started_at_epoch_s or self.log.extent().modified_s
        return self.now_s - started_s > ABANDONED_AFTER_S
