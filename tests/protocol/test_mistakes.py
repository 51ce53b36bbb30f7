"""Every method answers the same mistake in the same way."""

import pytest

from lifeloop.routing import all_routes
from support.goals import Goal

PAGED = [
    route.method.name for route in all_routes() if "cursor" in route.method.params.__struct_fields__
]
REQUIRED = {"continuation.list": {"thread": "t"}, "work.todo.history": {"todo_id": "todo_1"}}


@pytest.mark.parametrize("cursor", ["garbage", "not a cursor", "-1"])
@pytest.mark.parametrize("method", PAGED)
def test_a_cursor_that_no_page_gave_is_refused(local, method, cursor):
    Goal(local)("goal.create", objective="o")
    refusal = local.refusal(method, cursor=cursor, **REQUIRED.get(method, {}))
    assert refusal["error"] == "invalid_params"
    assert refusal["field"] == "cursor"


def threads_after(local, cursor):
    return [each["thread"] for each in local.call("continuation.threads", cursor=cursor)["threads"]]


def test_a_cursor_outlives_its_item(local):
    for thread in "abc":
        local.put("k", b"", thread=thread)
    cursor = local.call("continuation.threads", limit=1)["next_cursor"]
    local.call("continuation.drop_thread", thread="a")
    assert threads_after(local, cursor) == ["b", "c"]


def test_a_wrong_value_is_told_the_right_ones(local):
    refusal = local.refusal("work.todo.add", text="x", priority="high")
    assert refusal["field"] == "priority"
    assert "Choose from P0, P1, P2, P3, P4." in refusal["reason"]


@pytest.mark.parametrize(
    ("method", "params"),
    [("notebook.step.update", {"step": 1}), ("notebook.goal.update", {"goal_id": "goal-0001"})],
)
def test_asking_for_proven_is_told_that_it_takes_a_proof(local, method, params):
    reason = local.refusal(method, status="proven", **params)["reason"]
    assert "Choose from claimed, in_progress, open." in reason
    assert "takes a proof" in reason
