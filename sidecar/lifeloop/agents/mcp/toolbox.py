"""Runs one tool call, and words its reply for a model."""

from contextlib import suppress

import msgspec
from msgspec import Struct

from lifeloop.agents.mcp.tool import JsonObject, Tool, Workplace
from lifeloop.core.failures import as_lifeloop_error
from lifeloop_protocol.errors import InvalidParams

MAX_REPLY_CHARS = 20_000


class Reply(Struct, frozen=True):
    text: str
    is_error: bool = False


def call_tool(workplace: Workplace, tool: Tool, arguments: JsonObject) -> Reply:
    """An error is a reply too: what to do next, and then its envelope on a line of its own."""
    try:
        return Reply(_run(workplace, tool, arguments)[:MAX_REPLY_CHARS])
    except Exception as problem:
        error = as_lifeloop_error(problem)
    text = f"{error}\n{msgspec.json.encode(error.envelope).decode()}"
    return Reply(text[:MAX_REPLY_CHARS], is_error=True)


def _run(workplace: Workplace, tool: Tool, arguments: JsonObject) -> str:
    fields = tool.fields.split()
    if unknown := arguments.keys() - fields:
        raise InvalidParams(f"This tool takes only {', '.join(fields)}", field=min(unknown)[:99])
    params = {field: value for field, value in arguments.items() if value is not None}
    _unquote_arrays(tool, params)
    for adapt in tool.to_params:
        adapt(workplace, params)
    route = tool.route
    result = tool.run(workplace, params) if tool.run else workplace.call(route.method, params)
    if tool.to_text:
        return tool.to_text(result)
    if route.prose:
        return str(getattr(result, route.prose))
    return _within_limit(msgspec.to_builtins(result))


def _unquote_arrays(tool: Tool, params: JsonObject) -> None:
    """Some hosts send an array as a string that holds its JSON, which the model cannot mend."""
    for field, value in params.items():
        if not (isinstance(value, str) and value.lstrip().startswith("[")):
            continue
        if tool.input_schema()["properties"][field]["type"] == "array":
            with suppress(msgspec.DecodeError, RecursionError):  # The method will name the field.
                params[field] = msgspec.json.decode(value)


def _within_limit(result: JsonObject) -> str:
    """The result as JSON, less its largest fields if it is too long for a reply."""
    sizes = {field: len(msgspec.json.encode(value)) for field, value in result.items()}
    while len(text := msgspec.json.encode(result).decode()) > MAX_REPLY_CHARS:
        largest = max(sizes, key=lambda field: sizes[field])
        result[largest] = f"(left out: {sizes.pop(largest)} bytes; the lifeloop command shows it)"
    return text
