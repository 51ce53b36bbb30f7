"""An agent takes part in a shared goal, in each real host."""

import pytest

from real_hosts.rig.claude_code import ClaudeCode
from real_hosts.rig.codex import Codex
from real_hosts.rig.gemini import Gemini
from real_hosts.rig.opencode import OpenCode


@pytest.mark.parametrize("driver", [ClaudeCode, Codex, Gemini, OpenCode])
def test_an_agent_claims_under_its_sessions_name_and_its_work_renews_the_lease(machine, driver):
    host = driver(machine)
    host.set_up()
    (machine.project / "plan.md").write_text("# Tides\n\n- [ ] Parse the tables\n")
    machine.lifeloop("work", "plan", "load", "plan.md")

    # A lease is due for renewal after a quarter of its time.
    host.ask("Take a todo.", host.mcp("todo_claim", ttl_s=24), host.shell("sleep 7"))

    events = machine.lifeloop("work", "event", "list")["events"]
    claim, renewal = [event for event in events if event["kind"].startswith("todo.")][:2]
    assert claim["ids"]["agent_id"].startswith("agent-")
    assert renewal["kind"] == "todo.renew"
