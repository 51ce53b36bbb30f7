"""Rows of a Gemini CLI log, built from a few words."""

import hashlib

AT = "2026-01-01T00:00:00.000Z"
UPDATED = {"$set": {"lastUpdated": AT}}
COMPRESSION = [{"$patch": {"removeIds": ["old"]}}, UPDATED]


def header(session="main", folder="/nowhere"):
    return [
        {
            "sessionId": session,
            "projectHash": hashlib.sha256(bytes(str(folder), "utf-8")).hexdigest(),
        }
    ]


def prompt(text):
    return [{"id": text, "type": "user", "content": [{"text": text}]}, UPDATED]


def result(output="ok", status=""):
    lines = filter(None, [f"Output: {output}", status, "Process Group PGID: 7"])
    return "\n".join(["<untrusted_context>", *lines, "</untrusted_context>"])


def message(*calls, at=AT):
    return [{"id": calls[0]["id"], "type": "gemini", "timestamp": at, "toolCalls": list(calls)}]


def scheduled(call_id, name, **arguments):
    return {"id": call_id, "name": name, "args": arguments, "status": "scheduled"}


def ended(call, text, at=AT):
    parts = [{"functionResponse": {"response": {"output": text}}}]
    return call | {"status": "success", "timestamp": at, "result": parts}


def shell(call_id, command, status="", at=AT, **arguments):
    call = scheduled(call_id, "run_shell_command", command=command, **arguments)
    return message(call, at=at) + message(ended(call, result(status=status), at), at=at)
