"""Each real host can call every tool, and has its hooks answered by the MCP server."""

import pytest

from lifeloop.agents.mcp.tools import TOOLS
from real_hosts.rig.claude_code import ClaudeCode
from real_hosts.rig.codex import Codex, CodexInScriptMode
from real_hosts.rig.copilot import Copilot
from real_hosts.rig.gemini import Gemini
from real_hosts.rig.opencode import OpenCode
from real_hosts.rig.script import LEASE

STEP = {"plan_id": "plan-0001", "step": 1}
HELD = {"lease": LEASE}
CALLS = [
    ("resume", {}),
    ("recall", {"words": "billing"}),
    ("focus_set", {"body": "Export"}),
    ("requirement_add", {"text": "Never touch billing"}),
    ("requirement_update", {"requirement_id": "REQ-001", "status": "confirmed"}),
    ("plan_create", {"title": "Export"}),
    ("step_add", {"plan_id": "plan-0001", "text": "Test"}),
    ("step_update", STEP | {"status": "in_progress"}),
    ("evidence", {}),
    ("step_prove", STEP | {"match": "make test"}),
    ("state_put", {"key": "draft", "text": "Half a thought"}),
    ("state_get", {"key": "draft"}),
    ("todo_add", {"text": "Print the tables"}),
    ("todo_get", {"todo_id": "todo_1"}),
    ("todo_claim", {"todo_id": "todo_1"}),
    ("todo_effect", HELD | {"todo_id": "todo_1", "stage": "about_to", "text": "Mail"}),
    ("todo_effect", HELD | {"todo_id": "todo_1", "stage": "happened", "text": "Sent"}),
    ("todo_release", HELD | {"todo_id": "todo_1"}),
    ("todo_claim", {"todo_id": "todo_1"}),
    ("todo_complete", HELD | {"todo_id": "todo_1", "no_change_reason": "It was only mail"}),
    ("todo_claim", {"todo_id": "todo_2"}),
    ("todo_ask", HELD | {"todo_id": "todo_2", "text": "Which unit?"}),
    ("todo_claim", {"todo_id": "todo_3"}),
    ("todo_block", HELD | {"todo_id": "todo_3", "note": "No gauge"}),
]


@pytest.fixture(params=[ClaudeCode, Codex, CodexInScriptMode, Copilot, Gemini, OpenCode])
def host(request, machine):
    (machine.project / "plan.md").write_text("# Tides\n\n- [ ] Mail them\n- [ ] Parse the tables\n")
    driver = request.param(machine)
    driver.set_up()
    return driver


def test_every_tool_can_be_called_with_the_session_id_of_the_brief(host, machine):
    assert {name for name, _ in CALLS} == TOOLS.keys()
    machine.lifeloop("work", "plan", "load", "plan.md")
    spare = {"session_id": "any"}
    calls = [
        host.mcp(name, **given, **({} if "session_id" in TOOLS[name].fields else spare))
        for name, given in CALLS
    ]
    run = host.ask(
        "Use them all.", host.shell("make test; sleep 2"), host.shell("make test"), *calls
    )
    assert [each for each in run.last.results if '"error":' in each.replace("\\", "")] == []
    todos = machine.lifeloop("work", "todo", "list")["todos"]
    assert [todo["status"] for todo in todos[:3]] == ["done", "open", "blocked"]
    notebook = machine.lifeloop("notebook", "show")
    assert notebook["focus"]["body"] == "Export"
    assert notebook["requirements"][0]["status"] == "confirmed"
    assert notebook["plans"][0]["steps"][0]["status"] == "proven"
    assert any("Half a thought" in each for each in run.last.results)


def test_the_todo_tools_come_with_a_goal_that_is_made_meanwhile(host, machine):
    # From the model's own shell, a sandbox would keep the goal from being written.
    waiting = "until [ -e started ]; do sleep 0.1; done; lifeloop work plan load plan.md"
    command = host.command
    host.command = lambda *given: ["sh", "-c", f'({waiting}) & exec "$@"', "sh", *command(*given)]
    steps = [host.shell("sleep 3"), host.shell("touch started; sleep 6"), host.mcp("todo_claim")]
    run = host.ask("Take a todo.", *steps)
    assert "todo_claim" not in str(run.requests()[1].body)
    if isinstance(host, Codex):  # It asks for the list only when it starts.
        host.command = command
        run = host.ask("Now take one.", host.mcp("todo_claim"), resume=True)
    assert machine.lifeloop("work", "todo", "list")["todos"][0]["state"] == "leased", (
        run.last.results
    )


def test_the_server_answers_the_hooks(host, machine):
    watching = (
        "import sys\nif 'lifeloop.cli.relay' in sys.modules:\n"
        f"    print(sys.argv[1], file=open({str(machine.home / 'started')!r}, 'a'))"
    )
    machine.write_at_home("site/sitecustomize.py", watching)
    host.variables = host.variables | {"PYTHONPATH": str(machine.home / "site")}
    host.ask("Look around.", host.mcp("resume"), *(host.shell(f"echo {n}") for n in range(20)))
    entries = machine.lifeloop("journal", "list", "--kind", "command", "--limit", 99)["entries"]
    assert len(entries) == 20
    started = machine.home / "started"
    assert not started.exists() or started.read_text().count("hook") < 10
