"""Files that the TypeScript package wrote, clean and as people save them."""

import json
import re
import shutil

import pytest

from support.needs import sample

SAVED_AS = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "blank edges": lambda text: f"\n\n{text}\n\n",
    "no last newline": str.rstrip,
    "capitals": lambda text: re.sub(r"(\[|status: )(\w)", lambda m: m[1] + m[2].upper(), text),
}


@pytest.fixture
def expected(project):
    shutil.copytree(sample("crewhaus/.crewhaus"), project / ".crewhaus")
    return json.loads(sample("crewhaus/expected.json").read_text())


def in_our_words(value, id_name):
    if isinstance(value, list):
        return [in_our_words(each, id_name) for each in value]
    if not isinstance(value, dict):
        return value
    names = {"id": id_name, "index": "step"}
    return {
        names.get(key) or re.sub("[A-Z]", lambda m: "_" + m[0].lower(), key): in_our_words(
            each, id_name
        )
        for key, each in value.items()
    }


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(each) for key, each in value.items() if each not in (None, [])}
    return [without_nulls(each) for each in value] if isinstance(value, list) else value


@pytest.mark.parametrize("variant", SAVED_AS)
def test_every_store_reads_as_expected(local, project, expected, variant):
    for path in (project / ".crewhaus/state").rglob("*.*"):
        path.write_bytes(SAVED_AS[variant](path.read_text()).encode())
    for store in expected["stores"]:
        options = store["options"]
        where = {
            "spec": options["specName"],
            "session_scope": options.get("scope", {}).get("sessionId"),
        }
        shown, focus = local.call("notebook.show", **where), store["readFocus"] or {}
        assert shown["focus"] == {
            "body": focus.get("body", ""),
            "active_plan_id": focus.get("activePlanId"),
        }
        for name in ("requirement", "plan", "goal"):
            theirs = in_our_words(store[f"list{name.title()}s"], f"{name}_id")
            assert without_nulls(shown[f"{name}s"]) == without_nulls(theirs)
        assert shown["warnings"] == []
        trash = local.call("notebook.trash.list")["snapshots"]
        assert [list(each.values()) for each in trash] == [
            list(each.values()) for each in store["listTrash"]
        ]
        last = store["handoffOptions"].get("lastSessionId")
        handoff = local.call("notebook.handoff", last_session_id=last, **where)["text"]
        assert (
            re.sub(r"## Confirmed requirements\n\n- REQ-002.*\n\n", "", handoff)
            == store["renderHandoff"]
        )


def test_the_snapshots_restore_as_expected(local, expected):
    blocked, free = expected["afterRestore"]
    assert (
        local.refusal("notebook.trash.restore", snapshot_id=blocked["ts"])["error"]
        == "already_exists"
    )
    assert (
        local.call("notebook.trash.restore", snapshot_id=free["ts"])["files"]
        == free["result"]["restored"]
    )
    assert local.call("notebook.plan.get", spec="bakery-drafts")["title"] == "Draft menu"


def test_our_writes_change_only_what_was_asked(local, project, expected):
    before = {
        path: path.read_text() for path in project.glob(".crewhaus/state/bakery-orders/**/*.*")
    }
    spec = {"spec": "bakery-orders"}
    local.call("notebook.step.update", plan_id="plan-0001", step=5, status="claimed", **spec)
    local.call("notebook.goal.update", goal_id="goal-0001", current=5, **spec)
    local.call("notebook.requirement.update", requirement_id="REQ-001", status="open", **spec)
    changed = [
        new.strip()
        for path, text in before.items()
        for old, new in zip(text.splitlines(), path.read_text().splitlines(), strict=True)
        if old != new and "updatedAt" not in new
    ]
    assert sorted(changed) == ["5. [claimed] Tell Zoë", "current: 5"]
