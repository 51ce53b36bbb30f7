"""`work.board` and `work.todo.history`, on both databases."""

import pytest

from support.goals import Goal

GROUPS = ("needs_you", "suspect", "to_merge", "working", "ready", "waiting", "finished")


@pytest.fixture
def local(on_each_database):
    return on_each_database


def places(goal, **params):
    board = goal("board", include_finished=True, **params)
    return {item["todo_id"]: (group, item["why"]) for group in GROUPS for item in board[group]}


def offer(goal, todo_id):
    held = goal.claim(todo_id)
    assert goal.refusal("todo.complete", **held) == "criteria_unmet"
    return held


def test_what_waits_for_a_person_needs_you(goal):
    mine = goal.add(role="user")
    signed = goal.add(sign_offs=["Looks right"])
    offer(goal, signed)
    gate = goal("gate.create", text="Print?")["gate_id"]
    question = goal("todo.ask", **goal.claim(goal.add()), text="Metres?")["gate_id"]
    assert [(item["todo_id"], item["reason"]) for item in goal("board")["needs_you"]] == [
        (question, "ada asks; holds todo_4"),
        (gate, "to approve"),
        (signed, "to sign off: Looks right"),
        (mine, "yours to do"),
    ]


def test_a_todo_that_waits_says_on_what(goal):
    first, finished = goal.add(write_scopes=["app"]), goal.add()
    goal.finish(finished)
    goal.claim(first)
    goal.add(depends_on=[first, finished])
    goal.add(write_scopes=["app/*.py"])
    goal.add(role="user", depends_on=[first])
    goal("todo.update", todo_id=goal.add(), status="blocked", note="No data")
    assert [(item["reason"], item["waits_on"]) for item in goal("board")["waiting"]] == [
        ("blocked: No data", []),
        ("after todo_1", [first]),
        ("same files as todo_1", [first]),
        ("after todo_1", [first]),
    ]


def test_a_holder_is_shown_with_its_place_and_time_but_never_its_lease(goal, local, project):
    held = goal.claim(goal.add())
    (item,) = goal("board")["working"]
    assert item["holder"]["agent_id"] == "ada"
    assert item["checkout"] == str(project)
    assert item["seen_at_epoch_s"] == local.now
    assert held["lease"] not in str(goal("board"))


def test_a_holder_goes_quiet_and_then_loses_its_lease(goal, local):
    held = goal.claim(goal.add())
    local.now += 600
    assert places(goal) == {"todo_1": ("suspect", "holder_quiet")}
    goal("todo.renew", **held)
    assert places(goal) == {"todo_1": ("working", "leased")}
    local.now += 2700
    assert places(goal) == {"todo_1": ("suspect", "lease_lapsed")}


def test_an_effect_is_in_doubt_until_its_checkpoint_and_its_intent_stays_private(goal):
    held = goal.claim(goal.add())
    phase = {"turn_id": goal("turn.begin", **held)["turn_id"], "lease": held["lease"]}
    goal("turn.intend", **phase, phase="execute", intent={"card": "secret"})
    assert places(goal) == {"todo_1": ("suspect", "effect_in_doubt")}
    assert "secret" not in str(goal("board"))
    goal("turn.checkpoint", **phase, phase="execute")
    assert places(goal) == {"todo_1": ("working", "leased")}


def test_a_rejected_gate_is_suspect(goal):
    gate = goal("gate.create", text="Print?", todo_ids=[goal.add()])["gate_id"]
    goal("gate.decide", gate_id=gate, operator_id="ann", decision="reject", note="Too dear")
    assert goal("board")["suspect"][0]["reason"] == "rejected by ann: Too dear; holds todo_1"


def test_lists_are_cut_and_counts_are_not(goal):
    for priority in ("P2", "P1", "P0", "P1"):
        goal.add(priority=priority)
    board = goal("board", limit=2)
    assert [item["todo_id"] for item in board["ready"]] == ["todo_3", "todo_2"]
    assert board["counts"] == dict.fromkeys(GROUPS, 0) | {"ready": 4}


def test_a_search_reaches_what_the_limit_hides(goal):
    for text in ("Parse", "Print", "Print the Große table"):
        goal.add(text)
    assert list(places(goal, limit=1, matching="GROSSE print")) == ["todo_3"]


def test_progress_counts_neither_gates_nor_cancelled_todos(goal):
    goal.finish(goal.add())
    goal("todo.cancel", todo_id=goal.add())
    goal("gate.create", text="Print?")
    held = goal.claim(goal.add())
    turn_id = goal("turn.begin", **held, phases=["all"])["turn_id"]
    goal("turn.checkpoint", turn_id=turn_id, lease=held["lease"], phase="all")
    goal("turn.spend", turn_id=turn_id, slots=40)
    (progress,) = goal("board")["goals"]
    assert (progress["done"], progress["total"]) == (1, 2)
    assert progress["slots_left"] == 1400


def test_finished_todos_come_on_request_the_latest_first(goal):
    first, second = goal.add(), goal.add()
    goal.finish(second)
    goal.finish(first)
    assert goal("board")["finished"] == []
    assert list(places(goal)) == [first, second]


def test_the_board_spans_the_projects_open_goals_and_no_others(goal, local, tmp_path):
    goal.add()
    for goal_id, project in (("h", None), ("closed", None), ("foreign", tmp_path / "home")):
        Goal(local, goal_id)("goal.create", objective="More", project=project)
        Goal(local, goal_id).add(priority="P0")
    Goal(local, "closed")("goal.close")
    assert [item["goal_id"] for item in local.call("work.board")["ready"]] == ["h", "g"]
    assert local.refusal("work.board", goal_id="absent")["error"] == "not_found"


def test_a_goal_that_cannot_be_read_is_a_warning_beside_the_others(goal, local, project):
    goal.add()
    (project / "GOAL.md").write_text("## Agent Todo\n\n- [ ] Parse\n")
    Goal(local, "m")("goal.create", objective="Old", markdown=project / "GOAL.md")
    before = local.call("work.board")
    (project / "GOAL.md").unlink()
    after = local.call("work.board", unless_stamp=before["stamp"])
    assert before["counts"]["ready"] == 2
    assert after["counts"]["ready"] == 1
    assert [each["warning"] for each in after["warnings"]] == ["goal_unreadable"]


CHANGES = {
    "a commit": lambda goal, held: goal.add(),
    "a new goal": lambda goal, held: Goal(goal.door, "h")("goal.create", objective="More"),
    "an offer": lambda goal, held: goal.refusal("todo.complete", **held),
    "going quiet": lambda goal, held: setattr(goal.door, "now", goal.door.now + 5),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_stamp_holds_until_the_board_would_change(goal, local, change):
    held = goal.claim(goal.add(sign_offs=["Looks right"]))
    asking = {"quiet_s": 5, "unless_stamp": local.call("work.board", quiet_s=5)["stamp"]}
    local.now += 1
    assert local.call("work.board", **asking)["unchanged"]
    CHANGES[change](goal, held)
    assert not local.call("work.board", **asking)["unchanged"]


def test_a_lease_that_lapses_ends_a_stamp(goal, local):
    goal.claim(goal.add(), ttl_s=5)
    stamp = goal("board")["stamp"]
    local.now += 5
    assert goal("board", unless_stamp=stamp)["suspect"][0]["why"] == "lease_lapsed"


def test_a_history_holds_one_todos_events_the_latest_first(goal):
    for _ in range(10):
        goal.add()
    goal.finish("todo_1")
    history = goal("todo.history", todo_id="todo_1")
    assert [each["kind"] for each in history["events"]] == [
        "todo.complete",
        "todo.claim",
        "todo.add",
    ]
    assert history["next_cursor"] is None
    first = goal("todo.history", todo_id="todo_1", limit=2)
    rest = goal("todo.history", todo_id="todo_1", cursor=first["next_cursor"])
    assert first["events"] == history["events"][:2]
    assert rest["events"] == history["events"][2:]
