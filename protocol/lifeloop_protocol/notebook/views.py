"""The whole notebook, its handoff, and a session's calls."""

from typing import Annotated

from lifeloop_protocol import errors
from lifeloop_protocol.evidence import (
    ForeignId,
    Outcome,
    SessionId,
    Transcript,
)
from lifeloop_protocol.method import (
    Cursor,
    Limit,
    Method,
    NextCursor,
    Result,
    doc,
)
from lifeloop_protocol.notebook.common import READ, WRITE, InNotebook, Warned
from lifeloop_protocol.notebook.focus import Focus, Requirement
from lifeloop_protocol.notebook.goals import NotebookGoal
from lifeloop_protocol.notebook.plans import Plan

__all__ = [
    "EVIDENCE",
    "HANDOFF",
    "SHOW",
    "Contents",
    "Handoff",
    "ListCalls",
    "ListedCall",
    "RecentCalls",
    "Show",
    "WriteHandoff",
]


class Show(InNotebook, frozen=True, kw_only=True):
    """Read the focus, requirements, plans and goals. Paging applies to the plans."""

    limit: Limit = 1000
    cursor: Cursor = None


class ListCalls(InNotebook, frozen=True, kw_only=True):
    """List a session's recent tool calls, or with no session the project's runs, newest first."""

    session_id: SessionId = None
    transcript: Transcript = None
    limit: Limit = 20


class WriteHandoff(InNotebook, frozen=True, kw_only=True):
    """Write handoff.md for whoever comes next. The same state gives the same bytes."""

    last_session_id: Annotated[ForeignId | None, doc("The session that is ending.")] = None
    dry_run: Annotated[bool, doc("Return the text, and write nothing.")] = False


class Contents(Warned, frozen=True, kw_only=True):
    """Everything in a notebook, with one page of its plans."""

    focus: Annotated[Focus, doc("What is being worked on now.")]
    requirements: Annotated[
        list[Requirement], doc("What the user asked for, without those evicted from the ledger.")
    ]
    ledger_truncated: Annotated[
        bool, doc("True if some were evicted; notebook.requirement.list has them all.")
    ]
    plans: Annotated[list[Plan], doc("Those on this page, with their steps.")]
    goals: Annotated[list[NotebookGoal], doc("All of the notebook's measurable goals.")]
    path: Annotated[str, doc("The notebook's folder.")]
    next_cursor: NextCursor


class ListedCall(Result, frozen=True, kw_only=True):
    """A tool call that could be cited as evidence."""

    tool_use_id: Annotated[str, doc("The id by which to cite it.")]
    session_id: Annotated[str, doc("The session that made it; lifeloop-run for a `lifeloop run`.")]
    tool_name: Annotated[str, doc("The tool that was called, as its host names it, such as Bash.")]
    command: Annotated[
        str | None, doc("Its shell command, cut after 500 characters; null if it ran none.")
    ]
    outcome: Annotated[Outcome, doc("How it ended. Only one that succeeded can prove anything.")]


class RecentCalls(Result, frozen=True, kw_only=True):
    """The latest tool calls of a session, or runs of a project."""

    calls: Annotated[list[ListedCall], doc("As many as limit allows, newest first.")]
    truncated: Annotated[bool, doc("True if there are older calls.")]


class Handoff(Warned, frozen=True, kw_only=True):
    """A summary of the notebook for whoever comes next."""

    text: Annotated[str, doc("The Markdown of handoff.md.")]
    path: Annotated[str, doc("Where that file is, or on a dry run would be.")]


SHOW = Method("notebook.show", Show, Contents, "read", READ)
EVIDENCE = Method(
    "notebook.evidence",
    ListCalls,
    RecentCalls,
    "read",
    (*READ, errors.UnusableFile),
    "--transcript session.jsonl",
)
HANDOFF = Method("notebook.handoff", WriteHandoff, Handoff, "write", WRITE)
