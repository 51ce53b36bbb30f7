"""A Claude Code session that keeps its log as the host does, and may fire the hooks too."""

import json
import os
import time
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

from lifeloop.agents.hook import HOOK
from lifeloop.hosts.hook_contract import HookRequest
from lifeloop.routing import invoke
from support.doors import Local

REFUSED = "The user doesn't want to proceed. To tell you how to proceed, the user said:\n"


class Ticking(Local):
    """Its clock starts at the real time."""

    def __init__(self, **settings):
        super().__init__(**settings)
        self.now = time.time()

    def entries(self, **params):
        """Oldest first."""
        return self.call("journal.list", limit=1000, **params)["entries"][::-1]

    def told(self, **params):
        return [(each["kind"], each["text"]) for each in self.entries(**params)]

    def texts(self, **params):
        return [each["text"] for each in self.entries(**params)]

    def say(self, *texts, session_id="s1", kind="prompt", **params):
        self.now += 1
        entries = [{"kind": kind, "text": text} for text in texts]
        return self.call("journal.record", session_id=session_id, entries=entries, **params)[
            "entry_ids"
        ]


class Chat:
    def __init__(self, door, *, has_hooks=True, folder=".", is_attended=True, source="startup"):
        self.door, self.has_hooks, self.is_attended = door, has_hooks, is_attended
        self.id, self.folder, self.leaf = str(uuid4()), os.path.realpath(folder), None
        self.log = Path.home() / ".claude/projects/any" / f"{self.id}.jsonl"
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self.first_brief = self.brief(source)

    def fire(self, name, **fields):
        self.door.now += 0.01
        if not self.has_hooks:
            return None
        event = {"hook_event_name": name, "session_id": self.id, "cwd": self.folder, **fields}
        request = HookRequest(
            event=json.dumps(event | {"transcript_path": str(self.log)}).encode(),
            at_epoch_s=self.door.now,
            folder=self.folder,
            variables={"CLAUDE_CODE_SESSION_ATTENDED": str(int(self.is_attended))},
            host="claude-code",
        )
        reply = invoke(self.door.context, HOOK, request)
        for job in reply.afterwards:
            job()
        return reply.value

    def brief(self, source="compact"):
        reply = self.fire("SessionStart", source=source)
        return reply and reply["hookSpecificOutput"]["additionalContext"]

    def row(self, kind, said=None, **fields):
        self.door.now += 0.01
        row = {
            "type": kind,
            "uuid": str(uuid4()),
            "parentUuid": self.leaf,
            "sessionId": self.id,
            "cwd": self.folder,
            "gitBranch": "main",
            "entrypoint": "cli" if self.is_attended else "sdk-cli",
            "timestamp": datetime.fromtimestamp(self.door.now, UTC).isoformat(),
            "message": {"content": said},
        } | fields
        self.leaf = row.get("uuid") or self.leaf
        with self.log.open("a") as log:
            print(json.dumps(row), file=log)

    def prompt(self, text, **fields):
        self.fire("UserPromptSubmit", prompt=text)
        self.row("user", text, **fields)

    def reply(self, text="Done."):
        self.row("assistant", [{"type": "text", "text": text}])
        self.fire("Stop", last_assistant_message=text)
        self.row("system", subtype="stop_hook_summary")

    def turn(self, prompt, reply="Done."):
        self.prompt(prompt)
        self.reply(reply)

    def call(self, tool, given, output="ok", details=None, is_error=False, beside=()):
        call_id = f"toolu_{uuid4().hex}"
        self.row("assistant", [{"type": "tool_use", "id": call_id, "name": tool, "input": given}])
        if not is_error:
            call = {"tool_name": tool, "tool_use_id": call_id, "tool_input": given}
            self.fire("PostToolUse", **call, tool_response=details or {"stdout": output})
        result = {
            "type": "tool_result",
            "tool_use_id": call_id,
            "content": output,
            "is_error": is_error,
        }
        texts = [{"type": "text", "text": text} for text in beside]
        self.row("user", [result, *texts], toolUseResult=details)

    def shell(self, command, output="ok", **more):
        self.call("Bash", {"command": command}, output, **more)

    def refuse(self, command, reason):
        self.shell(command, REFUSED + reason, is_error=True)

    def fork(self):
        fork = Chat(self.door, has_hooks=self.has_hooks, folder=self.folder, source="fork")
        fork.log.write_text(
            self.log.read_text().replace(f'"{self.id}"', f'"{fork.id}", "forkedFrom": {{"a": 1}}')
        )
        fork.leaf = self.leaf
        return fork
