"""What hooks, tools and `lifeloop verify` need of work, beyond what the methods offer."""

import os
from contextlib import suppress

from lifeloop.core.context import Context
from lifeloop.journal.sessions import HeldLease
from lifeloop.project.locate import find_project
from lifeloop.work.access.commit import note_aside
from lifeloop.work.access.locate import choose_goal_id as choose_goal_id
from lifeloop.work.access.locate import reading
from lifeloop.work.handlers.binding import write
from lifeloop.work.handlers.outside import Landings
from lifeloop.work.rules import leases
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.stored import StoredTodo
from lifeloop_protocol.errors import PreconditionFailed, Refusal
from lifeloop_protocol.work.journal import Turn
from lifeloop_protocol.work.todos import RENEW, Renew


def keep_alive(context: Context, held: HeldLease) -> None:
    """Renew the lease of an agent that was seen at work."""
    request = Renew(
        goal_id=held.goal_id,
        todo_id=held.todo_id,
        agent_id=held.agent_id,
        lease=held.token,
        ttl_s=held.ttl_s,
    )
    write(context, RENEW, request, leases.keep_alive)


def note_session_end(context: Context, held: HeldLease) -> None:
    """Let the board say that the holder's session has ended. A lease that is over is left alone."""

    def note(goal: GoalTx) -> None:
        if (todo := _todo_under(goal, held)) and todo.lease:
            todo.lease.session_ended = True
            goal.save_todo(todo, changed=False)

    with suppress(Refusal):  # The goal has gone or moved.
        note_aside(context, held.goal_id, note)


def still_held(context: Context, held: HeldLease) -> str | None:
    """The todo's text, if the lease is live and its holder could go on with it now."""
    with suppress(Refusal), reading(context, held.goal_id) as goal:
        todo = _todo_under(goal, held)
        if todo and not (todo.awaits_sign_off or todo.waiting):
            return todo.text
    return None


def _todo_under(goal: GoalTx, held: HeldLease) -> StoredTodo | None:
    todo = goal.find_todo(held.todo_id) if goal.stored.status == "open" else None
    lease = todo.live_lease(goal.now) if todo else None
    return todo if lease and lease.token == held.token else None


def checks_to_verify(
    context: Context, goal_id: str | None, todo_ids: list[str]
) -> dict[str, list[str]]:
    """Each distinct command of these todos, or else of all that have landed, with its todos."""
    with reading(context, goal_id) as goal:
        todos = list(map(goal.todo, dict.fromkeys(todo_ids))) or list(goal.in_state("done"))
    here, folder = find_project(None), goal.stored.project
    # A goal from another machine has no folder here, and this may be a clone of its project.
    if folder not in {here.repository, *here.owned_paths()} and os.path.isdir(folder):
        raise PreconditionFailed(f"Goal {goal.id} belongs to {folder}. Verify it there")
    found = {} if todo_ids else Landings(context).find(goal, todos)
    checks: dict[str, list[str]] = {}
    for todo in todos:
        if todo.todo_id not in found or found[todo.todo_id].state == "landed":
            for command in todo.commands:
                checks.setdefault(command, []).append(todo.todo_id)
    return checks


def turns_on(context: Context, goal_id: str, todo_id: str) -> list[Turn]:
    """Every agent's turns on the todo, oldest first."""
    with reading(context, goal_id) as goal:
        return goal.records(Turn, about=todo_id)
