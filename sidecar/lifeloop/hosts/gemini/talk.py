"""Reads what Gemini CLI tells only as text: who spoke, what they said, and how a command ended.

The patterns are compiled only when used, since the host waits for every hook.
"""

import os
import re
from contextlib import suppress
from typing import Any

from lifeloop.formats.jsonl import load
from lifeloop.hosts.conversation import Said, answers_to
from lifeloop.hosts.log_contract import plan_in
from lifeloop.storage.files import read_text
from lifeloop_protocol.errors import LifeloopError
from lifeloop_protocol.evidence import Outcome

SHELL_TOOL = "run_shell_command"
# Those whose calls say something that is kept.
TELLING_TOOLS = ("write_file", "replace", "ask_user", "exit_plan_mode")
_MAX_TYPED_LOG_BYTES = 2**26

# Hooks' context goes before the user's words, and the files that they name with @ go after.
_HOOK_CONTEXT = r"(?:\s*<hook_context>[^<]*</hook_context>)+\s*"
_ATTACHED_FILES = "\n--- Content from referenced files ---"
# The first is our own reason for sending the agent back, which returns as a prompt.
_NOT_TYPED = (
    r"Lifeloop:|<session_context>|<state_snapshot>|Please continue\.$|System: Potential loop"
    r"|Here is (?:a summary of changes in )?the user's editor context"
)

_OPENING = r"(?:<untrusted_context[^>]*>\n)?(?:Output: )?"
# The host escapes this in a command's own output, so the first one is the host's.
_CLOSING = "\n</untrusted_context>"
_CLOSING_LINES = (
    r"(?P<failure>(?:\nExit Code: -?\d+)?(?:\nSignal: \w+)?)"
    r"(?:\nBackground PIDs: [\d, ]+)?\nProcess Group PGID: \d+$"
)
_CLOSING_LINES_CHARS = 4096
_CREATED = r"Successfully created and wrote to new file: (.+?)\.(?: |$)"
_CANCELLED = r"Command was (?:automatically )?cancelled"


def typed_words(text: str) -> str | None:
    """The user's own words in a prompt, or None if there are none."""
    if context := re.match(_HOOK_CONTEXT, text):
        text = text[context.end() :]
    text = text.partition(_ATTACHED_FILES)[0]
    return text if text.strip() and not re.match(_NOT_TYPED, text) else None


def shell_result(text: str) -> tuple[Outcome, str]:
    """How a command ended, and its output.

    Success has no line of its own: it is the host's last line, with no status above it. A result
    without that line was cancelled, sent to the background, or summarized by a model.
    """
    text = re.sub(_OPENING, "", text.partition(_CLOSING)[0], count=1)
    closing = re.compile(_CLOSING_LINES).search(text, max(0, len(text) - _CLOSING_LINES_CHARS))
    if closing is None:
        return "failed" if re.match(_CANCELLED, text) else "unknown", text
    if closing["failure"]:
        return "failed", text[: closing.end("failure")]
    return "succeeded", text[: closing.start()]


def said_by_call(tool: str, call_id: str, given: Any, result: str) -> list[Said]:
    """What a call that succeeded adds to the conversation."""
    if tool == "exit_plan_mode":
        if reason := re.match(r"(?s)Plan rejected\. User feedback: (.*)\n\nThe plan is", result):
            return [Said("refusal", reason[1], call_id, question=tool)]
        stored = re.search(r"(?m)^The approved implementation plan is stored at: (.+)", result)
        return [Said("approved_plan", plan_in(stored[1]), call_id)] if stored else []
    match given, load(result) if tool == "ask_user" else None:
        case {"questions": list(questions)}, {"answers": dict(answers)}:
            asked = (each.get("question") if type(each) is dict else "" for each in questions)
            return answers_to(call_id, ((q, answers.get(str(n))) for n, q in enumerate(asked)))
        case {"file_path": str(path)}, _:
            # While planning, the host puts the file elsewhere than the model asked.
            created = re.match(_CREATED, result)
            return [Said("edit", created[1] if created else path, call_id)]
    return []


def is_scripted(chats: str, session_id: str) -> bool:
    """No event or row says so. But the host lists, beside the chats, all that is typed at it."""
    folder = os.path.dirname(chats)
    with suppress(LifeloopError):
        typed = read_text(f"{folder}/logs.json", _MAX_TYPED_LOG_BYTES)
        if typed is None:  # Nothing was ever typed there, unless the chats were copied alone.
            return os.path.exists(f"{folder}/../../projects.json")
        return session_id not in typed
    return False
