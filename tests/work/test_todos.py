import pytest

from lifeloop.work.rules.claiming import overlap
from support.goals import Goal


def test_goals_are_chosen_by_exact_id_and_never_by_text(local, goal):
    assert local.call("work.status")["goal_id"] == "g"
    other = Goal(local, "other")
    other("goal.create", objective="Publish the tide tables")
    assert local.refusal("work.todo.add", text="Publish the tide tables")["choices"] == [
        "g",
        "other",
    ]
    assert other.refusal("goal.create", objective="again") == "already_exists"
    other("goal.close")
    assert other.refusal("todo.add", text="late") == "goal_closed"
    assert local.call("work.status")["goal_id"] == "g"


def test_reading_grants_no_right_to_write(goal):
    todo_id = goal.add()
    assert goal.refusal("todo.claim", agent_id="stranger") == "not_found"
    held = goal.claim(operation_id="op")
    reads = [goal(name) for name in ("status", "todo.list", "graph", "event.list", "goal.get")]
    reads += [goal("review", todo_id=todo_id), goal("receipt.get", operation_id="op")]
    assert held["lease"] not in str([*reads, goal("agent.view", agent_id="ada")])
    assert goal.refusal("todo.complete", **held | {"agent_id": "bo"}) == "lease_lost"


def test_the_ready_list_is_by_priority_then_age_and_pages(goal):
    first, urgent, second = goal.add(), goal.add(priority="P0"), goal.add()
    goal.add(depends_on=[first], priority="P0"), goal.add(role="user")
    goal("todo.update", todo_id=goal.add(), status="deferred")
    not_ada = goal.add(excluded_agent_ids=["ada"])
    assert (goal.ready(), goal.ready(agent_id="ada")) == (
        [urgent, first, second, not_ada],
        [urgent, first, second],
    )
    page = goal("todo.ready", limit=1)
    assert goal.ready(cursor=page["next_cursor"]) == [first, second, not_ada]
    assert goal.claim()["todo_id"] == urgent
    assert goal.refusal("todo.claim", agent_id="ada", todo_id=not_ada) == "not_permitted"


def test_unknown_dependencies_and_cycles_are_refused(goal):
    chain = [goal.add()]
    for _ in range(5):
        chain.append(goal.add(depends_on=chain[-1:]))
    assert goal.refusal("todo.add", text="x", depends_on=["todo_99"]) == "not_found"
    for blocker in chain:
        assert (
            goal.refusal("todo.update", todo_id=chain[0], depends_on=[blocker])
            == "dependency_cycle"
        )
    assert (
        goal.refusal("todo.supersede", todo_id=chain[0], by_todo_id=chain[3]) == "dependency_cycle"
    )


def test_a_replacement_takes_over_dependents_and_gates(goal):
    old, new = goal.add(), goal.add()
    dependent, held = goal.add(depends_on=[old]), goal.claim(old)
    gate = goal("gate.create", text="May we?", todo_ids=[old])["gate_id"]
    goal("todo.supersede", todo_id=old, by_todo_id=new)
    assert goal.refusal("todo.complete", **held) == "lease_lost"
    assert goal.ready() == []
    goal("gate.decide", gate_id=gate, operator_id="ann", decision="approve")
    goal.finish(new)
    assert goal.ready() == [dependent]


def test_an_expired_lease_frees_the_todo_and_shuts_out_its_holder(local, goal):
    todo_id = goal.add()
    old = goal.claim(ttl_s=10)
    local.now += 9
    first_fence = goal("todo.renew", **old, ttl_s=10)["fence"]
    local.now += 9
    assert goal.refusal("todo.claim", agent_id="bo", todo_id=todo_id) == "lease_conflict"
    assert goal.refusal("todo.claim", agent_id="bo") == "nothing_ready"
    local.now += 1
    assert (goal.ready(), goal("status")["counts"]) == ([todo_id], {"ready": 1})
    assert goal.refusal("todo.renew", **old) == "lease_lost"
    assert goal("todo.claim", agent_id="bo")["fence"] > first_fence
    for method in ("todo.complete", "todo.release", "turn.begin"):
        assert goal.refusal(method, **old) == "lease_lost"


def test_a_handover_carries_its_note_and_ends_the_old_lease(goal):
    goal.add()
    old = goal.claim()
    new = goal("todo.hand_over", **old, to_agent_id="bo", note="mind the leap year")
    assert goal.refusal("todo.release", **old) == "lease_lost"
    again = goal("todo.claim", agent_id="bo", todo_id=old["todo_id"])
    assert (again["note"], again["fence"] > new["fence"]) == ("mind the leap year", True)
    goal("todo.release", **old | {"agent_id": "bo", "lease": again["lease"]})
    assert goal.ready() == [old["todo_id"]]


def test_overlapping_write_scopes_are_never_leased_together(goal):
    wide, narrow, apart = (
        goal.add(write_scopes=[scope]) for scope in ("src/**", "src/a.py", "docs")
    )
    held = goal.claim(wide)
    assert goal.refusal("todo.claim", agent_id="bo", todo_id=narrow) == "lease_conflict"
    assert goal.claim(agent_id="bo")["todo_id"] == apart
    assert goal.refusal("todo.update", todo_id=apart, write_scopes=["src"]) == "lease_conflict"
    goal("todo.release", **held)
    assert goal.claim(narrow)["todo_id"] == narrow


@pytest.mark.parametrize(
    ("one", "other", "meet"),
    [
        ("src", "src/a.py", True),
        ("./src/", "docs/../src/a", True),
        ("src", "src2", False),
        ("src/*.py", "src/a*", True),
        ("src/*.py", "src/*.md", False),
        ("src/*.py", "src/a.md", False),
        ("src/{a,b}.py", "src/a.py", True),
        ("**/x", "docs/a", True),
        ("pages/[id].js", "pages/[id].js", True),
        ("src\\a", "src/a/b.py", True),
        ("src\\a", "src/b", False),
        ("Src/A.py", "src/a.py", True),
        ("[!a].py", "A.py", True),
    ],
)
def test_scopes(one, other, meet):
    assert overlap([one], [other]) == overlap([other], [one]) == meet


@pytest.mark.parametrize("scope", ["C:\\x", "c:/x", "..\\x", "a\\..\\..\\x", "\\\\server\\share"])
def test_a_scope_that_leaves_the_project_on_windows_is_refused_everywhere(goal, scope):
    assert goal.refusal("todo.add", text="t", write_scopes=[scope]) == "invalid_params"


def test_a_lease_keeps_others_from_its_scope_however_they_spell_it(goal):
    first, second = (goal.add(write_scopes=[scope]) for scope in ("Src\\a", "src/a/b.py"))
    goal.claim(first)
    assert goal.refusal("todo.claim", agent_id="bo", todo_id=second) == "lease_conflict"


def test_gated_work_is_neither_claimed_nor_completed_until_an_operator_approves(goal):
    started, fresh = goal.add(), goal.add()
    held = goal.claim(started)
    gate = goal("gate.create", text="Print it?", todo_ids=[started, fresh])["gate_id"]
    decide = {"gate_id": gate, "decision": "approve"}
    assert goal.refusal("gate.decide", operator_id="bo", **decide) == "not_permitted"
    assert goal.refusal("todo.update", todo_id=gate, status="done") == "not_permitted"
    assert goal.refusal("todo.claim", agent_id="bo", todo_id=gate) == "not_permitted"
    goal("todo.update", todo_id=fresh, depends_on=[])
    goal("gate.decide", gate_id=gate, operator_id="ann", decision="reject")
    assert goal.refusal("todo.claim", agent_id="bo", todo_id=fresh) == "gated"
    assert goal.refusal("todo.complete", **held) == "gated"
    goal("goal.update", operator_ids=["ann"])
    assert goal.refusal("gate.decide", operator_id="eve", **decide) == "not_permitted"
    goal("gate.decide", operator_id="ann", **decide)
    assert (goal("todo.complete", **held)["status"], goal.ready()) == ("done", [fresh])


def test_a_retry_replays_its_first_result_and_restores_nothing(goal):
    todo_id = goal.add()
    request = {
        "agent_id": "ada",
        "operation_id": "op",
        "expected_revision": goal("status")["revision"],
    }
    first = goal("todo.claim", **request)
    goal("todo.complete", agent_id="ada", todo_id=todo_id, lease=first["lease"])
    goal("goal.close")
    events = goal("event.list")
    assert goal("todo.claim", **request) == first | {"replayed": True}
    assert (goal("event.list"), goal("status")["counts"]) == (events, {"done": 1})
    assert goal.refusal("todo.claim", **request | {"agent_id": "bo"}) == "operation_mismatch"
    assert goal.refusal("goal.reopen", operation_id="op") == "operation_mismatch"
    assert goal("receipt.get", operation_id="op")["revision"] == first["revision"]
    assert goal.refusal("receipt.get", operation_id="never") == "not_found"


def test_a_revision_is_judged_for_the_todo_concerned(goal):
    mine, theirs = goal.add(), goal.add()
    seen = goal("status")["revision"]
    goal.claim(theirs, "bo", expected_revision=seen)
    goal.claim(mine, expected_revision=seen)
    assert (
        goal.refusal("todo.update", todo_id=mine, text="x", expected_revision=seen)
        == "revision_conflict"
    )
    assert goal.refusal("todo.add", text="x", expected_revision=seen) == "revision_conflict"
    assert (
        goal.refusal("todo.update", todo_id=mine, expected_revision=seen + 99)
        == "revision_conflict"
    )


def test_any_text_is_kept_exactly(goal):
    text = "a\0'; DROP TABLE work_todos; -- %s ? \u2028😀"
    assert goal("todo.get", todo_id=goal.add(text))["text"] == text


def test_a_retry_that_names_no_goal_reaches_the_same_one(local, goal):
    first = local.call("work.goal.close", operation_id="op")
    Goal(local, "other")("goal.create", objective="o")
    assert local.call("work.goal.close", operation_id="op") == first | {"replayed": True}
    assert local.call("work.status")["goal_id"] == "other"


@pytest.mark.parametrize("scope", ["/etc/a", "src/../../a", "~/a"])
def test_a_scope_outside_the_project_is_refused(goal, scope):
    assert goal.refusal("todo.add", text="x", write_scopes=[scope]) == "invalid_params"


def test_only_an_operator_drops_a_criterion(goal):
    strict, lax = goal.add(commands=["make"], sign_offs=["Fine"]), goal.add()
    goal("todo.update", todo_id=strict, commands=["make", "more"])
    for operator_id in (None, "ada"):
        change = {"todo_id": strict, "operator_id": operator_id}
        assert goal.refusal("todo.update", **change, sign_offs=[]) == "not_permitted"
        assert goal.refusal("todo.supersede", **change, by_todo_id=lax) == "not_permitted"
    assert (
        goal("todo.supersede", todo_id=strict, by_todo_id=lax, operator_id="ann")["status"]
        == "superseded"
    )


def test_another_projects_goal_is_never_the_default(local, goal, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path / "home")
    assert local.refusal("work.todo.add", text="x")["choices"] == ["g"]
    Goal(local, "mine")("goal.create", objective="o")
    assert local.call("work.status")["goal_id"] == "mine"
