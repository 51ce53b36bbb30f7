"""What a session said and did besides its calls, in the form that every hook and log gives."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, TypeVar

from msgspec import Struct

PlanStatus = Literal["pending", "in_progress", "completed", "cancelled"]
SaidKind = Literal["prompt", "answer", "refusal", "reply", "approved_plan", "summary", "edit"]
# Epoch milliseconds, an ISO time, or nothing if the log does not say.
Time = float | str | None
T = TypeVar("T")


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


def with_last_replies(events: Iterable[T], call: type) -> Iterator[T]:
    """The events, less each reply that a `call` or another reply follows in the same turn."""
    reply: T | None = None
    for event in events:
        if isinstance(event, Said) and event.kind == "reply":
            reply = event
            continue
        if reply and type(event) in (Said, NotTyped, Rewound):
            yield reply
            reply = None
        elif type(event) is call:
            reply = None
        yield event
    if reply:
        yield reply
