"""A person reopens, assigns and cancels; an agent asks; a newcomer enrols by claiming."""

import json

import pytest

from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.schema import databases
from support.doors import Local, cli
from support.goals import Goal


def todo(goal, todo_id):
    return goal("todo.get", todo_id=todo_id)


def warned(result):
    return {each["warning"]: each["message"] for each in result["warnings"]}


def brief(goal, **params):
    return goal.door.call("resume", goal_id="g", **params)["text"]


def test_reopening_makes_dependents_wait_and_leaves_done_ones_done(local, goal):
    first = goal.add()
    done, leased, idle = (goal.add(depends_on=[first]) for _ in range(3))
    goal.finish(first)
    goal.finish(done)
    held = goal.claim(leased, "bo")
    warnings = warned(goal("todo.reopen", todo_id=first, note="Wrong datum"))
    assert f"bo on {leased}" in warnings["lease_ended"]
    assert done in warnings["dependents_done"]
    assert goal("status")["counts"] == {"done": 1, "ready": 1, "waiting": 2}
    assert goal.refusal("todo.renew", **held) == "lease_lost"
    assert todo(goal, first)["finished_by"] is None
    assert todo(goal, first)["note"] == "Wrong datum"
    goal("todo.reopen", todo_id=done)
    assert goal.ready() == [first]
    goal.finish(first)
    assert goal.ready() == [done, leased, idle]
    assert local.call("check")["ok"]


def test_reopening_voids_evidence_and_sign_offs(goal, repo):
    todo_id = goal.add(commands=["true"], sign_offs=["Fine"])
    repo.run("true")
    goal("todo.sign_off", todo_id=todo_id, operator_id="ann")
    goal("todo.complete", **goal.claim(), no_change_reason="It was so")
    goal("todo.reopen", todo_id=todo_id)
    review = goal("review", todo_id=todo_id)
    assert review["unmet_commands"] == ["true"]
    assert review["unmet_sign_offs"] == ["Fine"]


def test_an_open_or_a_replaced_todo_is_not_reopened(goal):
    old, new = goal.add(), goal.add()
    goal("todo.supersede", todo_id=old, by_todo_id=new)
    assert goal.refusal("todo.reopen", todo_id=old) == "precondition_failed"
    assert goal.refusal("todo.reopen", todo_id=new) == "precondition_failed"


def test_only_an_operator_cancels_or_reopens_a_gate(goal):
    todo_id = goal.add()
    gate_id = goal("gate.create", text="?", todo_ids=[todo_id])["gate_id"]
    for method, ready in (("todo.cancel", [todo_id]), ("todo.reopen", [])):
        assert goal.refusal(method, todo_id=gate_id) == "not_permitted"
        assert goal.refusal(method, todo_id=gate_id, operator_id="ada") == "not_permitted"
        goal(method, todo_id=gate_id, operator_id="ann")
        assert goal.ready() == ready


def test_an_assigned_todo_is_its_agents_next_claim_and_nobody_elses(goal):
    urgent, later = goal.add(priority="P0"), goal.add(priority="P4")
    held = goal.claim(later)
    goal("todo.assign", todo_id=later, agent_id="bo")
    assert goal.refusal("todo.complete", **held) == "lease_lost"
    assert goal.refusal("todo.claim", todo_id=later, agent_id="ada") == "lease_conflict"
    assert goal.ready(agent_id="ada") == [urgent]
    assert "assigned to bo" in brief(goal)
    taken = goal.claim(agent_id="bo")
    assert taken["todo_id"] == later
    goal("todo.release", **taken)
    assert goal.ready(agent_id="ada") == [urgent, later]


def test_assigning_a_todo_to_its_holder_keeps_the_lease(goal):
    held = goal.claim(goal.add())
    goal("todo.assign", todo_id="todo_1", agent_id="ada")
    assert goal("todo.complete", **held)["status"] == "done"


def test_an_assignment_can_be_changed_and_lifted(goal):
    todo_id = goal.add()
    goal("todo.assign", todo_id=todo_id, agent_id="ada")
    goal("todo.assign", todo_id=todo_id, agent_id="bo")
    assert goal.refusal("todo.claim", agent_id="ada") == "nothing_ready"
    goal("todo.assign", todo_id=todo_id)
    assert goal.claim()["todo_id"] == todo_id


def test_a_todo_is_not_assigned_to_one_who_could_never_claim_it(goal):
    barred, users = goal.add(excluded_agent_ids=["bo"]), goal.add(role="user")
    assert goal.refusal("todo.assign", todo_id=barred, agent_id="bo") == "not_permitted"
    assert goal.refusal("todo.assign", todo_id=users, agent_id="bo") == "not_permitted"
    assert goal.refusal("todo.assign", todo_id=barred, agent_id="cy") == "not_found"


def test_cancelling_releases_dependents_and_reopening_takes_them_back(local, goal):
    first = goal.add()
    second = goal.add(depends_on=[first])
    held = goal.claim(first)
    assert second in warned(goal("todo.cancel", todo_id=first))["dependents_released"]
    assert todo(goal, first)["cancelled"]
    assert goal.ready() == [second]
    assert goal.refusal("todo.complete", **held) == "lease_lost"
    assert goal.refusal("todo.add", text="x", depends_on=[first]) == "precondition_failed"
    goal("todo.reopen", todo_id=first)
    assert goal.ready() == [first]
    assert local.call("check")["ok"]


def test_cancelling_a_todo_with_criteria_needs_an_operator(goal):
    todo_id = goal.add(commands=["make"])
    assert goal.refusal("todo.cancel", todo_id=todo_id) == "not_permitted"
    assert goal("todo.cancel", todo_id=todo_id, operator_id="ann")["status"] == "superseded"


def test_the_answer_comes_with_the_claim_the_brief_and_the_review(goal):
    held = goal.claim(goal.add())
    gate_id = goal("todo.ask", **held, text="Metres or feet?")["gate_id"]
    assert goal.refusal("todo.renew", **held) == "lease_lost"
    assert goal.refusal("todo.claim", agent_id="bo", todo_id="todo_1") == "gated"
    assert "asked by ada" in brief(goal)
    decision = {"gate_id": gate_id, "operator_id": "ann"}
    goal("gate.decide", **decision, decision="reject", note="Not yet")
    assert "ann rejected it: Not yet" in brief(goal)
    decision |= {"decision": "approve", "note": "Metres"}
    goal("gate.decide", **decision)
    answers = [decision | {"question": "Metres or feet?"}]
    assert "ann answered: Metres" in brief(goal, agent_id="bo")
    assert goal("todo.claim", agent_id="bo")["answers"] == answers
    assert "ann answered: Metres" in brief(goal, agent_id="bo")
    assert goal("review", todo_id="todo_1")["answers"] == answers


def test_cancelling_a_todo_withdraws_its_question(goal):
    goal("todo.ask", **goal.claim(goal.add()), text="Which?")
    goal("todo.cancel", todo_id="todo_1")
    assert goal("status")["gates"] == []


@pytest.fixture
def open_goal(local, goal):
    """A goal that enrols by claim, as one made from a plan file does."""
    database = databases(local.context).current
    with database.write("g") as tx:
        loaded = GoalTx.load(tx, "g")
        loaded.stored.enrols_by_claim = True
        loaded.save_goal()
    return Goal(local)


def test_a_newcomer_looks_and_then_enrols_by_claiming(open_goal):
    goal = open_goal
    todo_id = goal.add()
    assert goal.ready(agent_id="cy") == [todo_id]
    goal.claim(agent_id="cy")
    assert goal.refusal("todo.cancel", todo_id=todo_id, operator_id="cy") == "not_permitted"


def test_an_assignment_enrols_its_agent_but_never_its_operator(open_goal):
    goal = open_goal
    assignment = {"todo_id": goal.add(), "operator_id": "ann"}
    assert goal.refusal("todo.assign", **assignment, agent_id="ann") == "not_permitted"
    goal("todo.assign", **assignment, agent_id="cy")
    assert goal("agent.view", agent_id="cy")["ready"][0]["todo_id"] == "todo_1"


def test_a_holder_is_seen_when_it_claims_and_renews(local, goal):
    held = goal.claim(goal.add())
    claimed_at = todo(goal, "todo_1")["holder"]["seen_at_epoch_s"]
    local.now += 60
    goal("todo.renew", **held)
    renewed_at = todo(goal, "todo_1")["holder"]["seen_at_epoch_s"]
    assert renewed_at - claimed_at == pytest.approx(60)


def test_a_persons_commands_need_only_the_id(monkeypatch):
    monkeypatch.setenv("LOGNAME", "ann")

    def work(*arguments):
        done = cli("work", *arguments)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    work("goal", "create", "g", "--objective", "o")
    work("agent", "register", "bo")
    work("todo", "add", "Parse", "--commands", "make")
    work("todo", "cancel", "todo_1")
    work("todo", "reopen", "todo_1")
    work("todo", "assign", "todo_1", "--agent-id", "bo")
    events = work("event", "list")["events"][-3:]
    assert [event["ids"]["operator_id"] for event in events] == ["ann"] * 3


def test_a_backup_keeps_assignments_offers_and_cancellations(tmp_path):
    goal = Goal(Local())
    goal("goal.create", objective="o")
    goal("agent.register", agent_id="ada")
    offered, dropped = goal.add(sign_offs=["Fine"]), goal.add()
    dependent, assigned = goal.add(depends_on=[dropped]), goal.add()
    goal.refusal("todo.complete", **goal.claim(offered))
    goal("todo.cancel", todo_id=dropped)
    goal("todo.assign", todo_id=assigned, agent_id="ada")
    goal.door.call("export", path=str(tmp_path / "backup.tar"))
    copy = Goal(Local(state_dir=str(tmp_path / "copy")))
    copy.door.call("import", path=str(tmp_path / "backup.tar"))
    assert copy.claim()["todo_id"] == assigned
    assert (
        copy("todo.sign_off", todo_id=offered, operator_id="ann", complete=True)["status"] == "done"
    )
    copy("todo.reopen", todo_id=dropped)
    assert todo(copy, dependent)["state"] == "waiting"


def test_cancelling_and_reopening_gets_round_no_question(local, goal):
    todo_id = goal.add()
    gate_id = goal("todo.ask", **goal.claim(), text="May I?")["gate_id"]
    goal("todo.cancel", todo_id=todo_id)
    goal("todo.reopen", todo_id=todo_id)
    assert goal.refusal("todo.claim", agent_id="ada", todo_id=todo_id) == "gated"
    goal("gate.decide", gate_id=gate_id, operator_id="ann", decision="approve")
    assert goal.ready() == [todo_id]
    assert local.call("check")["ok"]


def test_assigning_to_a_name_that_the_goal_has_not_seen_warns(local, project):
    (project / "plan.md").write_text("- [ ] One\n- [ ] Two\n")
    goal = Goal(local, local.call("work.plan.load", path="plan.md")["goal_id"])
    assert "boo" in warned(goal("todo.assign", todo_id="todo_1", agent_id="boo"))["new_agent"]
    assert warned(goal("todo.assign", todo_id="todo_2", agent_id="boo")) == {}
