"""One goal as the items of a brief. None shows a lease's token: an agent claims again for one."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice

from lifeloop.core.brief_contract import BriefDraft
from lifeloop.core.clock import iso_time
from lifeloop.work.rules import effects, turns
from lifeloop.work.rules.claiming import in_claiming_order
from lifeloop.work.rules.dependencies import answer_at, answers_for, some_of
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.stored import StoredTodo
from lifeloop_protocol.resume import Kind
from lifeloop_protocol.work.goals import Agent
from lifeloop_protocol.work.journal import RecoverTurn
from lifeloop_protocol.work.todos import Answer

_MAX_TODOS = 20


def goal_brief(agent_id: str | None, goal: GoalTx) -> BriefDraft:
    """The turns and leases of one agent, or of all, and then the ready todos and the gates."""
    draft = BriefDraft("")  # One of its own, so that a goal that fails adds nothing.
    draft.goal_revisions[goal.id] = goal.revision
    for label, text in _turns(goal, agent_id):
        draft.add("turn", f"{goal.id} {label}", text)

    def add(kind: Kind, todo: StoredTodo, detail: str) -> None:
        label = f"{goal.id} {todo.todo_id}, {detail}{_remark(todo)}"
        draft.add(kind, label, _with_answers(goal, todo))

    def add_first(kind: Kind, todos: Iterable[StoredTodo], total: int) -> None:
        first = list(islice(todos, _MAX_TODOS))
        for todo in first:
            caution = _caution(goal, todo) if kind == "ready_todo" else ""
            add(kind, todo, todo.priority + caution)
        if len(first) == _MAX_TODOS:
            draft.unread[kind] += total - _MAX_TODOS

    for todo in goal.leased_to(agent_id) if agent_id else goal.leased():
        if lease := todo.lease:
            add("lease", todo, f"held by {lease.agent_id} until {iso_time(lease.expires_at)}")
    counts = goal.counts()
    add_first("ready_todo", in_claiming_order(goal, agent_id), counts.get("ready", 0))
    add_first("gate", goal.in_state("gate"), counts.get("gate", 0))
    with_a_person = goal.with_a_person()
    to_sign = [todo for todo in with_a_person if not todo.is_gate]
    add_first("gate", to_sign, len(to_sign))
    rejected = [todo for todo in with_a_person if todo.is_gate]
    add_first("gate", rejected, len(rejected))
    return draft


def _caution(goal: GoalTx, todo: StoredTodo) -> str:
    """Names the dependencies whose checkout has gone, with no commit known to have their work."""
    doubted = [
        each.todo_id
        for each in goal.blockers_of(todo.todo_id)
        if each.has_work_to_land
        and not (each.commit_with_work or os.path.isdir(each.checkout or ""))
    ]
    return f", unless the work of {some_of(doubted)} has vanished" if doubted else ""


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


def _turns(goal: GoalTx, agent_id: str | None) -> Iterator[tuple[str, str]]:
    """The label and the advice of each running turn, and of each other effect in doubt.

    An effect on a todo that another agent holds is left to that one.
    """
    for agent in goal.records(Agent):
        if agent.turn_id and agent_id in (None, agent.agent_id):
            recovery = turns.recover(goal, RecoverTurn(turn_id=agent.turn_id))
            where = f"on {recovery.turn.todo_id}, at phase {recovery.phase}"
            yield f"{agent.turn_id} of {agent.agent_id}, {where}", recovery.reason
    for turn in turns.effects_in_doubt(goal):
        is_shown = turn.status == "running" and agent_id in (None, turn.agent_id)
        lease = goal.todo(turn.todo_id).live_lease(goal.now)
        is_anothers = lease is not None and agent_id not in (None, lease.agent_id)
        if not (is_shown or is_anothers):
            yield f"{turn.turn_id} of {turn.agent_id}, on {turn.todo_id}", effects.advice(turn)
