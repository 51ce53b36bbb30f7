"""The turn journal, run history, rewards, quota and rollout events."""

from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta

from lifeloop_protocol import errors
from lifeloop_protocol.method import Cursor, Limit, Method, NextCursor, Result, doc
from lifeloop_protocol.work.common import (
    READ_TODOS,
    WRITE,
    AgentId,
    Committed,
    InGoal,
    Lease,
    Name,
    OperatorId,
    Private,
    RecordedAt,
    RevisionRecorded,
    SlotsLeft,
    Text,
    Write,
)
from lifeloop_protocol.work.todos import HELD_FLAGS, HOLDING, Holding

__all__ = [
    "ADD_RUN",
    "BEGIN_TURN",
    "CHECKPOINT",
    "END_TURN",
    "INTEND",
    "LIST_EVENTS",
    "LIST_RUNS",
    "READ_BACK",
    "RECOVER_TURN",
    "REWARD_RUN",
    "SPEND",
    "AddRun",
    "BeginTurn",
    "Checkpoint",
    "EndTurn",
    "Event",
    "EventPage",
    "Intend",
    "ListEvents",
    "ListRuns",
    "Rating",
    "ReadBack",
    "RecoverTurn",
    "Recovery",
    "Reward",
    "RewardRun",
    "Run",
    "RunOutcome",
    "RunPage",
    "RunWritten",
    "Spend",
    "Spent",
    "Turn",
    "TurnStatus",
    "TurnWritten",
]

MAX_REWARDS_PER_RUN = 100

TurnId = Annotated[Name, doc("The turn concerned, such as turn_12.")]
TurnStatus = Literal["running", "committed", "stopped", "failed"]
RunOutcome = Literal["progress", "no_progress", "blocked", "failed"]
Rating = Literal["positive", "negative", "mixed", "neutral"]
Judgement = Annotated[Rating, doc("What the operator thinks of the run.")]
ReturnedTurnId = Annotated[str, doc("The turn's name in its goal, such as turn_12.")]
ReturnedRunId = Annotated[str, doc("The run's name in its goal, such as run_15.")]
TurnStanding = Annotated[
    TurnStatus, doc("It is committed once every phase is done; stopped and failed end it early.")
]
NextPhase = Annotated[
    str | None, doc("The first phase that is not done; null once the turn is committed.")
]


class BeginTurn(Holding, frozen=True, kw_only=True):
    """Start a turn on a todo that you hold. An agent runs one turn at a time."""

    phases: Annotated[
        tuple[Name, ...], Meta(min_length=1, max_length=16), doc("Its phases, in order.")
    ] = ("execute", "validate", "write_back")
    read_back: Annotated[
        bool, doc("You read back an effect that an earlier turn left in doubt. That ends the turn.")
    ] = False


class _InPhase(Write, frozen=True, kw_only=True):
    turn_id: TurnId
    lease: Lease
    phase: Annotated[Name, doc("The turn's next phase.")]


class Intend(_InPhase, frozen=True, kw_only=True):
    """Before an outside effect, record what is about to be done."""

    intent: Annotated[Private, doc("Enough to read the effect back later. Private.")] = {}
    read_back: Annotated[
        bool, doc("You read the earlier intent's effect back, and it had not happened.")
    ] = False


class Checkpoint(_InPhase, frozen=True, kw_only=True):
    """Record that a phase is done. The last one commits the turn."""

    result: Annotated[Private, doc("What it produced. Private.")] = {}


class ReadBack(Holding, frozen=True, kw_only=True):
    """Record whether an effect in doubt happened, having asked the system that it was aimed at.

    The todo's holder does this, whoever's turn it was. Another agent's turn ends thereby.
    """

    turn_id: TurnId
    happened: Annotated[bool, doc("If so, its phase is checkpointed; if not, try it again.")]
    result: Annotated[Private, doc("The checkpoint, if it happened. Private.")] = {}


class EndTurn(Write, frozen=True, kw_only=True):
    """End a turn unfinished, which frees its agent's lane."""

    turn_id: TurnId
    status: Annotated[Literal["stopped", "failed"], doc("Why it ends.")] = "stopped"


class RecoverTurn(InGoal, frozen=True, kw_only=True):
    """After a crash, learn what to do about a turn."""

    turn_id: TurnId


class Spend(Write, frozen=True, kw_only=True):
    """Spend the goal's quota on a committed turn, once."""

    turn_id: TurnId
    slots: Annotated[int, Meta(ge=1, le=100_000), doc("How much it cost.")] = 1


class AddRun(Write, frozen=True, kw_only=True):
    """Append to the run history what happened in one round."""

    agent_id: AgentId
    summary: Annotated[Text, doc("What happened. Public.")]
    outcome: Annotated[RunOutcome, doc("How it went.")] = "progress"
    todo_id: Annotated[Name | None, doc("The todo that it concerned.")] = None
    turn_id: Annotated[Name | None, doc("The turn that it was part of.")] = None
    next_action: Annotated[Text | None, doc("What should follow. Public.")] = None
    private: Annotated[Private | None, doc("Never shown in a projection.")] = None


class RewardRun(Write, frozen=True, kw_only=True):
    """As an operator, append a judgement of a run. It authorizes nothing."""

    run_id: Annotated[Name, doc("The run to judge, such as run_15.")]
    operator_id: OperatorId
    rating: Judgement
    note: Annotated[Text | None, doc("The reason.")] = None


class ListRuns(InGoal, frozen=True, kw_only=True):
    """List the run history with its rewards, oldest first."""

    include_private: Annotated[bool, doc("Include each run's private field.")] = False
    limit: Limit = 100
    cursor: Cursor = None


class ListEvents(InGoal, frozen=True, kw_only=True):
    """List the rollout events, one for each revision, oldest first."""

    limit: Limit = 100
    cursor: Cursor = None


class TurnWritten(Committed, frozen=True, kw_only=True):
    """A change to a turn, which is on disk."""

    turn_id: ReturnedTurnId
    status: TurnStanding
    next_phase: NextPhase


class Turn(Result, frozen=True, kw_only=True):
    """One agent's attempt at a todo, in phases that survive a crash."""

    turn_id: ReturnedTurnId
    agent_id: Annotated[str, doc("The agent that began it.")]
    todo_id: Annotated[str, doc("The todo that it works on.")]
    status: TurnStanding
    phases: Annotated[tuple[str, ...], doc("The names of all its phases, in order.")]
    checkpoints: Annotated[list[Private], doc("The results of the phases done, in order.")]
    intent: Annotated[
        Private | None,
        doc("An effect of the next phase whose outcome is unknown; null if there is none."),
    ]


class Recovery(Result, frozen=True, kw_only=True):
    """What to do about a turn after a crash."""

    action: Annotated[
        Literal["reuse_result", "continue", "read_back", "begin_again"],
        doc("Use its result, go on from phase, check an effect in doubt, or begin a new turn."),
    ]
    phase: NextPhase
    reason: Annotated[str, doc("The same advice, in words for an agent or a person.")]
    needs_claim: Annotated[bool, doc("The agent must claim the todo before it goes on.")]
    turn: Annotated[Turn, doc("The turn as it is stored, with its checkpoints and its intent.")]


class Spent(Committed, frozen=True, kw_only=True):
    """A charge to the goal's quota, which is on disk."""

    turn_id: ReturnedTurnId
    slots_left: SlotsLeft


class RunWritten(Committed, frozen=True, kw_only=True):
    """A run or a reward, which is on disk."""

    run_id: ReturnedRunId


class Reward(Result, frozen=True, kw_only=True):
    """An operator's judgement of a run."""

    operator_id: Annotated[str, doc("The person who judged.")]
    rating: Judgement
    note: Annotated[str | None, doc("Their reason, if they gave one.")]
    recorded_at_epoch_s: RecordedAt


class Run(Result, frozen=True, kw_only=True, omit_defaults=True):
    """An agent's account of one round of work."""

    run_id: ReturnedRunId
    revision: RevisionRecorded
    recorded_at_epoch_s: RecordedAt
    agent_id: Annotated[str, doc("The agent that gave the account.")]
    summary: Annotated[str, doc("What happened, in the agent's words.")]
    outcome: Annotated[RunOutcome, doc("How the agent says that it went.")]
    todo_id: Annotated[str | None, doc("The todo that it concerned, if any.")]
    turn_id: Annotated[str | None, doc("The turn that it was part of, if any.")]
    next_action: Annotated[str | None, doc("What the agent said should follow, if anything.")]
    rewards: Annotated[list[Reward], doc("Operators' judgements of it, oldest first.")]
    private: Annotated[
        Private | None,
        doc("What the agent kept out of projections; absent without include_private."),
    ] = None


class RunPage(Result, frozen=True, kw_only=True):
    """One page of a goal's runs."""

    runs: Annotated[list[Run], doc("Those on this page, oldest first.")]
    next_cursor: NextCursor


class Event(Result, frozen=True, kw_only=True):
    """A timeline entry. It holds ids alone, so it is never private and cannot rebuild a todo."""

    revision: Annotated[int, doc("The goal's revision that the write made.")]
    kind: Annotated[str, doc("The method that committed, such as todo.claim.")]
    recorded_at_epoch_s: RecordedAt
    ids: Annotated[dict[str, str], doc("Join keys, such as todo_id and agent_id.")]


class EventPage(Result, frozen=True, kw_only=True):
    """One page of a goal's timeline, or of one todo's."""

    events: Annotated[list[Event], doc("Those on this page, in the method's order.")]
    next_cursor: NextCursor


_PHASE = "--turn-id turn_5 --lease LEASE --phase execute"
_IN_ORDER = (*HOLDING, errors.PreconditionFailed)
_UNBLOCKED = (*_IN_ORDER, errors.NotReady, errors.Gated)

BEGIN_TURN = Method(
    "work.turn.begin",
    BeginTurn,
    TurnWritten,
    "write",
    (*_UNBLOCKED, errors.LaneBusy, errors.QuotaExhausted),
    HELD_FLAGS,
)
INTEND = Method("work.turn.intend", Intend, TurnWritten, "write", _UNBLOCKED, _PHASE)
CHECKPOINT = Method("work.turn.checkpoint", Checkpoint, TurnWritten, "write", _IN_ORDER, _PHASE)
READ_BACK = Method(
    "work.turn.read_back",
    ReadBack,
    TurnWritten,
    "write",
    _IN_ORDER,
    f"{HELD_FLAGS} --turn-id turn_5 --happened",
)
END_TURN = Method(
    "work.turn.end",
    EndTurn,
    TurnWritten,
    "write",
    (*WRITE, errors.PreconditionFailed),
    "--turn-id turn_5",
)
RECOVER_TURN = Method(
    "work.turn.recover", RecoverTurn, Recovery, "read", READ_TODOS, "--turn-id turn_5"
)
SPEND = Method(
    "work.turn.spend",
    Spend,
    Spent,
    "write",
    (*WRITE, errors.PreconditionFailed, errors.AlreadyExists),
    "--turn-id turn_5",
)
ADD_RUN = Method(
    "work.run.add", AddRun, RunWritten, "write", WRITE, "--agent-id ada --summary 'Parsed it'"
)
REWARD_RUN = Method(
    "work.run.reward",
    RewardRun,
    RunWritten,
    "write",
    (*WRITE, errors.NotPermitted),
    "--run-id run_15 --operator-id ann --rating positive",
)
LIST_RUNS = Method("work.run.list", ListRuns, RunPage, "read", READ_TODOS)
LIST_EVENTS = Method("work.event.list", ListEvents, EventPage, "read", READ_TODOS)
