"""The journal of what was said and run in a project, and searching it."""

from typing import Annotated, Literal

from msgspec import Meta

from lifeloop_protocol.errors import (
    InvalidIdentifier,
    InvalidParams,
    NotFound,
    NotPermitted,
    OutsideFence,
)
from lifeloop_protocol.evidence import ForeignId, Outcome
from lifeloop_protocol.method import (
    Cursor,
    Diagnostic,
    Limit,
    Method,
    NextCursor,
    Params,
    Path,
    Project,
    Result,
    doc,
)

__all__ = [
    "FORGET",
    "LIST",
    "RECALL",
    "RECORD",
    "EntryKind",
    "ErasedEntries",
    "Excerpt",
    "ExcerptKind",
    "ForgetJournal",
    "JournalEntries",
    "JournalEntry",
    "ListJournal",
    "NewEntry",
    "Recall",
    "Recalled",
    "Record",
    "Recorded",
]

EntryKind = Literal["prompt", "plan", "command", "run"]
ExcerptKind = Literal[EntryKind, "requirement", "focus", "notebook_plan", "step", "goal"]


MAX_NEW_ENTRIES = 1000


class NewEntry(Params, frozen=True, kw_only=True):
    """One thing that was said, planned or run."""

    kind: Annotated[
        Literal["prompt", "plan", "command"],
        doc("What the user typed, the agent's whole todo list, or a shell call that has ended."),
    ]
    text: Annotated[
        str,
        doc("The prompt or the command. For a plan, one item a line, such as `[completed] Parse`."),
    ]
    at_epoch_s: Annotated[
        Annotated[float, Meta(ge=0)] | None,
        doc("When it happened, in Unix seconds; now if left out."),
    ] = None
    key: Annotated[
        ForeignId | None,
        doc("Your own id for it. If the session has this kind and key already, nothing changes."),
    ] = None
    outcome: Annotated[Outcome | None, doc("How a command ended; unknown if left out.")] = None
    output: Annotated[str | None, doc("What a command printed.")] = None
    cwd: Annotated[Path | None, doc("The folder that a command began in; else the top.")] = None


class Record(Params, frozen=True, kw_only=True):
    """Add to the journal what a session said, planned or ran: all of the entries, or none.

    Secrets are blanked, and a long text is cut, as when a hook records.
    """

    project: Project = None
    session_id: Annotated[ForeignId, doc("The session that they belong to.")]
    entries: Annotated[
        tuple[NewEntry, ...],
        Meta(max_length=MAX_NEW_ENTRIES),
        doc(f"Up to {MAX_NEW_ENTRIES} entries, oldest first."),
    ]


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


class Recorded(Result, frozen=True, kw_only=True):
    """What the journal now holds."""

    entry_ids: Annotated[list[str], doc("Each entry's id, in the order given.")]


class JournalEntry(Result, frozen=True, kw_only=True):
    """One thing that was said or run."""

    entry_id: Annotated[str, doc("Its id, which lasts through an export or a repair.")]
    kind: Annotated[
        EntryKind,
        doc("A user's prompt, a host's plan, an agent's shell command, or a `lifeloop run`."),
    ]
    at_epoch_s: Annotated[float, doc("When it happened, in Unix seconds.")]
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
    entry_id: Annotated[
        str | None, doc("The id of a journal entry; null for what comes from the notebook.")
    ] = None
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


RECORD = Method(
    "journal.record",
    Record,
    Recorded,
    "write",
    (NotFound, NotPermitted),
    """--session-id s1 --entries '{"kind": "prompt", "text": "Never touch billing"}'""",
)
LIST = Method("journal.list", ListJournal, JournalEntries, "read", (NotFound,), "--kind prompt")
FORGET = Method(
    "journal.forget", ForgetJournal, ErasedEntries, "destroy", (NotFound,), "--whole-project"
)
RECALL = Method(
    "recall", Recall, Recalled, "read", (InvalidIdentifier, NotFound, OutsideFence), "billing tests"
)
