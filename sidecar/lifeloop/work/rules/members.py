"""Who takes part in a goal: agents, who do the work, and operators, who decide. No name is both."""

from msgspec.structs import replace

from lifeloop.work.store.goal_tx import GoalTx
from lifeloop_protocol.errors import NotPermitted, PreconditionFailed, check_limit
from lifeloop_protocol.work import goals as wire


def register_agent(goal: GoalTx, request: wire.RegisterAgent) -> wire.AgentWritten:
    """Add an agent to the goal, or update the route of one that it has."""
    if request.agent_id in goal.stored.operator_ids:
        raise NotPermitted(f"{request.agent_id} is an operator", field="agent_id")
    agent = goal.find(wire.Agent, request.agent_id)
    if agent and request.if_absent:
        raise PreconditionFailed(f"{agent.agent_id} is registered", field="if_absent")
    if agent is None:
        count = len(goal.records(wire.Agent)) + 1
        check_limit("max_agents", count, wire.MAX_AGENTS, "The number of agents")
        agent = wire.Agent(agent_id=request.agent_id)
    goal.put(replace(agent, route=request.route or agent.route), agent.agent_id)
    return wire.AgentWritten(agent_id=agent.agent_id, revision=goal.revision)


def admit_agent(goal: GoalTx, agent_id: str, field: str = "agent_id") -> None:
    """Refuse an unknown agent, unless the goal enrols by claim, and so registers it now."""
    if not goal.stored.enrols_by_claim:
        goal.get(wire.Agent, agent_id, field)
    elif goal.find(wire.Agent, agent_id) is None:
        register_agent(goal, wire.RegisterAgent(agent_id=agent_id))


def agent_or_newcomer(goal: GoalTx, agent_id: str) -> wire.Agent:
    """The agent that a read is for. Where a claim would enrol it, it need not be registered."""
    if goal.stored.enrols_by_claim:
        return goal.find(wire.Agent, agent_id) or wire.Agent(agent_id=agent_id)
    return goal.get(wire.Agent, agent_id)


def check_operator(goal: GoalTx, operator_id: str) -> None:
    """Refuse a name that may not decide: an agent's, or one that the goal's list leaves out."""
    if goal.find(wire.Agent, operator_id):
        raise NotPermitted(f"{operator_id} is an agent, and no operator", field="operator_id")
    if goal.stored.operator_ids and operator_id not in goal.stored.operator_ids:
        raise NotPermitted(f"{operator_id} is not in operator_ids", field="operator_id")
