"""A harness's own records: runs and their rewards, spent quota, and second looks at evidence."""

from lifeloop.work.rules.applying import FactsFor, check_all, needs_of
from lifeloop.work.rules.members import check_operator
from lifeloop.work.rules.turns import slots_left, turn_with_status
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.stored import Spending
from lifeloop_protocol.errors import AlreadyExists, check_limit
from lifeloop_protocol.work import acceptance, views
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


def spend(goal: GoalTx, request: wire.Spend) -> wire.Spent:
    """Charge a committed turn to the goal's quota, once."""
    turn = turn_with_status(goal, request.turn_id, "committed")
    goal.todo_to_change(turn.todo_id)
    if goal.find(Spending, turn.turn_id):
        raise AlreadyExists(f"{turn.turn_id} has spent its quota", field="turn_id")
    goal.spend(turn.turn_id, request.slots)
    return wire.Spent(revision=goal.revision, turn_id=turn.turn_id, slots_left=slots_left(goal))


def observe(goal: GoalTx, request: acceptance.Observe) -> acceptance.EvidenceWritten:
    """Record that an agent looked again at what a piece of evidence claims."""
    goal.get(Agent, request.agent_id)
    evidence = goal.get(acceptance.Evidence, request.evidence_id)
    goal.todo_to_change(evidence.todo_id)
    observation = acceptance.Observation(
        agent_id=request.agent_id,
        summary=request.summary,
        confirms=request.confirms,
        observed_at_epoch_s=goal.now,
    )
    goal.put(observation, str(goal.revision), about=request.evidence_id)
    return acceptance.EvidenceWritten(evidence_id=request.evidence_id, revision=goal.revision)


def check_evidence(
    goal: GoalTx, request: acceptance.CheckEvidence, facts_for: FactsFor
) -> acceptance.EvidenceCheck:
    evidence = goal.get(acceptance.Evidence, request.evidence_id)
    todo = goal.todo(evidence.todo_id)
    checks = check_all(goal, todo, facts_for(needs_of(goal, todo)), request.fresh_s, request.commit)
    return next(check for check in checks if check.evidence == evidence)


def changes_since(goal: GoalTx, revision: int, limit: int) -> views.Freshness:
    """How far behind the goal a projection of that revision is."""
    is_known = goal.stored.epoch_start <= revision <= goal.revision
    events = goal.events(revision, limit + 1) if is_known else []
    return views.Freshness(
        behind=revision != goal.revision,
        revision=goal.revision,
        events=events[:limit],
        truncated=not is_known or len(events) > limit,
        expired_leases=len(goal.lapsed()),
    )
