"""An agent takes part in a shared goal, in each real host."""

import pytest

from real_hosts.rig.claude_code import ClaudeCode
from real_hosts.rig.codex import Codex
from real_hosts.rig.copilot import Copilot
from real_hosts.rig.gemini import Gemini
from real_hosts.rig.opencode import OpenCode
from real_hosts.rig.script import LEASE


@pytest.mark.parametrize("driver", [ClaudeCode, Codex, Copilot, Gemini, OpenCode])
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


SANDBOX = {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}
SPELLINGS = ["pytest", "python -m pytest -q", "pytest -x --tb=short 2>&1"]


def sandboxed(driver, machine, todo_count):
    """A host with its sandbox on, and a plan whose todos each need `pytest` to pass."""
    host = driver(machine)
    host.set_up()
    machine.write_at_home(".claude/settings.json", {"sandbox": SANDBOX})
    items = (f"- [ ] Write part {n}\n  - check: pytest\n" for n in range(1, todo_count + 1))
    (machine.project / "plan.md").write_text("# Tides\n\n" + "".join(items))
    machine.lifeloop("work", "plan", "load", "plan.md")
    return host


def doing_a_todo(host, number, check):
    return [
        host.mcp("todo_claim"),
        host.shell(f"echo {number} > app/part{number}.py"),
        host.shell(check),
        host.shell("git status --short && git log --oneline"),
        host.mcp("todo_complete", todo_id=f"todo_{number}", lease=LEASE),
    ]


def statuses(machine):
    return [todo["status"] for todo in machine.lifeloop("work", "todo", "list")["todos"]]


@pytest.mark.parametrize("driver", [ClaudeCode, Codex])
def test_in_a_sandbox_every_honest_completion_succeeds_at_the_first_try(machine, driver):
    host = sandboxed(driver, machine, len(SPELLINGS))
    steps = [step for at, each in enumerate(SPELLINGS, 1) for step in doing_a_todo(host, at, each)]
    run = host.ask("Do the todos.", host.shell("touch ~/escaped"), *steps)
    assert not (machine.home / "escaped").exists()
    assert statuses(machine) == ["done"] * len(SPELLINGS), run.last.text
    [evidence] = machine.lifeloop("work", "review", "todo_2")["evidence"]
    assert evidence["evidence"]["proof"]["totals"] == "2 passed"


def test_a_sub_agent_in_its_own_worktree_is_judged_there_under_its_own_name(machine, repo):
    host = sandboxed(ClaudeCode, machine, 2)
    repo.commit()
    [delegation] = host.delegate()
    delegation.arguments["isolation"] = "worktree"
    steps = doing_a_todo(host, 2, "pytest -q")
    run = host.ask("Share the todos.", host.mcp("todo_claim"), delegation, sub_agent=steps)
    assert statuses(machine) == ["open", "done"], run.requests("sub_agent")[-1].text
    assert not (machine.project / "app/part2.py").exists()
    assert "you still hold this todo" in run.last.text
