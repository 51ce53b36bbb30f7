"""Builds an output item that never finished, from its announcement and its deltas.

Invariant: what comes out is valid input for its kind, since the next turn sends it to a backend.
An item that cannot be made so is left out.
"""

import hashlib
from decimal import Decimal
from typing import Any, NamedTuple

import msgspec


class Target(NamedTuple):
    """Where a kind of delta goes, and in what kind of item."""

    item_type: str
    field: str
    # The item's member that holds the field, if the item does not hold it itself.
    within: str | None = None
    part_type: str | None = None


_REASONING = Target("reasoning", "text", "content", "reasoning_text")
# By the middle of the event's type, as in `response.output_text.delta`.
TARGETS = {
    "output_text": Target("message", "text", "content", "output_text"),
    "refusal": Target("message", "refusal", "content", "refusal"),
    "reasoning": _REASONING,
    "reasoning_text": _REASONING,
    "reasoning_summary_text": Target("reasoning", "text", "summary", "summary_text"),
    "function_call_arguments": Target("function_call", "arguments"),
    "mcp_call_arguments": Target("mcp_call", "arguments"),
    "custom_tool_call_input": Target("custom_tool_call", "input"),
    "code_interpreter_call_code": Target("code_interpreter_call", "code"),
    "shell_call_command": Target("shell_call", "commands", "action"),
}
# Pieces of text, by where they go and the index of their part.
Deltas = dict[tuple[Target, int], list[str]]


class _Shape(NamedTuple):
    """What a kind of item must hold to be taken as input."""

    # The fields that must have come, and not be empty.
    needed: tuple[str, ...]
    # The other required fields, with their values for when none came.
    defaults: dict[str, Any]
    has_status: bool = True
    # How its id starts, if it needs one and nothing else refers to it.
    id_prefix: str | None = None


# The kinds that mean something when partial.
_SHAPES = {
    "message": _Shape(("content",), {"role": "assistant"}, id_prefix="msg_"),
    # A summary is no content: a backend cannot go on from it.
    "reasoning": _Shape(("content",), {"summary": []}, id_prefix="rs_"),
    "function_call": _Shape(("call_id", "name"), {"arguments": ""}),
    "custom_tool_call": _Shape(("call_id", "name"), {"input": ""}, has_status=False),
    "mcp_call": _Shape(("id", "name", "server_label"), {"arguments": ""}),
    "code_interpreter_call": _Shape(("id", "container_id"), {"code": None, "outputs": None}),
    "shell_call": _Shape(("call_id", "action"), {}),
}

# With decimals, so that no number is rounded on its way through.
_decode_exactly = msgspec.json.Decoder(dict[str, Any], float_hook=Decimal).decode
_encode_exactly = msgspec.json.Encoder(decimal_format="number").encode


def assemble(kind: str, announced: bytes, deltas: Deltas, *, is_cut: bool) -> bytes:
    """The item as JSON, or nothing if it is left out. `is_cut` tells of the whole response."""
    shape = _SHAPES.get(kind)
    if shape is None:
        # Other kinds come whole, so only a completed response vouches for the announcement.
        return b"" if is_cut or kind == "compaction" else announced
    item = _decode_exactly(announced or b"{}") | {"type": kind}
    # What is announced is provisional, and a backend would reject it.
    item.pop("encrypted_content", None)
    item.pop("status", None)
    _apply(deltas, item)
    if not all(item.get(field) for field in shape.needed):
        return b""
    for field, default in shape.defaults.items():
        if item.get(field) is None:
            item[field] = default
    if shape.has_status:
        item["status"] = "incomplete" if is_cut else "completed"
    if shape.id_prefix and not item.get("id"):
        # From the content, so that a retry stores the very same turn.
        item["id"] = shape.id_prefix + hashlib.sha256(_encode_exactly(item)).hexdigest()[:32]
    return _encode_exactly(item)


def _apply(deltas: Deltas, item: dict[str, Any]) -> None:
    """Put the text that came into the item. Its parts are then those that got any, in order."""
    lists: dict[str, list[Any]] = {}
    for target, index in sorted(deltas, key=lambda place: place[1]):
        text = "".join(deltas[target, index])
        if target.within is None:
            item[target.field] = text
        else:
            part = _part(target, text) if target.part_type else text
            lists.setdefault(target.within, []).append(part)
    if item["type"] == "shell_call":
        action = item.get("action")
        action = action if isinstance(action, dict) else {}
        commands = lists.get("action") or action.get("commands")
        item["action"] = action | {"commands": commands} if commands else None
    else:
        item.update(lists)


def _part(target: Target, text: str) -> dict[str, Any]:
    part: dict[str, Any] = {"type": target.part_type, target.field: text}
    if target.part_type == "output_text":
        part["annotations"] = []
    return part
