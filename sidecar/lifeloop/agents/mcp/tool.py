"""An MCP tool, and a call to it. It is a method, with only the fields that a model may set."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from lifeloop.agents.session_ties import Caller
from lifeloop.core.binding import AnyRoute
from lifeloop.core.context import Context
from lifeloop.core.failures import as_lifeloop_error
from lifeloop.project.locate import Project
from lifeloop.routing import call_method, find_route
from lifeloop_protocol.errors import InvalidParams
from lifeloop_protocol.method import Method, P, R

JsonObject = dict[str, Any]
MAX_REPLY_CHARS = 20_000
_SESSION = {
    "session_id": {"type": "string", "description": "Only if it is asked for; the brief has it."}
}


class Workplace(Struct, frozen=True):
    """What the server was started for. A model cannot change any of it."""

    context: Context
    project: Project
    spec: str
    # Who is calling, if the host has told us.
    caller: Caller | None = None
    # Stands in for the session in an agent's name, where the host tells none.
    server_id: str = msgspec.field(default_factory=lambda: os.urandom(8).hex())

    @property
    def session_id(self) -> str | None:
        return self.caller.session_id if self.caller else None

    def call(self, method: Method[P, R], params: JsonObject) -> R:
        """Run a method on a model's arguments, which are checked as any request's are."""
        return call_method(self.context, method, method.decode(json.dumps(params).encode()))


# One step from a model's arguments to a method's params. It changes them in place.
Adapter = Callable[[Workplace, JsonObject], None]


class Tool(Struct, frozen=True, kw_only=True):
    method_name: str
    # The arguments that it takes, with spaces between.
    fields: str
    # Added to the method's summary, for a model.
    advice: str
    to_params: tuple[Adapter, ...]
    # For a tool that takes more than one call of its method. It gives the result, or else the text.
    run: Callable[[Workplace, JsonObject], Any] | None = None
    # In place of the method's summary, if that would mislead.
    summary: str | None = None
    # Schemas for the arguments that are not the method's own params, and which must be given.
    own_schemas: JsonObject = {}
    own_required: tuple[str, ...] = ()

    @property
    def route(self) -> AnyRoute:
        return find_route(self.method_name)

    def description(self) -> str:
        return f"{self.summary or self.route.method.summary} {self.advice}"

    def input_schema(self) -> JsonObject:
        params = schema_of(self.route.method.params)
        known = params["properties"] | self.own_schemas | _SESSION
        required = {*params["required"], *self.own_required} - {"agent_id"}  # A session has one.
        names = self.fields.split()
        # It forbids no other field, or a host would refuse the `session_id` that `_run` forgives.
        return {
            "type": "object",
            "properties": {name: _portable(known[name]) for name in names},
            "required": [name for name in names if name in required],
        }


def schema_of(struct: type) -> JsonObject:
    _, components = msgspec.json.schema_components([struct])
    return dict(components[struct.__name__])


def _portable(schema: JsonObject) -> JsonObject:
    """A field's schema in the plain form that every host accepts. The method still checks it.

    Some models refuse a whole request over a schema with no `type`, and hosts disagree on the
    dialect of a pattern.
    """
    # An optional field is `anyOf` its type and null. A model can leave it out instead.
    merged = schema | next(iter(schema.get("anyOf", ())), {})
    plain = {k: v for k, v in merged.items() if k not in ("anyOf", "pattern") and v is not None}
    if "enum" in plain:
        plain["type"] = "string"
    if "items" in plain:
        plain["items"] = _portable(plain["items"])
    return plain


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
    if "session_id" not in fields:  # The brief tells it to a model, which may give it to any tool.
        arguments = {field: value for field, value in arguments.items() if field != "session_id"}
    if unknown := arguments.keys() - fields:
        raise InvalidParams(f"This tool takes only {', '.join(fields)}", field=min(unknown)[:99])
    params = {field: value for field, value in arguments.items() if value is not None}
    _unquote_arrays(tool, params)
    for adapt in tool.to_params:
        adapt(workplace, params)
    route = tool.route
    result = tool.run(workplace, params) if tool.run else workplace.call(route.method, params)
    if isinstance(result, str):
        return result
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
