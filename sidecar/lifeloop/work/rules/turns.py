"""The turn journal and quota. An intent without its checkpoint is an effect of unknown outcome."""

from typing import Any

from msgspec.structs import replace

from lifeloop.core.clock import milliseconds
from lifeloop.work.rules import leases
from lifeloop.work.rules.dependencies import require_unblocked
from lifeloop.work.store.goal_tx import Goal
from lifeloop.work.store.schema import Spending
from lifeloop_protocol import errors
from lifeloop_protocol.work import journal as wire
from lifeloop_protocol.work.common import check_private
from lifeloop_protocol.work.goals import Agent

QUOTA_WINDOW_S = 24 * 3600
_REASONS = {
    "reuse_result": "The turn is committed. Use its checkpoints, and repeat nothing.",
    "read_back": "An effect was intended and its outcome is unknown. Ask its owner whether it"
    " happened: checkpoint if so, and otherwise intend again with read_back. If the turn has"
    " ended or is another's, begin a new one with read_back.",
    "continue": "The phases before this one are done, and no effect is in doubt.",
    "begin_again": "The turn was ended unfinished. Its checkpoints stand; begin a new turn.",
}


def begin(goal: Goal, request: wire.BeginTurn) -> wire.TurnWritten:
    if len(set(request.phases)) < len(request.phases):
        raise errors.InvalidParams("Name each phase once", field="phases")
    todo, _ = leases.holding(goal, request)
    require_unblocked(goal, todo)
    agent = goal.get(Agent, request.agent_id)
    if agent.turn_id:
        raise errors.LaneBusy(f"{agent.agent_id} is running a turn", turn_id=agent.turn_id)
    for earlier in goal.records(wire.Turn, todo.todo_id):
        if earlier.intent is None:
            continue
        if not request.read_back:
            reason = f"{earlier.turn_id} left an effect in doubt; recover it, and read that back"
            raise errors.PreconditionFailed(reason, field="read_back", turn_id=earlier.turn_id)
        if earlier.status == "running":
            earlier = replace(earlier, status="stopped")
        _save(goal, earlier, intent=None)
    if _slots_left(goal) <= 0:
        raise errors.QuotaExhausted(f"All {goal.head.quota_slots} slots are spent")
    turn = wire.Turn(
        turn_id=f"turn_{goal.revision}",
        agent_id=agent.agent_id,
        todo_id=todo.todo_id,
        status="running",
        phases=request.phases,
        checkpoints=[],
        intent=None,
    )
    goal.put(replace(agent, turn_id=turn.turn_id), agent.agent_id)
    return _save(goal, turn)


def intend(goal: Goal, request: wire.Intend) -> wire.TurnWritten:
    check_private(request.intent, "intent")
    turn = _at_phase(goal, request)
    require_unblocked(goal, goal.todo(turn.todo_id))
    if turn.intent is not None and not request.read_back:
        reason = "An earlier intent's outcome is unknown; read it back before repeating the effect"
        raise errors.PreconditionFailed(reason, field="read_back")
    return _save(goal, turn, intent=request.intent)


def checkpoint(goal: Goal, request: wire.Checkpoint) -> wire.TurnWritten:
    check_private(request.result, "result")
    turn = _at_phase(goal, request)
    status = "committed" if request.phase == turn.phases[-1] else "running"
    return _save(
        goal, turn, checkpoints=[*turn.checkpoints, request.result], intent=None, status=status
    )


def end(goal: Goal, request: wire.EndTurn) -> wire.TurnWritten:
    turn = _with_status(goal, request.turn_id, "running")
    goal.concerned(turn.todo_id)
    return _save(goal, turn, status=request.status)


def _with_status(goal: Goal, turn_id: str, status: wire.TurnStatus) -> wire.Turn:
    turn = goal.get(wire.Turn, turn_id)
    if turn.status != status:
        raise errors.PreconditionFailed(
            f"{turn_id} is {turn.status}, not {status}", field="turn_id"
        )
    return turn


def _at_phase(goal: Goal, request: wire.Intend | wire.Checkpoint) -> wire.Turn:
    turn = _with_status(goal, request.turn_id, "running")
    todo = goal.concerned(turn.todo_id)
    # Completing the todo is itself an effect of some phase. The turn may then finish with no
    # lease, since there is none left to claim.
    if not (todo.status == "done" and todo.finished_by == turn.agent_id):
        leases.held(goal, todo, turn.agent_id, request.lease)
    if request.phase != next_phase(turn):
        raise errors.PreconditionFailed(f"The next phase is {next_phase(turn)}", field="phase")
    return turn


def next_phase(turn: wire.Turn) -> str | None:
    return None if turn.status == "committed" else turn.phases[len(turn.checkpoints)]


def _save(goal: Goal, turn: wire.Turn, **changes: Any) -> wire.TurnWritten:
    turn = replace(turn, **changes)
    goal.put(turn, turn.turn_id, turn.todo_id)
    if turn.status != "running":
        agent = goal.get(Agent, turn.agent_id)
        if agent.turn_id == turn.turn_id:
            goal.put(replace(agent, turn_id=None), turn.agent_id)
    return wire.TurnWritten(
        revision=goal.revision,
        turn_id=turn.turn_id,
        status=turn.status,
        next_phase=next_phase(turn),
    )


def recover(goal: Goal, request: wire.RecoverTurn) -> wire.Recovery:
    turn = goal.get(wire.Turn, request.turn_id)
    action: Any = {"committed": "reuse_result", "running": "continue"}.get(
        turn.status, "begin_again"
    )
    if turn.intent is not None:
        action = "read_back"
    todo = goal.todo(turn.todo_id)
    lease = todo.live_lease(goal.now)
    holds = turn.agent_id in (todo.finished_by, lease and lease.agent_id)
    return wire.Recovery(
        action=action,
        phase=next_phase(turn),
        reason=_REASONS[action],
        needs_claim=turn.status != "committed" and not holds,
        turn=turn,
    )


def spend(goal: Goal, request: wire.Spend) -> wire.Spent:
    turn = _with_status(goal, request.turn_id, "committed")
    goal.concerned(turn.todo_id)
    if goal.find(Spending, turn.turn_id):
        raise errors.AlreadyExists(f"{turn.turn_id} has spent its quota", field="turn_id")
    goal.put(Spending(request.slots), turn.turn_id, number=milliseconds(goal.now))
    return wire.Spent(
        revision=goal.revision, turn_id=turn.turn_id, slots_left=max(0, _slots_left(goal))
    )


def _slots_left(goal: Goal) -> int:
    recent = goal.records(Spending, after=milliseconds(goal.now - QUOTA_WINDOW_S))
    return goal.head.quota_slots - sum(each.slots for each in recent)
