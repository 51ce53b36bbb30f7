"""`work.board`: puts the boards of a project's goals together.

A screen asks several times a second, so the usual answer must cost next to nothing. The stamp is a
digest of all that a board depends on and that is quick to read, and an equal one ends the request.
It is taken before the board is read: a commit in between then costs one more reading, and is never
missed.
"""

import hashlib
import os
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import get_args

from msgspec.structs import replace

from lifeloop.core.clock import iso_time
from lifeloop.core.context import Context
from lifeloop.journal.reading import runs_of
from lifeloop.project.history import branches_version
from lifeloop.project.locate import Project, find_project
from lifeloop.proof.failures import failed_since, known_calls
from lifeloop.proof.logs import Logs
from lifeloop.shell.programs import could_run
from lifeloop.work.access.locate import (
    ListedGoal,
    listed_goal,
    open_goals_under,
    reading,
    reading_database,
)
from lifeloop.work.handlers.claims import landings
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.schema import databases
from lifeloop.work.views.board import PLACES, FailedCheck, GoalBoard, goal_board, is_quiet
from lifeloop_protocol.errors import NotFound, Refusal, StorageFailure
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.work.acceptance import Evidence
from lifeloop_protocol.work.board import Board, BoardItem, GetBoard, Group
from lifeloop_protocol.work.todos import Landing
from lifeloop_protocol.work.views import SCHEMA_VERSION

MAX_GOALS_LISTED = 100
MAX_WARNINGS = 10
# No stamp holds for longer, since spent quota comes back as time passes.
STAMP_LIFE_S = 60
# A database's file changes a moment before its commit can be read.
SETTLING_S = 0.5


def board(context: Context, request: GetBoard) -> Board:
    project = find_project(request.project)
    goals = _chosen_goals(context, project, request.goal_id)
    stamp, now = _stamp(context, goals, request)
    empty = Board(schema_version=SCHEMA_VERSION, generated_at=iso_time(now), stamp=stamp)
    if stamp == request.unless_stamp:
        return replace(empty, unchanged=True)

    boards: list[GoalBoard] = []
    warnings: list[Diagnostic] = []
    for listed in goals:
        goal_id = listed.stored.goal_id
        try:
            with reading(context, goal_id) as goal:
                todos = list(goal.by_age())
            found = landings(context, goal_id, listed.stored.project, todos, quick=True)
            failed = _failed_checks_or_warn(context, listed, found, warnings)
            with reading(context, goal_id) as latest:
                # A lease may have changed without a revision, but then so has the stamp.
                if latest.revision != goal.revision:
                    todos = list(latest.by_age())
                boards.append(goal_board(latest, todos, request, failed, found))
        except Refusal as refusal:
            if request.goal_id:
                raise
            message = f"Goal {goal_id} is left out: {refusal}"
            warnings.append(Diagnostic(warning="goal_unreadable", message=message))

    groups: tuple[Group, ...] = get_args(Group)
    lists = {group: _merged(boards, group)[: request.limit] for group in groups}
    return replace(
        empty,
        needs_you=lists["needs_you"],
        suspect=lists["suspect"],
        to_merge=lists["to_merge"],
        working=lists["working"],
        ready=lists["ready"],
        waiting=lists["waiting"],
        finished=lists["finished"],
        counts={group: sum(each.counts.get(group, 0) for each in boards) for group in groups},
        goals=[each.progress for each in boards[:MAX_GOALS_LISTED]],
        goal_count=len(boards),
        warnings=warnings[:MAX_WARNINGS],
    )


def _chosen_goals(context: Context, project: Project, goal_id: str | None) -> list[ListedGoal]:
    """The goal that is named, open or not; or else the project's open ones."""
    if goal_id is None:
        return open_goals_under(context, project.owned_paths())
    if named := listed_goal(context, goal_id):
        return [named]
    raise NotFound(f"There is no goal {goal_id}", field="goal_id")


def _failed_checks_or_warn(
    context: Context, listed: ListedGoal, found: dict[str, Landing], warnings: list[Diagnostic]
) -> dict[str, FailedCheck]:
    """A journal that cannot be read must not hide the work."""
    if not os.path.isdir(listed.stored.project):  # The goal may be from another machine.
        return {}
    project = find_project(listed.stored.project)
    try:
        return _failed_checks(context, project, listed.stored.goal_id, found)
    except StorageFailure as failure:
        message = f"Failed checks are left out: {failure.reason}"
        warnings.append(Diagnostic(warning="journal_unreadable", message=message))
        return {}


def _failed_checks(
    context: Context, project: Project, goal_id: str, found: dict[str, Landing]
) -> dict[str, FailedCheck]:
    """The commands that proved a goal's todos and have failed since, by the latest such todo.

    A failure counts in the checkout where the proof was made, and in the main one, where the work
    ends up. In any other, it is somebody else's work in progress. No session's log is read.
    """
    runs = runs_of(context, project)
    evidence = None
    failed = {}
    lacked = {name for name, landing in found.items() if landing.state != "landed"}
    for place in project.every_checkout():
        calls = known_calls(Logs(context, place, place.notebooks_root), runs, ())
        failed_lines = "\n".join({call.command for call in calls if call.went_wrong})
        if not failed_lines:
            continue
        evidence = evidence or _standing_evidence(context, goal_id)
        for command, proofs in _by_command(evidence, place).items():
            # Work that the main branch lacks cannot be what broke there, if other work can.
            here = [
                each
                for each in proofs
                if each.todo_id not in lacked or each.project == place.checkout
            ]
            latest = (here or proofs)[-1]
            # Hundreds of commands may have been proven, so most are ruled out in one look.
            if could_run(failed_lines, command) and failed_since(
                place, calls, command, latest.recorded_at_epoch_s
            ):
                others = len({each.todo_id for each in proofs}) - 1
                failed[latest.todo_id] = FailedCheck(
                    command, place.checkout, latest.revision, others
                )
    return failed


def _standing_evidence(context: Context, goal_id: str) -> list[tuple[Evidence, list[str]]]:
    """The goal's proofs that stand, oldest first, each with its todo's checks or else its line."""
    with reading_database(context, goal_id) as goal:
        recorded = goal.records(Evidence)
        checks = {todo.todo_id: todo.commands for todo in goal.by_age()}
    replaced = {each.supersedes for each in recorded}
    return [
        (
            each,
            [*filter(proof.proves, checks.get(each.todo_id, ()))]
            or [*(proof.satisfies or filter(None, [proof.command]))],
        )
        for each in recorded
        if (proof := each.proof) and each.evidence_id not in replaced
    ]


def _by_command(
    evidence: Sequence[tuple[Evidence, list[str]]], place: Project
) -> dict[str, list[Evidence]]:
    """The evidence that a failure in this checkout bears on, by each command that it proves."""
    proofs = defaultdict(list)
    for each, commands in evidence:
        if each.project == place.checkout or not place.is_worktree:
            for command in commands:
                proofs[command].append(each)
    return proofs


def _merged(boards: list[GoalBoard], group: Group) -> list[BoardItem]:
    """One group's items from every goal. Among equals, each goal's own order is kept."""
    items = list(chain.from_iterable(each.items.get(group, ()) for each in boards))
    if group != "finished":
        items.sort(key=lambda item: (PLACES[item.why], item.priority))
    return items


def _stamp(context: Context, goals: list[ListedGoal], request: GetBoard) -> tuple[str, float]:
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
    parts.append(now // STAMP_LIFE_S)
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32], now


def _file_stamp(context: Context, path: str) -> object:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, context.clock() - status.st_mtime > SETTLING_S
