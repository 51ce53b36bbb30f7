"""The whole notebook, read without a lock. A damaged file is a warning and hides no other."""

from collections.abc import Sequence

from lifeloop.core.context import Context
from lifeloop.core.paging import Paged, page_of
from lifeloop.notebook.files.bindings_json import NotebookOwnFile
from lifeloop.notebook.files.focus_md import FocusFile
from lifeloop.notebook.files.folder import NotebookFolder
from lifeloop.notebook.files.goals_yaml import read_goals
from lifeloop.notebook.files.ledger import TRUNCATED
from lifeloop.notebook.files.plan_md import PlanFile, plan_id_of
from lifeloop.notebook.handlers.requirements import project_requirements
from lifeloop_protocol.errors import printable
from lifeloop_protocol.notebook import views as wire
from lifeloop_protocol.notebook.focus import Focus, Requirement
from lifeloop_protocol.notebook.plans import Plan

# How many the handoff and the brief name.
MAX_NEXT_ACTIONS = 5


def show(context: Context, request: wire.Show) -> wire.Contents:
    notebook = NotebookFolder(context, request)
    return read_contents(notebook, project_requirements(notebook), request)


def read_contents(
    notebook: NotebookFolder, requirements: Sequence[Requirement] = (), paging: Paged | None = None
) -> wire.Contents:
    """What one checkout's notebook holds, beside the `requirements` of its whole project.

    With `paging`, one page of its plans and all of the rest.
    """
    own, goals, file_names, cursor = None, [], [], None
    focus = Focus(body="", active_plan_id=None)
    is_truncated = any(each.evicted for each in requirements)
    with notebook.tolerating_damage():
        own = NotebookOwnFile.read(notebook)
    with notebook.tolerating_damage():
        file = FocusFile(notebook)
        focus = Focus(body=file.body, active_plan_id=file.active_plan_id)
        is_truncated |= TRUNCATED in file.ledger.lines
    with notebook.tolerating_damage():
        goals = read_goals(notebook, own)
    with notebook.tolerating_damage():
        file_names = [name for name in notebook.names_in("plans") if name.lower().endswith(".md")]
    if paging:
        file_names, cursor = page_of(file_names, paging, printable)
    return wire.Contents(
        focus=focus,
        requirements=[each for each in requirements if not each.evicted],
        ledger_truncated=is_truncated,
        plans=_read_plans(notebook, file_names),
        goals=goals,
        path=printable(notebook.folder),
        next_cursor=cursor,
        warnings=list(dict.fromkeys(notebook.warnings)),
    )


def _read_plans(notebook: NotebookFolder, file_names: list[str]) -> list[Plan]:
    plans: dict[str, Plan] = {}
    for name in file_names:
        plan_id, path = plan_id_of(name), f"plans/{name}"
        if plan_id is None:
            notebook.warn("ignored_file", "A plan's name is like plan-0001-title.md", path)
        elif plan_id in plans:
            notebook.warn("ignored_file", f"Another file is {plan_id} already", path)
        else:
            with notebook.tolerating_damage():
                plans[plan_id] = PlanFile(notebook, name).as_plan()
    return list(plans.values())
