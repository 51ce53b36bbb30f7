"""Creating, reading and changing plans. A change reads and writes one plan, however many exist."""

import re
from glob import glob

from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.formats.javascript import collapse
from lifeloop.formats.session_ids import native_id
from lifeloop.notebook.files.bindings_json import Claim
from lifeloop.notebook.files.focus_md import FocusFile
from lifeloop.notebook.files.folder import NotebookFolder, one_line
from lifeloop.notebook.files.plan_md import PlanFile, new_plan, plan_id_of
from lifeloop.notebook.handlers.sessions import calling_session
from lifeloop_protocol.errors import NotFound, check_limit
from lifeloop_protocol.notebook import plans as wire
from lifeloop_protocol.notebook.focus import Focus

_MAX_PLAN_NUMBER = 9999
# A plan's file name, or the name of our own file beside it, at the end of a path.
_NUMBERED = re.compile(r"(?:^|[/\\])plan-(?P<number>[0-9]{4})\b[^/\\]*$")


def _file_names_of(notebook: NotebookFolder, plan_id: str | None) -> list[str]:
    """One name, or none. After a git merge there may be more."""
    return [name for name in notebook.names_in("plans") if plan_id and plan_id_of(name) == plan_id]


def plan_meant(notebook: NotebookFolder, plan_id: str | None) -> str:
    """The plan that a request names, or else the active one."""
    if plan_id := plan_id or FocusFile(notebook).active_plan_id:
        return plan_id
    reason = "There is no active plan. Give plan_id, or create or activate a plan"
    raise NotFound(reason, field="plan_id")


def open_plan(notebook: NotebookFolder, plan_id: str, *, to_read: bool = False) -> PlanFile:
    """Read a plan. An id that two files share is refused, unless it is wanted only `to_read`."""
    names = _file_names_of(notebook, plan_id)
    if not names:
        raise NotFound(f"There is no {plan_id}", field="plan_id")
    if len(names) > 1:
        problem = f"{plan_id} is the id of more than one plan: {' and '.join(names)}"
        if not to_read:
            raise notebook.unusable(f"plans/{names[-1]}", problem)
        notebook.warn("ignored_file", problem, f"plans/{names[-1]}")
    return PlanFile(notebook, names[0])


def create_plan(context: Context, request: wire.CreatePlan) -> wire.Plan:
    """Create a plan, and make it the active one unless another is."""
    title = one_line(request.title, "title")
    steps = [collapse(one_line(text, "steps")) for text in request.steps]
    notebook = NotebookFolder(context, request)
    with notebook.locked():
        focus = FocusFile(notebook)
        plan = new_plan(notebook, _next_id(notebook), title)
        for step in steps:
            plan.add_step(step, None)
        if _file_names_of(notebook, focus.active_plan_id):
            return plan.save()
        focus.active_plan_id = plan.plan_id
        return plan.save(others=focus.texts())


def _next_id(notebook: NotebookFolder) -> str:
    """The id for a new plan: past those in the trash too, so that a restore never doubles one."""
    trashed = glob(f"trash/*/{notebook.path_from_root}/plans/*", root_dir=notebook.root)
    numbered = filter(None, map(_NUMBERED.search, notebook.names_in("plans") + trashed))
    number = max((int(found["number"]) for found in numbered), default=0) + 1
    check_limit("max_plans", number, _MAX_PLAN_NUMBER, "The next plan's number")
    return f"plan-{number:04}"


def get_plan(context: Context, request: wire.GetPlan) -> wire.Plan:
    notebook = NotebookFolder(context, request)
    plan = open_plan(notebook, plan_meant(notebook, request.plan_id), to_read=True)
    return replace(plan.as_plan(), warnings=notebook.warnings)


def activate_plan(context: Context, request: wire.ActivatePlan) -> Focus:
    """Make a plan the active one, or with no id leave none active."""
    notebook = NotebookFolder(context, request)
    with notebook.locked(must_exist=request.plan_id):
        focus = FocusFile(notebook)
        if request.plan_id:  # Refuses a plan that is missing or damaged, and warns of its lines.
            open_plan(notebook, request.plan_id).as_plan()
        focus.active_plan_id = request.plan_id
        notebook.save(focus.texts())
    return Focus(body=focus.body, active_plan_id=focus.active_plan_id, warnings=notebook.warnings)


def add_step(context: Context, request: wire.AddStep) -> wire.Plan:
    text = collapse(one_line(request.text, "text"))
    notebook = NotebookFolder(context, request)
    plan_id = plan_meant(notebook, request.plan_id)
    with notebook.locked(must_exist=plan_id):
        plan = open_plan(notebook, plan_id)
        check_limit("max_steps", len(plan.steps) + 1, wire.MAX_STEPS, "The plan")
        plan.add_step(text, request.command and request.command.strip())
        return plan.save()


def update_step(context: Context, request: wire.UpdateStep) -> wire.Plan:
    """Change a step. If its new words or command leave it no proof, it is only claimed."""
    text = None if request.text is None else collapse(one_line(request.text, "text"))
    notebook = NotebookFolder(context, request)
    plan_id = plan_meant(notebook, request.plan_id)
    with notebook.locked(must_exist=plan_id):
        plan = open_plan(notebook, plan_id)
        step = plan.step(request.step)
        before = step.marked, step.command
        if text and text != step.text:
            plan.reword(step, text)
        if request.command is not None:
            step.command = request.command.strip() or None
        step.marked = request.status or plan.status(step)
        if step.marked != "claimed":
            step.claim = None
        elif request.status or before != (step.marked, step.command):
            session_id = calling_session(context, request.session_id)
            step.claim = Claim(context.clock(), native_id(session_id) if session_id else None)
        return plan.save()
