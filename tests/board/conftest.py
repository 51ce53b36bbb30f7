import pytest

from support.goals import Goal


@pytest.fixture
def goal(local):
    goal = Goal(local)
    goal("goal.create", objective="Publish the tide tables")
    for agent_id in ("ada", "bo"):
        goal("agent.register", agent_id=agent_id)
    return goal
