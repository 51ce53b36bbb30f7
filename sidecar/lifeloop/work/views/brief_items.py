"""One goal as the items of a brief. None shows a lease's token: an agent claims again for one."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from lifeloop.core.clock import iso_time
from lifeloop.work.rules import claiming, effects, turns
from lifeloop.work.rules.dependencies import answer_at, answers_for
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.stored import StoredTodo
from lifeloop_protocol.resume import BriefItem, Kind
from lifeloop_protocol.work.goals import Agent
from lifeloop_protocol.work.journal import RecoverTurn
from lifeloop_protocol.work.todos import Answer

MAX_TODOS = 20


class GoalBrief(Struct):
    revision: int
    items: list[BriefItem]
    # How many more there are of each kind.
    unread: Counter[Kind]


def goal_brief(goal: GoalTx, agent_id: str | None) -> GoalBrief:
    """The turns and leases of one agent, or of all, and then the ready todos and the gates."""
    items = [*_running_turns(goal, agent_id), *_left_in_doubt(goal, agent_id)]
    items += _leases(goal, agent_id)
    brief = GoalBrief(goal.revision, items, Counter())

    def add_first(kind: Kind, todos: Iterator[StoredTodo], total: int) -> None:
        first = list(islice(todos, MAX_TODOS))
        for todo in first:
            label = f"{goal.id} {todo.todo_id}, {todo.priority}"
            brief.items.append(
                BriefItem(kind=kind, label=label + _remark(todo), text=_with_answers(goal, todo))
            )
        if len(first) == MAX_TODOS:
            brief.unread[kind] += total - MAX_TODOS

    counts = goal.counts()
    add_first("ready_todo", claiming.in_claiming_order(goal, agent_id), counts.get("ready", 0))
    add_first("gate", goal.in_state("gate"), counts.get("gate", 0))
    with_a_person = goal.with_a_person()
    to_sign = [todo for todo in with_a_person if not todo.is_gate]
    add_first("gate", iter(to_sign), len(to_sign))
    rejected = [todo for todo in with_a_person if todo.is_gate]
    add_first("gate", iter(rejected), len(rejected))
    return brief


def _remark(todo: StoredTodo) -> str:
    """What else a todo's label says, if anything."""
    if todo.assigned_to:
        return f", assigned to {todo.assigned_to}"
    if todo.awaits_sign_off:
        return ", finished but for a sign-off"
    return f", asked by {todo.asked_by}" if todo.asked_by else ""


def _with_answers(goal: GoalTx, todo: StoredTodo) -> str:
    """A todo's text with what operators wrote at its gates; a gate's, with its own rejection."""
    if todo.is_gate:
        answer = answer_at(todo)
        return f"{todo.text}\n{_decision(answer)}" if answer else todo.text
    answers = [answer for answer in answers_for(goal, todo) if answer.note]
    lines = [f"{each.gate_id} asked: {each.question}\n{_decision(each)}" for each in answers]
    return "\n".join([todo.text, *lines])


def _decision(answer: Answer) -> str:
    verb = "answered" if answer.decision == "approve" else "rejected it"
    return f"{answer.operator_id} {verb}" + (f": {answer.note}" if answer.note else "")


def _running_turns(goal: GoalTx, agent_id: str | None) -> Iterator[BriefItem]:
    for agent in goal.records(Agent):
        if agent.turn_id and agent_id in (None, agent.agent_id):
            recovery = turns.recover(goal, RecoverTurn(turn_id=agent.turn_id))
            label = (
                f"{goal.id} {agent.turn_id} of {agent.agent_id},"
                f" on {recovery.turn.todo_id}, at phase {recovery.phase}"
            )
            yield BriefItem(kind="turn", label=label, text=recovery.reason)


def _left_in_doubt(goal: GoalTx, agent_id: str | None) -> Iterator[BriefItem]:
    """The effects in doubt that `_running_turns` does not show, but for other holders' own."""
    for turn in turns.effects_in_doubt(goal):
        is_shown = turn.status == "running" and agent_id in (None, turn.agent_id)
        lease = goal.todo(turn.todo_id).live_lease(goal.now)
        is_anothers = lease is not None and agent_id not in (None, lease.agent_id)
        if not (is_shown or is_anothers):
            label = f"{goal.id} {turn.turn_id} of {turn.agent_id}, on {turn.todo_id}"
            yield BriefItem(kind="turn", label=label, text=effects.advice(turn))


def _leases(goal: GoalTx, agent_id: str | None) -> Iterator[BriefItem]:
    for todo in goal.leased_to(agent_id):
        if todo.lease:
            until = iso_time(todo.lease.expires_at)
            label = f"{goal.id} {todo.todo_id}, held by {todo.lease.agent_id} until {until}"
            yield BriefItem(
                kind="lease", label=label + _remark(todo), text=_with_answers(goal, todo)
            )
