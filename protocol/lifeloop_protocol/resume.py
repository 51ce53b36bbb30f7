"""The brief that tells an agent where it was."""

from typing import Annotated, Literal

from msgspec import Meta

from lifeloop_protocol.errors import InvalidIdentifier, NotFound
from lifeloop_protocol.evidence import ForeignId
from lifeloop_protocol.identifiers import check_identifiers
from lifeloop_protocol.method import Method, Params, Project, Result, doc

__all__ = ["RESUME", "Brief", "BriefItem", "Kind", "Omitted", "Resume"]

# In the order in which a brief gives them.
Kind = Literal[
    "damage",
    "pin",
    "requirement",
    "quotation",
    "session",
    "prompt",
    "standing",
    "focus",
    "host_plan",
    "failure",
    "turn",
    "lease",
    "failing_step",
    "claimed_step",
    "next_action",
    "proven_step",
    "ready_todo",
    "gate",
    "key",
    "goal",
]


class Resume(Params, frozen=True, kw_only=True):
    """Say what the user asked for, what was being done, what is proven and what comes next.

    It calls no model and writes nothing. The same state gives the same bytes.
    """

    project: Project = None
    spec: Annotated[str, doc("Which of the project's notebooks.")] = "default"
    goal_id: Annotated[str | None, doc("Only this goal; else the project's open ones.")] = None
    agent_id: Annotated[str | None, doc("Only this agent's turns, leases and ready todos.")] = None
    thread: Annotated[str | None, doc("The thread whose keys to list; else the project's own.")] = (
        None
    )
    session_id: Annotated[
        ForeignId | None, doc("The reader's session, whose own words and focus it gets.")
    ] = None
    max_chars: Annotated[
        int, Meta(ge=200, le=10**7), doc("The text's budget, in UTF-16 units.")
    ] = 9000
    max_bytes: Annotated[
        Annotated[int, Meta(ge=200, le=10**8)] | None, doc("A second budget, in UTF-8 bytes.")
    ] = None
    kinds: Annotated[tuple[Kind, ...] | None, doc("Only items of these kinds.")] = None

    def __post_init__(self) -> None:
        check_identifiers(goal_id=self.goal_id, agent_id=self.agent_id, thread=self.thread)


class BriefItem(Result, frozen=True, kw_only=True):
    """One thing that a returning agent should know."""

    kind: Annotated[Kind, doc("What sort of thing it is, which decides its place in the brief.")]
    label: Annotated[str, doc("Its ids and its status.")]
    text: Annotated[str, doc("Its own words, such as a requirement's or a todo's.")]


class Omitted(Result, frozen=True, kw_only=True):
    """The items of one kind that did not fit the budget."""

    kind: Annotated[Kind, doc("What sort of items they are.")]
    count: Annotated[int, doc("How many were left out.")]
    command: Annotated[str, doc("A command line that shows them.")]


class Brief(Result, frozen=True, kw_only=True):
    """Where an agent was, within a budget."""

    text: Annotated[str, doc("The whole brief, laid out to put in a model's context.")]
    items: Annotated[list[BriefItem], doc("The items that are in the text, as data.")]
    omitted: Annotated[list[Omitted], doc("What was left out to keep within the budget.")]
    notebook_revision: Annotated[str | None, doc("A digest of what was read; null if nothing was.")]
    goal_revisions: Annotated[
        dict[str, int], doc("The revision at which each work goal was read, by goal_id.")
    ]
    thread: Annotated[str, doc("The continuation thread whose keys it lists.")]


RESUME = Method("resume", Resume, Brief, "read", (InvalidIdentifier, NotFound), "--agent-id ada")
