"""Agents on a shared goal, through their tools and hooks."""

import json
import os
import time

import pytest

from lifeloop.agents.mcp.tool import Workplace, call_tool
from lifeloop.agents.mcp.tools import TOOLS
from lifeloop.agents.session_ties import Caller, renew_if_at_work
from lifeloop.config import load_settings
from lifeloop.core.context import Context
from lifeloop.project.locate import find_project
from support.doors import cli, wait_until
from support.goals import Goal
from support.hooks import Hooked


class Model:
    """One session's tools. It works on the todo that it last claimed."""

    def __init__(self, session_id, seconds_ago=0):
        context = Context(load_settings({}), lambda: time.time() - seconds_ago)
        self.workplace = Workplace(
            context, find_project(None), "default", session_id and Caller(session_id)
        )
        self.held = {}

    def __call__(self, tool, **arguments):
        reply = call_tool(self.workplace, TOOLS[tool], arguments)
        return json.loads(reply.text.rpartition("\n")[2])

    def claim(self, **arguments):
        claimed = self("todo_claim", **arguments)
        self.held = {name: claimed[name] for name in ("todo_id", "lease")}
        return claimed

    def does(self, verb, **arguments):
        return self(f"todo_{verb}", **self.held | arguments)


@pytest.fixture
def goal(local, project):
    local.now = time.time()
    (project / "plan.md").write_text("# Billing\n\n- [ ] Send the invoice\n- [ ] File it\n")
    return Goal(local, local.call("work.plan.load", path="plan.md")["goal_id"])


def expiry(goal):
    return goal("todo.get", todo_id="todo_1")["holder"]["expires_at_epoch_s"]


def test_each_session_has_a_name_of_its_own_which_outlasts_its_server(goal):
    first = Model("01a0-same-start-1").claim()
    assert Model("01a0-same-start-2").claim()["agent_id"] != first["agent_id"]
    assert Model("01a0-same-start-1").claim(todo_id="todo_1")["agent_id"] == first["agent_id"]


def test_servers_that_know_no_session_do_not_share_a_name(goal):
    Model(None).claim()
    assert Model(None)("todo_claim", todo_id="todo_1")["error"] == "lease_conflict"


def test_a_question_is_answered_in_the_next_claim(goal):
    model = Model("s1")
    model.claim()
    gate_id = model.does("ask", text="Which address?")["gate_id"]
    goal("gate.decide", gate_id=gate_id, operator_id="ann", decision="approve", note="Head office")
    assert model.claim(todo_id="todo_1")["answers"][0]["note"] == "Head office"
    assert model("todo_get", todo_id="todo_1")["answers"][0]["note"] == "Head office"


def test_only_the_holder_can_block_a_todo(goal):
    model = Model("s1")
    model.claim()
    assert model.does("block", note="No printer", lease="guess")["error"] == "lease_lost"
    assert model.does("block", note="No printer")["status"] == "blocked"
    assert goal("todo.get", todo_id="todo_1")["note"] == "No printer"


def test_a_second_agent_cannot_send_the_invoice_again(goal):
    first, second = Model("s1"), Model("s2")
    first.claim()
    first.does("effect", stage="about_to", text="Mail invoice 7")
    goal("todo.assign", todo_id="todo_1", agent_id=Caller("s2").name)
    claimed = second.claim()
    assert claimed["effects"][0]["intent"] == {"text": "Mail invoice 7"}
    assert "todo_effect" in claimed["warnings"][0]["message"]
    assert second.does("effect", stage="about_to", text="Again")["error"] == "precondition_failed"
    assert second.does("complete")["error"] == "precondition_failed"
    second.does("effect", stage="happened", text="It is in the outbox")
    assert second("todo_get", todo_id="todo_1")["effects"][0]["outcome"] == "happened"
    assert second.does("complete")["status"] == "done"


def test_an_effect_that_did_not_happen_may_be_tried_again(goal):
    model = Model("s1")
    model.claim()
    for stage in ("about_to", "did_not_happen", "about_to"):
        assert "error" not in model.does("effect", stage=stage, text="Mail invoice 7")
    assert model.does("effect", stage="happened", text="Sent")["status"] == "committed"


def test_an_effect_left_on_one_todo_stays_in_doubt_while_its_agent_goes_on(goal):
    model = Model("s1")
    model.claim()
    model.does("effect", stage="about_to", text="Mail invoice 7")
    model.does("release")
    model.claim(todo_id="todo_2")
    assert model.does("effect", stage="about_to", text="Upload it")["status"] == "running"
    assert model("todo_get", todo_id="todo_1")["effects"][0]["outcome"] == "unknown"


def test_a_sessions_activity_renews_its_lease_alone_and_not_at_every_event(goal):
    before = Model("s1", seconds_ago=600).claim()["expires_at_epoch_s"]
    Hooked("s2").runs("ls")
    assert expiry(goal) == before
    session = Hooked("s1", start=False)
    session.runs("ls")
    renewed = expiry(goal)
    assert renewed >= before + 600
    session.runs("ls")
    assert expiry(goal) == renewed


def test_activity_does_not_take_back_a_todo_that_was_assigned_to_another(goal):
    Model("s1", seconds_ago=600).claim()
    goal("todo.assign", todo_id="todo_1", agent_id="bo")
    revision = goal("status")["revision"]
    Hooked("s1", start=False).runs("ls")
    assert goal("status")["revision"] == revision


def test_a_lease_claimed_in_the_agents_shell_is_renewed_too(goal, monkeypatch):
    monkeypatch.setenv("LIFELOOP_SESSION_ID", "s1")
    assert cli("work", "todo", "claim", "--agent-id", "ada", "--ttl-s", 12).returncode == 0
    before, session = expiry(goal), Hooked("s1", start=False)
    wait_until(lambda: session.says("go on") or expiry(goal) > before)
    assert expiry(goal) <= time.time() + 12


def test_a_log_that_grows_renews_a_lease_until_its_session_ends(goal, tmp_path):
    def look():
        renew_if_at_work(Context(load_settings({})), find_project(None), "s1")
        return expiry(goal)

    log, session = tmp_path / "s1.jsonl", Hooked("s1", start=False)
    log.touch()
    session.fire("SessionStart", source="startup", transcript_path=log)
    before = Model("s1", seconds_ago=600).claim()["expires_at_epoch_s"]
    os.utime(log, (time.time() - 590,) * 2)
    assert look() == before
    log.touch()
    assert look() >= before + 600


def test_an_agent_that_stops_with_a_todo_is_sent_back_once(goal):
    model, session = Model("s1"), Hooked("s1")
    model.claim()
    assert "todo_1 of billing: `Send the invoice`" in session.stops()
    assert session.stops() is None
    model.does("ask", text="Which address?")
    model.claim()
    model.does("release")
    assert session.stops() is None


@pytest.mark.parametrize(
    "shell",
    [
        {"GEMINI_CLI": "1"},
        {"CLAUDE_CODE_SESSION_ID": "a", "CODEX_SESSION_ID": "b"},
        {"OPENCODE": "1"},
    ],
)
def test_in_an_agents_shell_a_decision_is_left_to_a_person(goal, shell):
    gate_id = goal("gate.create", text="May we?")["gate_id"]
    done = cli("work", "gate", "decide", gate_id, "--decision", "approve", env=os.environ | shell)
    assert json.loads(done.stderr)["error"] == "not_permitted"
    assert b"operator" not in done.stderr


def test_a_brief_shows_the_sessions_own_lease(goal):
    Model("s1").claim()
    Model("s2").claim()
    brief = Hooked("s1").first_brief
    assert f"held by {Caller('s1').name}" in brief
    assert Caller("s2").name not in brief


def test_a_renewal_by_activity_makes_no_expected_revision_stale(goal):
    claimed = Model("s1", seconds_ago=600).claim()
    Hooked("s1", start=False).runs("ls")
    assert expiry(goal) > claimed["expires_at_epoch_s"]
    assert goal("todo.cancel", todo_id="todo_1", expected_revision=claimed["revision"])


def test_activity_never_shortens_a_lease(goal):
    model = Model("s1", seconds_ago=600)
    model.claim()
    long = goal("todo.renew", agent_id=Caller("s1").name, ttl_s=80_000, **model.held)
    Hooked("s1", start=False).runs("ls")
    assert expiry(goal) == long["expires_at_epoch_s"]


def test_a_completion_refused_for_an_effect_names_the_tools_that_settle_it(goal):
    model = Model("s1")
    model.claim()
    model.does("effect", stage="about_to", text="Mail invoice 7")
    reason = model.does("complete")["reason"]
    assert "todo_effect" in reason
    assert "work.turn" not in reason
