"""A closed goal leaves its database for a file, and nothing is lost or revived."""

import os

import pytest

from lifeloop.upkeep import exporting
from lifeloop.work.store.rows import rows_of
from lifeloop.work.store.schema import databases
from support.doors import Local, cli
from support.faults import RENAME, injecting
from support.goals import Goal

on_sqlite = pytest.mark.parametrize("on_each_database", ["sqlite"], indirect=True)
on_postgresql = pytest.mark.parametrize("on_each_database", ["postgresql"], indirect=True)


@pytest.fixture
def closed(goal):
    goal.finish(goal.add("Parse", operation_id="op"))
    goal.add("Print", depends_on=["todo_1"])
    goal("goal.close")
    return goal


def rows(door):
    """The rows of the goal in each database."""
    found = []
    for database in databases(door.context).every:
        with database.read() as tx:
            found += rows_of(tx, "g")
    return found


def refusal(goal, method, **params):
    return goal.door.refusal(f"work.{method}", goal_id=goal.goal_id, **params)["error"]


def move(goal, to):
    plan = {"to": to, "plan_sha256": goal("cutover.preview", to=to)["plan_sha256"]}
    goal("cutover.apply", **plan)
    return plan


def without_url(monkeypatch, **settings):
    with monkeypatch.context() as patch:
        patch.delenv("LIFELOOP_DATABASE_URL", raising=False)
        return Goal(Local(**settings))


def meanwhile(monkeypatch, action):
    """Runs `action` once, after the goal was read and before its lock is taken."""
    write_archive = exporting.write_archive

    def interrupted(*arguments):
        monkeypatch.setattr(exporting, "write_archive", write_archive)
        action()
        write_archive(*arguments)

    monkeypatch.setattr(exporting, "write_archive", interrupted)


def test_every_row_goes_and_other_goals_stay(closed, local):
    other = Goal(local, "h")
    other("goal.create", objective="o")
    closed("goal.archive", path="g.tar")
    assert rows(local) == []
    assert [each["goal_id"] for each in local.call("work.goal.list")["goals"]] == ["h"]
    assert local.call("check")["ok"]


def test_import_restores_its_todos_and_receipts_but_not_its_revisions(closed, monkeypatch):
    last = closed("goal.archive", path="new/folder/g.tar")["revision"]
    restored = without_url(monkeypatch)
    assert restored.door.call("import", path="new/folder/g.tar")["imported"] == 1
    assert restored("status")["counts"] == {"done": 1, "ready": 1}
    assert restored("todo.add", text="Parse", operation_id="op")["replayed"]
    assert restored.refusal("goal.reopen", expected_revision=last) == "revision_conflict"


def test_an_open_goal_is_refused(goal, project):
    assert goal.refusal("goal.archive", path="g.tar") == "precondition_failed"
    assert os.listdir(project) == [".git"]


def test_an_existing_file_is_refused(closed, project):
    (project / "g.tar").write_text("mine")
    assert closed.refusal("goal.archive", path="g.tar") == "already_exists"
    assert (project / "g.tar").read_text() == "mine"


def test_a_file_that_appears_meanwhile_is_not_replaced(closed, project, monkeypatch):
    meanwhile(monkeypatch, lambda: (project / "g.tar").write_text("mine"))
    assert closed.refusal("goal.archive", path="g.tar") == "already_exists"
    assert (project / "g.tar").read_text() == "mine"


def test_a_goal_that_is_written_meanwhile_is_kept(closed, project, monkeypatch):
    def reopen_add_and_close():
        other = Goal(Local())
        other("goal.reopen")
        other.add("Late")
        other("goal.close")

    meanwhile(monkeypatch, reopen_add_and_close)
    assert refusal(closed, "goal.archive", path="g.tar") == "precondition_failed"
    assert closed("todo.get", todo_id="todo_3")["text"] == "Late"
    assert os.listdir(project) == [".git"]


def test_a_damaged_goal_is_kept_since_no_import_would_take_it(closed, local):
    with databases(local.context).current.write("g") as tx:
        tx.run("UPDATE work_receipts SET body = ?", b"{}")
    assert closed.refusal("goal.archive", path="g.tar") == "storage_failure"


def test_a_repeat_is_replayed_and_another_path_finds_no_goal(closed):
    first = closed("goal.archive", path="g.tar")
    assert closed("goal.archive", path="g.tar") == first | {"replayed": True}
    assert refusal(closed, "goal.archive", path="other.tar") == "not_found"


def test_no_new_goal_takes_its_id(closed, project):
    closed("goal.archive", path="g.tar")
    (project / "PLAN.md").write_text("# Tides\n\n- [ ] Parse\n")
    assert refusal(closed, "goal.create", objective="o") == "already_exists"
    assert refusal(closed, "plan.load", path="PLAN.md") == "already_exists"
    assert refusal(closed, "todo.add", text="Parse", operation_id="op") == "not_found"


def test_its_workbench_is_named_and_left_as_it_is(goal, project):
    goal("goal.update", workbench="WORK.md")
    goal("goal.close")
    before = (project / "WORK.md").read_text()
    assert goal("goal.archive", path="g.tar")["workbench"] == str(project / "WORK.md")
    assert (project / "WORK.md").read_text() == before


@on_sqlite
def test_the_room_is_used_again(local):
    def pages_after_archiving(goal_id):
        goal = Goal(local, goal_id)
        goal("goal.create", objective="o")
        for _ in range(50):
            goal.add("x" * 4000)
        goal("goal.close")
        goal("goal.archive", path=f"{goal_id}.tar")
        with databases(local.context).local.read() as tx:
            return tx.value("PRAGMA page_count")

    assert pages_after_archiving("a") == pages_after_archiving("b")


@pytest.mark.parametrize("fault", ["signal=KILL", "error=EIO"])
@pytest.mark.parametrize(
    ("calls", "when", "has_file"),
    [("fsync", 2, False), (RENAME, 1, False), ("fsync", 3, True)],
    ids=["syncing the file", "naming it", "syncing its name"],
)
def test_no_row_goes_until_the_file_is_on_disk(
    closed, local, project, fault, calls, when, has_file
):
    before = rows(local)
    prefix = injecting(calls, f"{fault}:when={when}")
    assert cli("work", "goal", "archive", "g", "--path", "g.tar", prefix=prefix).returncode != 0
    assert rows(local) == before
    assert (project / "g.tar").exists() == has_file


@on_postgresql
class TestAMovedGoal:
    @pytest.fixture
    def here(self, local, monkeypatch):
        goal = without_url(monkeypatch)
        goal("goal.create", objective="o")
        return goal

    @pytest.fixture
    def there(self, local):
        return Goal(local)

    def test_takes_the_copy_that_was_left_behind_with_it(self, here, there):
        move(there, "postgresql")
        there("goal.close")
        assert refusal(here, "goal.archive", path="g.tar") == "wrong_authority"
        there("goal.archive", path="g.tar")
        assert rows(there.door) == []
        assert refusal(here, "goal.create", objective="o") == "already_exists"

    def test_that_came_back_goes_from_both_databases(self, here, there):
        move(there, "postgresql")
        move(there, "sqlite")
        here("goal.close")
        there("goal.archive", path="g.tar")
        assert rows(there.door) == []

    def test_is_not_revived_from_the_copy_on_another_machine(self, here, there):
        plan = move(there, "postgresql")
        elsewhere = Goal(Local(state_dir="elsewhere"))
        elsewhere("goal.close")
        elsewhere("goal.archive", path="g.tar")
        assert refusal(there, "cutover.apply", **plan) == "already_exists"
        assert refusal(here, "todo.add", text="x") == "wrong_authority"
        assert there("goal.archive", path="g.tar")["replayed"]
        assert rows(there.door) == []

    def test_is_restored_and_moved_again(self, here, there):
        move(there, "postgresql")
        there("goal.close")
        there("goal.archive", path="g.tar")
        there.door.call("import", path="g.tar")
        move(there, "postgresql")
        there("goal.reopen")
        assert there.add() == "todo_1"
        assert refusal(here, "todo.add", text="x") == "wrong_authority"

    def test_cannot_take_the_id_of_an_archived_namesake(self, here, there):
        namesake = Goal(Local(state_dir="elsewhere"))
        namesake("goal.create", objective="another")
        namesake("goal.close")
        namesake("goal.archive", path="g.tar")
        assert refusal(there, "cutover.preview", to="postgresql") == "already_exists"
