"""A Claude Code session, as its hooks see it."""

import json
import os

from lifeloop.hosts.hook_contract import HookRequest
from support.doors import cli


class Hooked:
    def __init__(self, session_id="s1", *flags, cwd=".", start=True):
        self.session_id, self.flags, self.cwd = session_id, flags, os.path.abspath(cwd)
        self._calls = 0
        self.first_brief = self.brief("startup") if start else None

    def fire(self, name, *flags, **fields):
        event = {"hook_event_name": name, "session_id": self.session_id, "cwd": self.cwd} | fields
        flags = ("--host", "claude-code", *self.flags, *flags)
        done = cli("hook", *flags, stdin=json.dumps(event, default=str).encode())
        assert (done.returncode, done.stderr) == (0, b"")
        return json.loads(done.stdout) if done.stdout else None

    def context_from(self, name, *flags, **fields):
        reply = self.fire(name, *flags, **fields)
        return reply and reply["hookSpecificOutput"]["additionalContext"]

    def brief(self, source="compact", *flags):
        return self.context_from("SessionStart", *flags, source=source)

    def says(self, prompt, *flags):
        assert self.fire("UserPromptSubmit", *flags, prompt=prompt) is None

    def runs(self, command, output="ok", failed=False, **fields):
        self._calls += 1
        call = {"tool_name": "Bash", "tool_input": {"command": command}}
        call["tool_use_id"] = f"{self.session_id}-{self._calls}"
        if failed:
            return self.fire("PostToolUseFailure", **call, error=f"Exit code 1\n{output}")
        return self.fire("PostToolUse", **call, **{"tool_response": {"stdout": output}} | fields)

    def stops(self, **fields):
        """The reason for which it is sent back, if it is."""
        reply = self.fire("Stop", **fields)
        return reply and reply["reason"]


def read_event(dialect, payload):
    """What a host's dialect makes of a payload that this process's hook is sent."""
    encoded = json.dumps(payload, default=str).encode()
    request = HookRequest(
        event=encoded, at_epoch_s=1000, folder=os.getcwd(), variables=dict(os.environ)
    )
    return dialect.read_event(request)
