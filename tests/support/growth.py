"""Stores in which one thing has grown, and the calls whose cost must not grow with it.

Each takes a goal that has the agents `ada` and `bo`, fills it to a size, and gives calls by name.
A call may be repeated: it leaves the store much as it found it.
"""

import os
from functools import partial

from support.goals import Goal

SHOWN = 25  # More than any summary shows.


def new_goal(door):
    goal = Goal(door)
    goal("goal.create", objective="Publish the tide tables", quota_slots=100_000)
    for agent_id in ("ada", "bo"):
        goal("agent.register", agent_id=agent_id)
    return goal


def everyday_calls(goal):
    """Adds a few free todos, behind all that is there."""
    first, *_ = [goal.add(write_scopes=[f"docs/{n}.md"] if n % 2 else []) for n in range(SHOWN)]
    scoped = goal.add(write_scopes=["docs/index.md"])
    return {
        "claim": lambda: goal("todo.release", **goal.claim()),
        "claim by id": lambda: goal("todo.release", **goal.claim(scoped)),
        "complete": lambda: goal.finish(goal.add()),
        "status": partial(goal, "status"),
        "agent view": partial(goal, "agent.view", agent_id="ada"),
        "ready": partial(goal, "todo.ready", agent_id="ada", limit=20),
        "list by state": partial(goal, "todo.list", state="deferred"),
        "history": partial(goal, "todo.history", todo_id=first),
        "resume": partial(goal.door.call, "resume", agent_id="ada"),
    }


def _behind_a_lease(scopes_of, goal, size):
    goal.claim(goal.add(write_scopes=["src"]), "bo")
    for number in range(size):
        goal.add(write_scopes=scopes_of(number))
    return everyday_calls(goal)


def _each_todo(change, goal, size):
    for number in range(size):
        change(goal, goal.add(), number)
    return everyday_calls(goal)


def _lease(goal, todo_id, number):
    goal("todo.update", todo_id=todo_id, write_scopes=[f"src/{number}/**"])
    goal.claim(todo_id, "bo")


def _updating(**fields):
    return partial(_each_todo, lambda goal, id, _: goal("todo.update", todo_id=id, **fields))


def _assigning(agent_id):
    fields = {"agent_id": agent_id, "operator_id": "olga"}
    return partial(_each_todo, lambda goal, id, _: goal("todo.assign", todo_id=id, **fields))


def _todos_of_users(goal, size):
    for _ in range(size):
        goal.add(role="user")
    return everyday_calls(goal)


def _turns(goal, size):
    """Each on a todo of its own, with its run, its evidence and its spending."""
    for _ in range(size):
        held = goal.claim(goal.add())
        turn_id = goal("turn.begin", **held, phases=["work"])["turn_id"]
        goal("turn.checkpoint", turn_id=turn_id, lease=held["lease"], phase="work")
        goal("turn.spend", turn_id=turn_id)
        goal("run.add", agent_id="ada", turn_id=turn_id, summary="Parsed")
        goal("todo.complete", **held, evidence=[{"summary": "Seen"}])

    def turn():
        begun = goal("turn.begin", **goal.claim(goal.add(), "bo"), phases=["work"])
        goal("turn.end", turn_id=begun["turn_id"], status="stopped")

    return everyday_calls(goal) | {"turn": turn, "runs": partial(goal, "run.list", limit=20)}


def _other_goals(goal, size, *, are_closed):
    os.makedirs("elsewhere/.crewhaus", exist_ok=True)
    project = None if are_closed else os.path.abspath("elsewhere")
    for number in range(size):
        other = Goal(goal.door, f"other{number}")
        other("goal.create", objective="o", project=project, operation_id=f"create{number}")
        if are_closed:
            other("goal.close")
    call = goal.door.call
    return {
        "status, no goal named": partial(call, "work.status"),
        "add, no goal named": lambda: call(
            "work.todo.add", text="t", role="user", operation_id=os.urandom(8).hex()
        ),
        "board": partial(call, "work.board"),
        "resume": partial(call, "resume"),
    }


GROWTHS = {
    "todos of one taken scope": partial(_behind_a_lease, lambda number: ["src/main.py"]),
    "todos under a taken folder": partial(_behind_a_lease, lambda number: [f"src/{number}/a.py"]),
    "todos done": partial(_each_todo, lambda goal, todo_id, _: goal.finish(todo_id)),
    "todos blocked": _updating(status="blocked"),
    "todos that exclude the agent": _updating(excluded_agent_ids=["ada"]),
    "todos leased to another": partial(_each_todo, _lease),
    "todos assigned to another": _assigning("bo"),
    "todos assigned to the agent": _assigning("ada"),
    "todos of users": _todos_of_users,
    "turns and spends": _turns,
    "closed goals": partial(_other_goals, are_closed=True),
    "goals of another project": partial(_other_goals, are_closed=False),
}
