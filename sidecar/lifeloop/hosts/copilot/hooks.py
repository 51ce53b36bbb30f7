"""Copilot CLI's hook events.

They tell little: replies, edits and dialogs come from its log. It announces no finished compaction,
so after one the brief goes with the next prompt or tool's result.
"""

import os
from contextlib import closing, suppress

from msgspec import Raw, Struct, field
from msgspec.structs import replace

from lifeloop.core.clock import attempts
from lifeloop.hosts import json_hooks
from lifeloop.hosts.compactions import wanting_brief
from lifeloop.hosts.conversation import PlanChange
from lifeloop.hosts.copilot.log import SHELL_TOOLS, ending_of, open_log
from lifeloop.hosts.hook_contract import HookDialect, HookEvent, HookRequest, Moment
from lifeloop.hosts.json_hooks import decode_part, said
from lifeloop.shell.call import Call
from lifeloop.storage.files import open_regular
from lifeloop_protocol.errors import InvalidParams
from lifeloop_protocol.evidence import ForeignId

MOMENTS: dict[str, Moment] = {
    "SessionStart": "session_start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before_our_tool",
    "PostToolUse": "after_tool",
    "SubagentStart": "sub_agent_start",
    "Stop": "stop",
    "PreCompact": "before_compaction",
    "SessionEnd": "session_end",
}
_OUR_TOOLS = "lifeloop-"
# PostToolUse has no matcher, since any tool's result may be the first after a compaction.
MATCHERS = {"PreToolUse": f"{_OUR_TOOLS}.*"}
_COMPACTION = b'"type":"session.compaction_complete"'
_LAST_ROWS_WAIT_S = 0.5
# These return as prompts: our own reason for sending the agent back, and the host's notices.
_NOT_TYPED = ("Lifeloop:", "<system_notification>", "<system_reminder>")


class _Result(Struct, frozen=True):
    text_result_for_llm: str = ""


class _Payload(json_hooks.Payload, kw_only=True):
    # A sub-agent's start alone has no name, and spells its fields in another way.
    hook_event_name: str = ""
    starts_in_session: ForeignId | None = field(default=None, name="sessionId")
    parent_agent_id: ForeignId | None = None
    tool_result: _Result = _Result()


def _read_event(request: HookRequest) -> HookEvent:
    json_hooks.refuse_strangers(request, "copilot")
    payload = json_hooks.decode_payload(request, _Payload)
    if not payload.hook_event_name:
        if not (payload.starts_in_session and payload.agent_id):
            raise InvalidParams("An event needs hook_event_name", field="hook_event_name")
        payload.hook_event_name = "SubagentStart"
    # A sub-agent's events bear an id of its own.
    payload.session_id = payload.starts_in_session or payload.parent_agent_id or payload.session_id
    event = json_hooks.event_of(MOMENTS, request, payload, _OUR_TOOLS)
    event.is_new = payload.source == "new"
    if event.session_id:
        event = _with_its_log(request, event)
    if event.moment == "prompt" and not (payload.prompt or "").startswith(_NOT_TYPED):
        event.said = said("prompt", payload.prompt)
    elif event.moment == "after_tool" and payload.tool_name.lower() in SHELL_TOOLS:
        event.shell_call = _shell_call(request, payload, event.cwd)
    elif event.moment == "after_tool" and payload.tool_name == "sql":
        event.plan = _todos(payload.tool_input, event.transcript)
    return event


def _with_its_log(request: HookRequest, event: HookEvent) -> HookEvent:
    home = request.path(request.variables.get("COPILOT_HOME") or "~/.copilot")
    event.transcript = event.transcript or f"{home}/session-state/{event.session_id}/events.jsonl"
    with suppress(OSError):
        if event.moment == "session_end":
            _wait_until_written(event.transcript)
        log = open_log(event.transcript)
        event.is_scripted = bool(log and log.opening().is_scripted)
    if event.sub_agent_id or event.moment not in ("session_start", "prompt", "after_tool"):
        return event
    event = wanting_brief(event, _COMPACTION)
    # A resumed session has lost its brief. A new one's start and first prompt come side by side.
    if event.moment == "session_start" and not event.is_new:
        event.wants_brief = "always"
    return event


def _wait_until_written(log: str) -> None:
    """The log is written late, and no later event will read this session's last reply."""
    for _ in attempts(_LAST_ROWS_WAIT_S):
        # A short session's log is not even there yet.
        with suppress(FileNotFoundError), open_regular(log) as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 4096))
            if b'"hookType":"sessionEnd"' in file.read():
                return


def _shell_call(request: HookRequest, payload: _Payload, cwd: str | None) -> Call | None:
    """None if the command goes on in the background. The log will tell how it ended."""
    _, status, output = ending_of(payload.tool_result.text_result_for_llm)
    if status is None:
        return None
    call = json_hooks.ended_call(request, payload)
    return replace(call, cwd=cwd, outcome="failed" if status else "succeeded", output=output)


def _todos(given: Raw, log: str | None) -> PlanChange | None:
    """The agent keeps its todo list in a database beside the log, with SQL of its own."""
    import sqlite3

    from lifeloop.storage.sql.sqlite_connection import address_of

    if log and "todos" in str(decode_part(given)):
        address = address_of(f"{os.path.dirname(log)}/session.db", "mode=ro")
        query = "SELECT title, replace(status, 'done', 'completed') FROM todos ORDER BY rowid"
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect(address, timeout=1, uri=True)) as database,  # noqa: TID251
        ):
            todos = [{"title": title, "status": now} for title, now in database.execute(query)]
            return json_hooks.whole_plan(todos, "title")
    return None


HOOKS = HookDialect(
    mark=rb'"(?:initial_prompt|tool_result|parent_agent_id)"\s*:|session-state',
    read_event=_read_event,
    # It has no way to show the person a line.
    add_context=lambda event, text, notice: {"additionalContext": text},
    # It cuts more than this from the reply to a tool's result.
    max_context_chars=10_000,
    max_context_bytes=10_000,
    session_variable="COPILOT_AGENT_SESSION_ID",
)
