"""Moves a goal between SQLite and PostgreSQL: fence the old copy, then make the new one.

Invariant: at no moment are two copies writable. A crash between the steps leaves none, until the
same cutover is applied again; the fence names the one database that may receive it.
"""

import hashlib
from collections import Counter

from lifeloop.core.context import Context
from lifeloop.storage.sql.transaction import Database, Kind, Tx
from lifeloop.work.access import commit
from lifeloop.work.access import locate as authority
from lifeloop.work.store.goal_tx import Goal
from lifeloop.work.store.rows import replace_goal, rows_of
from lifeloop.work.store.schema import Moved, databases
from lifeloop_protocol.errors import (
    AlreadyExists,
    InvalidParams,
    PreconditionFailed,
    WrongAuthority,
)
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.work import goals as wire


def _ends(context: Context, to: Kind) -> tuple[Database, Database]:
    stores = databases(context)
    if stores.current is stores.local:
        raise InvalidParams("A move in either direction needs --database-url", field="to")
    return (stores.local, stores.current) if to == "postgresql" else (stores.current, stores.local)


def _load(tx: Tx, goal_id: str, database: Database) -> Goal:
    return authority.require(Goal.load(tx, goal_id, database.kind), f"{goal_id} in {database.kind}")


def _plan(goal: Goal, to: Kind) -> str:
    if goal.head.moved:
        return goal.head.moved.plan_sha256
    return hashlib.sha256(f"{goal.head.origin} {goal.revision} {to}".encode()).hexdigest()


def _is_in_the_way(there: Goal | None, goal: Goal) -> bool:
    """Only an older, fenced copy of the same goal may be replaced."""
    return there is not None and not (
        there.head.moved
        and there.head.origin == goal.head.origin
        and there.revision <= goal.revision
    )


def _in_the_way(goal: Goal, target: Database) -> AlreadyExists:
    return AlreadyExists(f"{target.name} already has a goal {goal.id}", field="goal_id")


def preview(context: Context, goal_id: str, to: Kind) -> wire.CutoverPlan:
    source, target = _ends(context, to)
    with source.read() as tx, target.read() as other:
        goal = _load(tx, goal_id, source)
        if _is_in_the_way(Goal.load(other, goal_id, to), goal):
            raise _in_the_way(goal, target)
        counts = Counter(table.removeprefix("work_") for table, _ in rows_of(tx, goal_id))
        ending = [
            Diagnostic(warning="lease_ends", message=f"{todo.todo_id} must be claimed again")
            for todo in goal.leased()[:100]
        ]
    return wire.CutoverPlan(
        goal_id=goal_id,
        source=source.kind,
        target=to,
        plan_sha256=_plan(goal, to),
        counts=dict(counts),
        backup=None,
        warnings=ending,
    )


def apply(context: Context, goal_id: str, to: Kind, request: wire.ApplyCutover) -> wire.GoalWritten:
    source, target = _ends(context, to)
    fence = Moved(to, target.store_id(), request.plan_sha256)

    def put_up_fence(goal: Goal, request: wire.ApplyCutover) -> wire.GoalWritten:
        goal.head.moved = fence
        return wire.GoalWritten(goal_id=goal.id, revision=goal.revision)

    with target.write(goal_id) as arriving:
        there = Goal.load(arriving, goal_id, to)
        if there and (done := commit.replay(there, wire.APPLY_CUTOVER, request)):
            return done
        with source.write(goal_id) as tx:
            goal = _load(tx, goal_id, source)
            if goal.head.moved not in (None, fence):
                raise WrongAuthority(
                    f"Goal {goal_id} was moved to another database, or by another plan",
                    authority=goal.authority,
                )
            if _plan(goal, to) != request.plan_sha256:
                raise PreconditionFailed(
                    "The goal has changed since the preview", field="plan_sha256"
                )
            blocked = _is_in_the_way(there, goal)
            # A later copy of the same goal means that the move did finish, so that fence stays.
            if blocked and goal.head.moved and there and there.head.origin != goal.head.origin:
                _take_down_fence(goal)
            elif not blocked:
                commit.replay(goal, wire.APPLY_CUTOVER, request)  # Refuses a reused operation_id.
                if not goal.head.moved:
                    commit.apply(goal, wire.APPLY_CUTOVER, request, put_up_fence)
        if blocked:
            raise _in_the_way(goal, target)
        with source.read() as tx:
            copy = replace_goal(arriving, goal_id, to, rows_of(tx, goal_id))
        copy.head.moved = None
        copy.save_head()
    return wire.GoalWritten(goal_id=goal_id, revision=copy.revision)


def _take_down_fence(goal: Goal) -> None:
    """The move was cut off, and meanwhile its id was taken at the other end."""
    goal.head.moved = None
    goal.head.revision += 1
    goal.save_head()
    goal.append_event("cutover.abandon", {})
