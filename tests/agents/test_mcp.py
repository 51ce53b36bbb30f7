import json
import subprocess
import tomllib
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters

from lifeloop.agents.mcp.tool import MAX_REPLY_CHARS, Workplace, call_tool
from lifeloop.agents.mcp.tools import TOOLS
from lifeloop.project.locate import find_project
from support.doors import LIFELOOP, Local, request
from support.goals import Goal
from support.hooks import Hooked
from support.logs import claude, codex, codex_session, write_log
from support.needs import node_package
from support.raw import RawProcess


@pytest.fixture
def call(local, project):
    def call(name, **arguments):
        """The result, or the envelope of a refusal."""
        workplace = Workplace(local.context, find_project(str(project)), "default")
        return json.loads(call_tool(workplace, TOOLS[name], arguments).text.rpartition("\n")[2])

    return call


def test_no_tool_takes_a_path_a_tenant_or_a_decision(call):
    forbidden = {"project", "spec", "tenant_id", "transcript", "evidence", "thread", "operator_id"}
    for name, tool in TOOLS.items():
        assert tool.route.method.effect != "destroy"
        assert not forbidden & tool.input_schema()["properties"].keys()
        assert "$ref" not in str(tool.input_schema())
        assert {call(name, **{field: "x"})["field"] for field in forbidden} == forbidden
    log = write_log("log.jsonl", claude("c", "ls"))
    assert call("evidence", session_id=str(log.resolve()))["error"] == "not_found"


def test_a_tool_that_needs_no_session_id_bears_one(call):
    assert call("todo_claim", session_id="s1")["error"] != "invalid_params"


def test_another_projects_goal_stays_out_of_reach_when_this_one_has_its_own(local, call, tmp_path):
    theirs = Goal(local, "theirs")
    theirs("goal.create", objective="o", project=tmp_path / "home")
    Goal(local)("goal.create", objective="o")
    assert call("todo_add", text="x", goal_id="theirs")["choices"] == ["g"]
    assert theirs("todo.list")["todos"] == []


def test_only_the_projects_own_goals_can_be_reached(local, call, tmp_path):
    Goal(local, "theirs")("goal.create", objective="o", project=tmp_path / "home")
    for goal_id in (None, "theirs"):
        assert call("todo_add", text="x", goal_id=goal_id)["choices"] == []
    assert call("resume", goal_id="theirs")["error"] == "not_found"
    Goal(local)("goal.create", objective="o")
    Goal(local)("agent.register", agent_id="ada")
    call("todo_add", text="x")
    for verb, status in (("release", "open"), ("complete", "done")):
        claimed = call("todo_claim", agent_id="ada")
        held = {name: claimed[name] for name in ("agent_id", "todo_id", "lease")}
        assert call(f"todo_{verb}", **held)["status"] == status


def test_a_bug_is_a_tool_error_with_the_usual_envelope(call, monkeypatch):
    monkeypatch.setattr("lifeloop.resume.routes.render_brief", lambda *given: 1 / 0)
    assert call("resume")["error"] == "internal_error"


def test_replies_are_bounded(call):
    created = call("plan_create", title="p", steps=["x" * 2000] * 50)
    assert (created["plan_id"], len(json.dumps(created)) < MAX_REPLY_CHARS) == ("plan-0001", True)
    assert call("state_put", key="k", text="x" * 16_001)["error"] == "limit_exceeded"


def test_the_todo_tools_are_listed_while_there_is_a_goal_and_the_host_is_told(local):
    with RawProcess([LIFELOOP, "mcp"]) as server:

        def ask(method, **params):
            server.write(json.dumps(request(method, params)).encode() + b"\n")
            return server.process.stdout.readline()

        client = {"name": "test", "version": "1"}
        ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        server.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')
        listed = ask("tools/list")
        assert b'"todo_' not in listed
        assert len(listed) <= 9000
        assert b"no such open goal" in ask("tools/call", name="todo_claim")
        Goal(local)("goal.create", objective="o")
        assert b"notifications/tools/list_changed" in server.process.stdout.readline()
        assert len(json.loads(ask("tools/list"))["result"]["tools"]) == len(TOOLS)
    assert "todo_claim it" in Hooked().first_brief


@pytest.mark.parametrize(("sdk", "mode"), [("1", "legacy"), ("2", "legacy"), ("2", "auto")])
def test_the_official_typescript_clients(state, sdk, mode):
    node_package(f"@modelcontextprotocol/{'sdk' if sdk == '1' else 'client'}")
    script = Path(__file__).with_name("mcp_client.js")
    shown = subprocess.check_output(
        ["node", script, sdk, mode, LIFELOOP, "mcp", "--state-dir", state], timeout=90
    )
    assert json.loads(shown) == [12, "Größe", True, mode == "auto"]


@pytest.mark.parametrize(("host", "mode"), [("claude-code", "legacy"), ("codex", "auto")])
def test_an_agent_is_told_after_a_compaction_what_it_was_doing(tmp_path, monkeypatch, host, mode):
    project, words = tmp_path / "my 'own' project", 'Separate with ";",\nnever a comma — 3,50 €.'
    (project / ".git").mkdir(parents=True)
    monkeypatch.chdir(project)
    subprocess.run([LIFELOOP, "setup", host, "--state-dir", tmp_path / "my state"], check=True)
    if host == "codex":
        hooks = json.loads(Path(".codex/hooks.json").read_text())["hooks"]
        server = tomllib.loads(Path(".codex/config.toml").read_text())["mcp_servers"]["lifeloop"]
        prompt = [{"type": "event_msg", "payload": {"type": "user_message"}}]
        log = write_log(
            tmp_path / "one.jsonl", codex_session("one"), prompt * 2, codex("c", "make test")
        )
    else:
        hooks = json.loads(Path(".claude/settings.json").read_text())["hooks"]
        server = json.loads(Path(".mcp.json").read_text())["mcpServers"]["lifeloop"]
        prompt = [{"type": "user", "message": {"content": words}}]
        log = write_log(tmp_path / "one.jsonl", prompt * 2, claude("c", "make test"))

    def fire(name, session_id):
        event = {
            "hook_event_name": name,
            "session_id": session_id,
            "cwd": project,
            "transcript_path": log,
        }
        command = hooks[name][0]["hooks"][0]["command"]
        shown = subprocess.check_output(
            command, shell=True, input=json.dumps(event, default=str), text=True
        )
        return shown and json.loads(shown)["hookSpecificOutput"]["additionalContext"]

    async def work():
        async with Client(StdioServerParameters(**server), mode=mode) as client:
            assert (client.protocol_version >= "2026-07-28") == (mode == "auto")
            added = await client.call_tool("requirement_add", {"text": words, "session_id": "one"})
            assert json.loads(added.content[0].text)["source"] == {"session_id": "one", "turn": 2}
            await client.call_tool("plan_create", {"title": "Export", "steps": ["Parse", "Write"]})
            step = {"plan_id": "plan-0001", "step": 1, "session_id": "one"}
            refused = await client.call_tool("step_prove", step | {"match": "make lint"})
            assert (refused.is_error, "Run the action" in refused.content[0].text) == (True, True)
            await client.call_tool("step_prove", step | {"match": "make test"})

    assert "session_id is one" in fire("SessionStart", "one")
    anyio.run(work)
    assert fire("PreCompact", "one") == ""
    assert "[proven] Parse" in Path(".crewhaus/state/default/handoff.md").read_text()
    brief = fire("SessionStart", "two")
    wanted = [
        "session_id is two",
        words,
        "Proven\n\n- plan-0001 step 1, proven by `make test`: Parse",
        "step 2, open: Write",
    ]
    assert [each for each in wanted if each not in brief] == []

    for number in range(40):
        Local().call("notebook.requirement.add", text=f"{number:04}" * 250)
    brief = fire("SessionStart", "three")
    assert (
        len(brief) <= 10_000,
        "requirement(s): `lifeloop notebook requirement list`" in brief,
    ) == (True, True)
    assert words in brief


@pytest.mark.parametrize("told_by", ["meta", "hook", "variable"])
def test_a_tool_learns_its_session_from_the_host(state, project, told_by):
    arguments = {"text": "Never touch billing"}
    if told_by == "hook":
        tool = {"tool_name": "mcp__lifeloop__requirement_add", "tool_input": arguments}
        Hooked("hook").fire("PreToolUse", **tool)
    server = StdioServerParameters(
        command=LIFELOOP,
        args=["mcp", "--state-dir", str(state)],
        env={"CLAUDE_CODE_SESSION_ID": "variable"},
        cwd=project,
    )

    async def add():
        async with Client(server) as client:
            daily = [tool.name for tool in (await client.list_tools()).tools if tool.meta]
            meta = {"sessionId": "meta"} if told_by == "meta" else None
            return daily, await client.call_tool("requirement_add", arguments, meta=meta)

    daily, added = anyio.run(add)
    assert json.loads(added.content[0].text)["source"]["session_id"] == told_by
    assert "step_prove" in daily
    assert len(daily) < len(TOOLS) / 2


def test_recall_finds_what_the_user_said(local, project):
    Hooked().says("Never touch billing")
    workplace = Workplace(local.context, find_project(str(project)), "default")
    assert "Never touch billing" in call_tool(workplace, TOOLS["recall"], {"words": "billing"}).text


def test_every_argument_has_one_plain_type():
    for tool in TOOLS.values():
        for schema in tool.input_schema()["properties"].values():
            assert schema.get("items", schema)["type"] in {"string", "integer", "boolean"}
            assert "anyOf" not in schema


def test_an_array_may_come_as_a_string_of_json(call):
    plan = call("plan_create", title='["Not a list"]', steps=' ["Parse", "Print"]')
    assert plan["title"] == '["Not a list"]'
    assert [step["text"] for step in plan["steps"]] == ["Parse", "Print"]
    assert call("plan_create", title="t", steps="[Parse")["field"] == "steps"


def test_a_long_entry_is_read_in_pieces_that_say_so(local, project):
    found = find_project(str(project))
    workplace = Workplace(local.context, found, "default")
    text = "a" + "é" * 12_000
    local.put("k", text.encode(), thread=found.thread)
    first, _, notice = call_tool(workplace, TOOLS["state_get"], {"key": "k"}).text.partition("\n")
    assert "offset 15999" in notice
    rest = call_tool(workplace, TOOLS["state_get"], {"key": "k", "offset": 15999}).text
    assert first + rest == text
