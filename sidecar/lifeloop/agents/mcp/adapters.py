"""The steps that turn a model's arguments into a method's params.

Invariant: a model cannot name a folder, a tenant, a transcript or another project's goal.
"""

import base64
import codecs

from lifeloop.agents.mcp.tool import JsonObject, Workplace
from lifeloop.agents.session_ties import Caller
from lifeloop.journal.sessions import transcript_of
from lifeloop.work.brief import open_goal_ids
from lifeloop_protocol.continuation import GET
from lifeloop_protocol.errors import GoalAmbiguous, InvalidParams, NotFound, check_limit
from lifeloop_protocol.work.acceptance import GET_TODO

MAX_TEXT_BYTES = 16_000
MAX_CHOICES = 100


def in_notebook(workplace: Workplace, params: JsonObject) -> None:
    params.update(project=workplace.project.checkout, spec=workplace.spec)


def in_goal(workplace: Workplace, params: JsonObject) -> None:
    """Keep to the project's open goals, and choose the only one if none is named."""
    choices = open_goal_ids(workplace.context, workplace.project)
    if "goal_id" not in params:
        choices = open_goal_ids(workplace.context, workplace.project, own_first=True)
    if "goal_id" not in params and len(choices) > 1:
        raise GoalAmbiguous(f"This project has {len(choices)} goals", choices=choices[:MAX_CHOICES])
    if not choices or params.setdefault("goal_id", choices[0]) not in choices:
        reason = "This project has no such open goal; `lifeloop work goal create` makes one"
        raise NotFound(reason, field="goal_id", choices=choices[:MAX_CHOICES])


def in_goal_if_named(workplace: Workplace, params: JsonObject) -> None:
    if "goal_id" in params:
        in_goal(workplace, params)


def own_name(workplace: Workplace, params: JsonObject) -> None:
    params.setdefault("agent_id", (workplace.caller or Caller(workplace.server_id)).name)


def own_checkout(workplace: Workplace, params: JsonObject) -> None:
    """A sub-agent may have a worktree of its own, where its work is to be judged."""
    if workplace.caller and workplace.caller.checkout:
        params["checkout"] = workplace.caller.checkout


def as_holder(workplace: Workplace, params: JsonObject) -> None:
    """Act as whoever holds the todo. The lease's token still has to be the right one."""
    if "agent_id" not in params:
        asked = {field: params.get(field) for field in ("goal_id", "todo_id")}
        if holder := workplace.call(GET_TODO, asked).holder:
            params["agent_id"] = holder.agent_id
    own_name(workplace, params)


def in_thread(workplace: Workplace, params: JsonObject) -> None:
    params["thread"] = workplace.project.thread


def own_session(workplace: Workplace, params: JsonObject) -> None:
    if workplace.session_id:
        params.setdefault("session_id", workplace.session_id)


def own_log(workplace: Workplace, params: JsonObject) -> None:
    """Cite from the caller's own log if one is known, and otherwise from the project's runs."""
    session_id = workplace.session_id
    if session_id and transcript_of(workplace.context, workplace.project, session_id):
        params.setdefault("session_id", session_id)


def session_as_source(workplace: Workplace, params: JsonObject) -> None:
    if "session_id" in params:
        params["source"] = {"session_id": params.pop("session_id")}


def citing(workplace: Workplace, params: JsonObject) -> None:
    """Gather the flat fields that cite calls into the method's list of evidence."""
    session = {"session_id": params.pop("session_id")} if "session_id" in params else {}
    matches = params.pop("matches", [])
    if not isinstance(matches, list):
        raise InvalidParams("matches must be a list of strings", field="matches")
    cited = [{field: params.pop(field)} for field in ("match", "tool_use_id") if field in params]
    cited += [{"match": match} for match in matches]
    params["evidence"] = [each | session for each in cited]


def citing_or_naming_the_session(workplace: Workplace, params: JsonObject) -> None:
    """With no call cited, a completion looks in the session for each command that it needs."""
    session = [{"session_id": params["session_id"]}] if "session_id" in params else []
    citing(workplace, params)
    params["evidence"] = params["evidence"] or session


def text_as_blob(workplace: Workplace, params: JsonObject) -> None:
    text = params.pop("text", None)
    if not isinstance(text, str):
        raise InvalidParams("text must be a string", field="text")
    encoded = text.encode(errors="replace")
    check_limit("max_text_bytes", len(encoded), MAX_TEXT_BYTES, "The text")
    params.update(blob=base64.b64encode(encoded).decode(), client_id="mcp")


def read_piece(workplace: Workplace, params: JsonObject) -> str:
    """The text from `offset` on. If more follows than a reply holds, a last line says so."""
    blob = workplace.call(GET, params | {"length": MAX_TEXT_BYTES + 1}).blob
    if len(blob) <= MAX_TEXT_BYTES:
        return blob.decode(errors="replace")
    # This stops before a character that the cut would split.
    text, used_bytes = codecs.utf_8_decode(blob[:MAX_TEXT_BYTES], "replace", False)
    next_offset = params.get("offset", 0) + used_bytes
    return f"{text}\n[Cut here. For the rest, call state_get again with offset {next_offset}.]"
