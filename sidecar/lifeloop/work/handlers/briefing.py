"""The work family's part of the brief. It shows no lease string: an agent claims again for one."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from lifeloop.core.clock import iso_time
from lifeloop.core.context import Context
from lifeloop.project.locate import Project
from lifeloop.work.access import locate as authority
from lifeloop.work.rules import leases, turns
from lifeloop.work.store.goal_tx import Goal
from lifeloop.work.store.schema import StoredTodo
from lifeloop_protocol.resume import BriefItem, Kind
from lifeloop_protocol.work.goals import Agent
from lifeloop_protocol.work.journal import RecoverTurn

MAX_TODOS = 20


def open_goal_ids(context: Context, project: Project) -> list[str]:
    heads = (goal.head for goal in authority.every_goal(context))
    return [head.goal_id for head in heads if head.status == "open" and project.owns(head.project)]


def read_goal(
    context: Context, goal_id: str, agent_id: str | None
) -> tuple[int, list[BriefItem], Counter[Kind]]:
    """Its revision, its items, and how many more there are."""
    with authority.reading(context, goal_id) as goal:
        items, unread, counts = list(_in_hand(goal, agent_id)), Counter[Kind](), goal.counts()
        lists: list[tuple[Kind, Iterator[StoredTodo], int]] = [
            ("ready_todo", leases.claimable(goal, agent_id), counts.get("ready", 0)),
            ("gate", goal.in_state("gate"), counts.get("gate", 0)),
        ]
        for kind, todos, total in lists:
            for todo in (shown := list(islice(todos, MAX_TODOS))):
                items.append(
                    BriefItem(
                        kind=kind,
                        label=f"{goal.id} {todo.todo_id}, {todo.priority}",
                        text=todo.text,
                    )
                )
            unread[kind] = total - MAX_TODOS if len(shown) == MAX_TODOS else 0
        return goal.revision, items, unread


def _in_hand(goal: Goal, agent_id: str | None) -> Iterator[BriefItem]:
    for agent in goal.records(Agent):
        if agent.turn_id and agent_id in (None, agent.agent_id):
            recovery = turns.recover(goal, RecoverTurn(turn_id=agent.turn_id))
            label = f"{goal.id} {agent.turn_id} of {agent.agent_id}, on {recovery.turn.todo_id}"
            yield BriefItem(
                kind="turn", label=f"{label}, at phase {recovery.phase}", text=recovery.reason
            )
    for todo in goal.leased():
        if todo.lease and agent_id in (None, todo.lease.agent_id):
            until = iso_time(todo.lease.expires_at)
            label = f"{goal.id} {todo.todo_id}, held by {todo.lease.agent_id} until {until}"
            yield BriefItem(kind="lease", label=label, text=todo.text)
