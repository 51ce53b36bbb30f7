"""The turn journal, which lets an agent carry on after a crash, and the quota that turns spend.

A turn passes through its phases in order. In each, the agent records its intent before an outside
effect and a checkpoint after it. So an intent without its checkpoint is an effect in doubt, and
nobody goes on until they say that they have read its outcome back.
"""

from typing import Literal

from msgspec.structs import replace

from lifeloop.core.clock import milliseconds
from lifeloop.work.rules import effects, leases
from lifeloop.work.rules.dependencies import require_unblocked
from lifeloop.work.rules.states import is_finished
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop_protocol import errors
from lifeloop_protocol.work import journal as wire
from lifeloop_protocol.work.common import check_private
from lifeloop_protocol.work.goals import Agent

_QUOTA_WINDOW_S = 24 * 3600

_Action = Literal["reuse_result", "read_back", "continue", "begin_again"]
_ACTIONS: dict[wire.TurnStatus, _Action] = {"committed": "reuse_result", "running": "continue"}
_REASONS: dict[_Action, str] = {
    "reuse_result": "The turn is committed. Use its checkpoints, and repeat nothing.",
    "read_back": "An effect was intended and its outcome is unknown. Ask its owner whether it"
    " happened: checkpoint if so, and otherwise intend again with read_back. If the turn has"
    " ended or is another's, say what you found with work.turn.read_back.",
    "continue": "The phases before this one are done, and no effect is in doubt.",
    "begin_again": "The turn was ended unfinished. Its checkpoints stand; begin a new turn.",
}


def begin(goal: GoalTx, request: wire.BeginTurn) -> wire.TurnWritten:
    if len(set(request.phases)) < len(request.phases):
        raise errors.InvalidParams("Name each phase once", field="phases")
    todo = leases.held_todo(goal, request)
    require_unblocked(goal, todo)
    agent = goal.get(Agent, request.agent_id)
    if agent.turn_id:
        raise errors.LaneBusy(f"{agent.agent_id} is running a turn", turn_id=agent.turn_id)
    _settle_effects_in_doubt(goal, todo.todo_id, read_back=request.read_back)
    if slots_left(goal) == 0:
        raise errors.QuotaExhausted(f"All {goal.stored.quota_slots} slots are spent")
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


def _settle_effects_in_doubt(goal: GoalTx, todo_id: str, *, read_back: bool) -> None:
    """Clear the intents that earlier turns left on a todo, or refuse if they were not read back."""
    for earlier in effects.in_doubt_on(goal, todo_id):
        if not read_back:
            reason = f"{earlier.turn_id} left an effect in doubt; recover it, and read that back"
            raise errors.PreconditionFailed(reason, field="read_back", turn_id=earlier.turn_id)
        status = "stopped" if earlier.status == "running" else earlier.status
        _save(goal, replace(earlier, status=status, intent=None))


def effects_in_doubt(goal: GoalTx) -> list[wire.Turn]:
    """The turns on the goal's unfinished todos whose intent has no checkpoint, oldest first."""
    return [turn for turn in goal.turns_with_intent() if not is_finished(goal.todo(turn.todo_id))]


def read_back(goal: GoalTx, request: wire.ReadBack) -> wire.TurnWritten:
    """Settle an effect in doubt. It needs no turn of the holder's own, and so no quota."""
    check_private(request.result, "result")
    todo = leases.held_todo(goal, request)
    turn = goal.get(wire.Turn, request.turn_id)
    if turn.todo_id != todo.todo_id or turn.intent is None:
        reason = f"{turn.turn_id} has left no effect on {todo.todo_id} in doubt"
        raise errors.PreconditionFailed(reason, field="turn_id")
    checkpoints = [*turn.checkpoints, request.result] if request.happened else turn.checkpoints
    status = turn.status
    if len(checkpoints) == len(turn.phases):
        status = "committed"
    elif status == "running" and turn.agent_id != request.agent_id:
        status = "stopped"
    return _save(goal, replace(turn, checkpoints=checkpoints, intent=None, status=status))


def intend(goal: GoalTx, request: wire.Intend) -> wire.TurnWritten:
    """Record the outside effect that the present phase is about to have."""
    check_private(request.intent, "intent")
    turn = _turn_at_phase(goal, request)
    todo = goal.todo(turn.todo_id)
    require_unblocked(goal, todo)
    if turn.intent is not None and not request.read_back:
        reason = "An earlier intent's outcome is unknown; read it back before repeating the effect"
        raise errors.PreconditionFailed(reason, field="read_back")
    if todo.lease:
        todo.lease.intending_turn_id = turn.turn_id
        goal.save_todo(todo, changed=False)
    return _save(goal, replace(turn, intent=request.intent))


def checkpoint(goal: GoalTx, request: wire.Checkpoint) -> wire.TurnWritten:
    """Record that the present phase is done. The last one commits the turn."""
    check_private(request.result, "result")
    turn = _turn_at_phase(goal, request)
    status = "committed" if request.phase == turn.phases[-1] else "running"
    checkpoints = [*turn.checkpoints, request.result]
    return _save(goal, replace(turn, checkpoints=checkpoints, intent=None, status=status))


def end(goal: GoalTx, request: wire.EndTurn) -> wire.TurnWritten:
    turn = turn_with_status(goal, request.turn_id, "running")
    goal.todo_to_change(turn.todo_id)
    return _save(goal, replace(turn, status=request.status))


def turn_with_status(goal: GoalTx, turn_id: str, status: wire.TurnStatus) -> wire.Turn:
    turn = goal.get(wire.Turn, turn_id)
    if turn.status != status:
        reason = f"{turn_id} is {turn.status}, not {status}"
        raise errors.PreconditionFailed(reason, field="turn_id")
    return turn


def _turn_at_phase(goal: GoalTx, request: wire.Intend | wire.Checkpoint) -> wire.Turn:
    """The running turn, provided that the request has its lease and names its next phase."""
    turn = turn_with_status(goal, request.turn_id, "running")
    todo = goal.todo_to_change(turn.todo_id)
    # Completing the todo is itself an effect of some phase. The turn may then finish with no
    # lease, since there is none left to claim.
    if not (todo.status == "done" and todo.finished_by == turn.agent_id):
        leases.require_lease(goal, todo, turn.agent_id, request.lease)
    if request.phase != (phase := effects.next_phase(turn)):
        raise errors.PreconditionFailed(f"The next phase is {phase}", field="phase")
    return turn


def _save(goal: GoalTx, turn: wire.Turn) -> wire.TurnWritten:
    """Store a turn. One that is over frees its agent for another."""
    goal.put(turn, turn.turn_id, about=turn.todo_id)
    if turn.status != "running":
        agent = goal.get(Agent, turn.agent_id)
        if agent.turn_id == turn.turn_id:
            goal.put(replace(agent, turn_id=None), turn.agent_id)
    return wire.TurnWritten(
        revision=goal.revision,
        turn_id=turn.turn_id,
        status=turn.status,
        next_phase=effects.next_phase(turn),
    )


def recover(goal: GoalTx, request: wire.RecoverTurn) -> wire.Recovery:
    """Say what an agent that lost track of a turn should do next. It changes nothing."""
    turn = goal.get(wire.Turn, request.turn_id)
    action = "read_back" if turn.intent is not None else _ACTIONS.get(turn.status, "begin_again")
    todo = goal.todo(turn.todo_id)
    lease = todo.live_lease(goal.now)
    holds_lease = lease is not None and lease.agent_id == turn.agent_id
    may_go_on = holds_lease or todo.finished_by == turn.agent_id
    return wire.Recovery(
        action=action,
        phase=effects.next_phase(turn),
        reason=_REASONS[action],
        needs_claim=turn.status != "committed" and not may_go_on,
        turn=turn,
    )


def slots_left(goal: GoalTx) -> int:
    """What the window's spending leaves of the quota. It is 0 if that was overdrawn."""
    spent = goal.slots_spent_after(milliseconds(goal.now - _QUOTA_WINDOW_S))
    return max(0, goal.stored.quota_slots - spent)
