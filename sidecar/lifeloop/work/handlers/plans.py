"""Loads a plan file: reads it, chooses or creates its goal, and commits it once.

A dry run is the same load rolled back, so the two cannot disagree. A load that changes nothing is
rolled back too, and so makes no revision.
"""

import os
import re
import textwrap
import unicodedata
from collections import Counter
from itertools import count

from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.project.locate import Project, find_project
from lifeloop.proof.checkouts import note_plan_file
from lifeloop.storage.files import read_text, warning
from lifeloop.system.paths import realpath, relpath
from lifeloop.work.access.commit import make_revision, replay
from lifeloop.work.access.locate import (
    MAX_CHOICES,
    every_goal,
    nearest_goals,
    reading_database,
    scratch_goal,
    storable_path,
    storable_project,
)
from lifeloop.work.handlers.binding import write
from lifeloop.work.plan import copies
from lifeloop.work.plan.items import MAX_TEXT_CHARS, Plan, wording
from lifeloop.work.plan.loading import Load
from lifeloop.work.plan.reading import read_plan
from lifeloop.work.rules.members import check_operator
from lifeloop.work.store.goal_tx import GoalTx, find_archived, receipts_of
from lifeloop.work.store.schema import databases
from lifeloop.work.store.stored import StoredGoal
from lifeloop_protocol.errors import AlreadyExists, GoalAmbiguous, NotFound, printable
from lifeloop_protocol.work.plans import LOAD_PLAN, MAX_LISTED_CHANGES, LoadPlan, PlanLoaded

_MAX_SLUG_CHARS = 48
# The terminal view indents it, and it still fits in 80.
COLUMNS = 76
_OLDER = (
    "This copy lacks changes that were loaded from {}, so nothing is loaded."
    " Merge them into it, or give --even-if-older"
)
_SIGNS = {"added": "+", "updated": "~"}


class _RollBack(Exception):
    """Ends a load's transaction without a commit, and carries its result out."""

    def __init__(self, result: PlanLoaded) -> None:
        self.result = replace(result, revision=result.revision - 1)


def load_plan(context: Context, request: LoadPlan) -> PlanLoaded:
    if first_result := _first_result(context, request):
        return first_result
    path = storable_path(request.path, "path")
    loaded = _load(context, request, path)
    if request.dry_run:
        return replace(loaded, preview=_preview(loaded))
    note_plan_file(context, path)
    return loaded


def _load(context: Context, request: LoadPlan, path: str) -> PlanLoaded:
    if (text := read_text(path, copies.MAX_FILE_BYTES)) is None:
        raise NotFound(f"There is no file {path}", field="path")
    as_asked = read_plan(text, path, request)
    project = storable_project(request.project)
    objective = (as_asked.title or os.path.basename(path))[:MAX_TEXT_CHARS]
    goals = {each.stored.goal_id: each.stored for each in every_goal(context)}
    blank = StoredGoal(
        goal_id=request.goal_id or _goal_id_for(context, goals, project, as_asked),
        origin=os.urandom(16).hex(),
        objective=objective,
        project=storable_path(project.repository, "project"),
        enrols_by_claim=True,
    )
    home = find_project(os.path.dirname(path))
    # The same in every checkout of a project.
    name = relpath(realpath(path), home.checkout)
    source = f"{name}#{as_asked.tag}" if as_asked.tag else name
    shown_path = name if home.repository == project.repository else path
    copy = copies.describe(path, text, home.checkout)
    owned_paths = project.owned_paths()

    def rule(goal: GoalTx, named: LoadPlan) -> PlanLoaded:
        if not request.goal_id and goal.stored.project not in owned_paths:
            raise AlreadyExists(f"Another project has just made goal {goal.id}", field="goal_id")
        goal.judge_goal_revision()
        if request.operator_id:
            check_operator(goal, request.operator_id)
        todos = list(goal.by_age())
        last = copies.take_last(goal.stored, source, as_asked, todos)
        plan, options = copies.read_as_before(as_asked, text, request, last, source, todos)
        last = last or copies.in_main_copy(copy, source, todos)
        load = Load(goal, todos, plan, source, replace(request, **options))
        if not request.even_if_older and copies.is_older(copy, last):
            older = warning("older_copy", _OLDER.format(last.path), path)
            raise _RollBack(replace(_reply(goal, load, plan, is_new=False), warnings=[older]))
        commands = load.merge_goal_checks(last.commands, plan.commands)
        load.run(home.checkout, shown_path)
        loaded = replace(copy, commands=commands, options=options)
        copies.remember(goal.stored, source, loaded, last)
        result = _reply(goal, load, plan, is_new=goal.stored is blank)
        is_change = load.has_written or options != last.options
        if request.dry_run or not (is_change or request.operation_id):
            raise _RollBack(result)
        return result

    named = replace(request, goal_id=blank.goal_id)
    try:
        if request.dry_run and blank.goal_id not in goals:  # Not even a database is created.
            with scratch_goal(context, blank, "sqlite") as goal:
                make_revision(goal, LOAD_PLAN, named, rule)
        return write(context, LOAD_PLAN, named, rule, if_missing=blank)
    except _RollBack as rolled_back:
        return rolled_back.result


def _first_result(context: Context, request: LoadPlan) -> PlanLoaded | None:
    """The stored result, if this is a retry. It succeeds even if the file has changed or gone."""
    if not request.operation_id:
        return None
    with databases(context).current.read() as tx:
        receipts = receipts_of(tx, request.operation_id)
    owned_paths = None if request.goal_id else find_project(request.project).owned_paths()
    for goal_id, receipt in receipts.items():
        if receipt.method == LOAD_PLAN.name and request.goal_id in (None, goal_id):
            with reading_database(context, goal_id) as goal:
                if owned_paths is None or goal.stored.project in owned_paths:
                    return replay(goal, LOAD_PLAN, request)
    return None


def _goal_id_for(
    context: Context, goals: dict[str, StoredGoal], project: Project, plan: Plan
) -> str:
    """The project's open goal, or else the one that is named after the title, or is to be."""
    owned_paths = project.owned_paths()

    def is_for_plan(name: str) -> bool:
        """Whether a goal of this name could take the plan. A closed one only refuses its own."""
        if name not in goals:
            with databases(context).current.read() as tx:
                return not find_archived(tx, name)
        if goals[name].project not in owned_paths or goals[name].status == "open":
            return goals[name].project in owned_paths
        if goals[name].is_markdown or goals[name].moved:
            return False
        with reading_database(context, name) as goal:
            known = {wording(todo.planned.text) for todo in goal.by_age() if todo.planned}
        words = {wording(line.text.partition("] ")[2]) for line in plan.lines}
        shared = known & (words | {wording(item.text) for item in plan.items})
        return 2 * len(shared) > max(len(known), len(plan.items))

    slug = _slug(plan.title or "") or _slug(os.path.basename(project.repository)) or "plan"
    names = (f"{slug}-{number}" if number > 1 else slug for number in count(1))
    own_id = next(filter(is_for_plan, names))
    open_goals = [goal for goal in goals.values() if goal.status == "open"]
    choices = [goal.goal_id for goal in nearest_goals(open_goals, project)]
    if own_id in choices or not choices:
        return own_id
    if len(choices) == 1:
        return choices[0]
    reason = f"{len(choices)} open goals belong to {project.checkout}"
    raise GoalAmbiguous(reason, choices=choices[:MAX_CHOICES], truncated=len(choices) > MAX_CHOICES)


def _slug(title: str) -> str:
    plain = unicodedata.normalize("NFKD", title.casefold()).encode("ascii", "ignore").decode()
    return "-".join(re.findall("[a-z0-9]+", plain))[:_MAX_SLUG_CHARS].rstrip("-")


def _reply(goal: GoalTx, load: Load, plan: Plan, *, is_new: bool) -> PlanLoaded:
    if offered := sum(len(item.offered) for item in plan.items if not item.is_ticked):
        message = f"Run: lines that are expected to pass: {offered}"
        plan.remarks.warn("checks_offered", None, f"{message}. --take-checks makes them checks")
    actions = Counter(change.action for change in load.changes)
    return PlanLoaded(
        revision=goal.revision,
        warnings=plan.remarks.warnings(),
        format=plan.format,
        with_check=load.with_check,
        ordered=load.ordered,
        goal_commands=goal.stored.commands,
        goal_id=goal.id,
        goal_created=is_new,
        counts={
            "added": actions["added"],
            "updated": actions["updated"],
            "unchanged": len(plan.items) - len(load.changes),
        },
        changes=load.changes[:MAX_LISTED_CHANGES],
        truncated=len(load.changes) > MAX_LISTED_CHANGES,
    )


def _preview(loaded: PlanLoaded) -> str:
    """What a load would do, laid out for a person."""
    counts = ", ".join(f"{count} {kind}" for kind, count in loaded.counts.items() if count)
    lines = [f"{'New goal' if loaded.goal_created else 'Goal'} {loaded.goal_id}: {counts}"]
    if loaded.with_check is not None:
        checked = f"{loaded.with_check} of {sum(loaded.counts.values())} with a check"
        lines.append(f"Read as {loaded.format}: {checked}, {loaded.ordered} ordered")
    for command in loaded.goal_commands:
        lines += _wrapped("The goal's check: ", command)
    lines.append("")
    width = max((len(change.todo_id) for change in loaded.changes), default=0)
    for change in loaded.changes:
        lines += _wrapped(f"{_SIGNS[change.action]} {change.todo_id:{width}}  ", change.text)
        for detail in change.details:
            lines += _wrapped(" " * (width + 6), detail)
    if loaded.truncated:
        lines.append(f"These are the first {len(loaded.changes)} changes.")
    for each in loaded.warnings:
        lines += _wrapped("! ", each.message)
    if lines[-1]:
        lines.append("")
    lines.append("This was a dry run: nothing has changed.")
    return "\n".join(lines)


def _wrapped(start: str, text: str) -> list[str]:
    """The text after `start`, with its later lines hanging below its first."""
    return textwrap.wrap(
        printable(text),
        COLUMNS,
        initial_indent=start,
        subsequent_indent=" " * len(start),
        break_on_hyphens=False,
    )
