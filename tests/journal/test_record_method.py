"""Any host can fill the journal with `journal.record`, and so have a brief."""

import json
import sqlite3
from contextlib import closing

import pytest

from lifeloop.agents.hook import HOOK
from lifeloop.hosts.hook_contract import HookRequest
from lifeloop.routing import invoke
from support.doors import Local, OneShot, cli

RULE = {"kind": "prompt", "text": "Never touch billing", "key": "m1"}
FAILED = {"kind": "command", "text": "pytest", "outcome": "failed", "output": "FAILED t.py::a"}


def record(door, *entries, session_id="s1"):
    return door.call("journal.record", session_id=session_id, entries=entries)["entry_ids"]


def items(door):
    brief = door.call("resume", session_id="s1")
    return [(item["label"], item["text"]) for item in brief["items"]]


def test_what_a_host_records_is_in_its_brief(local):
    plan = {"kind": "plan", "text": "- [x] Parse\r\n\r\n[In_Progress] Export\n3. [y] Ship"}
    record(local, RULE, plan, FAILED)
    assert set(items(local)) == {
        ("first request", "Never touch billing"),
        ("completed", "Parse"),
        ("in_progress", "Export"),
        ("pending", "[y] Ship"),
        ("`pytest` failed", "FAILED t.py::a"),
    }


def test_an_empty_plan_clears_the_list(local):
    record(local, RULE, {"kind": "plan", "text": "[in-progress] Export"})
    assert ("in_progress", "Export") in items(local)
    record(local, {"kind": "plan", "text": ""})
    assert items(local) == [("first request", "Never touch billing")]


def test_a_recorded_failure_keeps_an_earlier_pass_from_proving_a_step(repo):
    door, step = OneShot(), {"plan_id": "plan-0001", "step": 1, "evidence": [{"match": "true"}]}
    door.call("notebook.plan.create", title="Release")
    door.call("notebook.step.add", plan_id="plan-0001", text="Test", command="true")
    cli("run", "--", "true")
    record(door, FAILED | {"text": "true"})
    assert door.refusal("notebook.step.prove", **step)["verdict"] == "error_result"
    cli("run", "--", "true")
    assert door.call("notebook.step.prove", **step)["steps"][0]["status"] == "proven"


def test_forgetting_in_another_project_leaves_the_sessions_focus(local, other_project):
    local.call("notebook.focus.set", body="The parser", session_id="s1")
    local.call("notebook.focus.set", body="The docs", session_id="s2")
    local.call("journal.forget", session_id="s1", project=other_project)
    assert "The parser" in local.call("resume", session_id="s1")["text"]
    local.call("journal.forget", session_id="s1")
    assert "The parser" not in local.call("resume", session_id="s1")["text"]


def test_the_runs_session_id_is_not_for_a_host(local):
    refusal = local.refusal("journal.record", session_id="lifeloop-run", entries=[RULE])
    assert refusal["field"] == "session_id"


def test_entries_of_one_call_keep_their_order(local):
    texts = ["Add an export", "Then the import", "Never touch billing", "And docs", "Last, tests"]
    prompts = [{"kind": "prompt", "text": text} for text in texts]
    record(local, *prompts, FAILED, FAILED | {"outcome": "succeeded", "output": "1 passed"})
    assert [text for _, text in items(local)] == texts


def test_the_same_key_again_changes_nothing(journal):
    [first] = record(journal, RULE)
    listed = journal.call("journal.list")
    journal.now += 5
    assert record(journal, RULE | {"text": "Other words"}, RULE) == [first, first]
    assert journal.call("journal.list") == listed
    assert record(journal, RULE, session_id="s2") != [first]


def test_an_entry_has_one_id_in_a_list_an_excerpt_and_a_backup(local, tmp_path):
    ids = record(local, RULE, FAILED)
    assert local.call("recall", words="billing")["excerpts"][0]["entry_id"] == ids[0]
    local.call("export", path=tmp_path / "backup.tar")
    restored = Local(state_dir=str(tmp_path / "restored"))
    restored.call("import", path=tmp_path / "backup.tar")
    assert [each["entry_id"] for each in restored.call("journal.list")["entries"]] == ids[::-1]


@pytest.mark.parametrize(
    ("wrong", "field"),
    [
        ({"text": " \n"}, "text"),
        ({"kind": "run"}, "kind"),
        ({"outcome": "failed"}, "outcome"),
        ({"at_epoch_s": 1.8e12}, "at_epoch_s"),
        ({"kind": "command", "at_epoch_s": 5}, "at_epoch_s"),
        ({"question": "Why?"}, "question"),
    ],
)
def test_one_bad_entry_is_named_and_none_is_stored(journal, wrong, field):
    refusal = journal.refusal("journal.record", session_id="s1", entries=[RULE, RULE | wrong])
    assert refusal["field"] == f"entries[1].{field}"
    assert journal.texts() == []


def test_a_journal_that_is_off_acknowledges_nothing(open_journal):
    refusal = open_journal(journal="off").refusal("journal.record", session_id="s", entries=[RULE])
    assert refusal["error"] == "not_permitted"


def test_a_changed_letter_in_an_entry_is_never_served(journal, state):
    [entry_id] = record(journal, RULE)
    with closing(sqlite3.connect(state / "journal.db")) as database, database:
        database.execute("UPDATE journal_entries SET text = 'Ever touch billing'")
    assert journal.refusal("journal.list")["error"] == "storage_failure"
    assert entry_id in journal.call("check")["problems"][0]["problem"]


def test_a_running_process_answers_a_hook_by_its_request_alone(journal, other_project, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", ".")
    monkeypatch.setenv("LIFELOOP_TRIAL", "1")
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "s1", "prompt": "Add an export"}
    request = HookRequest(
        event=json.dumps(event).encode(), at_epoch_s=journal.now - 60, folder=str(other_project)
    )
    invoke(journal.context, HOOK, request)
    [entry] = journal.call("journal.list", project=other_project)["entries"]
    assert entry["at_epoch_s"] == journal.now - 60
    assert journal.texts() == []
