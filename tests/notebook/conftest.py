import pytest

from support.logs import SESSION, native, native_log


@pytest.fixture
def folder(project):
    return project / ".crewhaus/state/default"


@pytest.fixture
def evidence():
    native_log(native("c", "make test"))
    return [{"session_id": SESSION, "tool_use_id": "c"}]


@pytest.fixture
def plan(local, folder, evidence):
    """The file of a plan whose second step is proven."""
    local.call("notebook.plan.create", title="Plan", steps=["Parse", "Test", "Ship"])
    local.call("notebook.step.prove", plan_id="plan-0001", step=2, evidence=evidence)
    return folder / "plans/plan-0001-plan.md"
