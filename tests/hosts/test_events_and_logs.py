"""Every host in the catalog, over what the real program sent and wrote."""

import ast
import json
import re
from fnmatch import fnmatch

import pytest

from hosts.kits import KITS, every_host
from hosts.opencode_plugin import drive_plugin
from lifeloop.hosts.catalog import HOSTS, hooks_of
from support.doors import cli
from support.needs import REPOSITORY, sample


@pytest.fixture(autouse=True)
def hosts_variables(request, monkeypatch):
    if "copilot" in request.node.name:
        monkeypatch.setenv("COPILOT_CLI", "1")


def payloads(host, project, pattern):
    """What the hook is sent, for each recorded event whose name fits."""
    if KITS[host].payloads:
        named = KITS[host].payloads(project).items()
        return [json.dumps(each).encode() for name, each in named if fnmatch(name, pattern)]
    paths = sorted(sample(KITS[host].samples).glob(f"{pattern}.json"))
    paths = [path for path in paths if path.stem != "mcp-tools-call"]
    if KITS[host].has_plugin:
        sent = drive_plugin(project, *[path.stem for path in paths]).sent
        return [json.dumps(payload).encode() for payload in sent]
    return [path.read_text().replace("/home/user/project", str(project)).encode() for path in paths]


@every_host
@pytest.mark.parametrize("names_its_host", [True, False])
def test_a_context_starts_with_the_brief(local, project, host, names_its_host):
    local.call("notebook.requirement.add", text="Never touch billing")
    flags = ["--host", host] if names_its_host else []
    first = payloads(host, project, KITS[host].brief_event)[0]
    reply = json.loads(cli("hook", *flags, stdin=first).stdout)
    assert "Never touch billing" in reply.get("hookSpecificOutput", reply)["additionalContext"]


@pytest.mark.parametrize(
    ("host", "name"), [(host, name) for host in sorted(HOSTS) for name in KITS[host].ending_events]
)
def test_the_handoff_is_written_before_a_context_ends(local, project, host, name):
    local.call("notebook.focus.set", body="Ship it")
    [payload] = payloads(host, project, name)
    assert cli("hook", "--host", host, stdin=payload).stdout == b""
    assert "Ship it" in (project / ".crewhaus/state/default/handoff.md").read_text()


@every_host
def test_no_recorded_event_is_an_error(project, host):
    (project / "ok").mkdir()
    runs = [cli("hook", "--host", host, stdin=each) for each in payloads(host, project, "*")]
    assert len(runs) > 5
    assert [run.stderr for run in runs if run.returncode] == []


@every_host
def test_no_other_host_takes_a_recorded_event_for_its_own(project, host):
    sent = payloads(host, project, "*")
    takers = {other for other in HOSTS if any(map(hooks_of(other).recognizes, sent))}
    assert takers == {host}


@every_host
def test_a_recorded_log_tells_a_pass_from_a_failure(local, tmp_path, host):
    calls = local.call("notebook.evidence", **KITS[host].recorded_log(tmp_path))["calls"]
    outcomes = {call["command"]: call["outcome"] for call in calls}
    assert outcomes["pytest -q ok"] == "succeeded"
    assert outcomes["exit 3"] == "failed"


@every_host
def test_a_call_in_its_log_proves_a_step(local, tmp_path, host):
    cited = [{"match": "make test", **KITS[host].log_of_a_pass(tmp_path, "make test")}]
    local.call("notebook.plan.create", title="p", steps=["Test"])
    plan = local.call("notebook.step.prove", plan_id="plan-0001", step=1, evidence=cited)
    assert plan["steps"][0]["status"] == "proven"


def test_no_code_outside_hosts_names_a_host():
    source = REPOSITORY / "sidecar/lifeloop"
    names_one = re.compile("|".join(name.partition("-")[0] for name in HOSTS), re.IGNORECASE).search
    outside = [path for path in source.rglob("*.py") if source / "hosts" not in path.parents]
    outside.remove(source / "adapters/claude_agent.py")  # A framework shares that host's name.
    named = {
        path.name
        for path in outside
        for node in ast.walk(ast.parse(path.read_text()))
        if names_one(str(getattr(node, "value", "")) + getattr(node, "id", ""))
    }
    # LoopX's format has a heading "Codex Todo", and one format of plans is named after a host.
    assert named <= {"loopx_document.py", "checklist.py", "headings.py", "reading.py"}
