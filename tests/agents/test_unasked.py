"""A pass proves a step that is under way, and an agent that stops on a bare claim is sent back."""

import json

import pytest

from support.doors import OneShot, cli
from support.hooks import Hooked
from support.logs import codex, codex_session, write_log
from support.repositories import a_moment_later

STEP = {"plan_id": "plan-0001", "step": 1}
PLAN_FILE = ".crewhaus/state/default/plans/plan-0001-p.md"


@pytest.fixture
def step(local, repo):
    """Gives the step, after changing it as told."""
    local.call("notebook.plan.create", title="p")
    local.call("notebook.step.add", plan_id="plan-0001", text="Test", command="make test")

    def step(**changes):
        if changes:
            OneShot().call("notebook.step.update", **STEP, **changes)
        return local.call("notebook.plan.get")["steps"][0]

    return step


@pytest.mark.parametrize(
    ("before", "after"), [("open", "open"), ("in_progress", "proven"), ("claimed", "proven")]
)
def test_a_pass_proves_a_step_that_is_under_way(step, before, after):
    step(status=before)
    assert Hooked().runs("make test 2>&1") is None
    assert step()["status"] == after


@pytest.mark.parametrize(
    ("command", "how"),
    [
        ("make test", {"failed": True}),
        ("make test | tail", {}),
        ("make test -k one", {}),
        ("make test", {"tool_response": {"backgroundTaskId": "b"}}),
        ("make test", {"cwd": "app"}),
        ("cd app && make test", {"cwd": "app"}),
    ],
)
def test_nothing_less_than_true_proof_does(step, command, how):
    step(status="claimed")
    Hooked().runs(command, **how)
    assert step()["status"] == "claimed"


def test_the_folder_that_a_line_began_in_is_remembered(step, repo):
    step(status="claimed", command="cd app && make test")
    Hooked().runs("cd app && make test", cwd=repo.folder / "app")
    assert step()["status"] == "proven"


def test_a_call_through_lifeloop_run_is_judged_by_its_run(step, repo):
    step(status="claimed", command="test -e done")
    session = Hooked()
    for status in ("claimed", "proven"):
        repo.run("test", "-e", "done")
        session.runs("lifeloop run -- test -e done | tail")
        assert step()["status"] == status
        repo.write("done", "")


@pytest.mark.parametrize(
    ("exit_code", "status"), [(0, "proven"), (1, "claimed"), (None, "claimed")]
)
@pytest.mark.parametrize("flags", [["--host", "codex"], []])
def test_where_the_event_has_no_status_the_log_is_asked(step, tmp_path, exit_code, status, flags):
    step(status="claimed")
    log = write_log(
        tmp_path / "rollout-1.jsonl", codex_session("s"), codex("c", "make test", exit_code)
    )
    event = {"hook_event_name": "PostToolUse", "session_id": "s", "transcript_path": str(log)}
    event |= {"tool_name": "Bash", "tool_use_id": "c", "tool_input": {"command": "make test"}}
    cli("hook", *flags, stdin=json.dumps(event | {"tool_response": ""}).encode())
    assert step()["status"] == status


def test_no_secret_of_an_unasked_proof_reaches_the_project(step, project):
    step(status="claimed")
    token = "ghp_" + "a1B2" * 9
    Hooked().runs(f"login {token} && make test", output=f"as {token}")
    assert step()["status"] == "proven"
    files = [path for path in (project / ".crewhaus").rglob("*") if path.is_file()]
    assert [path for path in files if "a1B2a1B2" in path.read_text()] == []


def test_a_later_failure_that_a_pipe_hides_voids_a_pass_too(step):
    step(status="claimed")
    session = Hooked()
    session.runs("make test")
    session.runs("make test | tail", tool_response={"stdout": "", "hiddenRunFailure": "tests"})
    assert "which has failed since" in session.brief()


def test_a_failure_after_an_unasked_proof_is_flagged(step):
    step(status="claimed")
    session = Hooked()
    session.runs("make test")
    session.runs("make test", failed=True)
    assert "which has failed since" in session.brief()


@pytest.mark.parametrize("door", ["named session", "unknown session", "by hand"])
def test_an_agent_that_stops_on_a_claim_is_sent_back_once(step, project, door):
    session = Hooked()
    assert session.stops() is None
    if door == "by hand":
        a_moment_later()
        plan = project / PLAN_FILE
        plan.write_text(plan.read_text().replace("[open]", "[claimed]"))
    else:
        step(status="claimed", session_id="s1" if door == "named session" else None)
    assert session.stops(stop_hook_active=True) is None
    assert "plan-0001 step 1 (Test) needs `make test`" in session.stops()
    step(status="claimed")
    assert session.stops() is None


def test_no_session_is_held_for_a_claim_of_another_or_from_before_it(step, monkeypatch):
    step(status="claimed")
    session = Hooked()
    assert session.stops() is None
    monkeypatch.setenv("CODEX_SESSION_ID", "another")
    step(status="claimed")
    assert session.stops() is None


def test_nor_for_a_proven_step_nor_when_that_is_turned_off(step):
    session, unbound = Hooked(), Hooked("s2", "--send-back", "off")
    step(status="claimed")
    assert unbound.stops() is None
    session.runs("make test")
    assert session.stops() is None
