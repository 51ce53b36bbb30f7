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
    focus: Focus
    requirements: list[Requirement]
    ledger_truncated: Annotated[bool, doc("See notebook.requirement.list for the evicted ones.")]
    plans: list[Plan]
    goals: list[NotebookGoal]
    path: Annotated[str, doc("The notebook's folder.")]
    next_cursor: NextCursor


class ListedCall(Result, frozen=True, kw_only=True):
    tool_use_id: str
    session_id: str
    tool_name: str
    command: Annotated[str | None, doc("Cut after 500 characters.")]
    outcome: Outcome


class RecentCalls(Result, frozen=True, kw_only=True):
    calls: list[ListedCall]
    truncated: Annotated[bool, doc("True if there are older calls.")]


class Handoff(Warned, frozen=True, kw_only=True):
    text: str
    path: str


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
