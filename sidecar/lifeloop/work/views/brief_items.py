"""One goal as the items of a brief. None shows a lease's token: an agent claims again for one."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from lifeloop.core.clock import iso_time
from lifeloop.work.rules import leases, turns
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.schema import StoredTodo
from lifeloop_protocol.resume import BriefItem, Kind
from lifeloop_protocol.work.goals import Agent
from lifeloop_protocol.work.journal import RecoverTurn

MAX_TODOS = 20


class GoalBrief(Struct):
    revision: int
    items: list[BriefItem]
    # How many more there are of each kind.
    unread: Counter[Kind]


def goal_brief(goal: GoalTx, agent_id: str | None) -> GoalBrief:
    """The turns and leases of one agent, or of all, and then the ready todos and the gates."""
    items = [*_running_turns(goal, agent_id), *_leases(goal, agent_id)]
    brief = GoalBrief(goal.revision, items, Counter())

    def add_first(kind: Kind, todos: Iterator[StoredTodo], total: int) -> None:
        first = list(islice(todos, MAX_TODOS))
        for todo in first:
            label = f"{goal.id} {todo.todo_id}, {todo.priority}"
            brief.items.append(BriefItem(kind=kind, label=label, text=todo.text))
        if len(first) == MAX_TODOS:
            brief.unread[kind] = total - MAX_TODOS

    counts = goal.counts()
    add_first("ready_todo", leases.claimable(goal, agent_id), counts.get("ready", 0))
    add_first("gate", goal.in_state("gate"), counts.get("gate", 0))
    return brief


def _running_turns(goal: GoalTx, agent_id: str | None) -> Iterator[BriefItem]:
    for agent in goal.records(Agent):
        if agent.turn_id and agent_id in (None, agent.agent_id):
            recovery = turns.recover(goal, RecoverTurn(turn_id=agent.turn_id))
            label = (
                f"{goal.id} {agent.turn_id} of {agent.agent_id},"
                f" on {recovery.turn.todo_id}, at phase {recovery.phase}"
            )
            yield BriefItem(kind="turn", label=label, text=recovery.reason)


def _leases(goal: GoalTx, agent_id: str | None) -> Iterator[BriefItem]:
    for todo in goal.leased():
        if todo.lease and agent_id in (None, todo.lease.agent_id):
            until = iso_time(todo.lease.expires_at)
            label = f"{goal.id} {todo.todo_id}, held by {todo.lease.agent_id} until {until}"
            yield BriefItem(kind="lease", label=label, text=todo.text)
