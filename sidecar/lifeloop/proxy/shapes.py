"""The fields that the Responses API requires, filled in where a client or a backend left them out.

Invariant: nothing here makes up content or a count of tokens, and nothing does I/O.
"""

import hashlib
from typing import Any

from lifeloop.responses import Json, encode, kind_of, typed

# The settings that a response repeats, with the API's default for each.
_SETTINGS: Json = {
    "frequency_penalty": 0,
    "instructions": None,
    "max_output_tokens": None,
    "max_tool_calls": None,
    "metadata": {},
    "model": "",
    "parallel_tool_calls": True,
    "presence_penalty": 0,
    "prompt_cache_key": None,
    "reasoning": None,
    "safety_identifier": None,
    "service_tier": "default",
    "temperature": 1,
    "text": {},
    "tool_choice": "auto",
    "tools": [],
    "top_logprobs": 0,
    "top_p": 1,
    "truncation": "disabled",
}
_OUTCOME: Json = {
    "object": "response",
    "background": False,
    "completed_at": None,
    "error": None,
    "incomplete_details": None,
    "output": [],
}
# These four are by the `type` of an item, a part, and a tool or other setting.
_ITEM_FIELDS: dict[str, Json] = {
    "message": {"role": "assistant", "content": []},
    "function_call": {"arguments": ""},
    "reasoning": {"summary": []},
}
_ID_PREFIXES = {"message": "msg", "function_call": "fc", "reasoning": "rs", "compaction": "cmp"}
_PART_FIELDS: dict[str, Json] = {
    "input_image": {"detail": "auto"},
    "output_text": {"text": "", "annotations": []},
    "reasoning_text": {"text": ""},
    "refusal": {"refusal": ""},
    "summary_text": {"text": ""},
}
_SETTING_FIELDS: dict[str, Json] = {
    "allowed_tools": {"mode": "auto"},
    "function": {"description": None, "parameters": None, "strict": None},
    "json_schema": {"description": None, "strict": False},
}
_HAVE_A_STATUS = ("message", "function_call", "function_call_output")
# An item or a part may lack these, but may not have them as null.
_NEVER_NULL = ("content", "encrypted_content", "logprobs", "phase", "status")


def fill(value: Json, defaults: Json) -> Json:
    """A copy of an object, with the default for each field that it lacks or has as null."""
    filled = value.copy()
    for name, default in defaults.items():
        if filled.get(name) is None:
            filled[name] = default
    return filled


def _filled_by_type(value: Any, fields: dict[str, Json]) -> Any:
    defaults = fields.get(typed(value, "type", str) or "")
    return fill(value, defaults) if defaults else value


def _without_nulls(value: Json) -> Json:
    if None not in value.values():
        return value
    return {name: v for name, v in value.items() if v is not None or name not in _NEVER_NULL}


def full_part(part: Any) -> Any:
    return _without_nulls(_filled_by_type(part, _PART_FIELDS)) if isinstance(part, dict) else part


def full_item(item: Json) -> Json:
    """An item with its type, and its content as a list of parts. It may still lack an id."""
    kind = kind_of(item)
    if kind not in _ITEM_FIELDS:
        return item
    item = _without_nulls(fill(item, _ITEM_FIELDS[kind]))
    item["type"] = kind
    if kind == "message":
        is_answer = item["role"] == "assistant"
        if isinstance(content := item["content"], str):
            part = {"type": "input_text", "text": content}
            item["content"] = [_answer_part(part) if is_answer else part]
        elif isinstance(content, list):
            item["content"] = list(map(_answer_part if is_answer else full_part, content))
    return item


def _answer_part(part: Any) -> Any:
    is_misnamed = typed(part, "type", str) in ("input_text", "text")
    return full_part(part | {"type": "output_text"} if is_misnamed else part)


def output_item(item: Json, seed: object, status: str = "completed") -> Json:
    """An item as a response holds it. If it has no id, it gets one that depends only on `seed`."""
    item = dict(full_item(item))
    kind = kind_of(item)
    if kind and not typed(item, "id", str):
        item["id"] = made_up_id(item, seed)
    if kind == "function_call" and not item.get("call_id"):
        item["call_id"] = item["id"]
    if kind in _HAVE_A_STATUS and not item.get("status"):
        item["status"] = status
    return item


def output_items(items: list[Json], response_id: object, status: str = "completed") -> list[Json]:
    return [output_item(item, [response_id, place], status) for place, item in enumerate(items)]


def made_up_id(item: Json, seed: object) -> str:
    prefix = _ID_PREFIXES.get(kind_of(item), "item")
    return f"{prefix}_{hashlib.sha256(encode(seed)).hexdigest()[:32]}"


def settings_of(request: Json) -> Json:
    """What a response says of its request, unless the backend says otherwise."""
    return fill({name: request.get(name) for name in _SETTINGS}, _SETTINGS)


def full_response(response: Json) -> Json:
    """A response that has every setting, with what each requires inside, and with an outcome."""
    response = fill(response, _OUTCOME)
    if tools := typed(response, "tools", list):
        response["tools"] = [_filled_by_type(tool, _SETTING_FIELDS) for tool in tools]
    if typed(response["tool_choice"], "tools", list):
        response["tool_choice"] = _filled_by_type(response["tool_choice"], _SETTING_FIELDS)
    text = fill(typed(response, "text", dict) or {}, {"format": {"type": "text"}})
    response["text"] = {
        name: _filled_by_type(value, _SETTING_FIELDS)
        for name, value in text.items()
        if value is not None
    }
    if isinstance(response["reasoning"], dict):
        response["reasoning"] = fill(response["reasoning"], {"effort": None, "summary": None})
    if response["error"] or response["status"] == "failed":
        error = full_error(response["error"], "server_error")
        response["error"] = (typed(response, "error", dict) or {}) | {
            name: error[name] for name in ("code", "message")
        }
    response["usage"] = full_usage(response.get("usage"))
    return response


def full_usage(usage: Any) -> Json | None:
    """The backend's counts, or None if it gave none. A share that it does not report is 0."""
    if not isinstance(usage, dict):
        return None
    counts = {"input_tokens": "prompt_tokens", "output_tokens": "completion_tokens"}
    full = fill(usage, {name: usage.get(other_name) for name, other_name in counts.items()})
    if not all(isinstance(full[name], int) for name in counts):
        return None
    full = fill(full, {"total_tokens": full["input_tokens"] + full["output_tokens"]})
    shares = {"input_tokens_details": "cached_tokens", "output_tokens_details": "reasoning_tokens"}
    for name, share in shares.items():
        full[name] = fill(typed(full, name, dict) or {}, {share: 0})
    return full


def full_error(error: Any, kind: str) -> Json:
    """A backend's error, whether an object or mere text, with the four fields that clients read."""
    fields = error if isinstance(error, dict) else {"message": error}
    kind = typed(fields, "type", str) or kind
    return fields | {
        "message": typed(fields, "message", str) or "The backend failed, and did not say why.",
        "type": kind,
        "param": typed(fields, "param", str),
        "code": typed(fields, "code", str) or kind,
    }
