"""Session logs in each agent's format, built from a few words."""

import json
from pathlib import Path

SESSION, CHILD = "sess_00000000000000a1", "sess_00000000000000c1"


def write_log(path, *groups):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for group in groups for record in group))
    return path


def native_log(*groups, session=SESSION, root=".crewhaus"):
    return write_log(f"{root}/sessions/{session}.jsonl", *groups)


def native(call_id, command, failed=False, output="ok"):
    use = {"id": call_id, "name": "Bash", "input": {"command": command}}
    end = {"toolUseId": call_id, "content": output, "isError": bool(failed)}
    return [
        {"ts": 1, "kind": "tool_use", "payload": use},
        {"ts": 2, "kind": "tool_result", "payload": end},
    ]


def native_child(session):
    return [{"ts": 1, "kind": "sub_agent_start", "payload": {"childSessionId": session}}]


def claude(call_id, command, failed=False, output="ok", at=0, details=None, name="Bash", **input):
    use = {"type": "tool_use", "id": call_id, "name": name, "input": {"command": command, **input}}
    end = {"type": "tool_result", "tool_use_id": call_id, "content": output, "is_error": failed}
    common = {"sessionId": "main", "timestamp": f"2026-01-01T00:00:{at:02}.000Z"}
    return [
        {"type": "assistant", "message": {"content": [use]}, **common},
        {"type": "user", "message": {"content": [end]}, "toolUseResult": details, **common},
    ]


def codex_session(session_id, **more):
    return [{"type": "session_meta", "payload": {"id": session_id, **more}}]


def codex(call_id, command, exit_code=0, at=0, *, old=False):
    ran = {"command": ["bash", "-lc", command], "exit_code": exit_code, "aggregated_output": "ok"}
    if old:
        call = {"type": "function_call", "name": "shell", "call_id": call_id, "arguments": "{}"}
        event = {"type": "exec_command_end", "call_id": call_id, **ran}
    else:
        call = {"type": "custom_tool_call", "name": "exec", "call_id": f"script-{call_id}"}
        event = {
            "type": "item_completed",
            "item": {"type": "CommandExecution", "id": call_id, **ran},
        }
    output = {"type": f"{call['type']}_output", "call_id": call["call_id"], "output": "completed"}
    return [
        {"timestamp": f"2026-01-01T00:00:{at:02}.000Z", "type": kind, "payload": payload}
        for kind, payload in [
            ("response_item", call),
            ("event_msg", event),
            ("response_item", output),
        ]
    ]
