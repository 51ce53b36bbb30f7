"""Copilot CLI's events and log rows, in the shapes that version 1.0.102 gives them."""

from itertools import count

_numbers = count()


def row(kind, second=0, **data):
    timestamp = f"2026-01-01T00:00:{second:02}.000Z"
    return [{"type": kind, "data": data, "id": f"r{next(_numbers)}", "timestamp": timestamp}]


def start(folder=None):
    return row("session.start", sessionId="s1", context={"cwd": folder and str(folder)})


def exit_line(status, shell_id=0):
    return f"ok\n<shellId: {shell_id} completed with exit code {status}>"


def call(call_id, tool, arguments, output, second=0):
    ids = {"second": second, "toolCallId": call_id}
    return [
        *row("tool.execution_start", **ids, toolName=tool, arguments=arguments),
        *row("tool.execution_complete", **ids, success=True, result={"content": output}),
    ]


def shell(call_id, command, status=0):
    return call(call_id, "bash", {"command": command}, exit_line(status))


def event(name, project, **fields):
    common = {"session_id": "s1", "timestamp": "2026-01-01T00:00:00.000Z", "cwd": str(project)}
    return {"hook_event_name": name, **common, **fields}


def shell_event(project, command, output, **fields):
    result = {"result_type": "success", "text_result_for_llm": output}
    given = {"tool_name": "Bash", "tool_input": {"command": command}}
    return event("PostToolUse", project, **given, tool_result=result, **fields)


def payloads(project):
    child = {"agent_id": "child", "parent_agent_id": "s1"}
    return {
        "SessionStart": event("SessionStart", project, source="new", initial_prompt="Hello"),
        "UserPromptSubmit": event("UserPromptSubmit", project, prompt="Export the tides"),
        "PreToolUse": event("PreToolUse", project, tool_name="lifeloop-resume", tool_input={}),
        "PostToolUse": shell_event(project, "exit 3", exit_line(3)),
        "SubagentStart": {"sessionId": "s1", "timestamp": 1, "cwd": str(project), **child},
        "Stop": event("Stop", project, stop_reason="end_turn", stop_hook_active=False),
        "PreCompact": event("PreCompact", project, trigger="auto"),
        "SessionEnd": event("SessionEnd", project, reason="complete"),
    }
