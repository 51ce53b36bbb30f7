"""Tells who spoke in Claude Code's messages and tool results, for its hooks and its log alike."""

import re
from typing import Any

from lifeloop.hosts.conversation import PlanChange, PlanItem, Said, answers_to
from lifeloop.hosts.json_hooks import plan_status, whole_plan

_EDITING_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
_PLANNING_TOOLS = ("TodoWrite", "TaskCreate", "TaskUpdate")
# Those whose calls say something that is kept.
TELLING_TOOLS = (*_PLANNING_TOOLS, *_EDITING_TOOLS, "AskUserQuestion", "ExitPlanMode")

# The patterns are compiled only when used, since the host waits for every hook.
_NOT_TYPED = (
    r"<(?:local-command-|bash-|system-reminder|user-prompt-submit-hook|tick>"
    r"|(?:task|agent)-notification|(?:teammate|cross-session|agent)-message"
    r"|channel source=|external-event|scheduled-task)"
    r"|\[[A-Z ]+ - NOT USER INPUT\]|\[Request interrupted by user|Stop hook feedback:"
    r"|Caveat: The messages below were generated|This session is being continued from a previous"
    r'|Operation stopped by hook:|Tool loaded\.\Z|\{"task_id":"\w+","(?:tool_use_id|description)"'
    r"|Another Claude session sent a message|The user wants to clarify these questions\."
)
# What an editor, or a program that wraps the host, puts around the user's words.
_CONTEXT_TAG = r"(ide_\w{1,40}|system-reminder|system[-_]instruction)>"
# The host answers these itself, so they are no prompt.
_OWN_COMMANDS = (
    r"/(?:clear|compact|config|context|cost|effort|exit|help|hooks|login|mcp|model|permissions"
    r"|plugin|rename|resume|rewind|status|usage)(?!\S)"
)
_AFTER_A_SUMMARY = (
    r"\n+(?:If you need specific details from before|Please continue the conversation)"
)


def typed_words(text: str) -> str | None:
    """The user's own words in a message, or None if there are none."""
    if "<" in text:
        text = _without_context(text)
    if text.lstrip().startswith(("<command-name>", "<command-message>")):
        # The host's own commands have their name first. Without arguments, those say nothing.
        arguments = _inside("command-args", text)
        is_prompt = arguments.strip() or text.lstrip().startswith("<command-message>")
        text = f"{_inside('command-name', text)} {arguments}".rstrip() if is_prompt else ""
    if not text.strip() or re.match(rf"\s*(?:{_NOT_TYPED})|{_OWN_COMMANDS}", text):
        return None
    return text


def _without_context(text: str) -> str:
    if preamble := re.match(rf"(?s)(?:\s*<{_CONTEXT_TAG}.*?</\1>)++\s*", text):
        text = text[preamble.end() :]
    closing = re.search(rf"</{_CONTEXT_TAG}\s*\Z", text[-100:])
    return text.partition(f"\n<{closing[1]}>")[0] if closing else text


def _inside(tag: str, text: str) -> str:
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0]


def summary_in(text: str) -> str:
    """A compaction's summary, without the model's analysis and the host's words around it."""
    text = _inside("summary", text) or text.partition("\nSummary:\n")[2] or text
    return re.split(_AFTER_A_SUMMARY, text, maxsplit=1)[0].strip()


def said_by_call(tool: str, call_id: str, given: Any, result: Any) -> list[Said]:
    """What a call that succeeded adds to the conversation."""
    match given, result:
        case {"file_path": str(path)} | {"notebook_path": str(path)}, _ if tool in _EDITING_TOOLS:
            return [Said("edit", path, call_id)]
        case _, {"answers": dict(answers)} if tool == "AskUserQuestion":
            pairs = [(asked, [reply, _note_on(asked, result)]) for asked, reply in answers.items()]
            return answers_to(call_id, pairs)
        case (_, {"plan": str(plan)}) | ({"plan": str(plan)}, _) if tool == "ExitPlanMode":
            return [Said("approved_plan", plan, call_id)]
    return []


def _note_on(question: str, result: dict[str, Any]) -> object:
    notes = result.get("annotations")
    note = notes.get(question) if isinstance(notes, dict) else None
    return note.get("notes") if isinstance(note, dict) else None


def plan_change(tool: str, given: Any, result: Any) -> PlanChange | None:
    if tool not in _PLANNING_TOOLS:
        return None
    match given, result:
        case {"todos": todos}, _:
            return whole_plan(todos, "content")
        case {"taskId": task_id}, _:
            status = plan_status(given["status"]) if "status" in given else None
            text = str(given["subject"]) if "subject" in given else None
            item = PlanItem(item_id=str(task_id), text=text, status=status)
        case _, {"task": {"id": task_id, "subject": subject}}:
            item = PlanItem(item_id=str(task_id), text=str(subject), status="pending")
        case _:
            return None
    return PlanChange(items=(item,), is_whole=False)
