"""Who may work on a todo. A lease's fencing number is the revision that granted it."""

import os
from collections.abc import Iterable, Iterator

from lifeloop.work.rules import write_scopes as scopes
from lifeloop.work.rules.dependencies import require_unblocked
from lifeloop.work.store.goal_tx import Goal
from lifeloop.work.store.schema import HeldLease, StoredTodo
from lifeloop_protocol.errors import LeaseConflict, LeaseLost, NothingReady, NotPermitted, NotReady
from lifeloop_protocol.work import todos as wire
from lifeloop_protocol.work.goals import Agent


def claimable(goal: Goal, agent_id: str | None, after_rank: int = 0) -> Iterator[StoredTodo]:
    leased = None
    is_taken: dict[tuple[str, ...], bool] = {(): False}  # Many todos share their scopes.
    for todo in goal.in_state("ready", after_rank) if goal.head.status == "open" else ():
        if todo.write_scopes not in is_taken:
            leased = goal.leased() if leased is None else leased
            clashes = (scopes.overlap(todo.write_scopes, each.write_scopes) for each in leased)
            is_taken[todo.write_scopes] = any(clashes)
        if not (is_taken[todo.write_scopes] or agent_id in todo.excluded_agent_ids):
            yield todo


def refuse_overlap(goal: Goal, todo: StoredTodo) -> None:
    for other in goal.leased() if todo.write_scopes else ():
        if (
            other.todo_id != todo.todo_id
            and other.lease
            and scopes.overlap(todo.write_scopes, other.write_scopes)
        ):
            reason = f"The write scopes of {todo.todo_id} overlap those of {other.todo_id}"
            raise LeaseConflict(reason, todo_id=other.todo_id, agent_id=other.lease.agent_id)


def claim(goal: Goal, request: wire.Claim) -> wire.Leased:
    goal.get(Agent, request.agent_id)
    if request.todo_id:
        todo = goal.concerned(request.todo_id)
        lease = todo.live_lease(goal.now)
        if lease and lease.agent_id != request.agent_id:
            reason = f"{lease.agent_id} holds {todo.todo_id}"
            raise LeaseConflict(reason, todo_id=todo.todo_id, agent_id=lease.agent_id)
        _check_startable(goal, todo, request.agent_id)
    elif best := next(claimable(goal, request.agent_id), None):
        todo = best
        goal.judge_revision(todo.revision, todo.todo_id)
    else:
        raise NothingReady(counts=goal.counts())
    # Ended for good, so that a clock set back cannot revive one whose write scope is now taken.
    for lapsed in goal.lapsed() if todo.write_scopes or todo.lease else ():
        lapsed.lease = None
        goal.save(lapsed, changed=False)
    return _grant(goal, todo, request.agent_id, request.ttl_s)


def _check_startable(goal: Goal, todo: StoredTodo, agent_id: str) -> None:
    if todo.role == "user" or agent_id in todo.excluded_agent_ids:
        raise NotPermitted(f"{todo.todo_id} is not for {agent_id} to do", field="agent_id")
    if todo.status != "open":
        raise NotReady(f"{todo.todo_id} is {todo.status}")
    require_unblocked(goal, todo)
    refuse_overlap(goal, todo)


def _grant(goal: Goal, todo: StoredTodo, agent_id: str, ttl_s: int | None) -> wire.Leased:
    token = f"{goal.revision}-{os.urandom(12).hex()}"
    return _extend(goal, todo, HeldLease(agent_id, token, goal.revision, 0), ttl_s)


def _extend(goal: Goal, todo: StoredTodo, lease: HeldLease, ttl_s: int | None) -> wire.Leased:
    lease.expires_at = round(goal.now + (ttl_s or goal.head.lease_ttl_s), 3)
    todo.lease = lease
    goal.save(todo)
    return wire.Leased(
        revision=goal.revision,
        todo_id=todo.todo_id,
        agent_id=lease.agent_id,
        lease=lease.token,
        fence=lease.fence,
        expires_at_epoch_s=lease.expires_at,
        text=todo.text,
        note=todo.note,
        commands=todo.commands,
        sign_offs=tuple(todo.sign_offs),
    )


def held(goal: Goal, todo: StoredTodo, agent_id: str, token: str) -> HeldLease:
    lease = todo.live_lease(goal.now)
    if lease and (lease.agent_id, lease.token) == (agent_id, token):
        return lease
    if todo.status != "open":
        raise LeaseLost(f"{todo.todo_id} is {todo.status}", todo_id=todo.todo_id)
    why = f"{lease.agent_id} holds another" if lease else "it has expired or was ended"
    raise LeaseLost(
        f"That is not {agent_id}'s live lease on {todo.todo_id}: {why}", todo_id=todo.todo_id
    )


def holding(goal: Goal, request: wire.Holding) -> tuple[StoredTodo, HeldLease]:
    todo = goal.concerned(request.todo_id)
    return todo, held(goal, todo, request.agent_id, request.lease)


def renew(goal: Goal, request: wire.Renew) -> wire.Leased:
    return _extend(goal, *holding(goal, request), request.ttl_s)


def release(goal: Goal, request: wire.Release) -> wire.TodoWritten:
    todo, _ = holding(goal, request)
    todo.lease, todo.note = None, request.note or todo.note
    return saved(goal, todo)


def hand_over(goal: Goal, request: wire.HandOver) -> wire.Leased:
    todo, _ = holding(goal, request)
    goal.get(Agent, request.to_agent_id, "to_agent_id")
    _check_startable(goal, todo, request.to_agent_id)
    todo.note = request.note or todo.note
    return _grant(goal, todo, request.to_agent_id, request.ttl_s)


def holder(goal: Goal, todo: StoredTodo) -> wire.Holder | None:
    """What anyone may know of a lease: never the string itself."""
    if lease := todo.live_lease(goal.now):
        return wire.Holder(
            agent_id=lease.agent_id, fence=lease.fence, expires_at_epoch_s=lease.expires_at
        )
    return None


def saved(goal: Goal, todo: StoredTodo, evidence_ids: Iterable[str] = ()) -> wire.TodoWritten:
    goal.save(todo)
    return wire.TodoWritten(
        revision=goal.revision,
        todo_id=todo.todo_id,
        status=todo.status,
        evidence_ids=list(evidence_ids),
    )
