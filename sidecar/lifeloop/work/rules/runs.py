"""Runs, rewards and rollout events. Nothing here is ever changed or removed."""

from msgspec.structs import replace

from lifeloop.core.paging import number_of, numbered_page
from lifeloop.work.handlers.goals import check_operator
from lifeloop.work.store.goal_tx import Goal
from lifeloop_protocol.errors import check_limit
from lifeloop_protocol.work import journal as wire
from lifeloop_protocol.work.common import check_private
from lifeloop_protocol.work.goals import Agent


def add_run(goal: Goal, request: wire.AddRun) -> wire.RunWritten:
    check_private(request.private, "private")
    goal.get(Agent, request.agent_id)
    todo_id = request.todo_id
    if request.turn_id:
        turn = goal.get(wire.Turn, request.turn_id)
        todo_id = todo_id or turn.todo_id
    if todo_id:
        goal.concerned(todo_id)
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
    goal.put(run, run.run_id, todo_id or "")
    return wire.RunWritten(run_id=run.run_id, revision=goal.revision)


def reward_run(goal: Goal, request: wire.RewardRun) -> wire.RunWritten:
    check_operator(goal, request.operator_id)
    count = len(shown(goal, goal.get(wire.Run, request.run_id)).rewards) + 1
    check_limit("max_rewards_per_run", count, wire.MAX_REWARDS_PER_RUN, "The number of rewards")
    reward = wire.Reward(
        operator_id=request.operator_id,
        rating=request.rating,
        note=request.note,
        recorded_at_epoch_s=goal.now,
    )
    goal.put(reward, str(goal.revision), request.run_id)
    return wire.RunWritten(run_id=request.run_id, revision=goal.revision)


def shown(goal: Goal, run: wire.Run, *, private: bool = False) -> wire.Run:
    rewards = goal.records(wire.Reward, run.run_id)
    return replace(run, rewards=rewards, private=run.private if private else None)


def list_runs(goal: Goal, request: wire.ListRuns) -> wire.RunPage:
    runs = goal.records(wire.Run, after=number_of(request.cursor), limit=request.limit + 1)
    page, cursor = numbered_page(runs, request.limit, lambda run: run.revision)
    listed = [shown(goal, run, private=request.include_private) for run in page]
    return wire.RunPage(runs=listed, next_cursor=cursor)


def list_events(goal: Goal, request: wire.ListEvents) -> wire.EventPage:
    events = goal.events(number_of(request.cursor), request.limit + 1)
    page, cursor = numbered_page(events, request.limit, lambda event: event.revision)
    return wire.EventPage(events=page, next_cursor=cursor)
