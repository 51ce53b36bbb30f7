"""The conversation in Codex's records, and who spoke in it."""

import re
from collections.abc import Iterator
from zlib import crc32

from lifeloop.formats.jsonl import load
from lifeloop.hosts.codex.calls import CallReader, Item, arguments_of
from lifeloop.hosts.conversation import (
    END_OF_TURN,
    NotTyped,
    Rewound,
    Said,
    Talk,
    answers_to,
    paths_in_patch,
)
from lifeloop.hosts.json_hooks import whole_plan
from lifeloop.hosts.log_contract import plan_in, text_of
from lifeloop.hosts.templates import Templates
from lifeloop.system.paths import join_path

# What the host sends in the user's name when they approve a plan.
_PLAN_APPROVED = "Implement the plan."
_PLAN_IN_A_FILE = r"Read the approved plan at (.+) and implement it\."
_BEFORE_A_PLAN = r"A previous agent produced the plan below.*\n\n|PLEASE IMPLEMENT THIS PLAN:\n"
_NOT_TYPED = (
    r"\s*<(?:subagent_notification|hook_prompt|turn_aborted|environment_context|heartbeat"
    r"|user_instructions)"
    r"|Generate a file named AGENTS\.md that serves as a contributor guide"  # The text of `/init`.
)
# An editor puts its context before this.
_REQUEST_HEADING = "## My request for Codex:"
_BEFORE_A_SUMMARY = r"\AAnother language model started .*\n"
_PATCHED = "Success. Updated the following files:"


def said_in_prompt(text: str) -> Said | None:
    """The user's own words in a message, or the plan that they approved with it."""
    if named := re.fullmatch(_PLAN_IN_A_FILE, text):
        return Said("approved_plan", plan_in(named[1]))
    if heading := re.match(_BEFORE_A_PLAN, text):
        return Said("approved_plan", text[heading.end() :])
    if text.lstrip().startswith(("#", "<")) and _REQUEST_HEADING in text:
        text = text.partition(_REQUEST_HEADING)[2].strip()
    return None if re.match(_NOT_TYPED, text) else Said("prompt", text)


class Conversation:
    """Turns a rollout's payloads, given in order, into talk."""

    def __init__(self, calls: CallReader, templates: Templates, *, is_whole: bool) -> None:
        self._calls, self._templates, self._is_whole = calls, templates, is_whole
        self._prompts: list[str] = []
        # Some versions write a message twice in a row, once in each of two forms.
        self._last_message = "", ""
        self._reply = self._proposed_plan = ""
        self._under_way: dict[str | None, Item] = {}

    def read(self, record_type: str, item: Item, at: str | None) -> Iterator[Talk]:
        item = item.item if item.type == "item_completed" and item.item else item
        log_id = item.id or (f"{at} {crc32(item.message):x}" if at else "")
        if record_type == "compacted":
            yield Said("summary", re.sub(_BEFORE_A_SUMMARY, "", text_of(item.message)), log_id)
        elif item.type in ("user_message", "UserMessage"):
            if (text := self._new_message(item)) is not None:
                yield from self._in_the_users_name(text, log_id)
        elif item.type in ("agent_message", "AgentMessage") and record_type == "event_msg":
            if (text := self._new_message(item)) and item.phase != "commentary":
                self._reply = text
                yield Said("reply", text, log_id)
        elif item.type in ("task_complete", "HookPrompt"):
            if (text := text_of(item.last_agent_message)) and text != self._reply:
                yield Said("reply", text, log_id)
            self._reply = ""
            yield END_OF_TURN
        elif item.type == "Plan":
            self._proposed_plan = text_of(item.text)
        elif item.type == "thread_rolled_back":
            yield from self._rolled_back(item.num_turns)
        else:
            yield from self._told_by_call(item)

    def _new_message(self, item: Item) -> str | None:
        text = text_of(item.message or item.content)
        form, last = self._last_message
        is_repeat = last == text and form != item.type and form[:1].lower() == item.type[0].lower()
        self._last_message = ("", "") if is_repeat else (item.type, text)
        return None if is_repeat else text

    def _in_the_users_name(self, text: str, log_id: str) -> Iterator[Talk]:
        said = said_in_prompt(text)
        if text == _PLAN_APPROVED and self._proposed_plan:
            said = Said("approved_plan", self._proposed_plan)
        if said is None or said.kind != "prompt":
            yield NotTyped(text)
        else:
            said.text = self._templates.as_typed(said.text)
        if said:
            said.log_id, said.sent_as = log_id, text
            self._prompts.append(log_id)
            yield said

    def _rolled_back(self, turns: int) -> Iterator[Rewound]:
        if turns > len(self._prompts) and not self._is_whole:
            yield Rewound("")
        elif turns and self._prompts:
            yield Rewound(self._prompts[-turns:][0])
            del self._prompts[-turns:]

    def _told_by_call(self, item: Item) -> Iterator[Talk]:
        if item.name == "update_plan":
            if plan := whole_plan(arguments_of(item).get("plan"), "step"):
                yield plan
        elif item.name in ("request_user_input", "apply_patch") or _patch_in_shell(item):
            self._under_way[item.call_id] = item
        elif item.type in ("patch_apply_end", "FileChange"):
            self._under_way.pop(item.call_id or item.id, None)
            changes = load(item.changes)
            if isinstance(changes, dict) and (item.success or item.status == "completed"):
                moves = (each.get("move_path") for each in changes.values() if type(each) is dict)
                yield from self._edits(item, [*changes, *filter(None, moves)])
        elif item.output and (call := self._under_way.pop(item.call_id, None)):
            if call.name == "request_user_input":
                yield from _answers(call, text_of(item.output))
            elif _PATCHED in text_of(item.output):
                patch = text_of(call.input) or _patch_in_shell(call)
                yield from self._edits(call, paths_in_patch(patch))

    def _edits(self, item: Item, paths: list[str]) -> Iterator[Said]:
        for path in (join_path(self._calls.cwd or "", each) for each in paths):
            yield Said("edit", path, f"{item.call_id or item.id} {path}")


def _patch_in_shell(call: Item) -> str:
    """Earlier versions have no tool for patches, which go through the shell's."""
    is_patch = call.name == "shell" and b"*** Begin Patch" in bytes(call.arguments)
    words = arguments_of(call).get("command") if is_patch else None
    return "\n".join(map(str, words)) if isinstance(words, list) else ""


def _answers(call: Item, output: str) -> list[Said]:
    match arguments_of(call), load(output):
        case {"questions": list(questions)}, {"answers": dict(answers)}:
            asked = {str(q.get("id")): q.get("question") for q in questions if type(q) is dict}
            pairs = [
                (asked.get(name), [str(each).removeprefix("user_note: ") for each in replies])
                for name, answer in answers.items()
                if type(answer) is dict and type(replies := answer.get("answers")) is list
            ]
            return answers_to(call.call_id or "", pairs)
    return []
