"""A todo's status changes through one table and one setter."""

import ast
from contextlib import closing
from pathlib import Path
from typing import get_args

import pytest

import lifeloop.work
from lifeloop.core.clock import system_clock
from lifeloop.storage.sql.sqlite_connection import in_memory
from lifeloop.work.rules.dependencies import add_blockers
from lifeloop.work.rules.states import set_status
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.schema import SCHEMA
from lifeloop.work.store.stored import HeldLease, StoredGoal, StoredTodo
from lifeloop_protocol.errors import PreconditionFailed
from lifeloop_protocol.work.todos import TodoStatus

STATUSES = get_args(TodoStatus)
FINAL = ("done", "superseded")
FAMILY = Path(lifeloop.work.__file__).parent


@pytest.fixture
def goal_tx():
    with closing(in_memory(SCHEMA, system_clock)) as tx:
        tx.begin("")
        yield GoalTx(tx, StoredGoal(goal_id="g", origin="", objective="", project=""), "sqlite")


def todo_with(number=1, **fields):
    return StoredTodo(todo_id=f"todo_{number}", number=number, text="todo", **fields)


@pytest.mark.parametrize("after", STATUSES)
@pytest.mark.parametrize("before", [status for status in STATUSES if status not in FINAL])
def test_an_unfinished_todo_can_take_any_status(goal_tx, before, after):
    todo = todo_with(status=before)
    set_status(goal_tx, todo, after)
    assert todo.status == after


@pytest.mark.parametrize("after", STATUSES)
@pytest.mark.parametrize("before", FINAL)
def test_a_finished_todo_never_moves(goal_tx, before, after):
    todo = todo_with(status=before)
    with pytest.raises(PreconditionFailed, match=f"todo_1 is {before}"):
        set_status(goal_tx, todo, after)
    assert todo.status == before


@pytest.mark.parametrize("status", STATUSES)
def test_only_an_open_todo_keeps_its_lease(goal_tx, status):
    lease = HeldLease(agent_id="ada", token="t", fence=1, expires_at=goal_tx.now + 60)
    todo = todo_with(lease=lease)
    set_status(goal_tx, todo, status)
    assert todo.lease == (lease if status == "open" else None)


@pytest.mark.parametrize("status", STATUSES)
def test_only_a_done_todo_frees_its_dependents(goal_tx, status):
    blocker = todo_with(1)
    dependent = todo_with(2)
    add_blockers(goal_tx, dependent, [blocker])
    goal_tx.save_todo(dependent)
    set_status(goal_tx, blocker, status)
    assert goal_tx.counts() == {"ready" if status == "done" else "waiting": 1}


def status_writes(source):
    """Whatever could change a status: an assignment, a `replace`, or any `setattr` at all."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute):
            if node.attr == "status" and isinstance(node.ctx, ast.Store):
                yield ast.unparse(node)
        elif isinstance(node, ast.Call):
            function = ast.unparse(node.func)
            names_status = any(keyword.arg == "status" for keyword in node.keywords)
            if "setattr" in function or (function.endswith("replace") and names_status):
                yield f"{function}({ast.unparse(node.args[0])})"


def test_only_the_setter_changes_a_todos_status():
    writes = {
        (path.relative_to(FAMILY).as_posix(), write)
        for path in FAMILY.rglob("*.py")
        for write in status_writes(path.read_text(encoding="utf-8"))
    }
    of_other_things = {
        ("plan/loading.py", "now.status"),
        ("plan/reading.py", "item.status"),
        ("plan/trackers.py", "item.status"),
        ("mending.py", "goal.stored.status"),
        ("rules/goals.py", "goal.stored.status"),
        ("rules/turns.py", "replace(turn)"),
        ("rules/turns.py", "replace(earlier)"),
    }
    assert writes - of_other_things == {("rules/states.py", "todo.status")}
