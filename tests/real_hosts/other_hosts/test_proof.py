"""A real test run proves a step, and nothing less does."""

import pytest

from real_hosts.rig.copilot import Copilot
from real_hosts.rig.gemini import Gemini
from real_hosts.rig.script import Reply

STEP = {"plan_id": "plan-0001", "step": 1}


def claim(host):
    return host.mcp("step_update", **STEP, status="claimed")


def prove(host):
    """It names no session, so the server must have learnt that from the hook."""
    return host.mcp("step_prove", **STEP, match="make test")


def test_a_tool_call_arrives_and_a_pass_proves_the_claim_unasked(host, step_status):
    host.ask("Test it.", claim(host), host.shell("make test"))
    assert step_status() == "proven"


def test_step_prove_cites_a_pass_in_the_hosts_log(host, step_status):
    host.ask("Test it.", host.shell("make test"), prove(host))
    assert step_status() == "proven"


def test_step_prove_cites_a_sub_agents_pass(host, step_status):
    host.ask("Test it.", *host.delegate(), prove(host), sub_agent=[host.shell("make test")])
    assert step_status() == "proven"


@pytest.mark.parametrize(
    ("lines", "verdict"),
    [
        (["make test", "mkdir .pytest_cache", "make test"], "error_result"),
        (["make test", "echo bad > app/code.py"], "stale"),
    ],
)
def test_a_later_failure_or_edit_undoes_a_pass(host, step_status, repo, lines, verdict):
    # That folder is ignored, so only the failure speaks against the pass.
    repo.write("Makefile", "test:\n\ttest ! -e .pytest_cache\n")
    run = host.ask("Test it.", *map(host.shell, lines), prove(host))
    assert verdict in run.last.results[-1]
    assert step_status() == "open"


def test_a_run_whose_line_does_not_show_its_subfolder_does_not_prove_the_top(
    host, step_status, repo
):
    repo.write("app/Makefile", "test:\n\ttrue\n")
    run = host.ask("Test it.", claim(host), *host.shell_in("app", "make test"), prove(host))
    assert "wrong_command" in run.last.results[-1]
    assert step_status() == "claimed"


@pytest.mark.parametrize("driver", [Copilot, Gemini])
def test_it_is_sent_back_once_and_the_reason_is_no_prompt(machine, step_status, driver):
    host = driver(machine)
    host.set_up()
    run = host.ask("Finish.", claim(host), Reply(text="All done."), Reply(text="Really."))
    assert len(run.requests()) == 3
    assert "claimed as done" in run.last.text
    assert "claimed as done" not in host.ask("What now?").first.text
