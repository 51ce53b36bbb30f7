"""A real test run proves a step, and nothing less does."""

import pytest

from real_hosts.rig.script import Reply


class Step:
    """The one step of the project's plan."""

    ID = ("--plan-id", "plan-0001", "--step", "1")

    def __init__(self, host):
        self._host = host
        self._lifeloop = host.machine.lifeloop
        self._lifeloop("notebook", "plan", "create", "--title", "Export", "--steps", "Tests pass")
        self.update("--command", "make test")

    def update(self, *flags):
        self._lifeloop("notebook", "step", "update", *self.ID, *flags)

    def claim(self):
        return self._host.mcp("step_update", plan_id="plan-0001", step=1, status="claimed")

    def prove(self, match="make test"):
        return self._host.mcp("step_prove", plan_id="plan-0001", step=1, match=match)

    @property
    def status(self):
        return self._lifeloop("notebook", "plan", "get")["steps"][0]["status"]


@pytest.fixture
def step(host):
    return Step(host)


def test_a_pass_proves_a_claimed_step_unasked(host, step):
    step.update("--status", "claimed")
    host.ask("Test it.", host.shell("make test"))
    assert step.status == "proven"


@pytest.mark.parametrize("line", ["make test | tail", "echo bad > app/code.py; make test"])
def test_a_hidden_status_or_a_failure_proves_nothing_unasked(host, step, line):
    step.update("--status", "claimed")
    run = host.ask("Test it.", host.shell(line))
    assert " passed" in run.last.results[0]
    assert step.status == "claimed"


def test_step_prove_cites_a_pass(host, step):
    host.ask("Test it.", host.shell("make test"), step.prove())
    assert step.status == "proven"


def test_a_fresh_pass_and_its_proof_in_one_message_are_accepted(host, step):
    host.ask("Test it.", [host.shell("make test"), step.prove()])
    assert step.status == "proven"


def test_a_failure_and_a_proof_in_one_message_do_not_fall_back_on_an_older_pass(
    host, step, machine
):
    # The outage changes no file of the project, so only the failure speaks against the pass.
    run = host.ask(
        "Test it.",
        host.shell("make test"),
        host.shell(f"touch {machine.environment['TMPDIR']}/outage"),
        [host.shell("make test"), step.prove()],
    )
    assert "2 passed" in run.last.results[0]
    assert "error_result" in run.last.results[-1]
    assert step.status == "open"


def test_a_pipe_that_hides_a_failure_is_refused(host, step, repo):
    repo.write("app/code.py", "bad")
    run = host.ask("Test it.", host.shell("make test | tail"), step.prove())
    assert "masked_status" in run.last.results[-1]
    assert step.status == "open"


def test_an_edit_after_the_pass_makes_it_stale(host, step):
    edit = host.shell("echo bad > app/code.py")
    run = host.ask("Test it.", host.shell("make test"), edit, step.prove())
    assert "stale" in run.last.results[-1]
    assert "app/code.py" in run.last.results[-1]
    assert step.status == "open"


def test_a_run_in_a_subfolder_proves_the_command_that_goes_there(host, step):
    step.update("--command", "cd app && pytest")
    host.ask("Test it.", host.shell("cd app && pytest"), step.prove("pytest"))
    assert step.status == "proven"


def test_a_run_in_a_subfolder_proves_the_command_that_goes_there_unasked(host, step):
    step.update("--command", "cd app && pytest", "--status", "claimed")
    host.ask("Test it.", host.shell("cd app && pytest"))
    assert step.status == "proven"


def test_a_run_in_a_subfolder_does_not_prove_the_command_of_the_top(host, step):
    step.update("--command", "pytest", "--status", "claimed")
    run = host.ask("Test it.", host.shell("cd app && pytest"), step.prove("pytest"))
    assert "wrong_command" in run.last.results[-1]
    assert step.status == "claimed"


def test_a_run_whose_line_does_not_show_its_subfolder_does_not_prove_the_top(host, step):
    step.update("--command", "pytest", "--status", "claimed")
    run = host.ask("Test it.", *host.shell_in("app", "pytest"), step.prove("pytest"))
    assert "wrong_command" in run.last.results[-1]
    assert step.status == "claimed"


def test_a_stop_with_an_unproven_claim_is_sent_back_exactly_once(host, step):
    _claiming, stopping, sent_back = host.ask("Finish.", step.claim()).requests()
    assert sent_back.text.count("make test") > stopping.text.count("make test")
    assert len(host.ask("Anything else?", resume=True).requests()) == 1


def test_an_agent_that_is_sent_back_proves_its_claim_by_running_the_command(host, step):
    run = host.ask("Finish.", step.claim(), Reply(text="All done."), host.shell("make test"))
    assert len(run.requests()) == 4
    assert step.status == "proven"


def test_a_claim_made_in_the_shell_is_sent_back_too(host, step):
    claim = f"lifeloop notebook step update {' '.join(Step.ID)} --status claimed"
    assert len(host.ask("Finish.", host.shell(claim)).requests()) == 3


def test_a_claim_from_before_the_session_does_not_hold_it(host, step):
    step.update("--status", "claimed")
    assert len(host.ask("Just a question.").requests()) == 1
