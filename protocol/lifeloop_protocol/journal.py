"""The journal of what was said and run in a project, and searching it."""

from typing import Annotated, Literal

from msgspec import Meta

from lifeloop_protocol.errors import InvalidIdentifier, InvalidParams, NotFound, OutsideFence
from lifeloop_protocol.evidence import ForeignId, Outcome
from lifeloop_protocol.method import (
    Cursor,
    Diagnostic,
    Limit,
    Method,
    NextCursor,
    Params,
    Project,
    Result,
    doc,
)

__all__ = [
    "FORGET",
    "LIST",
    "RECALL",
    "EntryKind",
    "ErasedEntries",
    "Excerpt",
    "ExcerptKind",
    "ForgetJournal",
    "JournalEntries",
    "JournalEntry",
    "ListJournal",
    "Recall",
    "Recalled",
]

EntryKind = Literal["prompt", "plan", "command", "run"]
ExcerptKind = Literal[EntryKind, "requirement", "focus", "notebook_plan", "step", "goal"]


class ListJournal(Params, frozen=True, kw_only=True):
    """List what the journal keeps of a project, in all of its checkouts, newest first."""

    project: Project = None
    session_id: Annotated[ForeignId | None, doc("Only this session's entries.")] = None
    kind: Annotated[EntryKind | None, doc("Only entries of this kind.")] = None
    limit: Limit = 50
    cursor: Cursor = None


class ForgetJournal(Params, frozen=True, kw_only=True):
    """Erase one session, or a whole project, from the journal for good."""

    project: Project = None
    session_id: Annotated[ForeignId | None, doc("The session to erase.")] = None
    whole_project: Annotated[bool, doc("Erase every session and run of the project.")] = False

    def __post_init__(self) -> None:
        if (self.session_id is not None) == self.whole_project:
            raise InvalidParams("Give either session_id or whole_project", field="session_id")


class Recall(Params, frozen=True, kw_only=True):
    """Search what was said, planned and run in the project, and its notebook."""

    words: Annotated[str, doc("What to look for, in any script. No character is an operator.")]
    project: Project = None
    spec: Annotated[str, doc("Which of the project's notebooks.")] = "default"
    limit: Annotated[int, Meta(ge=1, le=100), doc("The most excerpts to return, 1 to 100.")] = 10


class JournalEntry(Result, frozen=True, kw_only=True):
    """One thing that was said or run."""

    kind: Annotated[
        EntryKind,
        doc("A user's prompt, a host's plan, an agent's shell command, or a `lifeloop run`."),
    ]
    at_epoch_s: Annotated[float, doc("When it was recorded, in Unix seconds.")]
    session_id: Annotated[
        str, doc("The session that it belongs to; lifeloop-run for a `lifeloop run`.")
    ]
    checkout: Annotated[str, doc("The folder of the checkout in which it happened.")]
    text: Annotated[str, doc("The prompt, the plan's lines or the command.")]
    outcome: Annotated[Outcome | None, doc("How it ended; null unless it is a command or a run.")]
    output: Annotated[str, doc("What was kept of a command's or a run's output; otherwise empty.")]


class JournalEntries(Result, frozen=True, kw_only=True):
    """One page of the journal."""

    entries: Annotated[list[JournalEntry], doc("Those on this page, newest first.")]
    next_cursor: NextCursor


class ErasedEntries(Result, frozen=True, kw_only=True):
    """What was erased from the journal."""

    erased: Annotated[int, doc("How many entries there were.")]


class Excerpt(Result, frozen=True, kw_only=True):
    """One text that a search found."""

    kind: Annotated[
        ExcerptKind,
        doc("What sort of journal entry, or which part of the notebook, it comes from."),
    ]
    at: Annotated[
        str, doc("An ISO 8601 time. For a requirement or a focus, when its file last changed.")
    ]
    label: Annotated[str, doc("Its ids and its status, if it has any.")]
    session_id: Annotated[
        str | None, doc("The session of a journal entry; null for what comes from the notebook.")
    ] = None
    text: Annotated[str, doc("The passage that holds the words.")]


class Recalled(Result, frozen=True, kw_only=True):
    """What a search found."""

    text: Annotated[str, doc("The excerpts, laid out for a reader.")]
    excerpts: Annotated[list[Excerpt], doc("The same as data, the best matches first.")]
    has_every_word: Annotated[bool, doc("False if nothing holds all of the words.")]
    truncated: Annotated[bool, doc("True if more was found.")]
    warnings: Annotated[list[Diagnostic], doc("What could not be read, and so was not searched.")]


LIST = Method("journal.list", ListJournal, JournalEntries, "read", (NotFound,), "--kind prompt")
FORGET = Method(
    "journal.forget", ForgetJournal, ErasedEntries, "destroy", (NotFound,), "--whole-project"
)
RECALL = Method(
    "recall", Recall, Recalled, "read", (InvalidIdentifier, NotFound, OutsideFence), "billing tests"
)
