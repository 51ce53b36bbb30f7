"""Who may work on a todo: claiming it, and keeping, returning or passing on its lease.

Invariant: a todo has at most one live lease, and two todos whose write scopes overlap never have
one at the same time.
"""

import os
import shlex
from itertools import filterfalse

from msgspec.structs import replace

from lifeloop.work.rules import effects
from lifeloop.work.rules.applying import Caller
from lifeloop.work.rules.claiming import VanishedUnder, in_claiming_order, overlap
from lifeloop.work.rules.dependencies import MAX_LISTED, answers_for, require_unblocked
from lifeloop.work.rules.members import admit_agent
from lifeloop.work.rules.states import save_and_reply
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.stored import HeldLease, Snapshot, Starts, StoredTodo
from lifeloop_protocol.errors import LeaseConflict, LeaseLost, NothingReady, NotPermitted, NotReady
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.work import todos as wire

_MAX_SNAPSHOTS = 10


def claim(
    goal: GoalTx,
    request: wire.Claim,
    caller: Caller,
    snapshot: Snapshot | None,
    vanished_under: VanishedUnder,
) -> wire.Leased:
    """Lease the todo that the request names, or else the best that the agent could claim."""
    agent_id, project = request.agent_id, goal.stored.project
    admit_agent(goal, agent_id)
    if request.todo_id:
        todo = goal.todo_to_change(request.todo_id)
        _require_claimable(goal, todo, agent_id, vanished_under)
    else:
        todo = _best_todo(goal, agent_id, vanished_under)
        goal.judge_revision(todo.revision, todo.todo_id)
    if todo.write_scopes or todo.lease:
        # For good, so that a clock set back cannot revive one whose scope is now taken.
        goal.end_leases(goal.lapsed())
    # An agent that claims again, as after a compaction, is still at work where it was.
    is_again = todo.lease is not None and todo.lease.agent_id == agent_id
    holder, left_in = todo.last_holder, todo.checkout
    if caller.chosen_in(project) or not is_again:
        todo.checkout = caller.checkout_in(project)
    todo.host = request.host or (todo.host if is_again else None)
    starts = goal.find(Starts, todo.todo_id) if todo.has_starts else None
    starts = starts or Starts(goal.revision, ())
    branches = {each.checkout: each.branch for each in starts.snapshots}
    if snapshot and snapshot.checkout == (todo.checkout or project) and not is_again:
        # What has been done for the todo so far is no starting point.
        goes_on = branches and (holder == agent_id or snapshot.checkout in (left_in, *branches))
        if not goes_on and len(branches) < _MAX_SNAPSHOTS:
            starts.snapshots += (snapshot,)
        if todo.needs_restart:
            starts.restart = snapshot
        goal.put(starts, todo.todo_id)
        todo.has_starts = True
    todo.needs_restart = False
    earlier = None
    if holder and left_in and (holder, left_in) != (agent_id, todo.checkout):
        branch = branches.get(left_in) or None
        earlier = wire.EarlierWork(agent_id=holder, checkout=left_in, branch=branch)
    return replace(_grant(goal, todo, agent_id, request.ttl_s), earlier_work=earlier)


def _require_claimable(
    goal: GoalTx, todo: StoredTodo, agent_id: str, vanished_under: VanishedUnder
) -> None:
    lease = todo.live_lease(goal.now)
    if lease and lease.agent_id != agent_id:
        reason = f"{lease.agent_id} holds {todo.todo_id}"
        raise LeaseConflict(reason, todo_id=todo.todo_id, agent_id=lease.agent_id)
    _require_startable(goal, todo, agent_id)
    if (gone := vanished_under(todo)[:MAX_LISTED]) and not lease:
        reason = f"The work of {', '.join(gone)} has vanished. {todo.todo_id} waits for a person"
        raise NotReady(reason, waits_on=gone)


def _best_todo(goal: GoalTx, agent_id: str, vanished_under: VanishedUnder) -> StoredTodo:
    """The first that the agent could claim, or a refusal that says why there is none."""
    if best := next(filterfalse(vanished_under, in_claiming_order(goal, agent_id)), None):
        return best
    if held := goal.leased_to(agent_id):
        reason = f"Nothing else is ready, and {agent_id} already holds {held[0].todo_id}"
        cure = _claiming_again(goal, held[0], agent_id)
        raise NothingReady(f"{reason}. {cure}", counts=goal.counts())
    if stuck := next(in_claiming_order(goal, agent_id), None):
        reason = f"{stuck.todo_id} builds on work that has vanished, and waits for a person"
        raise NothingReady(reason, counts=goal.counts())
    raise NothingReady(counts=goal.counts())


def renew(goal: GoalTx, request: wire.Renew) -> wire.Leased:
    todo = goal.todo_to_change(request.todo_id)
    lease = require_lease(goal, todo, request.agent_id, request.lease)
    lease.expires_at = _expiry(goal, request.ttl_s)
    return _save_leased(goal, todo, lease)


def keep_alive(goal: GoalTx, request: wire.Renew) -> wire.Leased:
    """Renew for an agent that was seen at work, and did not ask.

    So this never shortens the lease, and makes nobody's `expected_revision` of the todo stale.
    """
    todo = goal.todo_to_change(request.todo_id)
    lease = require_lease(goal, todo, request.agent_id, request.lease)
    lease.expires_at = max(lease.expires_at, _expiry(goal, request.ttl_s))
    return _save_leased(goal, todo, lease, changed=False)


def release(goal: GoalTx, request: wire.Release) -> wire.TodoWritten:
    todo = held_todo(goal, request)
    todo.lease = None
    todo.note = request.note or todo.note
    return save_and_reply(goal, todo)


def hand_over(goal: GoalTx, request: wire.HandOver) -> wire.Leased:
    todo = held_todo(goal, request)
    admit_agent(goal, request.to_agent_id, "to_agent_id")
    todo.stop_awaiting_sign_off()
    todo.host = None
    _require_startable(goal, todo, request.to_agent_id)
    todo.note = request.note or todo.note
    return _grant(goal, todo, request.to_agent_id, request.ttl_s)


def held_todo(goal: GoalTx, request: wire.Holding) -> StoredTodo:
    """The todo that a request is about, provided that it presents the todo's live lease."""
    todo = goal.todo_to_change(request.todo_id)
    require_lease(goal, todo, request.agent_id, request.lease)
    return todo


def require_lease(goal: GoalTx, todo: StoredTodo, agent_id: str, token: str) -> HeldLease:
    """The todo's live lease, provided that it is this agent's and has this token.

    The name alone is not enough: an agent that claims again may have left an older self running.
    """
    lease = todo.live_lease(goal.now)
    if lease and lease.agent_id == agent_id and lease.token == token:
        return lease
    if todo.status != "open":
        raise LeaseLost(f"{todo.todo_id} is {todo.status_word}", todo_id=todo.todo_id)
    why = f"{lease.agent_id} holds another" if lease else "it has expired or was ended"
    if lease and lease.agent_id == agent_id:
        why += f". {_claiming_again(goal, todo, agent_id)}"
    elif todo.assigned_to:
        why = f"it was assigned to {todo.assigned_to}"
    reason = f"That is not {agent_id}'s live lease on {todo.todo_id}: {why}"
    raise LeaseLost(reason, todo_id=todo.todo_id)


def _claiming_again(goal: GoalTx, todo: StoredTodo, agent_id: str) -> str:
    """The cure for a holder that has lost its token."""
    flags = shlex.join(["--agent-id", agent_id, "--goal-id", goal.id])
    command = f"lifeloop work todo claim {todo.todo_id} {flags}"
    return f"Claiming it again by its id gives a new token and ends the old one: `{command}`"


def refuse_overlap(goal: GoalTx, todo: StoredTodo) -> None:
    """Refuse a lease on a todo that could write the same file as another leased one."""
    near = [other for scope in todo.write_scopes for other in goal.leased_near(scope)]
    for other in sorted(near, key=lambda other: other.number):
        is_another = other.todo_id != todo.todo_id
        if is_another and other.lease and overlap(todo.write_scopes, other.write_scopes):
            reason = f"The write scopes of {todo.todo_id} overlap those of {other.todo_id}"
            raise LeaseConflict(reason, todo_id=other.todo_id, agent_id=other.lease.agent_id)


def require_eligible(todo: StoredTodo, agent_id: str) -> None:
    if todo.role == "user" or agent_id in todo.excluded_agent_ids:
        raise NotPermitted(f"{todo.todo_id} is not for {agent_id} to do", field="agent_id")


def _require_startable(goal: GoalTx, todo: StoredTodo, agent_id: str) -> None:
    require_eligible(todo, agent_id)
    if todo.status != "open":
        raise NotReady(f"{todo.todo_id} is {todo.status_word}")
    if todo.assigned_to not in (None, agent_id):
        reason = f"{todo.todo_id} is assigned to {todo.assigned_to}"
        raise LeaseConflict(reason, todo_id=todo.todo_id, agent_id=todo.assigned_to)
    if todo.awaits_sign_off and agent_id != todo.offered_by:
        raise NotReady(f"{todo.offered_by} has finished {todo.todo_id}, which waits for a sign-off")
    require_unblocked(goal, todo)
    refuse_overlap(goal, todo)


def _grant(goal: GoalTx, todo: StoredTodo, agent_id: str, ttl_s: int | None) -> wire.Leased:
    """Give the todo a new lease, in place of any that it had."""
    lease = HeldLease(
        agent_id=agent_id,
        token=f"{goal.revision}-{os.urandom(12).hex()}",
        fence=goal.revision,
        expires_at=_expiry(goal, ttl_s),
    )
    todo.assigned_to = None
    todo.last_holder = agent_id
    answers = answers_for(goal, todo)
    warnings = effects.warnings_for(goal, todo) + effects.recorded_by_others(goal, todo, agent_id)
    if todo.sign_offs and all(todo.sign_offs.values()):  # Lest it redo what a person has accepted.
        says = f"{todo.todo_id} is signed off. Try completing it first: a changed file voids that"
        warnings.append(Diagnostic(warning="signed_off", message=says))
    return replace(_save_leased(goal, todo, lease), answers=answers, warnings=warnings)


def _expiry(goal: GoalTx, ttl_s: int | None) -> float:
    return round(goal.now + (ttl_s or goal.stored.lease_ttl_s), 3)


def _save_leased(
    goal: GoalTx, todo: StoredTodo, lease: HeldLease, *, changed: bool = True
) -> wire.Leased:
    lease.seen_at = goal.now
    lease.session_ended = False
    todo.lease = lease
    goal.save_todo(todo, changed=changed)
    return wire.Leased(
        revision=goal.revision,
        todo_id=todo.todo_id,
        agent_id=lease.agent_id,
        lease=lease.token,
        fence=lease.fence,
        expires_at_epoch_s=lease.expires_at,
        text=todo.text,
        note=todo.note,
        plan_note=todo.plan_note,
        commands=todo.commands,
        sign_offs=tuple(todo.sign_offs),
        write_scopes=todo.write_scopes,
    )
