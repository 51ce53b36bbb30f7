"""The notebook's own session logs: `sessions/<session>.jsonl`."""

import os
from collections.abc import Iterator

from msgspec import Raw, Struct

from lifeloop.evidence.events import ABSENT, End, Fence, Log, Use
from lifeloop.formats.jsonl import read_records
from lifeloop.formats.session_ids import is_native_id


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

    def events(self) -> Iterator[Use | End]:
        for records in read_records(self.path, _Record):
            for record in records:
                kind, payload = record.kind, record.payload
                if payload is None:
                    continue
                if kind == "tool_use":
                    yield Use(payload.id, payload.name or "unknown", payload.input)
                elif kind == "tool_result":
                    failed = payload.is_error is True
                    yield End(
                        payload.tool_use_id,
                        "failed" if failed else "succeeded",
                        payload.content,
                        record.ts,
                    )
                elif kind == "sub_agent_start" and is_native_id(payload.child_session_id):
                    self._child_ids[payload.child_session_id] = None

    def children(self, fence: Fence) -> list[Log]:
        folder = os.path.dirname(self.path)
        return [CrewhausLog(fence(f"{folder}/{child}.jsonl"), child) for child in self._child_ids]
