"""CrewHaus's session logs, which lie beside the notebooks: `sessions/<session>.jsonl`."""

import os
from collections.abc import Iterator

from msgspec import Raw, Struct

from lifeloop.formats.jsonl import each_record, first_record, read_records
from lifeloop.formats.session_ids import is_native_id
from lifeloop.hosts.log_contract import ABSENT, Log, LogFormat, PathGuard, ToolEnd, ToolUse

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


class CrewhausLog:
    def __init__(self, path: str, session_id: str) -> None:
        self.path, self.session_id = path, session_id
        self._child_ids: dict[str, None] = {}

    def events(self) -> Iterator[ToolUse | ToolEnd]:
        for records in read_records(self.path, _Record):
            for record in records:
                kind, payload = record.kind, record.payload
                if payload is None:
                    continue
                if kind == "tool_use":
                    name = payload.name or "unknown"
                    yield ToolUse(payload.id, name, payload.input, name.lower() in _SHELL_TOOLS)
                elif kind == "tool_result":
                    failed = payload.is_error is True
                    yield ToolEnd(
                        payload.tool_use_id,
                        "failed" if failed else "succeeded",
                        payload.content,
                        record.ts,
                    )
                elif kind == "sub_agent_start" and is_native_id(payload.child_session_id):
                    self._child_ids[payload.child_session_id] = None

    def count_prompts(self) -> int:
        return sum(record.kind == "user_message" for record in each_record(self.path, _Record))

    def children(self, guard: PathGuard) -> list[Log]:
        folder = os.path.dirname(self.path)
        return [CrewhausLog(guard(f"{folder}/{child}.jsonl"), child) for child in self._child_ids]


class _Shape(Struct):
    kind: Raw = ABSENT
    payload: Raw = ABSENT


def _open(path: str, session_id: str) -> Log | None:
    first = first_record(path, _Shape)
    return CrewhausLog(path, session_id) if first and first.kind and first.payload else None


LOG_FORMAT = LogFormat(_open)
