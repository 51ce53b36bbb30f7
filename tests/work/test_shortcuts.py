"""The lanes, totals and indexes that spare a call its reading never change its answer."""

import random

import pytest

from lifeloop.storage.sql.postgres_connection import Connection
from lifeloop.work.rules.claiming import overlap
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.schema import databases
from lifeloop.work.store.stored import Spent
from support.doors import Local, allowing
from support.growth import new_goal

SCOPES = [
    *("src", "src/", "src/a", "src/ab", "src/a/b.py", "./src/a/c.py", "src/../docs/x", "srcs/a"),
    *("src/*", "src/**", "src/*.py", "s*/a", "src/{a,b}/c", "docs", "docs/x", 'docs/"é', "."),
    *("long/" * 50 + "a", "long/" * 50 + "b"),
]
DAY_S = 24 * 3600


def free_for_ada(todos):
    taken = [scope for todo in todos if todo["state"] == "leased" for scope in todo["write_scopes"]]
    return [
        todo["todo_id"]
        for todo in sorted(todos, key=lambda todo: todo["priority"])
        if todo["state"] == "ready"
        and todo.get("assigned_to") in (None, "ada")
        and "ada" not in todo["excluded_agent_ids"]
        and not overlap(todo["write_scopes"], taken)
    ]


@pytest.mark.parametrize("seed", range(3))
def test_the_ready_todos_are_those_that_a_look_at_every_todo_finds(local, goal, seed):
    chance = random.Random(seed)
    ids = [
        goal.add(
            write_scopes=chance.sample(SCOPES, chance.choice([0, 1, 1, 1, 2])),
            excluded_agent_ids=chance.choice([[], [], [], ["ada"], ["adam"], ["cy", "ada"]]),
            priority=chance.choice(["P0", "P1", "P2"]),
        )
        for _ in range(50)
    ]
    for todo_id in chance.sample(ids, 6):
        goal("todo.assign", todo_id=todo_id, agent_id="bo", operator_id="olga")
    for _ in range(20):
        local.now += 10
        with allowing("lease_conflict"):
            goal.claim(chance.choice(ids), "bo", ttl_s=35)
        todos = goal("todo.list", limit=1000)["todos"]
        assert goal.ready(agent_id="ada") == free_for_ada(todos)
        for state, count in goal("status")["counts"].items():
            listed = goal("todo.list", state=state, limit=1000)["todos"]
            assert listed == [todo for todo in todos if todo["state"] == state]
            assert len(listed) == count
    assert local.call("check")["ok"]


def spend(goal, slots):
    held = goal.claim(goal.add())
    turn_id = goal("turn.begin", **held, phases=["work"])["turn_id"]
    goal("turn.checkpoint", turn_id=turn_id, lease=held["lease"], phase="work")
    return goal("turn.spend", turn_id=turn_id, slots=slots)["slots_left"]


def test_the_quota_follows_a_clock_that_goes_either_way(local, goal):
    assert spend(goal, 100) == 1340
    local.now += DAY_S + 1
    assert spend(goal, 10) == 1430
    local.now -= 2 * DAY_S
    assert spend(goal, 1) == 1329
    local.now += DAY_S + 1
    assert spend(goal, 2) == 1328


@pytest.mark.parametrize("total", ["count", "quota"])
def test_check_finds_a_wrong_total(local, goal, total):
    goal.add()
    with databases(local.context).current.write("g") as tx:
        stored = GoalTx.load(tx, "g")
        if total == "count":
            stored.saved_counts["ready"] += 1
        else:
            stored.stored.spent = Spent(after_ms=0, slots=1)
        stored.save_goal()
    assert not local.call("check")["ok"]


@pytest.mark.parametrize(("verb", "expected"), [("add", 4), ("claim", 5), ("complete", 4)])
def test_a_write_takes_few_round_trips_to_a_server(project, postgres, monkeypatch, verb, expected):
    with postgres.schema() as url:
        goal = new_goal(Local(database_url=url))
        held = goal.claim(goal.add())
        goal.add()
        params = {"add": {"text": "t"}, "claim": {"agent_id": "ada"}, "complete": held}[verb]
        trips, in_time = [], Connection.in_time

        def counting(*arguments, **options):
            trips.append(arguments)
            return in_time(*arguments, **options)

        monkeypatch.setattr(Connection, "in_time", counting)
        goal(f"todo.{verb}", operation_id="op", **params)
    assert len(trips) == expected
