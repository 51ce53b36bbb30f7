"""Moves a goal between SQLite and PostgreSQL.

Theory of operation

No transaction spans two databases, so a move is two commits. Their order keeps the invariant that
at no moment are two copies writable:

1. In the source, mark the goal as moved. This is an ordinary revision, with its receipt. From then
   on, every request that finds this copy is refused, and told where the goal went.
2. In the target, write a copy of all its rows, without the marker and without its leases. The
   receipt travels with them.

The goal's lock in the target is held throughout, so nothing can take its id between the steps.

A crash between them leaves no writable copy, and loses nothing. Applying the same cutover again
finds the marker, skips step 1 and does step 2. The marker names the plan and the one database that
may receive the goal, so that a second attempt cannot send it somewhere else as well. After step 2,
a repeat finds the receipt in the target and replays it.

The marked copy stays in the source. It is the only thing that a move ever replaces, when the goal
comes back. If a move was cut off and an unrelated goal has since taken its id in the target, it can
never finish: the marker is removed, and the goal lives on in the source.

A goal that was archived from the target keeps its id there, against all but its own restored self.
"""

import hashlib
from collections import Counter

from lifeloop.core.context import Context
from lifeloop.storage.sql.transaction import Database, Kind, Tx
from lifeloop.work.access.commit import make_revision, replay
from lifeloop.work.access.locate import require_goal
from lifeloop.work.rules.goals import goal_written
from lifeloop.work.store.goal_tx import GoalTx, find_archived
from lifeloop.work.store.rows import replace_goal, rows_of
from lifeloop.work.store.schema import databases
from lifeloop.work.store.stored import Archived, Moved, StoredGoal
from lifeloop_protocol.errors import (
    AlreadyExists,
    InvalidParams,
    PreconditionFailed,
    WrongAuthority,
)
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.work import goals as wire

_MAX_LEASE_WARNINGS = 100


def preview(context: Context, goal_id: str, to: Kind) -> wire.CutoverPlan:
    source, target = _source_and_target(context, to)
    with source.read() as source_tx, target.read() as target_tx:
        goal = _load(source_tx, goal_id)
        occupant = GoalTx.load(target_tx, goal_id)
        if rival := _rival(target_tx, occupant, goal):
            raise _id_is_taken(target, rival)
        counts = Counter(table.removeprefix("work_") for table, _ in rows_of(source_tx, goal_id))
        warnings = [
            Diagnostic(warning="lease_ends", message=f"{todo.todo_id} must be claimed again")
            for todo in goal.leased()[:_MAX_LEASE_WARNINGS]
        ]
    return wire.CutoverPlan(
        goal_id=goal_id,
        source=source.kind,
        target=to,
        plan_sha256=_plan_sha256(goal, to),
        counts=dict(counts),
        backup=None,
        warnings=warnings,
    )


def apply(context: Context, goal_id: str, to: Kind, request: wire.ApplyCutover) -> wire.GoalWritten:
    source, target = _source_and_target(context, to)
    marker = Moved(to, target.store_id(), request.plan_sha256)
    with target.write(goal_id) as target_tx:
        occupant = GoalTx.load(target_tx, goal_id)
        if occupant and (first_result := replay(occupant, wire.APPLY_CUTOVER, request)):
            return first_result

        with source.write(goal_id) as source_tx:
            goal = _load(source_tx, goal_id)
            _require_as_planned(goal, marker)
            rival = _rival(target_tx, occupant, goal)
            if rival is None:
                _mark_as_moved(goal, marker, request)
            # A later copy of the same goal means that the move did finish, so its marker stays.
            elif goal.stored.moved and rival.origin != goal.stored.origin:
                _abandon_move(goal)
        if rival:  # Only now, so that an abandoned move is committed.
            raise _id_is_taken(target, rival)

        with source.read() as source_tx:
            copy = replace_goal(target_tx, goal_id, rows_of(source_tx, goal_id))
        copy.stored.moved = None
        copy.save_goal()
    return goal_written(copy)


def _source_and_target(context: Context, to: Kind) -> tuple[Database, Database]:
    stores = databases(context)
    if stores.current is stores.local:
        raise InvalidParams("A move in either direction needs --database-url", field="to")
    if to == "postgresql":
        return stores.local, stores.current
    return stores.current, stores.local


def _load(tx: Tx, goal_id: str) -> GoalTx:
    """The goal in this very database, even if it is marked as moved."""
    return require_goal(GoalTx.load(tx, goal_id), f"{goal_id} in {tx.kind}")


def _plan_sha256(goal: GoalTx, to: Kind) -> str:
    """Names the move of this goal at this revision. A move that has begun keeps its name."""
    if goal.stored.moved:
        return goal.stored.moved.plan_sha256
    return hashlib.sha256(f"{goal.stored.origin} {goal.revision} {to}".encode()).hexdigest()


def _require_as_planned(goal: GoalTx, marker: Moved) -> None:
    """Refuse a goal that is on its way elsewhere, or has changed since the preview."""
    if goal.stored.moved and goal.stored.moved != marker:
        reason = f"Goal {goal.id} was moved to another database, or by another plan"
        raise WrongAuthority(reason, authority=goal.authority)
    if _plan_sha256(goal, marker.to) != marker.plan_sha256:
        raise PreconditionFailed("The goal has changed since the preview", field="plan_sha256")


def _rival(target_tx: Tx, occupant: GoalTx | None, goal: GoalTx) -> StoredGoal | Archived | None:
    """What keeps the goal from taking its id in the target, if anything does."""
    if occupant:
        return None if occupant.stored.was_left_behind_by(goal.stored) else occupant.stored
    archived = find_archived(target_tx, goal.id)
    return None if archived and archived.is_restored_as(goal.stored) else archived


def _id_is_taken(target: Database, rival: StoredGoal | Archived) -> AlreadyExists:
    if isinstance(rival, Archived):
        return rival.refusal()
    return AlreadyExists(f"{target.name} already has a goal {rival.goal_id}", field="goal_id")


def _mark_as_moved(goal: GoalTx, marker: Moved, request: wire.ApplyCutover) -> None:
    """Do step 1, unless an earlier attempt did."""

    def mark(goal: GoalTx, request: wire.ApplyCutover) -> wire.GoalWritten:
        goal.stored.moved = marker
        return goal_written(goal)

    replay(goal, wire.APPLY_CUTOVER, request)  # Refuses a reused operation_id.
    if not goal.stored.moved:
        make_revision(goal, wire.APPLY_CUTOVER, request, mark)


def _abandon_move(goal: GoalTx) -> None:
    """Undo step 1, so that the goal is writable in the source again."""
    goal.stored.moved = None
    goal.stored.revision += 1
    goal.save_goal()
    goal.append_event("cutover.abandon", {})
