"""What an MCP tool is: a method of the table, with only the fields that a model may set."""

import json
import os
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct, field

from lifeloop.core.binding import AnyRoute
from lifeloop.core.context import Context
from lifeloop.project.locate import Project
from lifeloop.routing import find_route
from lifeloop.routing.invoke import call_method
from lifeloop_protocol.method import Method, P, R

JsonObject = dict[str, Any]


class Workplace(Struct, frozen=True):
    """What the server was started for. A model cannot change any of it."""

    context: Context
    project: Project
    spec: str
    # The session that is calling, if the host has told us.
    session_id: str | None = None
    # Stands in for the session in an agent's name, where the host tells none.
    server_id: str = field(default_factory=lambda: os.urandom(8).hex())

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
    # For a tool that takes more than one call of its method. It gives the result.
    run: Callable[[Workplace, JsonObject], Any] | None = None
    # In place of the method's summary, if that would mislead.
    summary: str | None = None
    # By default the reply is the result as JSON, or its prose if it has any.
    to_text: Callable[[Any], str] | None = None
    # Schemas for the arguments that are not the method's own params, and which must be given.
    own_schemas: JsonObject = {}
    own_required: tuple[str, ...] = ()
    # Whether it replaces what was there, which a host may want to confirm.
    overwrites: bool = False
    # Whether it is used so often that a host should not hide it behind a search.
    is_daily: bool = False

    @property
    def route(self) -> AnyRoute:
        return find_route(self.method_name)

    def description(self) -> str:
        return f"{self.summary or self.route.method.summary} {self.advice}"

    def input_schema(self) -> JsonObject:
        params = schema_of(self.route.method.params)
        known = params["properties"] | self.own_schemas
        required = {*params["required"], *self.own_required} - {"agent_id"}  # A session has one.
        names = self.fields.split()
        return {
            "type": "object",
            "properties": {name: _portable(known[name]) for name in names},
            "required": [name for name in names if name in required],
            "additionalProperties": False,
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
    plain = {
        key: value
        for key, value in merged.items()
        if key not in ("anyOf", "pattern") and value is not None
    }
    if "enum" in plain:
        plain["type"] = "string"
    if "items" in plain:
        plain["items"] = _portable(plain["items"])
    return plain
