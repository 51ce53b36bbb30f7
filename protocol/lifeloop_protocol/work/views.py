"""Projections, which summarize a goal and can never change it; and LoopX's Markdown."""

from __future__ import annotations

from typing import Annotated, Literal

from lifeloop_protocol import errors
from lifeloop_protocol.method import Diagnostic, Limit, Method, Params, Path, Result, doc
from lifeloop_protocol.work.acceptance import EvidenceCheck
from lifeloop_protocol.work.common import (
    READ,
    READ_TODOS,
    AgentId,
    Checkout,
    InGoal,
    OpenOrClosed,
    ReturnedGoalId,
    ReturnedTodoId,
    Revision,
    ShortObjective,
    TodoId,
)
from lifeloop_protocol.work.goals import Authority
from lifeloop_protocol.work.journal import Event, Run
from lifeloop_protocol.work.todos import (
    Answer,
    DoneBy,
    FullText,
    HeldBy,
    KnownChanges,
    KnownLanding,
    ShortText,
    StateNow,
    Todo,
    Urgency,
)

__all__ = [
    "AGENT_VIEW",
    "DIFF",
    "FRESHNESS",
    "GRAPH",
    "READ_MARKDOWN",
    "REVIEW",
    "STATUS",
    "WORKBENCH",
    "AgentView",
    "Card",
    "Diff",
    "Edge",
    "Freshness",
    "GetAgentView",
    "GetDiff",
    "GetFreshness",
    "GetGraph",
    "GetReview",
    "GetStatus",
    "GoalStatus",
    "Graph",
    "MarkdownTodo",
    "MarkdownTodos",
    "ReadMarkdown",
    "RenderWorkbench",
    "Review",
    "Workbench",
]

SCHEMA_VERSION = "lifeloop.projection.v1"
NoWriteApi = Annotated[bool, doc("Always false: having read this gives no right to write.")]


class GetStatus(InGoal, frozen=True, kw_only=True):
    """Summarize a goal in under 16 KB: counts, and the first few ready, leased and gated."""


class GetAgentView(InGoal, frozen=True, kw_only=True):
    """Show one agent its turn, its leases and what it could claim."""

    agent_id: AgentId


class GetReview(InGoal, frozen=True, kw_only=True):
    """Gather what a reviewer needs for one todo: criteria, checked evidence and recent runs."""

    todo_id: TodoId
    project: Checkout = None


class GetDiff(InGoal, frozen=True, kw_only=True):
    """Show what a todo changed from its first claim to its completion, or until now."""

    todo_id: TodoId
    project: Checkout = None


class GetGraph(InGoal, frozen=True, kw_only=True):
    """Give the task graph, as data and as Mermaid. Unfinished todos come first."""

    limit: Limit = 200


class RenderWorkbench(InGoal, frozen=True, kw_only=True):
    """Write the generated region of the goal's workbench file again. This repairs a failed one."""


class GetFreshness(InGoal, frozen=True, kw_only=True):
    """Say whether a projection is behind the goal, and what has changed since."""

    revision: Annotated[Revision | None, doc("The projection's; else the workbench's.")] = None
    limit: Limit = 100


class ReadMarkdown(Params, frozen=True, kw_only=True):
    """Read the todos in a LoopX ACTIVE_GOAL_STATE.md."""

    path: Annotated[Path, doc("The Markdown file to read, which need not belong to a goal.")]


class Projection(Result, frozen=True, kw_only=True):
    """The base of every summary of a goal, which says what it was made from."""

    goal_id: ReturnedGoalId
    revision: Annotated[int, doc("The revision of the source that was read.")]
    source_of_truth: Annotated[
        Authority, doc("The kind of store that the goal's todos were read from.")
    ]
    projection_is_writable: Annotated[
        bool, doc("Always false: editing a summary never changes the goal.")
    ] = False
    write_apis: Annotated[
        tuple[str, ...], doc("The groups of methods that do change the goal.")
    ] = ("work.goal", "work.todo", "work.gate", "work.turn", "work.run")
    warnings: Annotated[list[Diagnostic], doc("The first few, for a Markdown source.")] = []
    schema_version: Annotated[str, doc("Its format. Fields are added under one version.")] = (
        SCHEMA_VERSION
    )
    generated_at: Annotated[
        str | None, doc("When it was made, in ISO 8601. What it shows may be older.")
    ] = None


class Card(Result, frozen=True, kw_only=True):
    """A todo or a gate in short."""

    todo_id: ReturnedTodoId
    text: ShortText
    priority: Urgency
    state: StateNow
    holder: HeldBy


class GoalStatus(Projection, frozen=True, kw_only=True):
    """A goal at a glance, in under 16 KB."""

    objective: ShortObjective
    status: OpenOrClosed
    counts: Annotated[dict[str, int], doc("Todos and gates in each state. The lists are cut.")]
    ready: Annotated[list[Card], doc("The first few todos that could be claimed now, best first.")]
    leased: Annotated[list[Card], doc("The first few todos that agents hold.")]
    gates: Annotated[list[Card], doc("The first few gates that wait for a decision.")]


class AgentView(Projection, frozen=True, kw_only=True):
    """A goal as one agent needs to see it."""

    agent_id: Annotated[str, doc("The agent that it was made for.")]
    turn_id: Annotated[str | None, doc("The turn that the agent is running; null if none.")]
    leased: Annotated[list[Card], doc("The first 20 todos that the agent holds.")]
    ready: Annotated[list[Card], doc("The first 20 todos that it could claim, best first.")]
    truncated: Annotated[bool, doc("True if leased or ready was cut.")]
    write_api: NoWriteApi = False


class Review(Projection, frozen=True, kw_only=True):
    """What a reviewer needs in order to judge one todo."""

    todo: Annotated[Todo, doc("The todo under review, with its criteria.")]
    unmet_commands: Annotated[
        list[str], doc("Its required commands that have no proof which still applies.")
    ]
    unmet_sign_offs: Annotated[
        list[str], doc("Its statements that are not signed off, or were for other files.")
    ] = []
    evidence: Annotated[
        list[EvidenceCheck],
        doc("Each piece of its evidence with whether it still applies, oldest first."),
    ]
    runs: Annotated[list[Run], doc("The latest 20 runs that concern it, newest first.")]
    truncated: Annotated[bool, doc("True if there are older runs.")]
    answers: Annotated[list[Answer], doc("The decided gates that held it.")] = []
    changes: KnownChanges = None
    landing: KnownLanding = None


class Diff(Result, frozen=True, kw_only=True):
    """A todo's changes, line by line."""

    text: Annotated[str, doc("A unified diff for reading, with control characters spelled out.")]
    truncated: Annotated[bool, doc("True if it was cut.")]


class Edge(Result, frozen=True, kw_only=True):
    """A link from one todo to another."""

    todo_id: Annotated[str, doc("The todo that waits, or that was replaced.")]
    kind: Annotated[
        Literal["depends_on", "superseded_by"],
        doc("Whether it waits for the other, or was replaced by it."),
    ]
    other_todo_id: Annotated[str, doc("The todo or gate that it waits for, or its replacement.")]


class Graph(Projection, frozen=True, kw_only=True):
    """A goal's todos and the links between them."""

    nodes: Annotated[list[Card], doc("The todos and gates that are drawn, oldest first.")]
    edges: Annotated[list[Edge], doc("The links that have both ends among the nodes.")]
    mermaid: Annotated[str, doc("The same graph as the source of a Mermaid flowchart.")]
    truncated: Annotated[bool, doc("True if some todos or links were left out.")]
    write_api: NoWriteApi = False


class Workbench(Projection, frozen=True, kw_only=True):
    """Says that the goal's Markdown summary was written again."""

    path: Annotated[str, doc("The file that holds the summary.")]


class Freshness(Result, frozen=True, kw_only=True):
    """Whether a summary of a goal is out of date."""

    behind: Annotated[bool, doc("True if the summary's revision is not the goal's present one.")]
    revision: Annotated[int, doc("The goal's revision now.")]
    events: Annotated[list[Event], doc("What was committed since, oldest first.")]
    truncated: Annotated[bool, doc("True if the events do not tell all that changed.")]
    expired_leases: Annotated[
        int, doc("How many leases have run out, which makes no new revision.")
    ]


class MarkdownTodo(Result, frozen=True, kw_only=True):
    """A todo as a LoopX Markdown file states it."""

    todo_id: Annotated[str, doc("The id in its comment, or else one that was generated.")]
    role: DoneBy
    text: FullText
    status: Annotated[
        Literal["open", "blocked", "deferred", "done"],
        doc("Where it stands, by its checkbox and its comment."),
    ]
    priority: Urgency
    line: Annotated[int, doc("Where it begins in the file, counting from 1.")]
    id_is_generated: Annotated[
        bool, doc("True if the file gives no usable id, so this one changes if the todo moves.")
    ]
    task_class: Annotated[str, doc("LoopX's name for its sort of work; user_gate makes it a gate.")]
    claimed_by: Annotated[
        str | None, doc("The agent that the file says has it, which is no lease.")
    ]
    superseded_by: Annotated[str | None, doc("The todo that replaced it, if one did.")]
    unblocks_todo_id: Annotated[str | None, doc("The todo that waits for this one, if any.")]
    resume_when: Annotated[
        str | None, doc("The condition for taking it up again, such as todo_done:ID, if any.")
    ]
    excluded_agents: Annotated[list[str], doc("The agents that may not take it.")]
    required_write_scopes: Annotated[list[str], doc("The paths or globs that it changes.")]
    metadata: Annotated[dict[str, str], doc("Every key in its comments, decoded.")]


class MarkdownTodos(Result, frozen=True, kw_only=True):
    """What a LoopX Markdown file holds."""

    objective: Annotated[
        str | None, doc("The text under its Objective heading; null if there is none.")
    ]
    todos: Annotated[
        list[MarkdownTodo], doc("The items of its user and agent sections, in the file's order.")
    ]
    archived_todos: Annotated[
        list[MarkdownTodo], doc("The items of its archive of completed work.")
    ]
    diagnostics: Annotated[list[Diagnostic], doc("What was amiss in the file, by line.")]


_FILE = (errors.UnusableFile, errors.RetiredEventSource)

STATUS = Method("work.status", GetStatus, GoalStatus, "read", READ_TODOS, "--goal-id tides")
AGENT_VIEW = Method(
    "work.agent.view", GetAgentView, AgentView, "read", READ_TODOS, "--agent-id ada"
)
REVIEW = Method("work.review", GetReview, Review, "read", READ_TODOS, "--todo-id todo_1")
GRAPH = Method("work.graph", GetGraph, Graph, "read", READ_TODOS)
WORKBENCH = Method(
    "work.workbench", RenderWorkbench, Workbench, "write", (*READ, errors.UnusableFile)
)
FRESHNESS = Method("work.freshness", GetFreshness, Freshness, "read", READ_TODOS, "--revision 12")
READ_MARKDOWN = Method(
    "work.markdown.read",
    ReadMarkdown,
    MarkdownTodos,
    "read",
    (errors.NotFound, *_FILE),
    "--path ACTIVE_GOAL_STATE.md",
)
DIFF = Method("work.todo.diff", GetDiff, Diff, "read", READ_TODOS, "todo_1")
