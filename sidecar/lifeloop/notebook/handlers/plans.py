"""Creating, reading and changing plans. A change reads and writes one plan, however many exist."""

import os
import re
from collections.abc import Iterable

from msgspec.structs import replace

from lifeloop.core.clock import iso_time
from lifeloop.core.context import Context
from lifeloop.formats.javascript import collapse
from lifeloop.formats.session_ids import native_id
from lifeloop.notebook.files import focus_md
from lifeloop.notebook.files.focus_md import FocusFile
from lifeloop.notebook.files.folder import IGNORED_LINE, NotebookFolder, one_line
from lifeloop.notebook.files.plan_md import (
    Claim,
    PlanFile,
    StepLine,
    new_plan_text,
    plan_id_of,
    slug_of,
)
from lifeloop.notebook.handlers.sessions import calling_session
from lifeloop.storage.files import unusable
from lifeloop_protocol.errors import NotFound, check_limit
from lifeloop_protocol.notebook import plans as wire
from lifeloop_protocol.notebook.focus import Focus

MAX_PLAN_NUMBER = 9999
# The start of a plan's file name, or of the name of our own file beside it.
_NUMBERED = re.compile(r"plan-(?P<number>[0-9]{4})\b")


def _file_names_of(notebook: NotebookFolder, plan_id: str | None) -> list[str]:
    """One name, or none. After a git merge there may be more."""
    return [name for name in notebook.names_in("plans") if plan_id and plan_id_of(name) == plan_id]


def open_plan(notebook: NotebookFolder, plan_id: str | None, *, to_read: bool = False) -> PlanFile:
    """Read a plan. `plan_id` is None when the active plan was asked for and there is none.

    An id that two files share is refused, unless the plan is wanted only `to_read`.
    """
    names = _file_names_of(notebook, plan_id)
    if not (plan_id and names):
        raise NotFound(f"There is no {plan_id or 'active plan'}", field="plan_id")
    if len(names) > 1:
        problem = f"{plan_id} is the id of more than one plan: {' and '.join(names)}"
        if not to_read:
            raise unusable(notebook.path(f"plans/{names[-1]}"), problem)
        notebook.warn("ignored_file", problem, f"plans/{names[-1]}")
    return PlanFile(notebook, plan_id, names[0])


def save_plan(
    notebook: NotebookFolder, plan: PlanFile, texts: dict[str, str], pins: Iterable[str] = ()
) -> wire.Plan:
    """Write the files and read the plan back, so that the reply is what the next reader sees."""
    notebook.save(texts, pins)
    # Reading back warns of these again, with their new line numbers.
    notebook.warnings[:] = [
        each
        for each in notebook.warnings
        if each.warning not in ("unreadable_line", IGNORED_LINE)
        or not (each.path or "").endswith(plan.file_name)
    ]
    saved = PlanFile(notebook, plan.plan_id, plan.file_name).as_plan()
    return replace(saved, warnings=notebook.warnings)


def create_plan(context: Context, request: wire.CreatePlan) -> wire.Plan:
    """Create a plan, and make it the active one unless another is."""
    title = one_line(request.title, "title")
    steps = [collapse(one_line(text, "steps")) for text in request.steps]
    notebook = NotebookFolder(context, request)
    with notebook.locked():
        focus = FocusFile(notebook)
        plan_id = _next_id(notebook)
        text = new_plan_text(plan_id, title, iso_time(context.clock()))
        plan = PlanFile(notebook, plan_id, f"{plan_id}-{slug_of(title)}.md", text)
        for step in steps:
            plan.add_step(step, None)
        texts = plan.texts()
        if not _file_names_of(notebook, focus.active_plan_id):
            focus.active_plan_id = plan_id
            texts[focus_md.NAME] = focus.text()
        return save_plan(notebook, plan, texts)


def _next_id(notebook: NotebookFolder) -> str:
    """The id for a new plan: past those in the trash too, so that a restore never doubles one."""
    names = notebook.names_in("plans")
    trash = f"{notebook.root}/trash"
    for snapshot_id in _names_if_any(trash):
        names += _names_if_any(f"{trash}/{snapshot_id}/{notebook.path_from_root}/plans")
    numbers = [int(found["number"]) for found in map(_NUMBERED.match, names) if found]
    number = max(numbers, default=0) + 1
    check_limit("max_plans", number, MAX_PLAN_NUMBER, "The next plan's number")
    return f"plan-{number:04}"


def _names_if_any(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def get_plan(context: Context, request: wire.GetPlan) -> wire.Plan:
    notebook = NotebookFolder(context, request)
    plan = open_plan(notebook, request.plan_id or FocusFile(notebook).active_plan_id, to_read=True)
    return replace(plan.as_plan(), warnings=notebook.warnings)


def activate_plan(context: Context, request: wire.ActivatePlan) -> Focus:
    """Make a plan the active one, or with no id leave none active."""
    notebook = NotebookFolder(context, request)
    with notebook.locked(must_exist=request.plan_id or ""):
        focus = FocusFile(notebook)
        if request.plan_id:
            open_plan(notebook, request.plan_id)  # Refuses a plan that is missing or damaged.
        focus.active_plan_id = request.plan_id
        notebook.save({focus_md.NAME: focus.text()})
    return Focus(body=focus.body, active_plan_id=focus.active_plan_id, warnings=notebook.warnings)


def add_step(context: Context, request: wire.AddStep) -> wire.Plan:
    text = collapse(one_line(request.text, "text"))
    notebook = NotebookFolder(context, request)
    with notebook.locked(must_exist=request.plan_id):
        plan = open_plan(notebook, request.plan_id)
        check_limit("max_steps", len(plan.steps) + 1, wire.MAX_STEPS, "The plan")
        command = None if request.command is None else request.command.strip()
        plan.add_step(text, command)
        return save_plan(notebook, plan, plan.texts())


def step_of(plan: PlanFile, number: int) -> StepLine:
    if number > len(plan.steps):
        raise NotFound(f"{plan.plan_id} has {len(plan.steps)} step(s)", field="step")
    return plan.steps[number - 1]


def update_step(context: Context, request: wire.UpdateStep) -> wire.Plan:
    """Change a step. If its new words or command leave it no proof, it is only claimed."""
    text = None if request.text is None else collapse(one_line(request.text, "text"))
    notebook = NotebookFolder(context, request)
    with notebook.locked(must_exist=request.plan_id):
        plan = open_plan(notebook, request.plan_id)
        step = step_of(plan, request.step)
        before = step.marked, step.command
        if text and text != step.text:
            plan.reword(step, text)
        if request.command is not None:
            step.command = request.command.strip() or None
        if step.marked == "proven" and not plan.proofs(step):
            step.marked = "claimed"
        if request.status:
            step.marked = request.status
        if step.marked != "claimed":
            step.claim = None
        elif request.status or before != (step.marked, step.command):
            session_id = calling_session(context, request.session_id)
            step.claim = Claim(context.clock(), native_id(session_id) if session_id else None)
        return save_plan(notebook, plan, plan.texts())
