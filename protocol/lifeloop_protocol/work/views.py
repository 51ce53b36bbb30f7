"""Projections, which summarize a goal and can never change it; and LoopX's Markdown."""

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
    Revision,
    TodoId,
)
from lifeloop_protocol.work.goals import Authority
from lifeloop_protocol.work.journal import Event, Run
from lifeloop_protocol.work.todos import Answer, Holder, Priority, Role, State, Todo

SCHEMA_VERSION = "lifeloop.projection.v1"


class GetStatus(InGoal, frozen=True, kw_only=True):
    """Summarize a goal in under 16 KB: counts, and the first few ready, leased and gated."""


class GetAgentView(InGoal, frozen=True, kw_only=True):
    """Show one agent its turn, its leases and what it could claim."""

    agent_id: AgentId


class GetReview(InGoal, frozen=True, kw_only=True):
    """Gather what a reviewer needs for one todo: criteria, checked evidence and recent runs."""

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

    path: Annotated[Path, doc("The file.")]


class Projection(Result, frozen=True, kw_only=True):
    goal_id: str
    revision: Annotated[int, doc("The revision of the source that was read.")]
    source_of_truth: Authority
    projection_is_writable: bool = False
    write_apis: tuple[str, ...] = ("work.goal", "work.todo", "work.gate", "work.turn", "work.run")
    warnings: Annotated[list[Diagnostic], doc("The first few, for a Markdown source.")] = []
    schema_version: Annotated[str, doc("Its format. Fields are added under one version.")] = (
        SCHEMA_VERSION
    )
    generated_at: Annotated[
        str | None, doc("When it was made, in ISO 8601. What it shows may be older.")
    ] = None


class Card(Result, frozen=True, kw_only=True):
    todo_id: str
    text: Annotated[str, doc("Shortened; work.todo.get has all of it.")]
    priority: Priority
    state: State
    holder: Holder | None


class GoalStatus(Projection, frozen=True, kw_only=True):
    objective: str
    status: Literal["open", "closed"]
    counts: Annotated[dict[str, int], doc("Todos and gates in each state. The lists are cut.")]
    ready: list[Card]
    leased: list[Card]
    gates: list[Card]


class AgentView(Projection, frozen=True, kw_only=True):
    agent_id: str
    turn_id: str | None
    leased: list[Card]
    ready: list[Card]
    truncated: bool
    write_api: bool = False


class Review(Projection, frozen=True, kw_only=True):
    todo: Todo
    unmet_commands: list[str]
    unmet_sign_offs: Annotated[list[str], doc("Not given, or given for other files.")] = []
    evidence: list[EvidenceCheck]
    runs: Annotated[list[Run], doc("Newest first.")]
    truncated: Annotated[bool, doc("True if there are older runs.")]
    answers: Annotated[list[Answer], doc("The decided gates that held it.")] = []


class Edge(Result, frozen=True, kw_only=True):
    todo_id: str
    kind: Literal["depends_on", "superseded_by"]
    other_todo_id: str


class Graph(Projection, frozen=True, kw_only=True):
    nodes: list[Card]
    edges: list[Edge]
    mermaid: str
    truncated: bool
    write_api: bool = False


class Workbench(Projection, frozen=True, kw_only=True):
    path: str


class Freshness(Result, frozen=True, kw_only=True):
    behind: bool
    revision: Annotated[int, doc("The goal's revision now.")]
    events: Annotated[list[Event], doc("What was committed since, oldest first.")]
    truncated: Annotated[bool, doc("True if the events do not tell all that changed.")]
    expired_leases: Annotated[int, doc("A lease runs out without a new revision.")]


class MarkdownTodo(Result, frozen=True, kw_only=True):
    todo_id: str
    role: Role
    text: str
    status: Literal["open", "blocked", "deferred", "done"]
    priority: Priority
    line: int
    id_is_generated: bool
    task_class: str
    claimed_by: str | None
    superseded_by: str | None
    unblocks_todo_id: str | None
    resume_when: str | None
    excluded_agents: list[str]
    required_write_scopes: list[str]
    metadata: Annotated[dict[str, str], doc("Every key in its comments, decoded.")]


class MarkdownTodos(Result, frozen=True, kw_only=True):
    objective: str | None
    todos: list[MarkdownTodo]
    archived_todos: list[MarkdownTodo]
    diagnostics: list[Diagnostic]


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
