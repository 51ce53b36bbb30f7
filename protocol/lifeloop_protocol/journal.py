"""The journal of what was said and run in a project, and searching it."""

from typing import Annotated, Literal

from msgspec import Meta

from lifeloop_protocol.errors import (
    InvalidIdentifier,
    InvalidParams,
    LimitExceeded,
    NotFound,
    NotPermitted,
    OutsideFence,
    UnusableFile,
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
    "IMPORT",
    "LIST",
    "PIN",
    "RECALL",
    "RECORD",
    "SESSIONS",
    "UNPIN",
    "EntryKind",
    "ErasedEntries",
    "Excerpt",
    "ExcerptKind",
    "ForgetJournal",
    "ImportJournal",
    "ImportedSessions",
    "JournalEntries",
    "JournalEntry",
    "JournalSession",
    "JournalSessions",
    "ListJournal",
    "ListSessions",
    "NewEntry",
    "NewKind",
    "Pin",
    "PinScope",
    "Recall",
    "Recalled",
    "Record",
    "Recorded",
    "Unpin",
    "Unpinned",
]

NewKind = Literal[
    "prompt", "answer", "refusal", "reply", "plan", "approved_plan", "summary", "edit", "command"
]
EntryKind = Literal[NewKind, "run", "fork", "pin"]
PinScope = Literal["project", "all_projects"]
ExcerptKind = Literal[EntryKind, "requirement", "focus", "notebook_plan", "step", "goal"]

_KINDS = (
    "The user's prompt, answer to a question, or reason for a refusal; the agent's reply, todo list"
    " (plan) or approved plan; the host's summary; an edited path; or a shell command."
)
MAX_NEW_ENTRIES = 1000


class NewEntry(Params, frozen=True, kw_only=True):
    """One thing that was said, planned or run."""

    kind: Annotated[NewKind, doc(_KINDS)]
    text: Annotated[
        str,
        doc("The words, path or command. For a plan, one item a line, as in `[completed] Parse`."),
    ]
    at_epoch_s: Annotated[
        Annotated[float, Meta(ge=0)] | None,
        doc("When it happened, in Unix seconds; now if left out."),
    ] = None
    key: Annotated[
        ForeignId | None,
        doc("Your own id for it. If the session has this kind and key already, nothing changes."),
    ] = None
    question: Annotated[str | None, doc("What an answer answers, or what a refusal refuses.")] = (
        None
    )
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
    scripted: Annotated[bool, doc("Whether a program runs the session, and not a person.")] = False


class ImportJournal(Params, frozen=True, kw_only=True):
    """Read the project's past sessions from the coding agents' own logs.

    What the journal has already, or has erased, is passed over, so it is safe to repeat.
    """

    project: Project = None
    all_projects: Annotated[bool, doc("Read the sessions of every project.")] = False
    dry_run: Annotated[bool, doc("Count what would be added, and add nothing.")] = False


class ListJournal(Params, frozen=True, kw_only=True):
    """List what the journal keeps of a project, in all of its checkouts, newest first."""

    project: Project = None
    session_id: Annotated[ForeignId | None, doc("Only this session's entries.")] = None
    kind: Annotated[EntryKind | None, doc("Only entries of this kind.")] = None
    pinned: Annotated[bool, doc("Only pins: this project's, and those for all projects.")] = False
    limit: Limit = 50
    cursor: Cursor = None


class ListSessions(Params, frozen=True, kw_only=True):
    """List a project's sessions, in all of its checkouts, the last active first."""

    project: Project = None
    limit: Limit = 50
    cursor: Cursor = None


class Pin(Params, frozen=True, kw_only=True):
    """Put an entry, or some new words, into every brief until it is unpinned."""

    project: Project = None
    entry_id: Annotated[ForeignId | None, doc("The entry.")] = None
    text: Annotated[str | None, doc("The words, or an entry's id.")] = None
    all_projects: Annotated[bool, doc("Whether the pin is for every project.")] = False

    def __post_init__(self) -> None:
        if bool(self.entry_id) == bool(self.text and self.text.strip()):
            raise InvalidParams("Give one of entry_id and text", field="text")


class Unpin(Pin, frozen=True, kw_only=True):
    """Take a pin out of the briefs, by its id or its words. What a session said stays stored.

    Some of its words will do, if no other pin holds them all.
    """


class ForgetJournal(Params, frozen=True, kw_only=True):
    """Erase one entry, one session or a whole project, from the journal for good."""

    project: Project = None
    entry_id: Annotated[ForeignId | None, doc("The entry to erase.")] = None
    session_id: Annotated[ForeignId | None, doc("The session to erase.")] = None
    whole_project: Annotated[bool, doc("Erase every session and run of the project.")] = False

    def __post_init__(self) -> None:
        if bool(self.entry_id) + bool(self.session_id) + self.whole_project != 1:
            reason = "Give one of entry_id, session_id and whole_project"
            raise InvalidParams(reason, field="session_id")


class Recall(Params, frozen=True, kw_only=True):
    """Search what was said, planned and run in the project, and its notebook."""

    words: Annotated[
        str | None, doc("A question or some words, in any script. No character is an operator.")
    ] = None
    around: Annotated[
        ForeignId | None, doc("An entry's id: give it and its neighbours, in place of a search.")
    ] = None
    since: Annotated[
        str | None, doc("Only from this time on, such as 2026-01-14, yesterday or 7d.")
    ] = None
    file: Annotated[Path | None, doc("Only turns that edited this file, or in this folder.")] = None
    all_projects: Annotated[bool, doc("Search every project's journal.")] = False
    project: Project = None
    spec: Annotated[str, doc("Which of the project's notebooks.")] = "default"
    limit: Annotated[int, Meta(ge=1, le=100), doc("The most excerpts to return, 1 to 100.")] = 10

    def __post_init__(self) -> None:
        is_search = (self.words, self.since, self.file) != (None, None, None)
        if is_search == bool(self.around):
            raise InvalidParams("Give words, since or file; or else around", field="words")


class Recorded(Result, frozen=True, kw_only=True):
    """What the journal now holds."""

    entry_ids: Annotated[list[str], doc("Each entry's id, in the order given.")]


class JournalEntry(Result, frozen=True, kw_only=True, omit_defaults=True):
    """One thing that was said or run."""

    entry_id: Annotated[str, doc("Its id, which lasts through an export or a repair.")]
    kind: Annotated[
        EntryKind,
        doc(f"{_KINDS} Or a `lifeloop run`, the start of a fork, or words given to `pin`."),
    ]
    at_epoch_s: Annotated[float, doc("When it happened, in Unix seconds.")]
    session_id: Annotated[
        str, doc("The session that it belongs to; lifeloop-run for a `lifeloop run`.")
    ]
    checkout: Annotated[str, doc("The folder of the checkout in which it happened.")]
    text: Annotated[str, doc("The words, the path or the command; for a fork, its parent's id.")]
    outcome: Annotated[Outcome | None, doc("How it ended; null unless it is a command or a run.")]
    output: Annotated[str, doc("What was kept of a command's or a run's output; otherwise empty.")]
    question: Annotated[str | None, doc("What an answer answers, or what a refusal refuses.")] = (
        None
    )
    branch: Annotated[str | None, doc("The git branch at the time, if that is known.")] = None
    commit: Annotated[str | None, doc("The commit that was checked out, if that is known.")] = None
    scripted: Annotated[bool, doc("True if a program ran the session, and not a person.")] = False
    withdrawn: Annotated[
        bool, doc("True if the user rewound it. No brief or search then shows it.")
    ] = False
    pinned: Annotated[PinScope | None, doc("Whose briefs it is pinned in, if any.")] = None


class JournalSession(Result, frozen=True, kw_only=True):
    """One session, in short."""

    session_id: Annotated[str, doc("Its id.")]
    started_at_epoch_s: Annotated[float, doc("When its first entry happened, in Unix seconds.")]
    last_at_epoch_s: Annotated[float, doc("When its last entry happened, in Unix seconds.")]
    checkout: Annotated[str, doc("The folder of the checkout that it was last in.")]
    branch: Annotated[str | None, doc("The git branch that it was last on, if that is known.")]
    asked: Annotated[
        str, doc("The start of its first task, or its approved plan's title; empty if none.")
    ]
    ended: Annotated[str, doc("The start of the agent's last reply; empty if none was heard.")]
    scripted: Annotated[bool, doc("True if a program ran it, and not a person.")]


class JournalSessions(Result, frozen=True, kw_only=True):
    """One page of a project's sessions."""

    sessions: Annotated[list[JournalSession], doc("Those on this page, the last active first.")]
    next_cursor: NextCursor


class Unpinned(Result, frozen=True, kw_only=True):
    """What was taken out of the briefs."""

    unpinned: Annotated[int, doc("How many entries with those words were pinned.")]


class ImportedSessions(Result, frozen=True, kw_only=True):
    """What the hosts' logs added to the journal, or in a dry run would add."""

    sessions: Annotated[int, doc("How many sessions were found.")]
    imported: Annotated[int, doc("How many entries were new, and are kept.")]
    kinds: Annotated[dict[str, int], doc("The same, by kind.")]
    past_limits: Annotated[int, doc("How many were left out, as too old or for lack of room.")]
    text: Annotated[str, doc("All this, laid out for a reader.")]
    warnings: Annotated[list[Diagnostic], doc("The logs that could not be read whole.")]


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
    question: Annotated[
        str | None, doc("What this answers: the agent's question, or the user's request.")
    ] = None
    reply: Annotated[str | None, doc("For the user's words, a passage of the agent's answer.")] = (
        None
    )
    changed_files: Annotated[
        tuple[str, ...], doc("Files that its turn edited, and that have changed or gone since.")
    ] = ()
    project: Annotated[str | None, doc("Its project's folder, if that is another project.")] = None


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
SESSIONS = Method("journal.sessions", ListSessions, JournalSessions, "read", (NotFound,), "")
PIN = Method(
    "journal.pin",
    Pin,
    JournalEntry,
    "write",
    (LimitExceeded, NotFound, NotPermitted),
    "'Never touch billing'",
)
UNPIN = Method("journal.unpin", Unpin, Unpinned, "write", (NotFound,), "'Never touch billing'")
IMPORT = Method(
    "journal.import",
    ImportJournal,
    ImportedSessions,
    "write",
    (NotFound, NotPermitted, UnusableFile),
    "--dry-run",
)
FORGET = Method(
    "journal.forget",
    ForgetJournal,
    ErasedEntries,
    "destroy",
    (NotFound, UnusableFile),
    "--session-id s1",
)
RECALL = Method(
    "recall", Recall, Recalled, "read", (InvalidIdentifier, NotFound, OutsideFence), "billing tests"
)
