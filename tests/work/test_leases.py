"""A lease is known by its token, and not only by its holder's name."""

import pytest

from lifeloop.routing import routes_under

# Each method that takes a lease, with what else it needs.
ON_A_TODO = {
    "todo.renew": {},
    "todo.release": {},
    "todo.hand_over": {"to_agent_id": "bo"},
    "todo.ask": {"text": "Which?"},
    "todo.complete": {},
    "evidence.add": {"evidence": [{"summary": "CI is green"}]},
    "turn.begin": {},
}
IN_A_TURN = ("turn.intend", "turn.checkpoint")


def test_every_method_that_takes_a_lease_is_tried_here():
    methods = [route.method for route in routes_under("work")]
    take_a_lease = {method.name for method in methods if "lease" in method.params.__struct_fields__}
    assert take_a_lease == {f"work.{name}" for name in (*ON_A_TODO, *IN_A_TURN, "turn.read_back")}


@pytest.mark.parametrize("method", ON_A_TODO)
def test_claiming_again_ends_the_agents_own_old_lease(goal, method):
    todo_id = goal.add()
    old = goal.claim(todo_id)
    new = goal.claim(todo_id)
    revision = goal("status")["revision"]
    assert goal.refusal(method, **old, **ON_A_TODO[method]) == "lease_lost"
    assert goal(method, **new, **ON_A_TODO[method])["revision"] == revision + 1


@pytest.mark.parametrize("method", IN_A_TURN)
def test_a_turn_goes_on_only_under_the_agents_newest_lease(goal, method):
    todo_id = goal.add()
    old = goal.claim(todo_id)
    turn_id = goal("turn.begin", **old, phases=["run", "push"])["turn_id"]
    new = goal.claim(todo_id)
    step = {"turn_id": turn_id, "phase": "run"}
    assert goal.refusal(method, **step, lease=old["lease"]) == "lease_lost"
    assert goal(method, **step, lease=new["lease"])["status"] == "running"


def test_an_effect_is_read_back_only_under_the_agents_newest_lease(goal):
    old = goal.claim(goal.add())
    turn_id = goal("turn.begin", **old)["turn_id"]
    goal("turn.intend", turn_id=turn_id, lease=old["lease"], phase="execute")
    new = goal.claim("todo_1")
    finding = {"turn_id": turn_id, "happened": False}
    assert goal.refusal("turn.read_back", **old, **finding) == "lease_lost"
    assert goal("turn.read_back", **new, **finding)["status"] == "running"
