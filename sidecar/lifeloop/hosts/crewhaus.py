"""CrewHaus's session logs, which lie beside the notebooks: `sessions/<session>.jsonl`."""

import os
import re

from msgspec import Raw, Struct

from lifeloop.formats.jsonl import Gap, opening_records, records_and_gaps
from lifeloop.formats.session_ids import is_native_id
from lifeloop.hosts.conversation import Said
from lifeloop.hosts.log_contract import ABSENT, Events, Log, LogFormat, PathGuard, ToolEnd, ToolUse
from lifeloop_protocol.evidence import Outcome

_ABOUT_A_CALL = re.compile(rb'"tool_(?:use|result)"')
_SHELL_TOOLS = {"bash", "shell", "powershell"}


class _Payload(Struct, gc=False, rename="camel"):
    id: str = ""
    name: str | None = None
    input: Raw = ABSENT
    tool_use_id: str = ""
    content: Raw = ABSENT
    is_error: object = False
    child_session_id: str = ""


class _Record(Struct, gc=False):
    kind: str = ""
    payload: _Payload | None = None
    ts: float | None = None


class CrewhausLog(Log):
    def __init__(self, path: str, session_id: str) -> None:
        self.path, self.session_id = path, session_id
        self._child_ids: dict[str, None] = {}

    def events(self, start: int = 0, *, with_talk: bool = False) -> Events:
        for record in records_and_gaps(self.path, _Record, _ABOUT_A_CALL, start):
            if isinstance(record, Gap):
                yield record
            elif with_talk and record.kind == "user_message":  # These are only ever counted.
                yield Said("prompt", "")
            elif (payload := record.payload) is None:
                continue
            elif record.kind == "tool_use":
                name = payload.name or "unknown"
                is_shell = name.lower() in _SHELL_TOOLS
                yield ToolUse(payload.id, name, payload.input, is_shell, record.ts)
            elif record.kind == "tool_result":
                outcome: Outcome = "failed" if payload.is_error is True else "succeeded"
                yield ToolEnd(payload.tool_use_id, outcome, payload.content, record.ts)
            elif record.kind == "sub_agent_start" and is_native_id(payload.child_session_id):
                self._child_ids[payload.child_session_id] = None

    def children(self, guard: PathGuard) -> list[Log]:
        folder = os.path.dirname(self.path)
        return [CrewhausLog(guard(f"{folder}/{child}.jsonl"), child) for child in self._child_ids]


def _open(path: str, session_id: str) -> Log | None:
    first = next(opening_records(path, dict[str, Raw]), {})
    return CrewhausLog(path, session_id) if "kind" in first and "payload" in first else None


LOG_FORMAT = LogFormat(_open)
