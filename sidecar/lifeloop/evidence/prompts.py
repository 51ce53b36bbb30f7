"""Counts the user's turns in a log of any kind, so that a requirement can name the latest."""

from msgspec import Struct

from lifeloop.formats.jsonl import read_records


class _Typed(Struct):
    type: str = ""


class _Message(Struct):
    content: list[_Typed] | str | None = None


class _Record(Struct, rename="camel"):
    kind: str = ""
    type: str = ""
    payload: _Typed | None = None
    message: _Message | None = None
    is_meta: object = False
    is_compact_summary: object = False


def _is_prompt(record: _Record) -> bool:
    if "user_message" in (record.kind, record.payload and record.payload.type):
        return True
    # Claude Code files tool results and its own notes under the user's name too.
    if record.type != "user" or not record.message or record.is_meta or record.is_compact_summary:
        return False
    content = record.message.content
    return isinstance(content, str) or all(block.type != "tool_result" for block in content or ())


def count_prompts(path: str) -> int:
    return sum(_is_prompt(record) for records in read_records(path, _Record) for record in records)
