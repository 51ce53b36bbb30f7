"""Codex's rollouts. A call's own output never says whether it worked; a separate event does."""

import json
import os
import re
from collections.abc import Iterator
from glob import escape, glob
from typing import Any

from msgspec import Raw, Struct

from lifeloop.formats.jsonl import each_record, first_record, load
from lifeloop.hosts.log_contract import ABSENT, Log, LogFormat, PathGuard, ToolEnd, ToolUse
from lifeloop_protocol.evidence import Outcome


class _Item(Struct, gc=False):
    type: str = ""
    id: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: Raw = ABSENT
    command: Raw = ABSENT
    changes: Raw = ABSENT
    invocation: Raw = ABSENT
    exit_code: int | None = None
    status: object = None
    success: object = None
    aggregated_output: Raw = ABSENT
    stdout: Raw = ABSENT
    result: Raw = ABSENT
    item: "_Item | None" = None


class _Record(Struct, gc=False):
    payload: _Item | None = None
    timestamp: str | None = None
    ordinal: int | None = None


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
    opening = first_record(path, _Opening)
    return opening.payload if opening else _Session()


def _finished(item: _Item, call_id: str) -> tuple[ToolUse, Outcome, Raw] | None:
    """The call, its outcome and its output, if `item` reports the end of one."""
    if item.type in ("exec_command_end", "CommandExecution"):
        given = Raw(b'{"command":%b}' % bytes(item.command or b"null"))
        use = ToolUse(call_id, "shell", given, is_shell=True)
        if item.exit_code or item.status in ("failed", "declined"):
            return use, "failed", ABSENT
        outcome: Outcome = "unknown" if item.exit_code is None else "succeeded"
        return use, outcome, item.aggregated_output or item.stdout
    if item.type in ("patch_apply_end", "FileChange"):
        applied = item.success is True or (item.success is None and item.status == "completed")
        return ToolUse(call_id, "apply_patch", item.changes), _verdict(applied), item.stdout
    if item.type in ("mcp_tool_call_end", "McpToolCall"):
        use = ToolUse(call_id, "mcp", item.invocation or item.arguments)
        match load(item.result):
            case {"Ok": dict(result)} | ({"content": _} as result):
                worked = not result.get("isError") and item.status in (None, "completed")
                return use, _verdict(worked), Raw(json.dumps(result.get("content")))
        return use, "failed", ABSENT
    return None


def _verdict(worked: bool) -> Outcome:
    return "succeeded" if worked else "failed"


class CodexLog:
    def __init__(self, path: str, sessions: dict[str, _Session] | None = None) -> None:
        self.path = path
        self._session = _session(path)
        self._sessions = sessions  # By path. The root finds them once for all its descendants.
        self.session_id = self._session.id or os.path.basename(path).removesuffix(".jsonl")

    def events(self) -> Iterator[ToolUse | ToolEnd]:
        # A sub-agent's file repeats its parent's history, with the times of the copying.
        start = self._session.subagent_history_start_ordinal or 0
        for position, record in enumerate(each_record(self.path, _Record)):
            item = record.payload
            if item is None or (position if record.ordinal is None else record.ordinal) < start:
                continue
            if item.type in ("function_call", "custom_tool_call"):
                yield ToolUse(item.call_id or "", item.name or "unknown", item.arguments)
                continue
            if item.type == "item_completed" and item.item:
                item = item.item
            if finished := _finished(item, item.call_id or item.id or ""):
                use, outcome, output = finished
                yield use
                yield ToolEnd(use.id, outcome, output, record.timestamp)

    def count_prompts(self) -> int:
        items = (record.payload for record in each_record(self.path, _Record))
        return sum(item is not None and item.type == "user_message" for item in items)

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
        days = [day for day in glob(pattern) if day >= folder]
        return sorted(path for day in days for path in glob(f"{escape(day)}/rollout-*.jsonl"))


class _Shape(Struct):
    payload: Raw = ABSENT


def _open(path: str, session_id: str) -> Log | None:
    first = first_record(path, _Shape)
    return CodexLog(path) if first and first.payload else None


LOG_FORMAT = LogFormat(_open)
