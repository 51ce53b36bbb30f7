"""`work.board`: puts the boards of a project's goals together.

A screen asks several times a second, so the usual answer must cost next to nothing. The stamp is a
digest of all that a board depends on and that is quick to read, and an equal one ends the request.
It is taken before the board is read: a commit in between then costs one more reading, and is never
missed.
"""

import hashlib
import os
from collections import defaultdict
from itertools import chain
from typing import get_args

from msgspec.structs import replace

from lifeloop.core.clock import iso_time
from lifeloop.core.context import Context
from lifeloop.journal.reading import runs_of
from lifeloop.project.history import branches_version
from lifeloop.project.locate import find_project
from lifeloop.proof.failures import failed_since, known_calls
from lifeloop.proof.logs import Logs
from lifeloop.shell.programs import could_run
from lifeloop.work.access.locate import every_goal, open_goals_under, reading, reading_database
from lifeloop.work.handlers.outside import Landings
from lifeloop.work.store import queries
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.schema import databases
from lifeloop.work.store.stored import StoredTodo
from lifeloop.work.views.board import PLACES, FailedCheck, GoalBoard, goal_board, is_quiet
from lifeloop_protocol.errors import NotFound, Refusal, StorageFailure
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.work.acceptance import Evidence
from lifeloop_protocol.work.board import Board, BoardItem, GetBoard, Group
from lifeloop_protocol.work.todos import Landing
from lifeloop_protocol.work.views import SCHEMA_VERSION

_MAX_GOALS_LISTED = 100
_MAX_WARNINGS = 10
# No stamp holds for longer, since spent quota comes back as time passes.
_STAMP_LIFE_S = 60
# A database's file changes a moment before its commit can be read.
_SETTLING_S = 0.5


def board(context: Context, request: GetBoard) -> Board:
    project = find_project(request.project)
    if request.goal_id is None:
        goals = open_goals_under(context, project.owned_paths())
    elif not (goals := every_goal(context, queries.goal(request.goal_id))):
        raise NotFound(f"There is no goal {request.goal_id}", field="goal_id")
    stamp, now = _stamp(context, goals, request)
    empty = Board(schema_version=SCHEMA_VERSION, generated_at=iso_time(now), stamp=stamp)
    if stamp == request.unless_stamp:
        return replace(empty, unchanged=True)

    boards: list[GoalBoard] = []
    warnings: list[Diagnostic] = []
    for goal in goals:
        try:
            boards.append(_goal_board(context, goal.id, request, warnings))
        except Refusal as refusal:
            if request.goal_id:
                raise
            message = f"Goal {goal.id} is left out: {refusal}"
            warnings.append(Diagnostic(warning="goal_unreadable", message=message))
    groups: tuple[Group, ...] = get_args(Group)
    return replace(
        empty,
        **{group: _merged(boards, group)[: request.limit] for group in groups},
        counts={group: sum(each.counts.get(group, 0) for each in boards) for group in groups},
        goals=[each.progress for each in boards[:_MAX_GOALS_LISTED]],
        goal_count=len(boards),
        warnings=warnings[:_MAX_WARNINGS],
    )


def suspect_items(context: Context, goal_id: str) -> list[BoardItem]:
    """The first of a goal's suspect todos, the gravest first."""
    return _goal_board(context, goal_id, GetBoard(), []).items.get("suspect", [])


def _goal_board(
    context: Context, goal_id: str, request: GetBoard, warnings: list[Diagnostic]
) -> GoalBoard:
    with reading(context, goal_id) as goal:
        todos = list(goal.by_age())
    landings = Landings(context, quick=True).find(goal, todos)
    try:
        failed = _failed_checks(context, goal, todos, landings)
    except StorageFailure as failure:  # A journal that cannot be read must not hide the work.
        failed, message = {}, f"Failed checks are left out: {failure.reason}"
        warnings.append(Diagnostic(warning="journal_unreadable", message=message))
    with reading(context, goal_id) as latest:
        # A lease may have changed without a revision, but then so has the stamp.
        if latest.revision != goal.revision:
            todos = list(latest.by_age())
        return goal_board(latest, todos, request, failed, landings)


def _failed_checks(
    context: Context, goal: GoalTx, todos: list[StoredTodo], landings: dict[str, Landing]
) -> dict[str, FailedCheck]:
    """The commands that now fail, each by the last todo that it proved before the failure.

    A failure counts in the checkout where the proof was made, and in the main one, where the work
    ends up. In any other, it is somebody else's work in progress. No session's log is read.
    """
    if not os.path.isdir(goal.stored.project):  # The goal may be from another machine.
        return {}
    project = find_project(goal.stored.project)
    runs = runs_of(context, project)
    by_command = None
    failed = {}
    lacked = {name for name, landing in landings.items() if landing.state != "landed"}
    for place in project.every_checkout():
        calls = known_calls(Logs(context, place, place.notebooks_root), runs, ())
        failed_lines = "\n".join({call.command for call in calls if call.went_wrong})
        if not failed_lines:
            continue
        by_command = by_command or _standing_proofs(context, goal.id, todos)
        for command, every in by_command.items():
            own = [each for each in every if each.project == place.checkout]
            proofs = own if place.is_worktree else every
            # Hundreds of commands may have been proven, so most are ruled out in one look.
            if not (proofs and could_run(failed_lines, command)):
                continue
            # Work that the main branch lacks cannot be what broke there, if other work can.
            landed = (each for each in proofs if each.todo_id not in lacked)
            suspects = [*own, *landed] or proofs
            # A pass in another checkout does not clear a failure in this one.
            first_s = min(each.recorded_at_epoch_s for each in suspects)
            since_s = max((each.recorded_at_epoch_s for each in own), default=first_s)
            if failure := failed_since(place, calls, command, since_s):
                before = (each for each in suspects if each.recorded_at_epoch_s <= failure.at_s)
                latest = max(before, key=lambda each: each.revision)
                reason = f"now fails: {command}, in {os.path.basename(place.checkout)}"
                if others := len({each.todo_id for each in proofs}) - 1:
                    reason += f"; it also proved {others} more, so the cause may lie elsewhere"
                failed[latest.todo_id] = FailedCheck(reason, latest.revision)
    return failed


def _standing_proofs(
    context: Context, goal_id: str, todos: list[StoredTodo]
) -> dict[str, list[Evidence]]:
    """The evidence that stands, oldest first, by each of its todo's checks or else by its line."""
    with reading_database(context, goal_id) as goal:
        recorded = goal.records(Evidence)
    checks = {todo.todo_id: todo.commands for todo in todos}
    replaced = {each.supersedes for each in recorded}
    by_command = defaultdict(list)
    for each in recorded:
        if (proof := each.proof) and each.evidence_id not in replaced:
            proven = list(filter(proof.proves, checks.get(each.todo_id, ())))
            for command in proven or proof.satisfies or filter(None, [proof.command]):
                by_command[command].append(each)
    return by_command


def _merged(boards: list[GoalBoard], group: Group) -> list[BoardItem]:
    """One group's items from every goal. Among equals, each goal's own order is kept."""
    items = list(chain.from_iterable(each.items.get(group, ()) for each in boards))
    if group != "finished":
        items.sort(key=lambda item: (PLACES[item.why], item.priority))
    return items


def _stamp(context: Context, goals: list[GoalTx], request: GetBoard) -> tuple[str, float]:
    """The stamp, and the database's time."""
    parts: list[object] = [request.limit, request.matching, request.include_finished]
    with databases(context).current.read() as tx:
        now = tx.now
        for listed in goals:
            goal = GoalTx(tx, listed.stored, listed.database_kind)
            parts.append(listed.stored)
            # A lease goes quiet and runs out, and its work is offered, all without a new revision.
            parts += [
                (todo.lease, todo.awaits_sign_off, is_quiet(goal, todo, request.quiet_s))
                for todo in goal.leased()
            ]
    journal = f"{context.settings.state_dir}/journal.db"
    markdown = [each.stored.workbench or "" for each in goals if each.stored.is_markdown]
    parts += [_file_stamp(context, path) for path in (journal, f"{journal}-wal", *markdown)]
    parts += map(branches_version, sorted({each.stored.project for each in goals}))
    parts.append(now // _STAMP_LIFE_S)
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32], now


def _file_stamp(context: Context, path: str) -> object:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, context.clock() - status.st_mtime > _SETTLING_S
