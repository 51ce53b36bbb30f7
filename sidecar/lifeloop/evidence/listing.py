"""Lists the latest calls of a session, or the latest runs, for a caller to choose among."""

from msgspec import Struct
from msgspec.structs import replace

from lifeloop.evidence.attempts import from_run
from lifeloop.evidence.neighbours import Run
from lifeloop.evidence.sessions import Sessions
from lifeloop.hosts.log_contract import Log, ToolEnd, ToolUse, epoch_s
from lifeloop_protocol.evidence import RUNS_SESSION_ID
from lifeloop_protocol.notebook.views import ListedCall

MAX_COMMAND_CHARS = 500


class _Timed(Struct):
    call: ListedCall
    at_s: float


def recent_calls(sessions: Sessions, root: Log, count: int) -> list[ListedCall]:
    """The last `count` calls of a session and its sub-agents, newest first."""
    newest: list[_Timed] = []
    for log, _ in sessions.walk(root):
        newest = sorted([*newest, *_last_calls(log, count)], key=lambda each: each.at_s)[-count:]
    return [each.call for each in reversed(newest)]


def _last_calls(log: Log, count: int) -> list[_Timed]:
    calls: dict[str, _Timed] = {}
    now_s = 0.0
    for event in log.events():
        if isinstance(event, ToolUse) and event.id not in calls:
            calls[event.id] = _Timed(_listed(event, log.session_id), now_s)
            if len(calls) > count:
                del calls[next(iter(calls))]
        elif isinstance(event, ToolUse):
            outcome = calls[event.id].call.outcome
            calls[event.id].call = replace(_listed(event, log.session_id), outcome=outcome)
        elif isinstance(event, ToolEnd):
            now_s = epoch_s(event.at) or 0
            if event.id in calls:
                calls[event.id] = _Timed(
                    replace(calls[event.id].call, outcome=event.outcome), now_s
                )
    return list(calls.values())


def _listed(use: ToolUse, session_id: str) -> ListedCall:
    command = use.command()
    return ListedCall(
        tool_use_id=use.id,
        session_id=session_id,
        tool_name=use.name,
        command=command.text[:MAX_COMMAND_CHARS] if command and command.text else None,
        outcome="unknown",
    )


def listed_run(run: Run) -> ListedCall:
    attempt = from_run(run)
    return ListedCall(
        tool_use_id=run.run_id,
        session_id=RUNS_SESSION_ID,
        tool_name=attempt.tool_name,
        command=run.command[:MAX_COMMAND_CHARS],
        outcome=attempt.outcome,
    )
