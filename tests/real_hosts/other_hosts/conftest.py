import pytest

from real_hosts.rig.copilot import Copilot
from real_hosts.rig.gemini import Gemini
from real_hosts.rig.opencode import OpenCode


@pytest.fixture(params=[Copilot, Gemini, OpenCode], ids=lambda driver: driver.name)
def host(request, machine):
    driver = request.param(machine)
    driver.set_up()
    return driver


@pytest.fixture
def step_status(machine):
    """Makes a plan whose one step needs `make test`, and gives a way to ask for its status."""
    machine.lifeloop("notebook", "plan", "create", "--title", "Export")
    step = ["--plan-id", "plan-0001", "--text", "Tests pass", "--command", "make test"]
    machine.lifeloop("notebook", "step", "add", *step)
    return lambda: machine.lifeloop("notebook", "plan", "get")["steps"][0]["status"]
