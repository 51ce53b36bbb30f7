"""The board: a project's work, grouped by what a person should do about it."""

from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta

from lifeloop_protocol.method import Cursor, Diagnostic, Limit, Method, Project, Result, doc
from lifeloop_protocol.work.common import (
    READ_TODOS,
    InGoal,
    QuotaSlots,
    ReturnedGoalId,
    RevisionRead,
    ShortObjective,
    SlotsLeft,
    TodoId,
)
from lifeloop_protocol.work.journal import EventPage
from lifeloop_protocol.work.todos import (
    HeldBy,
    KnownLanding,
    ShortText,
    StateNow,
    Urgency,
)

__all__ = [
    "BOARD",
    "HISTORY",
    "Board",
    "BoardItem",
    "GetBoard",
    "GetHistory",
    "GoalProgress",
    "Group",
    "Why",
]

MAX_MATCHING_CHARS = 200

Group = Literal["needs_you", "suspect", "to_merge", "working", "ready", "waiting", "finished"]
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
    "session_ended",
    "vanished",
    "no_change",
    "outside_files",
    "unmerged",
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
    """Group a project's work as needs_you, suspect, to_merge, working, ready and waiting."""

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
    cursor: Cursor = None


class BoardItem(Result, frozen=True, kw_only=True):
    """A todo or a gate, with why it stands where it does."""

    goal_id: ReturnedGoalId
    goal_revision: Annotated[int, doc("For expected_revision, in a write about this item.")]
    todo_id: Annotated[str, doc("A todo's id, or a gate's.")]
    text: ShortText
    priority: Urgency
    state: StateNow
    why: Annotated[Why, doc("Why it is in its group.")]
    reason: Annotated[str, doc("The same, in words for a person.")]
    holder: HeldBy
    assigned_to: Annotated[
        str | None, doc("The one agent that may claim it next; null if any may.")
    ]
    checkout: Annotated[
        str | None, doc("The folder where it is, or was, worked on; null if it never was.")
    ]
    seen_at_epoch_s: Annotated[
        float | None,
        doc("When its holder was last seen at work, in Unix seconds, if that is known."),
    ]
    waits_on: Annotated[list[str], doc("The first few todos and gates that keep it waiting.")]
    sign_offs: Annotated[list[str], doc("The statements that are still to be signed off.")]
    host: Annotated[str | None, doc("What runs the agent that claimed it last, if known.")] = None
    files: Annotated[
        list[str], doc("The first few files that it changed, once its agent has finished.")
    ] = []
    landing: KnownLanding = None


class GoalProgress(Result, frozen=True, kw_only=True):
    """How far one goal has come."""

    goal_id: ReturnedGoalId
    objective: ShortObjective
    revision: RevisionRead
    done: Annotated[int, doc("How many of total are done.")]
    total: Annotated[int, doc("Its todos, without gates and those superseded or cancelled.")]
    quota_slots: QuotaSlots
    slots_left: SlotsLeft
    agent_ids: Annotated[list[str], doc("The agents that are registered on it.")]


class Board(Result, frozen=True, kw_only=True):
    """A project's todos and gates, grouped by what a person should do about them."""

    needs_you: Annotated[list[BoardItem], doc("Questions, gates, sign-offs and users' todos.")] = []
    suspect: Annotated[list[BoardItem], doc("What may have gone wrong.")] = []
    working: Annotated[
        list[BoardItem], doc("What agents hold, and show no sign of trouble with.")
    ] = []
    ready: Annotated[list[BoardItem], doc("What an agent could claim now.")] = []
    waiting: Annotated[list[BoardItem], doc("What waits for other work, or is set aside.")] = []
    to_merge: Annotated[
        list[BoardItem], doc("Finished work that the main checkout's branch lacks.")
    ] = []
    finished: Annotated[
        list[BoardItem],
        doc("What is done or retired, the latest first; empty without include_finished."),
    ] = []
    counts: Annotated[dict[str, int], doc("How many each group has. Its list may be cut.")] = {}
    goals: Annotated[list[GoalProgress], doc("The progress of the first 100 goals, by id.")] = []
    goal_count: Annotated[int, doc("How many goals the board covers, listed or not.")] = 0
    schema_version: Annotated[str, doc("Its format. Fields are added under one version.")]
    generated_at: Annotated[str, doc("When it was made, in ISO 8601, by the database's clock.")]
    stamp: Annotated[str, doc("For unless_stamp. It changes at least once a minute.")]
    unchanged: Annotated[bool, doc("True if unless_stamp holds. The rest is then empty.")] = False
    warnings: Annotated[list[Diagnostic], doc("What could not be read, and is left out.")] = []


BOARD = Method(
    "work.board",
    GetBoard,
    Board,
    "read",
    READ_TODOS,
    "--limit 10",
)
HISTORY = Method("work.todo.history", GetHistory, EventPage, "read", READ_TODOS, "todo_1")
