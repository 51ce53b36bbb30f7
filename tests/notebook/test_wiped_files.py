"""Files that were wiped, cut or deleted, and the cures that `check` names for them."""

import re
from pathlib import Path

import pytest

PLAN = {"plan_id": "plan-0001"}
PLAN_FILE = "plans/plan-0001-plan.md"
OWN_FILE = "plans/plan-0001.lifeloop.json"
# Each file, and a write that depends on it.
WRITES = {
    "focus.md": ("focus.set", {"body": "New"}),
    "requirements-archive.md": ("requirement.add", {"text": "New"}),
    "lifeloop.json": ("requirement.add", {"text": "New"}),
    "goals.yaml": ("goal.create", {"title": "New"}),
    PLAN_FILE: ("step.add", PLAN | {"text": "New"}),
    OWN_FILE: ("step.add", PLAN | {"text": "New"}),
}
SPOILS = {
    "empty": lambda data: b"",
    "zeros": lambda data: bytes(len(data)),
    "ends in zeros": lambda data: data[:-20] + bytes(20),
}


@pytest.fixture(autouse=True)
def _full_notebook(local, plan, evidence):
    local.call("notebook.step.update", **PLAN, step=3, command="make ship")
    local.call("notebook.goal.create", title="Green")
    local.call("notebook.goal.prove", goal_id="goal-0001", evidence=evidence)
    for letter in "ab":
        local.call("notebook.requirement.add", text=letter * 9000)


def problems(local):
    return local.call("check")["problems"]


def replace_in(path, pattern, new):
    path.write_text(re.sub(pattern, new, path.read_text()))


def follow(problem, folder, copy=None):
    """Do what the cure's words say, and nothing else."""
    cure, path = problem["next_step"], Path(re.sub(r":\d+$", "", problem["where"]))
    if aside := re.search("rename it to `(.+?)`", cure):
        path.rename(path.with_name(aside[1]))
    if copy and "Put back a copy" in cure:
        path.write_bytes(copy)
        return
    if line := re.search("delete the plan's `(.+?)` line", cure):
        replace_in(folder / PLAN_FILE, f"(?m)^{line[1]}.*\n", "")
    if "mark its proven steps claimed" in cure:
        replace_in(folder / PLAN_FILE, "proven", "claimed")
    if "mark the proven goals claimed" in cure:
        replace_in(folder / "goals.yaml", "proven", "claimed")


@pytest.mark.parametrize("spoil", SPOILS)
@pytest.mark.parametrize("name", WRITES)
def test_a_wiped_file_is_named_and_never_written_over(local, folder, name, spoil):
    path, (method, params) = folder / name, WRITES[name]
    path.write_bytes(spoiled := SPOILS[spoil](path.read_bytes()))
    assert [each["where"].split(":")[0] for each in problems(local)] == [str(path)]
    assert local.refusal(f"notebook.{method}", **params)["path"] == str(path)
    assert path.read_bytes() == spoiled


@pytest.mark.parametrize("has_copy", [True, False])
@pytest.mark.parametrize("name", [*WRITES, "../../retention.json"])
def test_the_cure_for_a_wiped_file_works_and_keeps_it_aside(local, folder, name, has_copy):
    path = folder / name
    before, copy = local.call("notebook.show"), path.read_bytes()
    path.write_bytes(bytes(9))
    Path(f"{path}.damaged").write_text("An earlier one")
    follow(*problems(local), folder, copy if has_copy else None)
    assert problems(local) == []
    assert Path(f"{path}.damaged1").read_bytes() == bytes(9)
    assert not has_copy or local.call("notebook.show") == before


@pytest.mark.parametrize("name", [PLAN_FILE, OWN_FILE])
def test_half_of_a_plan_deleted_is_named_and_cured(local, folder, name):
    (folder / name).unlink()
    [problem] = problems(local)
    follow(problem, folder)
    assert problems(local) == []


@pytest.mark.parametrize(
    "spoil",
    [
        Path.unlink,
        lambda path: path.write_text(""),
        lambda path: path.write_text("{}"),
        lambda path: replace_in(path, '"command": "make ship"', '"commend": "make ship"'),
        lambda path: replace_in(path, '"steps"', '"stepz"'),
    ],
)
def test_no_damage_to_our_own_file_lifts_a_command(local, folder, evidence, spoil):
    spoil(folder / OWN_FILE)
    refusal = local.refusal("notebook.step.prove", **PLAN, step=3, evidence=evidence)
    assert refusal["path"] == str(folder / OWN_FILE)


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_text("{")])
def test_a_plan_is_read_without_our_own_file_but_nothing_is_proven(local, folder, spoil):
    spoil(folder / OWN_FILE)
    plan = local.call("notebook.plan.get")
    assert [step["status"] for step in plan["steps"]] == ["open", "claimed", "open"]
    assert [each["path"] for each in plan["warnings"]] == [str(folder / OWN_FILE)]
    brief = local.call("resume")["text"]
    assert "Parse" in brief
    assert brief.count("plan-0001.lifeloop.json") == 1


def test_a_plan_without_our_own_file_can_be_changed_once_cured(local, folder):
    (folder / OWN_FILE).unlink()
    refusal = local.refusal("notebook.step.add", **PLAN, text="New")
    assert "delete that plan's `lifeloop:` line" in refusal["reason"]
    replace_in(folder / PLAN_FILE, "(?m)^lifeloop:.*\n", "")
    assert len(local.call("notebook.step.add", **PLAN, text="New")["steps"]) == 4


@pytest.mark.parametrize("name", ["lifeloop.json", OWN_FILE])
def test_an_unknown_key_in_our_own_file_survives_a_write(local, folder, name):
    replace_in(folder / name, '"format"', '"later": [1e999], "format"')
    method, params = WRITES[name]
    local.call(f"notebook.{method}", **params)
    assert '"later":[1e999]' in "".join((folder / name).read_text().split())


def test_a_reworded_step_is_not_proven_once_its_binding_is_lost(local, folder, plan):
    (folder / OWN_FILE).unlink()
    replace_in(plan, "lifeloop: .needs.*\n", "")
    replace_in(plan, "] Test", "] Test on Windows")
    assert local.call("notebook.plan.get")["steps"][1]["status"] == "claimed"


def test_a_reworded_goal_is_not_proven_once_its_binding_is_lost(local, folder):
    (folder / "lifeloop.json").unlink()
    replace_in(folder / "goals.yaml", "Green", "Greener")
    local.call("notebook.requirement.add", text="This makes the file anew")
    assert local.call("notebook.show")["goals"][0]["status"] == "claimed"
    assert [each["next_step"] for each in problems(local)] == [
        "Prove it again, or mark it claimed."
    ]
    local.call("notebook.goal.update", goal_id="goal-0001", status="claimed")
    assert problems(local) == []


def test_a_wiped_handoff_is_written_again(local, folder):
    (folder / "handoff.md").write_bytes(bytes(99))
    assert local.call("notebook.handoff")["text"] == (folder / "handoff.md").read_text()
