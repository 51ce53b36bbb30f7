"""Codex's rollouts: one file for each session, and one for each of its sub-agents."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from glob import escape, glob
from typing import Any

from msgspec import Raw, Struct

from lifeloop.formats.jsonl import Gap, each_record, opening_records, records_and_gaps
from lifeloop.hosts.codex.calls import ABOUT_A_CALL, CallReader, Record
from lifeloop.hosts.log_contract import Log, LogEvent, LogFormat, PathGuard
from lifeloop.system.paths import spelled


class _Session(Struct):
    id: str = ""
    parent_thread_id: str | None = None
    source: Any = None
    subagent_history_start_ordinal: int | None = None

    def parent(self) -> object:
        match self.source:
            case {"subagent": {"thread_spawn": {"parent_thread_id": parent}}}:
                return parent
        return self.parent_thread_id


class _Opening(Struct):
    payload: _Session


def _session(path: str) -> _Session:
    opening = next(opening_records(path, _Opening), None)
    return opening.payload if opening else _Session()


class CodexLog:
    lag_s = 0.0

    def __init__(self, path: str, sessions: dict[str, _Session] | None = None) -> None:
        self.path = path
        self._session = _session(path)
        self._sessions = sessions  # By path. The root finds them once for all its descendants.
        self.session_id = self._session.id or os.path.basename(path).removesuffix(".jsonl")

    def events(self, start: int = 0) -> Iterator[LogEvent]:
        # A sub-agent's file repeats its parent's history, with the times of the copying.
        first_own = self._session.subagent_history_start_ordinal or 0
        reader = CallReader()
        for position, record in enumerate(records_and_gaps(self.path, Record, ABOUT_A_CALL, start)):
            if isinstance(record, Gap):
                yield record
                continue
            ordinal = position if record.ordinal is None else record.ordinal
            if record.payload and ordinal >= first_own:
                yield from reader.read(record.payload, record.timestamp)

    def count_prompts(self) -> int:
        """Text that Codex injects has the user's role too, so only its events are counted.

        Some versions write both kinds of event for one prompt.
        """
        kinds: Counter[str] = Counter()
        for record in each_record(self.path, Record):
            if payload := record.payload:
                is_item = payload.type == "item_completed"
                kinds[payload.item.type if is_item and payload.item else payload.type] += 1
        return max(kinds["user_message"], kinds["UserMessage"])

    def children(self, guard: PathGuard) -> list[Log]:
        if self._sessions is None:
            self._sessions = {path: _session(path) for path in map(guard, self._later_rollouts())}
        return [
            CodexLog(path, self._sessions)
            for path, session in self._sessions.items()
            if session.parent() == self.session_id
        ]

    def _later_rollouts(self) -> list[str]:
        """Rollouts are filed by date, and a sub-agent may start on a later day than its parent."""
        folder = os.path.dirname(self.path)
        dated = re.fullmatch(r"(.*)/\d{4}/\d\d/\d\d", folder)
        pattern = f"{escape(dated[1])}/*/*/*" if dated else escape(folder)
        days = [day for day in map(spelled, glob(pattern)) if day >= folder]
        return sorted(path for day in days for path in glob(f"{escape(day)}/rollout-*.jsonl"))


class _Shape(Struct):
    type: str
    payload: dict[str, Raw]


def _open(path: str, session_id: str) -> Log | None:
    kinds = {record.type for record in opening_records(path, _Shape)}
    return CodexLog(path) if kinds & {"session_meta", "response_item", "event_msg"} else None


LOG_FORMAT = LogFormat(_open)
