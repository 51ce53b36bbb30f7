"""Finds cited calls, and lists recent ones. Each log is read once, however much is asked of it."""

import re
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime

from msgspec import Struct

from lifeloop.evidence.sessions import Sessions
from lifeloop.hosts.log_contract import Log, ToolEnd, ToolUse
from lifeloop_protocol.evidence import Outcome

# How many matching calls may be in flight at once, and how far a result may precede its call.
_MAX_UNFINISHED = 256
_MAX_EARLY_RESULTS = 16
_CALLS_LIFELOOP = re.compile(
    r"(?:^|[\s/;&|(])lifeloop[\"']?\s+(?:--state-dir|(?:call|notebook|work|resume|hook|check"
    r"|continuation|chain)\b)"
).search
_FIRST = re.compile(r"[;&|\n]").split


def _calls_lifeloop(command: str) -> bool:
    return "lifeloop" in command and bool(_CALLS_LIFELOOP(command))


class FinishedCall(Struct):
    use: ToolUse
    end: ToolEnd
    lineage: tuple[str, ...]


class Found(Struct):
    by_id: dict[str, FinishedCall] = {}
    by_prefix: dict[str, FinishedCall] = {}


class Glimpse(Struct):
    tool_use_id: str
    session_id: str
    tool_name: str
    command: str | None
    outcome: Outcome = "unknown"
    at_ms: float = 0


def _epoch_ms(end: ToolEnd) -> float:
    if not isinstance(end.at, str):
        return end.at or 0
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(end.at).timestamp() * 1000
    return 0


def find_calls(sessions: Sessions, root: Log, ids: set[str], prefixes: Collection[str]) -> Found:
    """For an id, the first log with the call decides. For a prefix, the last call to end does."""
    found = Found()
    for log, lineage in sessions.walk(root):
        here = _search(log, lineage, ids - found.by_id.keys(), tuple(prefixes))
        found.by_id |= here.by_id
        for prefix, call in here.by_prefix.items():
            # Where the logs cannot say which came last, a failure counts as the later.
            found.by_prefix[prefix] = max(
                (found.by_prefix.get(prefix, call), call),
                key=lambda each: (_epoch_ms(each.end), each.end.outcome == "failed"),
            )
        if not prefixes and len(found.by_id) == len(ids):
            break
    return found


def _search(log: Log, lineage: tuple[str, ...], ids: set[str], prefixes: tuple[str, ...]) -> Found:
    uses: dict[str, ToolUse] = {}
    ends: dict[str, ToolEnd] = {}
    latest = _Latest(prefixes, lineage) if prefixes else None
    for event in log.events():
        if event.id in ids:
            if isinstance(event, ToolUse):
                uses[event.id] = event
            else:
                ends[event.id] = event
        if latest:
            latest.see(event)
    by_id = {id: FinishedCall(use, ends[id], lineage) for id, use in uses.items() if id in ends}
    return Found(by_id, latest.by_prefix if latest else {})


class _Latest:
    def __init__(self, prefixes: tuple[str, ...], lineage: tuple[str, ...]) -> None:
        self._prefixes, self._lineage = prefixes, lineage
        self._unfinished: dict[str, tuple[ToolUse, str]] = {}
        self._recent_ends: deque[ToolEnd] = deque(maxlen=_MAX_EARLY_RESULTS)
        self.by_prefix: dict[str, FinishedCall] = {}

    def see(self, event: ToolUse | ToolEnd) -> None:
        if isinstance(event, ToolEnd):
            if event.id not in self._unfinished:
                self._recent_ends.append(event)
            elif event.outcome != "unknown":
                use, command = self._unfinished.pop(event.id)
                # A command that also calls us never proves, but its failure may be the real one's.
                if event.outcome != "failed" and _calls_lifeloop(command):
                    return
                for prefix in filter(command.startswith, self._prefixes):
                    self.by_prefix[prefix] = FinishedCall(use, event, self._lineage)
            return
        command = (event.command() or "").lstrip()
        if command.startswith(self._prefixes) and not _calls_lifeloop(_FIRST(command)[0]):
            self._unfinished[event.id] = event, command
            if len(self._unfinished) > _MAX_UNFINISHED:
                del self._unfinished[next(iter(self._unfinished))]
            for early in [end for end in self._recent_ends if end.id == event.id]:
                self.see(early)


def recent_calls(sessions: Sessions, root: Log, count: int) -> list[Glimpse]:
    """The last `count` calls of a session and its sub-agents, newest first."""
    newest: list[Glimpse] = []
    for log, _ in sessions.walk(root):
        calls: dict[str, Glimpse] = {}
        now_ms = 0.0
        for event in log.events():
            if isinstance(event, ToolUse):
                command = event.command()
                calls[event.id] = Glimpse(
                    event.id, log.session_id, event.name, command and command[:500], at_ms=now_ms
                )
                if len(calls) > count:
                    del calls[next(iter(calls))]
            else:
                now_ms = _epoch_ms(event)
                if call := calls.get(event.id):
                    call.outcome, call.at_ms = event.outcome, now_ms
        newest = sorted([*newest, *calls.values()], key=lambda call: call.at_ms)[-count:]
    return newest[::-1]
