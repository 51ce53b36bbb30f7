"""A request that the mock model got, read alike in all three APIs."""

import json
import re

from msgspec import Struct

from real_hosts.rig.script import SUB_AGENT_TASK

_BRIEF_HEADING = "# Lifeloop brief"
_ASKS_FOR_A_SUMMARY = re.compile(
    "create a detailed summary"  # Claude Code
    "|CONTEXT CHECKPOINT COMPACTION"  # Codex
    "|state_snapshot"  # Gemini CLI
    "|anchored summary|detailed prompt for continuing"  # OpenCode
)


class Request(Struct):
    path: str
    body: dict

    @property
    def purpose(self):
        """`agent`, `sub_agent`, `summary`, `count`, or `aside` for a title and the like."""
        if re.search("count_?tokens", self.path, re.IGNORECASE):
            return "count"
        if _ASKS_FOR_A_SUMMARY.search(_text_of(self._since_the_last_reply())):
            return "summary"
        if not self.tools:
            return "aside"
        prompts = [
            message
            for message in self.messages
            if message.get("role") == "user" or message.get("type") == "agent_message"
        ]
        return "sub_agent" if SUB_AGENT_TASK in _text_of(prompts) else "agent"

    @property
    def messages(self):
        return self.body.get("messages") or self.body.get("input") or self.body.get("contents", [])

    @property
    def text(self):
        """All that the model reads, but for the definitions of tools."""
        system = [self.body.get(key) for key in ("system", "instructions", "systemInstruction")]
        return _text_of([system, [message for message in self.messages if "tools" not in message]])

    @property
    def briefs(self):
        """Each of Lifeloop's briefs, from its heading to the end of the text that holds it."""
        texts = _texts_in(self.body)
        return [brief for text in texts for brief in text.split(_BRIEF_HEADING)[1:]]

    @property
    def tools(self):
        """The names of the tools that the model can call without searching for them."""
        offered = [self.body.get("tools"), [message.get("tools") for message in self.messages]]
        # How Claude Code offers the tools of a server that was late to connect.
        added = [part for part in _objects_in(self.messages) if part.get("type") == "tool_addition"]
        return [
            tool["name"]
            for tool in _objects_in([offered, added])
            if isinstance(tool.get("name"), str) and not tool.get("defer_loading")
        ]

    @property
    def results(self):
        """The text of each tool result in the conversation, oldest first."""
        found = []
        for part in _objects_in(self.messages):
            if part.get("type") == "tool_result":
                found.append(part.get("content"))
            elif part.get("type") in ("function_call_output", "custom_tool_call_output"):
                found.append(part["output"])
            elif "functionResponse" in part:
                found.append(part["functionResponse"]["response"])
        return [_text_of(result) for result in found]

    def _since_the_last_reply(self):
        for index, message in reversed(list(enumerate(self.messages))):
            if message.get("role") in ("assistant", "model") or "call_id" in message:
                return self.messages[index + 1 :]
        return self.messages

    def __repr__(self):
        return f"<{self.purpose} request ending {json.dumps(self.messages)[-200:]}>"


def _objects_in(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for member in value:
            yield from _objects_in(member)


def _texts_in(value):
    if isinstance(value, dict):
        value = [member for key, member in value.items() if key not in ("type", "role")]
    if isinstance(value, list):
        for member in value:
            yield from _texts_in(member)
    elif isinstance(value, str):
        yield value


def _text_of(value):
    return "\n".join(_texts_in(value))
