import pytest

from support.doors import Refused
from support.goals import Goal
from support.repositories import Session


@pytest.fixture
def session(tmp_path):
    return Session(tmp_path / "main.jsonl")


@pytest.fixture
def goal(local):
    goal = Goal(local)
    goal("goal.create", objective="Publish the tide tables")
    goal("agent.register", agent_id="ada")
    return goal


@pytest.fixture
def cite(local):
    """Proves a new step. Gives the refusal, or the verdict `proven` with the warnings' names."""

    def cite(reference, command="make test", door=local, **where):
        plan_id = local.call("notebook.plan.create", title="p", **where)["plan_id"]
        step = {"plan_id": plan_id, **where}
        local.call("notebook.step.add", text="Test", command=command, **step)
        try:
            plan = door.call("notebook.step.prove", step=1, evidence=[reference], **step)
        except Refused as refused:
            return refused.envelope
        warnings = [each["warning"] for each in plan.get("warnings", ())]
        return {"verdict": plan["steps"][0]["status"], "warnings": warnings}

    return cite
