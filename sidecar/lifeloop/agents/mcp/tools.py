"""The MCP tools: some methods of the table, with only the fields that a model may set.

Invariant: a model cannot name a folder, a tenant, a transcript or another project's goal.
"""

import base64
import json
from typing import Any

import msgspec
from msgspec import Struct

from lifeloop.core.context import Context
from lifeloop.project.locate import Project
from lifeloop.routing import find_route
from lifeloop.routing.invoke import invoke
from lifeloop.work.brief import open_goal_ids
from lifeloop_protocol.errors import GoalAmbiguous, InvalidParams, NotFound, check_limit
from lifeloop_protocol.evidence import Reference
from lifeloop_protocol.method import Method

MAX_REPLY_CHARS = 20_000
MAX_TEXT_BYTES = 16_000

_CITING = "session_id match tool_use_id"
_HELD = "goal_id agent_id todo_id lease operation_id"
_HOW_TO_CITE = "Cite a command that you ran: give your session_id, and its start as match."


class Tool(Struct, frozen=True):
    method_name: str
    fields: str
    advice: str

    @property
    def method(self) -> Method[Any, Any]:
        return find_route(self.method_name).method

    def description(self) -> str:
        return f"{self.method.summary} {self.advice}"

    def input_schema(self) -> dict[str, Any]:
        own = _schema(self.method.params)
        known = _schema(Reference)["properties"] | {"text": _TEXT} | own["properties"]
        names = self.fields.split()
        properties = {name: _plain(known[name]) for name in names}
        if "session_id" in names:
            properties["session_id"] = _SESSION_ID
        needed = (
            [*own["required"], "text"]
            if self.method_name == "continuation.put"
            else own["required"]
        )
        return {
            "type": "object",
            "properties": properties,
            "required": [name for name in names if name in needed],
            "additionalProperties": False,
        }


_TEXT = {"type": "string", "description": f"Any text, up to {MAX_TEXT_BYTES} bytes."}
_SESSION_ID = {"type": "string", "description": "Your session_id, from the Lifeloop brief."}

TOOLS = {
    "resume": Tool("resume", "goal_id agent_id", "Call this when you are unsure where you were."),
    "focus_set": Tool("notebook.focus.set", "body", "Keep it short, and current."),
    "requirement_add": Tool(
        "notebook.requirement.add",
        "text session_id",
        "Do this at once for each rule or wish that must outlast this context.",
    ),
    "requirement_update": Tool(
        "notebook.requirement.update",
        "requirement_id status",
        "Drop one only if the user withdrew it.",
    ),
    "plan_create": Tool(
        "notebook.plan.create", "title steps", "Make each step something that a command can prove."
    ),
    "step_add": Tool(
        "notebook.step.add", "plan_id text command", "Name its command if you know it."
    ),
    "step_update": Tool(
        "notebook.step.update",
        "plan_id step status text",
        "Use claimed for work done but not proven.",
    ),
    "step_prove": Tool("notebook.step.prove", f"plan_id step {_CITING}", _HOW_TO_CITE),
    "evidence": Tool("notebook.evidence", "session_id limit", "Use it when a proof is refused."),
    "todo_add": Tool(
        "work.todo.add",
        "goal_id text priority depends_on commands operation_id",
        "Other agents can claim it.",
    ),
    "todo_claim": Tool(
        "work.todo.claim",
        "goal_id agent_id todo_id ttl_s operation_id",
        "Claim your own again to extend it, or if you lost its lease.",
    ),
    "todo_complete": Tool(
        "work.todo.complete", f"{_HELD} {_CITING}", f"If it has a command to run: {_HOW_TO_CITE}"
    ),
    "todo_release": Tool("work.todo.release", f"{_HELD} note", "Say in the note where you got to."),
    "state_put": Tool(
        "continuation.put",
        "key text ttl_s",
        "Here it is small text for this project; the brief lists the keys.",
    ),
    "state_get": Tool("continuation.get", "key", "Here it is the text that state_put saved."),
}


def _schema(struct: type) -> dict[str, Any]:
    return dict(msgspec.json.schema_components([struct])[1][struct.__name__])


def _plain(schema: Any) -> Any:
    """Without patterns, whose dialect hosts disagree on. The method still checks them."""
    if isinstance(schema, dict):
        return {key: _plain(value) for key, value in schema.items() if key != "pattern"}
    return [_plain(each) for each in schema] if isinstance(schema, list) else schema


class Toolbox:
    def __init__(self, context: Context, project: Project, spec: str) -> None:
        self._context, self._project, self._spec = context, project, spec

    def call(self, name: str, arguments: dict[str, Any]) -> str:
        tool = TOOLS[name]
        for field in sorted(arguments.keys() - tool.fields.split()):
            raise InvalidParams(
                f"{name} takes only {', '.join(tool.fields.split())}", field=field[:99]
            )
        given = {field: value for field, value in arguments.items() if value is not None}
        route = find_route(tool.method_name)
        params = route.method.decode(json.dumps(self._params(name, tool, given)).encode())
        result = invoke(self._context, route, params)
        if name == "resume":
            return str(result.text)
        if name == "state_get":
            return str(result.blob.decode(errors="replace"))
        return _bounded(msgspec.to_builtins(result))

    def _params(self, name: str, tool: Tool, params: dict[str, Any]) -> dict[str, Any]:
        family = tool.method_name.partition(".")[0]
        if family in ("resume", "notebook"):
            params |= {"project": self._project.checkout, "spec": self._spec}
        if family == "work" or "goal_id" in params:
            params["goal_id"] = self._own_goal(params.get("goal_id"))
        if family == "continuation":
            params["thread"] = self._project.thread
            params |= (
                _as_blob(params.pop("text", None))
                if name == "state_put"
                else {"length": MAX_TEXT_BYTES}
            )
        if name == "requirement_add" and "session_id" in params:
            params["source"] = {"session_id": params.pop("session_id")}
        if _CITING in tool.fields:
            cited = {field: params.pop(field) for field in _CITING.split() if field in params}
            if name == "step_prove" or cited.keys() - {"session_id"}:
                params["evidence"] = [cited]
        return params

    def _own_goal(self, goal_id: object) -> str:
        choices = open_goal_ids(self._context, self._project)
        if goal_id is None and len(choices) > 1:
            raise GoalAmbiguous(f"This project has {len(choices)} goals", choices=choices[:100])
        for choice in choices:
            if goal_id in (None, choice):
                return choice
        reason = "This project has no such open goal; `lifeloop work goal create` makes one"
        raise NotFound(reason, field="goal_id", choices=choices[:100])


def _as_blob(text: object) -> dict[str, str]:
    if not isinstance(text, str):
        raise InvalidParams("text must be a string", field="text")
    encoded = text.encode(errors="replace")
    check_limit("max_text_bytes", len(encoded), MAX_TEXT_BYTES, "The text")
    return {"blob": base64.b64encode(encoded).decode(), "client_id": "mcp"}


def _bounded(result: dict[str, Any]) -> str:
    """The largest fields go first. The call itself has succeeded, whatever is left out."""
    sizes = {field: len(msgspec.json.encode(value)) for field, value in result.items()}
    while len(text := msgspec.json.encode(result).decode()) > MAX_REPLY_CHARS:
        largest = max(sizes, key=sizes.__getitem__)
        result[largest] = f"(left out: {sizes.pop(largest)} bytes; the lifeloop command shows it)"
    return text
