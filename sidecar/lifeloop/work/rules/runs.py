"""Runs, which say what happened in a round of work, and their rewards. Both are append-only."""

from lifeloop.work.rules.members import check_operator
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop_protocol.errors import check_limit
from lifeloop_protocol.work import journal as wire
from lifeloop_protocol.work.common import check_private
from lifeloop_protocol.work.goals import Agent


def add_run(goal: GoalTx, request: wire.AddRun) -> wire.RunWritten:
    """Record a run. If it names a turn and no todo, it is about the turn's todo."""
    check_private(request.private, "private")
    goal.get(Agent, request.agent_id)
    todo_id = request.todo_id
    if request.turn_id:
        turn = goal.get(wire.Turn, request.turn_id)
        todo_id = todo_id or turn.todo_id
    if todo_id:
        goal.todo_to_change(todo_id)
    run = wire.Run(
        run_id=f"run_{goal.revision}",
        revision=goal.revision,
        recorded_at_epoch_s=goal.now,
        agent_id=request.agent_id,
        summary=request.summary,
        outcome=request.outcome,
        todo_id=todo_id,
        turn_id=request.turn_id,
        next_action=request.next_action,
        rewards=[],
        private=request.private,
    )
    goal.put(run, run.run_id, about=todo_id or "")
    return wire.RunWritten(run_id=run.run_id, revision=goal.revision)


def reward_run(goal: GoalTx, request: wire.RewardRun) -> wire.RunWritten:
    check_operator(goal, request.operator_id)
    run = goal.get(wire.Run, request.run_id)
    count = len(goal.records(wire.Reward, about=run.run_id)) + 1
    check_limit("max_rewards_per_run", count, wire.MAX_REWARDS_PER_RUN, "The number of rewards")
    reward = wire.Reward(
        operator_id=request.operator_id,
        rating=request.rating,
        note=request.note,
        recorded_at_epoch_s=goal.now,
    )
    goal.put(reward, str(goal.revision), about=run.run_id)
    return wire.RunWritten(run_id=request.run_id, revision=goal.revision)
