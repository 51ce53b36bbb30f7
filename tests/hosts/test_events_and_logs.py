"""Every host in the catalog, over what the real program sent and wrote."""

import ast
import json
import re

import pytest

from hosts.kits import KITS, every_host
from lifeloop.hosts.catalog import HOSTS
from support.doors import cli
from support.logs import write_log
from support.needs import REPOSITORY, sample


def replay(host, name, project, *flags):
    payload = sample(KITS[host].samples).joinpath(name).read_text()
    event = json.loads(payload.replace("/home/user/project", str(project)))
    return cli("hook", *flags, stdin=json.dumps(event).encode())


@every_host
@pytest.mark.parametrize("names_its_host", [True, False])
def test_a_session_starts_with_the_brief(local, project, host, names_its_host):
    local.call("notebook.requirement.add", text="Never touch billing")
    flags = ["--host", host] if names_its_host else []
    reply = json.loads(replay(host, "SessionStart-compact.json", project, *flags).stdout)
    assert "Never touch billing" in reply["hookSpecificOutput"]["additionalContext"]


@every_host
@pytest.mark.parametrize("name", ["PreCompact.json", "SessionEnd.json"])
def test_the_handoff_is_written_before_a_context_ends(local, project, host, name):
    local.call("notebook.focus.set", body="Ship it")
    assert replay(host, name, project, "--host", host).stdout == b""
    assert "Ship it" in (project / ".crewhaus/state/default/handoff.md").read_text()


@every_host
def test_no_recorded_event_is_an_error(project, host):
    (project / "ok").mkdir()
    names = [path.name for path in sample(KITS[host].samples).glob("[A-Z]*.json")]
    statuses = {name: replay(host, name, project, "--host", host).returncode for name in names}
    assert len(statuses) > 10
    assert {name for name, status in statuses.items() if status} == set()


@every_host
def test_a_recorded_log_tells_a_pass_from_a_failure(local, host):
    log = sample(KITS[host].samples) / KITS[host].recorded_log
    calls = local.call("notebook.evidence", transcript=log)["calls"]
    outcomes = {call["command"]: call["outcome"] for call in calls}
    assert outcomes["pytest -q ok"] == "succeeded"
    assert outcomes["exit 3"] == "failed"


@every_host
def test_a_call_in_its_log_proves_a_step(local, tmp_path, host):
    log = write_log(tmp_path / "log.jsonl", KITS[host].call("c", "make test"))
    local.call("notebook.plan.create", title="p", steps=["Test"])
    cited = [{"match": "make test", "transcript": log}]
    plan = local.call("notebook.step.prove", plan_id="plan-0001", step=1, evidence=cited)
    assert plan["steps"][0]["status"] == "proven"


def test_no_code_outside_hosts_names_a_host():
    source = REPOSITORY / "sidecar/lifeloop"
    names_one = re.compile("|".join(name.partition("-")[0] for name in HOSTS), re.IGNORECASE).search
    outside = [path for path in source.rglob("*.py") if source / "hosts" not in path.parents]
    named = {
        path.name
        for path in outside
        for node in ast.walk(ast.parse(path.read_text()))
        if names_one(str(getattr(node, "value", "")) + getattr(node, "id", ""))
    }
    # LoopX's format has a heading "Codex Todo".
    assert named <= {"document.py"}
