"""The turn journal, run history, rewards, quota and rollout events."""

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
    Text,
    Write,
)
from lifeloop_protocol.work.todos import HELD_FLAGS, HOLDING, Holding

MAX_REWARDS_PER_RUN = 100

TurnId = Annotated[Name, doc("Such as turn_12.")]
TurnStatus = Literal["running", "committed", "stopped", "failed"]
RunOutcome = Literal["progress", "no_progress", "blocked", "failed"]
Rating = Literal["positive", "negative", "mixed", "neutral"]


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

    run_id: Annotated[Name, doc("Such as run_15.")]
    operator_id: OperatorId
    rating: Annotated[Rating, doc("The judgement.")]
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
    turn_id: str
    status: TurnStatus
    next_phase: str | None


class Turn(Result, frozen=True, kw_only=True):
    turn_id: str
    agent_id: str
    todo_id: str
    status: TurnStatus
    phases: tuple[str, ...]
    checkpoints: Annotated[list[Private], doc("The results of the phases done, in order.")]
    intent: Annotated[Private | None, doc("An effect of the next phase, outcome unknown.")]


class Recovery(Result, frozen=True, kw_only=True):
    action: Literal["reuse_result", "continue", "read_back", "begin_again"]
    phase: str | None
    reason: str
    needs_claim: Annotated[bool, doc("The agent must claim the todo before it goes on.")]
    turn: Turn


class Spent(Committed, frozen=True, kw_only=True):
    turn_id: str
    slots_left: int


class RunWritten(Committed, frozen=True, kw_only=True):
    run_id: str


class Reward(Result, frozen=True, kw_only=True):
    operator_id: str
    rating: Rating
    note: str | None
    recorded_at_epoch_s: float


class Run(Result, frozen=True, kw_only=True, omit_defaults=True):
    run_id: str
    revision: int
    recorded_at_epoch_s: float
    agent_id: str
    summary: str
    outcome: RunOutcome
    todo_id: str | None
    turn_id: str | None
    next_action: str | None
    rewards: list[Reward]
    private: Private | None = None


class RunPage(Result, frozen=True, kw_only=True):
    runs: list[Run]
    next_cursor: NextCursor


class Event(Result, frozen=True, kw_only=True):
    """A timeline entry. It holds ids alone, so it is never private and cannot rebuild a todo."""

    revision: int
    kind: Annotated[str, doc("The method that committed, such as todo.claim.")]
    recorded_at_epoch_s: float
    ids: Annotated[dict[str, str], doc("Join keys, such as todo_id and agent_id.")]


class EventPage(Result, frozen=True, kw_only=True):
    events: list[Event]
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
