"""The board: a project's work, grouped by what a person should do about it."""

from typing import Annotated, Literal

from msgspec import Meta

from lifeloop_protocol.method import Diagnostic, Limit, Method, Project, Result, doc
from lifeloop_protocol.work.common import READ_TODOS, InGoal, TodoId
from lifeloop_protocol.work.journal import Event
from lifeloop_protocol.work.todos import Holder, Priority, State

MAX_MATCHING_CHARS = 200

Group = Literal["needs_you", "suspect", "working", "ready", "waiting", "finished"]
Why = Literal[
    "question",
    "gate",
    "sign_off",
    "user_todo",
    "effect_in_doubt",
    "holder_quiet",
    "lease_lapsed",
    "gate_rejected",
    "check_failed",
    "leased",
    "ready",
    "dependency",
    "write_scope",
    "blocked",
    "deferred",
    "done",
    "retired",
]


class GetBoard(InGoal, frozen=True, kw_only=True):
    """Group a project's work as needs_you, suspect, working, ready and waiting."""

    goal_id: Annotated[str | None, doc("By default, all of the project's open goals.")] = None
    project: Project = None
    limit: Limit = 50
    matching: Annotated[
        Annotated[str, Meta(max_length=MAX_MATCHING_CHARS)] | None,
        doc("Only items whose text, id or holder has each of these words, in any letter case."),
    ] = None
    include_finished: Annotated[bool, doc("Also list what is finished, the latest first.")] = False
    quiet_s: Annotated[
        int, Meta(ge=1, le=86_400), doc("A holder that is unseen for this long has gone quiet.")
    ] = 600
    unless_stamp: Annotated[
        Annotated[str, Meta(max_length=64)] | None,
        doc("The stamp of the board that you have. If it still holds, the reply is `unchanged`."),
    ] = None


class GetHistory(InGoal, frozen=True, kw_only=True):
    """List the events that name a todo or a gate, the latest first."""

    todo_id: TodoId
    limit: Limit = 50


class BoardItem(Result, frozen=True, kw_only=True):
    goal_id: str
    goal_revision: Annotated[int, doc("For expected_revision, in a write about this item.")]
    todo_id: Annotated[str, doc("A todo's id, or a gate's.")]
    text: Annotated[str, doc("Shortened; work.todo.get has all of it.")]
    priority: Priority
    state: State
    why: Annotated[Why, doc("Why it is in its group.")]
    reason: Annotated[str, doc("The same, in words for a person.")]
    holder: Holder | None
    assigned_to: str | None
    checkout: Annotated[str | None, doc("Where it is, or was, worked on.")]
    seen_at_epoch_s: Annotated[float | None, doc("When its holder was last seen at work.")]
    waits_on: Annotated[list[str], doc("The first few todos and gates that keep it waiting.")]
    sign_offs: Annotated[list[str], doc("The statements that are still to be signed off.")]


class GoalProgress(Result, frozen=True, kw_only=True):
    goal_id: str
    objective: Annotated[str, doc("Shortened.")]
    revision: int
    done: int
    total: Annotated[int, doc("Its todos, without gates and those superseded or cancelled.")]
    quota_slots: int
    slots_left: int
    agent_ids: list[str]


class Board(Result, frozen=True, kw_only=True):
    needs_you: Annotated[list[BoardItem], doc("Questions, gates, sign-offs and users' todos.")] = []
    suspect: Annotated[list[BoardItem], doc("What may have gone wrong.")] = []
    working: list[BoardItem] = []
    ready: list[BoardItem] = []
    waiting: list[BoardItem] = []
    finished: Annotated[list[BoardItem], doc("Empty without include_finished.")] = []
    counts: Annotated[dict[str, int], doc("How many each group has. Its list may be cut.")] = {}
    goals: Annotated[list[GoalProgress], doc("The first 100, by id.")] = []
    goal_count: int = 0
    schema_version: Annotated[str, doc("As in every projection.")]
    generated_at: Annotated[str, doc("In ISO 8601.")]
    generated_at_epoch_s: Annotated[float, doc("The same, to compare with the items' times.")]
    stamp: Annotated[str, doc("For unless_stamp. It changes at least once a minute.")]
    unchanged: Annotated[bool, doc("True if unless_stamp holds. The rest is then empty.")] = False
    warnings: Annotated[list[Diagnostic], doc("What could not be read, and is left out.")] = []


class History(Result, frozen=True, kw_only=True):
    events: list[Event]
    truncated: Annotated[bool, doc("True if there are older ones.")]


BOARD = Method(
    "work.board",
    GetBoard,
    Board,
    "read",
    READ_TODOS,
    "--limit 10",
)
HISTORY = Method("work.history", GetHistory, History, "read", READ_TODOS, "--todo-id todo_1")
