"""What a session said and did besides its calls, in the form that every hook and log gives."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

PlanStatus = Literal["pending", "in_progress", "completed", "cancelled"]
SaidKind = Literal["prompt", "answer", "refusal", "reply", "approved_plan", "summary", "edit"]
# Epoch milliseconds, an ISO time, or nothing if the log does not say.
Time = float | str | None


class Said(Struct, gc=False):
    """Some words of the conversation, or the path of a file that was edited."""

    kind: SaidKind
    text: str
    # What the log knows it by, also in a fork's copy. Empty if a hook cannot tell.
    log_id: str = ""
    at: Time = None
    # What was asked, or which call was refused.
    question: str = ""
    # Its id within the session, if a host gives it one besides.
    key: str = ""
    # What a hook will have heard in its place, such as a command's template.
    sent_as: str = ""
    branch: str = ""
    commit: str = ""


class NotTyped(Struct, frozen=True):
    """A message in the user's name that nobody typed. A hook may have taken it for a prompt."""

    text: str


class Rewound(Struct, frozen=True):
    """The user took back a prompt, and so all that was said from there to here."""

    # Empty if it lies before the part of the log that was read.
    log_id: str
    # When it was cut from the log, for a host that does so and then goes on from before it.
    cut_at: Time = None


class Forked(Struct, frozen=True):
    """The session goes on from another, whose rows its log does not repeat."""

    parent_id: str
    at: Time
    # The parent's first prompt that it does not share, if there is one yet.
    before_log_id: str = ""


class PlanItem(Struct, frozen=True, kw_only=True):
    """One line of the host's own todo list. In an update, None leaves a field as it was."""

    item_id: str
    text: str | None
    status: PlanStatus | None


class PlanChange(Struct, frozen=True, kw_only=True):
    items: tuple[PlanItem, ...]
    # Whether these are the whole list. Otherwise each adds or updates the item with its id.
    is_whole: bool


Talk = Said | NotTyped | Rewound | Forked | PlanChange
END_OF_TURN = NotTyped("")


def answers_to(call_id: str, pairs: Iterable[tuple[object, object]]) -> list[Said]:
    """The answers in one dialog, from each question and its one or several replies."""
    answers = []
    for number, (question, replies) in enumerate(pairs):
        parts = replies if isinstance(replies, list) else [replies]
        text = "\n".join(str(part) for part in parts if part)
        answers.append(Said("answer", text, f"{call_id} {number}", question=str(question or "")))
    return answers


def paths_in_patch(patch: str) -> list[str]:
    """The files in a patch of the form that OpenAI's models write."""
    return re.findall(r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*\S)", patch)


def stamped(
    talk: Iterable[Talk], at: Time, branch: str = "", *, is_sub_agents: bool = False
) -> Iterator[Talk]:
    """One row's talk, with the row's time and branch.

    A sub-agent's task and answers are no part of the user's conversation, so only its edits count.
    """
    for each in talk:
        if type(each) is Said:
            each.at, each.branch = each.at or at, branch
        if not is_sub_agents or (type(each) is Said and each.kind == "edit"):
            yield each
