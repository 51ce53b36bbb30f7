"""What a repair leaves of a goal or a chain that has lost a row."""

import os
import shutil

import pytest

from support.chains import Chains, said
from support.goals import Goal
from support.stores import tamper


@pytest.fixture
def goal(local):
    """`todo_2` waits for `todo_1`, and `todo_3` for nothing."""
    goal = Goal(local)
    goal("goal.create", objective="Ship")
    goal("agent.register", agent_id="ada")
    goal.add("Drop the table", depends_on=[goal.add("Back up staging_2")])
    goal.add("Write the notes")
    return goal


def change(state, table, old, new):
    sql = f"UPDATE {table} SET body = CAST(replace(body, '{old}', '{new}') AS BLOB)"
    tamper(state / "work.db", sql)


def lost(repaired):
    return {each["kind"]: each["names"] for each in repaired["lost"]}


def test_a_changed_letter_is_named_by_a_read_by_check_and_by_export(goal, local, state):
    change(state, "work_todos", "staging_2", "staging_3")
    refusal = local.refusal("work.todo.get", goal_id="g", todo_id="todo_1")
    assert refusal["error"] == "storage_failure"
    assert "todo_1" in refusal["reason"]
    for report in (local.call("check"), local.call("export", path="backup.tar")):
        assert "todo_1" in report["problems"][0]["problem"]


def test_a_todo_that_depended_on_a_lost_one_waits_for_a_person(goal, local, state):
    change(state, "work_todos", "staging_2", "staging_3")
    repaired = local.call("repair")
    assert repaired["lost"] == [
        {"family": "work", "kind": "todos", "count": 1, "kept": 2, "names": ["g/todo_1"]}
    ]
    assert "Lost todos of work: 1 (g/todo_1); 2 kept" in repaired["text"]
    assert goal.ready() == ["todo_3"]
    [gate] = goal("status")["gates"]
    assert gate["text"].startswith("todo_1 was lost to damage")
    goal("gate.decide", gate_id="todo_1", operator_id="ann", decision="approve")
    assert goal.ready() == ["todo_2", "todo_3"]
    assert goal.add() not in ("todo_1", "todo_2", "todo_3")


def test_a_backup_gives_the_lost_todo_and_takes_nothing_newer(goal, local, state):
    local.call("export", path="backup.tar")
    goal.finish("todo_3")
    change(state, "work_todos", "staging_2", "staging_3")
    assert local.call("repair", path="backup.tar")["lost"] == []
    assert goal("todo.get", todo_id="todo_1")["text"] == "Back up staging_2"
    assert goal.ready() == ["todo_1"]


def test_a_todo_from_a_backup_that_was_done_since_is_not_handed_out_again(goal, local, state):
    local.call("export", path="backup.tar")
    goal.finish("todo_1")
    change(state, "work_todos", "staging_2", "staging_3")
    local.call("repair", path="backup.tar")
    assert goal.ready() == ["todo_3"]
    assert "had changed since" in goal("status")["gates"][0]["text"]


def test_a_goal_that_lost_its_own_row_keeps_its_todos_and_is_closed(goal, local, state):
    change(state, "work_goals", "Ship", "Shop")
    assert lost(local.call("repair")) == {"goals": ["g"]}
    assert goal("goal.get")["status"] == "closed"
    goal("goal.reopen")
    assert goal.ready() == ["todo_1", "todo_3"]


@pytest.mark.parametrize("has_changed", [False, True])
def test_a_goals_row_from_a_backup_never_undoes_its_new_rules(goal, local, state, has_changed):
    local.call("export", path="backup.tar")
    goal("goal.update", commands=["make test"]) if has_changed else goal.add()
    change(state, "work_goals", "Ship", "Shop")
    assert lost(local.call("repair", path="backup.tar")) == (
        {"goals": ["g"]} if has_changed else {}
    )
    assert goal("goal.get")["status"] == ("closed" if has_changed else "open")


def test_a_backup_gives_lost_dependencies_but_no_removed_one(goal, local, state):
    goal.add("Announce", depends_on=["todo_3"])
    local.call("export", path="backup.tar")
    goal("todo.update", todo_id="todo_4", depends_on=[])
    tamper(state / "work.db", "DELETE FROM work_edges")
    local.call("repair", path="backup.tar")
    assert goal("todo.get", todo_id="todo_2")["depends_on"] == ["todo_1"]
    assert goal.ready() == ["todo_1", "todo_3", "todo_4"]


@pytest.mark.parametrize("is_written_on", [False, True])
def test_a_backup_gives_lost_writes_whole_or_not_at_all(goal, local, spawn, state, is_written_on):
    local.context.close()
    sidecar = spawn()
    Goal(sidecar).finish("todo_1")
    Goal(sidecar)("gate.create", text="May we publish?", todo_ids=["todo_3"])
    sidecar.call("export", path="backup.tar")
    sidecar.kill()
    (state / "work.db-wal").unlink()
    if is_written_on:
        goal.add("Newer")
    assert lost(local.call("repair", path="backup.tar")) == {"writes": []}
    assert goal.ready() == (["todo_1", "todo_3", "todo_4"] if is_written_on else ["todo_2"])
    assert len(goal("status")["gates"]) == (0 if is_written_on else 1)
    assert local.call("check")["ok"]


def test_a_sound_goal_keeps_its_leases_and_its_revision(goal, local, state):
    held, revision = goal.claim("todo_3"), goal("status")["revision"]
    Goal(local, "other")("goal.create", objective="Harmed")
    change(state, "work_goals", "Harmed", "Farmed")
    local.call("repair")
    assert goal("status")["revision"] == revision
    assert goal("todo.complete", **held)["status"] == "done"


def test_a_reservation_outlasts_a_repair(local, state):
    chains = Chains(local)
    response_id = chains.reserve()
    tamper(state / "chain.db", "UPDATE chain_usage SET records = 9")
    assert local.call("repair")["lost"] == []
    chains("commit", response_id, input_items=[said("question")], output_items=[])
    assert chains.texts(response_id) == ["question"]


def test_a_store_that_cannot_be_read_at_all_is_said_to_be_uncounted(goal, local, state):
    local.context.close()
    os.truncate(state / "work.db", 0)
    repaired = local.call("repair")
    assert {(each["count"], each["kept"]) for each in repaired["lost"]} == {(None, 0)}
    assert "todos of work: too little could be read to count them; 0 kept" in repaired["text"]


def test_a_repair_keeps_the_report_of_one_whose_files_were_removed(local, state):
    for key in "ab":
        local.put(key, b"sound")
        (state / "continuation/t" / key).write_bytes(b"damaged")
        [kept_aside] = local.call("repair")["kept_aside"]
        shutil.rmtree(kept_aside)
    assert "t/a" in (state / "continuation.damaged-1.txt").read_text()
    assert "t/b" in (state / "continuation.damaged-2.txt").read_text()
