import re

from lifeloop.notebook.files import ledger
from support.doors import OneShot, cli


def add(local, text, **more):
    return local.call("notebook.requirement.add", text=text, **more)["requirement_id"]


def test_evicted_requirements_are_archived_listed_and_mentioned(local, folder):
    for number in range(8):
        add(local, f"{number}" * 3000)
    lines = re.findall(r"^- REQ.*", (folder / "focus.md").read_text(), re.MULTILINE)
    assert (len(lines), local.call("notebook.show")["ledger_truncated"]) == (5, True)
    local.call("notebook.requirement.update", requirement_id="REQ-001", status="dropped")
    first = local.call("notebook.requirement.list", limit=5)
    rest = local.call("notebook.requirement.list", cursor=first["next_cursor"])
    every = first["requirements"] + rest["requirements"]
    assert [each["text"] for each in every] == [f"{number}" * 3000 for number in range(8)]
    assert [each["status"] for each in every if each.get("evicted")] == ["dropped", "open", "open"]
    assert (
        "2 open and 0 confirmed requirement(s) were evicted"
        in local.call("notebook.handoff")["text"]
    )


def test_a_change_parses_only_the_archived_line_that_it_names(local, folder, monkeypatch):
    folder.mkdir(parents=True)
    archive = folder / "requirements-archive.md"
    text = "".join(f'- req-{number:03} [open] "Old"\n  A note\n' for number in range(1, 1201))
    archive.write_text(text)
    parsed, parse = [], ledger._read_requirement
    monkeypatch.setattr(
        ledger, "_read_requirement", lambda line: parsed.append(line) or parse(line)
    )
    assert add(local, "New") == "REQ-1201"
    local.call("notebook.requirement.update", requirement_id="REQ-100", status="dropped")
    assert [line for line in parsed if "Old" in line] == ['- req-100 [open] "Old"']
    changed = f'- REQ-100 [dropped] "Old" (user, {ledger.NO_SESSION}, turn 0)'
    assert archive.read_text() == text.replace('- req-100 [open] "Old"', changed)


def test_an_id_that_was_typed_into_the_archive_is_not_given_out(local, folder):
    add(local, "First")
    (folder / "requirements-archive.md").write_text('- REQ-002 [open] "Typed"\n- REQ-3 unreadable')
    assert add(local, "Next") == "REQ-004"


def test_an_id_that_the_archive_has_twice_is_refused_by_its_lines(local, folder):
    folder.mkdir(parents=True)
    lines = ['- REQ-001 [open] "A"', "  note", '- REQ-002 [open] "REQ-001"', '- REQ-001 [open] "B"']
    (folder / "requirements-archive.md").write_text("\n".join(lines))
    refusal = local.refusal("notebook.requirement.update", requirement_id="REQ-001", status="open")
    assert refusal["reason"].endswith("archive.md:1 and requirements-archive.md:4")


def test_a_goal_and_a_step_that_a_run_proved_stay_proven(project):
    door = OneShot()
    door.call("notebook.goal.create", title="Green")
    door.call("notebook.plan.create", title="Plan", steps=["Test"])
    cli("run", "--", "true")
    door.call("notebook.goal.prove", goal_id="goal-0001", evidence=[{"match": "true"}])
    door.call("notebook.step.prove", plan_id="plan-0001", step=1, evidence=[{"match": "true"}])
    shown = door.call("notebook.show")
    assert shown["goals"][0]["status"] == "proven"
    assert shown["plans"][0]["steps"][0]["status"] == "proven"
    assert shown["warnings"] == []


def test_caps_refuse_and_create_nothing(local, project):
    assert (
        local.refusal("notebook.requirement.add", text="x" * 16_384)["limit"] == "max_ledger_bytes"
    )
    assert local.refusal("notebook.focus.set", body="😀" * 2049)["max"] == 4096
    assert local.refusal("notebook.step.add", plan_id="plan-0001", text="x")["error"] == "not_found"
    assert local.call("notebook.clear", part="all")["snapshot_id"] is None
    assert not (project / ".crewhaus").exists()
    assert local.call("notebook.focus.set", body="😀" * 2048)["body"] == "😀" * 2048


def test_clearing_creating_and_restoring_reuses_no_id(local, plan):
    add(local, "first")
    cleared = local.call("notebook.clear", part="plans")["snapshot_id"]
    assert local.call("notebook.plan.create", title="New")["plan_id"] == "plan-0002"
    local.call("notebook.trash.restore", snapshot_id=cleared)
    shown = local.call("notebook.show")
    assert shown["plans"][0]["steps"][1]["proofs"][0]["command"] == "make test"
    assert (len(shown["plans"]), shown["focus"]["active_plan_id"]) == (2, "plan-0002")
    local.call("notebook.clear", part="focus")
    assert add(local, "second") == "REQ-002"


def test_a_restore_moves_nothing_if_another_program_took_a_plans_id(local, folder, plan):
    text = plan.read_text()
    cleared = local.call("notebook.clear", part="all")
    plan.with_name("plan-0001-other.md").write_text(text)
    refusal = local.refusal("notebook.trash.restore", snapshot_id=cleared["snapshot_id"])
    assert refusal["path"].endswith("plan-0001-other.md")
    assert local.call("notebook.trash.list")["snapshots"] == [cleared]


def test_clearing_all_spares_a_sessions_own_notebook(local, plan):
    local.call("notebook.focus.set", body="side chat", session_scope="any-id")
    local.call("notebook.clear", part="all")
    assert local.call("notebook.show")["plans"] == []
    assert local.call("notebook.show", session_scope="any-id")["focus"]["body"] == "side chat"


def test_purge_takes_only_what_is_over_seven_days_old(local):
    ids = []
    for _ in range(2):
        local.call("notebook.focus.set", body="x")
        ids.append(local.call("notebook.clear", part="focus")["snapshot_id"])
    assert ids == ["2027-01-15T08-00-00", "2027-01-15T08-00-00-2"]
    local.now += 7 * 86_400
    assert local.call("notebook.trash.purge") == {"purged": [], "kept_count": 2}
    local.now += 1
    assert local.call("notebook.trash.purge") == {"purged": ids, "kept_count": 0}


def test_the_project_is_found_from_below_and_a_reference_needs_no_json(project, plan, evidence):
    (project / "src").mkdir()
    flags = ["--plan-id", "plan-0001", "--step", 1, "--match", "make"]
    cli(
        "notebook",
        "step",
        "prove",
        *flags,
        "--session-id",
        evidence[0]["session_id"],
        cwd=project / "src",
    )
    assert OneShot().call("notebook.plan.get", project="src")["steps"][0]["status"] == "proven"
