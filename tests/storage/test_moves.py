"""Moving a goal between SQLite and PostgreSQL."""

import pytest

from support.chains import Chains
from support.doors import Local
from support.goals import Goal


@pytest.fixture
def here(local):
    goal = Goal(local)
    goal("goal.create", objective="o")
    goal("agent.register", agent_id="ada")
    goal.add(depends_on=[goal.add("a\0b", operation_id="op")])
    goal("run.add", agent_id="ada", summary="s", private={"n": 1})
    return goal


@pytest.fixture
def there(url):
    return Goal(Local(database_url=url))


def plan(goal, to):
    return {"to": to, "plan_sha256": goal("cutover.preview", to=to)["plan_sha256"]}


def refusal(goal, method="status", **params):
    return goal.door.refusal(f"work.{method}", goal_id="g", **params)


def test_setting_the_url_names_what_is_left_behind(here, there, url):
    Chains(here.door).turn("a")
    assert refusal(there, "goal.create", objective="o")["authority"] == "sqlite"
    Goal(Local(database_url=url, state_dir="other"))("goal.create", objective="a namesake")
    assert "left behind" in refusal(there)["reason"]
    assert [goal["usable"] for goal in there.door.call("work.goal.list")["goals"]] == [False]
    problems = there.door.call("check")["problems"]
    assert {each["family"] for each in problems if "left behind" in each["problem"]} == {
        "work",
        "chain",
    }
    assert refusal(there, "cutover.preview", to="postgresql")["error"] == "already_exists"


def test_there_and_back_with_receipts_and_history_and_never_two_writers(here, there):
    held, runs = here.claim(), here("run.list", include_private=True)
    stale = plan(there, "postgresql")
    here("goal.update", vision="v")
    assert refusal(there, "cutover.apply", **stale)["error"] == "precondition_failed"
    outward = plan(there, "postgresql")
    moved = there("cutover.apply", **outward)
    assert there("cutover.apply", **outward) == moved | {"replayed": True}
    assert refusal(here, "todo.add", text="x")["authority"] == "postgresql"
    assert there.refusal("todo.complete", **held) == "lease_lost"
    there.finish("todo_1")
    assert there.door.call("check")["ok"]
    there("cutover.apply", **plan(there, "sqlite"))
    assert there("cutover.apply", **outward)["replayed"]
    assert refusal(there)["authority"] == "sqlite"
    assert (here.add("a\0b", operation_id="op"), here.ready()) == ("todo_1", ["todo_2"])
    assert here("run.list", include_private=True) == runs
    events = here("event.list")["events"]
    assert [event["revision"] for event in events] == [*range(1, here("status")["revision"] + 1)]


@pytest.fixture
def cut_off(postgres, url, here, there):
    """A move that marked the old copy, and then failed."""
    outward = plan(there, "postgresql")
    postgres.sql("ALTER TABLE work_receipts ADD CONSTRAINT fails CHECK (false)", url)
    assert refusal(there, "cutover.apply", **outward)["error"] == "storage_failure"
    postgres.sql("ALTER TABLE work_receipts DROP CONSTRAINT fails", url)
    return outward


def test_a_move_that_was_cut_off_is_named_and_finishes_only_where_it_began(
    postgres, cut_off, here, there
):
    assert refusal(here)["error"] == "wrong_authority"
    assert "apply it again" in there.door.call("check")["problems"][0]["problem"]
    with postgres.schema() as other:
        assert (
            refusal(Goal(Local(database_url=other)), "cutover.apply", **cut_off)["error"]
            == "wrong_authority"
        )
        assert plan(there, "postgresql") == cut_off
        there("cutover.apply", **cut_off)
        assert there.ready() == ["todo_1"]


def test_a_cut_off_move_whose_id_was_taken_gives_the_goal_back(cut_off, here, there, url):
    Goal(Local(database_url=url, state_dir="other"))("goal.create", objective="a namesake")
    assert refusal(there, "cutover.apply", **cut_off)["error"] == "already_exists"
    assert here.ready() == ["todo_1"]


def test_no_backup_makes_a_second_writer(here, there, url):
    here.door.call("export", path="before.tar")
    there("cutover.apply", **plan(there, "postgresql"))
    here.door.call("export", path="after.tar")
    elsewhere = Goal(Local(database_url=url, state_dir="elsewhere"))
    for door in (here.door, elsewhere.door):
        assert (
            door.refusal("import", path="before.tar", on_conflict="overwrite")["error"]
            == "wrong_authority"
        )
    elsewhere.door.call("import", path="after.tar")
    elsewhere("cutover.apply", **plan(elsewhere, "sqlite"))
    assert refusal(there, "cutover.preview", to="postgresql")["error"] == "already_exists"
    assert Goal(Local(state_dir="elsewhere")).ready() == ["todo_1"]
