"""No secret of a conversation reaches a file that people commit, and the caller is told."""

import hashlib
import json

import pytest

from lifeloop.agents.mcp.tool import Workplace, call_tool
from lifeloop.agents.mcp.tools import TOOLS
from lifeloop.project.locate import find_project
from support.doors import Refused
from support.goals import Goal
from support.logs import SESSION, claude, native, native_log, write_log

PIECE = "k4Wd8Zq1"
TOKEN = "ghp_" + PIECE * 4
WORDS = f"Push with {TOKEN} only"
IN_PLAN = {"plan_id": "plan-0001"}


@pytest.fixture
def holders(tmp_path):
    """The files, of the project and the state folder, with a piece of the token or its slug."""

    def holders():
        files = [path for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".jsonl"]
        piece = PIECE.lower().encode()
        return [path.name for path in files if piece in (bytes(path) + path.read_bytes()).lower()]

    return holders


def warned(reply):
    return [each["warning"] for each in reply.get("warnings", [])]


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("focus.set", {"body": WORDS, "session_id": "s1"}),
        ("requirement.add", {"text": WORDS}),
        ("plan.create", {"title": TOKEN}),
        ("plan.create", {"title": "Ship", "steps": ["Build", WORDS]}),
        ("step.add", {**IN_PLAN, "text": WORDS}),
        ("step.update", {**IN_PLAN, "step": 1, "text": WORDS}),
        ("goal.create", {"title": WORDS}),
        ("goal.update", {"goal_id": "goal-0001", "unit": WORDS}),
    ],
)
def test_a_callers_words_are_stored_without_their_secret(local, plan, holders, method, params):
    assert warned(local.call("notebook.goal.create", title="Ship")) == []
    reply = local.call(f"notebook.{method}", **params)
    assert warned(reply) == ["secret_blanked"]
    assert "[REDACTED]" in str(local.call("notebook.show"))
    assert holders() == []


def test_a_retry_of_a_blanked_requirement_adds_nothing(local):
    for _ in range(2):
        local.call("notebook.requirement.add", text=WORDS, requirement_id="REQ-001")
    [kept] = local.call("notebook.requirement.list")["requirements"]
    assert kept["text"] == "Push with [REDACTED] only"


def test_a_model_is_warned_too(local, project):
    workplace = Workplace(local.context, find_project(str(project)), "default")
    reply = call_tool(workplace, TOOLS["requirement_add"], {"text": WORDS})
    assert warned(json.loads(reply.text)) == ["secret_blanked"]


@pytest.mark.parametrize(("method", "params"), [("add", {"text": "Go"}), ("update", {"step": 1})])
def test_a_step_cannot_require_a_command_with_a_secret(local, plan, holders, method, params):
    with pytest.raises(Refused, match="Name a variable"):
        local.call(f"notebook.step.{method}", **IN_PLAN, **params, command=f"TOKEN={TOKEN} make")
    assert holders() == []
    local.call(f"notebook.step.{method}", **IN_PLAN, **params, command="TOKEN=$TOKEN make")


@pytest.mark.parametrize(
    ("command", "output"),
    [
        (f"TOKEN={TOKEN} make", "ok"),
        ("make", f"as {TOKEN}"),
        # The excerpt is cut within the token.
        (f"make {'a' * 98} {TOKEN}", "ok"),
        ("make", f"{'a' * 212} {TOKEN}"),
    ],
    ids=["command", "output", "cut command", "cut output"],
)
def test_a_cited_call_is_frozen_without_its_secret(local, plan, holders, command, output):
    log = write_log("log.jsonl", claude("c", command, output=output)).resolve()
    cited = [{"transcript": str(log), "tool_use_id": "c"}]
    reply = local.call("notebook.step.prove", **IN_PLAN, step=1, evidence=cited)
    local.call("notebook.handoff")
    assert reply["steps"][0]["status"] == "proven"
    assert "secret_blanked" in warned(reply)
    assert holders() == []


def test_a_proofs_hash_confirms_no_guess_at_a_password(local, plan):
    native_log(native("c", "DB_PASSWORD=swordfish make"))
    cited = [{"session_id": SESSION, "tool_use_id": "c"}]
    reply = local.call("notebook.step.prove", **IN_PLAN, step=1, evidence=cited)
    digest = hashlib.sha256(b'{"command":"DB_PASSWORD=[REDACTED] make"}').hexdigest()
    assert reply["steps"][0]["proofs"][0]["input_hash"] == f"sha256:{digest}"


def test_a_secret_typed_into_a_file_stays_there_and_out_of_the_handoff(local, plan, holders):
    plan.write_text(plan.read_text().replace("Parse", WORDS))
    local.call("notebook.step.update", **IN_PLAN, step=3, status="in_progress")
    assert warned(local.call("notebook.handoff")) == ["secret_blanked"]
    assert WORDS in plan.read_text()
    assert "handoff.md" not in holders()


def test_a_todos_evidence_is_stored_without_its_secret(local, holders):
    native_log(native("c", f"TOKEN={TOKEN} make", output=WORDS))
    goal = Goal(local)
    goal("goal.create", objective="Ship")
    goal("agent.register", agent_id="ada")
    goal("todo.add", text="Publish")
    claimed = goal("todo.claim", agent_id="ada")
    held = {name: claimed[name] for name in ("agent_id", "todo_id", "lease")}
    reply = goal("todo.complete", **held, evidence=[{"session_id": SESSION, "tool_use_id": "c"}])
    assert sorted(warned(reply)) == ["secret_blanked", "unchecked"]
    assert holders() == []


def test_a_workbench_leaves_out_a_todos_secret_and_says_so_once(local, project):
    goal = Goal(local)
    goal("goal.create", objective="Ship", workbench=str(project / "GOAL.md"))
    assert warned(goal("todo.add", text=WORDS)) == ["secret_blanked"]
    assert warned(goal("todo.add", text="Announce")) == []
    assert PIECE not in (project / "GOAL.md").read_text()
    assert goal("todo.list")["todos"][0]["text"] == WORDS
