import json
import os
import signal
import subprocess
import time
from functools import partial

import pytest

from support.doors import LIFELOOP, Local, OneShot, together, wait_until
from support.faults import RENAME, injecting
from support.logs import SESSION, native, native_log


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_hundred_concurrent_writes_all_succeed(local, spawn):
    def add(door, number):
        return door.call("notebook.requirement.add", text=f"r{number}")["requirement_id"]

    doors = [OneShot()] * 16 + [spawn() for _ in range(4)] + [Local() for _ in range(80)]
    for number, door in enumerate(doors[20:]):
        door.now += number / 1000  # Or their lock files would look like one long hold.
    assert len(set(together(*(partial(add, door, n) for n, door in enumerate(doors))))) == 100
    assert len(local.call("notebook.show")["requirements"]) == 100


def test_proofs_in_different_specs_lose_no_pin(project):
    def prove(number):
        door, session = Local(), f"sess_{number:016x}"
        native_log(native("c", "ls"), session=session)
        door.call("notebook.plan.create", title="p", steps=["s"], spec=session)
        cited = {"step": 1, "evidence": [{"session_id": session, "match": "ls"}]}
        door.call("notebook.step.prove", plan_id="plan-0001", spec=session, **cited)
        return session

    sessions = together(*(partial(prove, number) for number in range(20)))
    assert (
        sorted(json.loads((project / ".crewhaus/retention.json").read_text())["pins"]) == sessions
    )


def test_a_foreign_lock_is_waited_for_then_named_and_stolen_only_when_stale(local, folder):
    folder.mkdir(parents=True)
    (folder / ".lock").write_text('{"pid":4242,"acquiredAt":"2026-03-02T09:00:06.000Z"}\n')
    local.now = (folder / ".lock").stat().st_mtime + 29
    assert local.refusal("notebook.focus.set", body="x")["pid"] == 4242
    assert os.listdir(folder) == [".lock"]
    local.now += 2
    assert local.call("notebook.focus.set", body="x")["warnings"][0]["warning"] == "lock_stolen"
    assert os.listdir(folder) == ["focus.md"]


@pytest.fixture
def holder(local, folder):
    """One of our processes, stopped in the middle of a write."""
    local.call("notebook.focus.set", body="old")
    command = [*injecting("fsync", "signal=STOP:when=1"), LIFELOOP, "notebook", "focus", "set"]
    with subprocess.Popen([*command, "--body", "new"], stdout=subprocess.DEVNULL) as process:
        wait_until(lambda: any(folder.glob(".lifeloop-tmp-*")))
        yield process
        process.kill()


def test_a_live_holder_is_never_robbed_and_a_killed_one_blocks_nobody(local, holder):
    local.now, local.context.patience_s = time.time() + 3600, 0.3
    assert local.refusal("notebook.focus.set", body="x")["pid"] == holder.pid
    holder.kill()
    holder.wait()
    local.now = time.time()
    assert local.call("notebook.focus.set", body="x") == {"body": "x", "active_plan_id": None}


def test_nobody_releases_anothers_lock(folder, holder):
    (folder / ".lock").unlink()
    (folder / ".lock").write_text("theirs")
    wait_until(lambda: holder.send_signal(signal.SIGCONT) or holder.poll() is not None)
    assert (folder / ".lock").read_text() == "theirs"


@pytest.mark.parametrize("nth", [1, 2, 3])
@pytest.mark.parametrize("method", ["step.prove", "clear"])
def test_a_call_that_fails_leaves_nothing_half_done(local, project, plan, method, nth):
    other = "sess_00000000000000b2"
    native_log(native("c", "ls"), session=other)
    cited = {"plan_id": "plan-0001", "step": 1, "evidence": [{"session_id": other, "match": "ls"}]}
    before = snapshot(project)
    failing = OneShot(
        prefix=["env", "PYTHONDONTWRITEBYTECODE=1", *injecting(RENAME, f"error=EIO:when={nth}")]
    )
    refusal = failing.refusal(f"notebook.{method}", **(cited if "." in method else {"part": "all"}))
    assert (refusal["error"], snapshot(project)) == ("storage_failure", before)
    assert local.call("notebook.trash.list")["snapshots"] == []


def test_one_bad_reference_or_a_bad_retention_file_proves_nothing(local, project, plan, evidence):
    before, step = plan.read_text(), {"plan_id": "plan-0001", "step": 1}
    absent = [{"session_id": SESSION, "tool_use_id": "absent"}]
    assert (
        local.refusal("notebook.step.prove", **step, evidence=evidence + absent)["verdict"]
        == "missing"
    )
    (project / ".crewhaus/retention.json").write_text("[]")
    assert (
        local.refusal("notebook.step.prove", **step, evidence=evidence)["error"] == "unusable_file"
    )
    assert plan.read_text() == before


@pytest.mark.parametrize(
    "linked",
    ["", "state", "state/default", "state/default/focus.md", "state/default/plans", "sessions"],
)
def test_the_tenant_fence_holds_through_symlinks(local, project, linked):
    theirs, mine = project / ".crewhaus/tenants/b", project / ".crewhaus/tenants/a"
    local.call("notebook.plan.create", title="secret", tenant_id="b")
    native_log(native("c", "ls"), root=theirs)
    (mine / linked).parent.mkdir(parents=True, exist_ok=True)
    (mine / linked).symlink_to(theirs / linked)
    before = snapshot(theirs)
    calls = {"show": {}, "plan.create": {"title": "x"}}
    for method, params in (
        {"evidence": {"session_id": SESSION}} if linked == "sessions" else calls
    ).items():
        assert (
            local.refusal(f"notebook.{method}", tenant_id="a", **params)["error"] == "outside_fence"
        )
    assert snapshot(theirs) == before


def test_a_tenant_cannot_name_a_log_or_a_folder_outside(local):
    log = native_log(native("c", "ls"))
    assert (
        local.refusal("notebook.evidence", tenant_id="a", transcript=log)["error"]
        == "outside_fence"
    )
    for field in ("tenant_id", "spec"):
        assert local.refusal("notebook.show", **{field: ".."})["field"] == field
