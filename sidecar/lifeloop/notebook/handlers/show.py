"""The whole notebook, read without a lock. A damaged file is a warning and hides no other."""

from lifeloop.core.context import Context
from lifeloop.core.paging import Paged, page_of
from lifeloop.notebook.files.bindings_json import NotebookOwnFile
from lifeloop.notebook.files.focus_md import FocusFile
from lifeloop.notebook.files.folder import NotebookFolder
from lifeloop.notebook.files.goals_yaml import read_goals
from lifeloop.notebook.files.ledger import TRUNCATED
from lifeloop.notebook.files.plan_md import PlanFile, plan_id_of
from lifeloop.notebook.handlers.requirements import (
    as_requirement,
    project_requirements,
    warn_of_shared_ids,
)
from lifeloop_protocol.errors import printable
from lifeloop_protocol.notebook import views as wire
from lifeloop_protocol.notebook.focus import Focus
from lifeloop_protocol.notebook.plans import Plan

# How many the handoff and the brief name.
MAX_NEXT_ACTIONS = 5


def show(context: Context, request: wire.Show) -> wire.Contents:
    return read_contents(NotebookFolder(context, request), request)


def read_contents(notebook: NotebookFolder, paging: Paged | None = None) -> wire.Contents:
    """Everything in the notebook. With `paging`, one page of its plans and all of the rest."""
    own = None
    with notebook.tolerating_damage():
        own = NotebookOwnFile.read(notebook)

    focus = Focus(body="", active_plan_id=None)
    requirements = []
    ledger_truncated = False
    with notebook.tolerating_damage():
        file = FocusFile(notebook)
        focus = Focus(body=file.body, active_plan_id=file.active_plan_id)
        requirements = [
            as_requirement(line, own or NotebookOwnFile()) for line in file.ledger.requirements
        ]
        ledger_truncated = TRUNCATED in file.ledger.lines
        warn_of_shared_ids(notebook, file.ledger.requirements)
    if len(notebook.project.every_checkout()) > 1:
        every = project_requirements(notebook)
        requirements = [each for each in every if not each.evicted]
        ledger_truncated |= len(requirements) < len(every)

    goals = []
    with notebook.tolerating_damage():
        goals = read_goals(notebook, own)

    file_names = []
    with notebook.tolerating_damage():
        file_names = [name for name in notebook.names_in("plans") if name.lower().endswith(".md")]
    cursor = None
    if paging:
        file_names, cursor = page_of(file_names, paging, printable)
    plans = _read_plans(notebook, file_names)

    return wire.Contents(
        focus=focus,
        requirements=requirements,
        ledger_truncated=ledger_truncated,
        plans=plans,
        goals=goals,
        path=printable(notebook.folder),
        next_cursor=cursor,
        warnings=list(dict.fromkeys(notebook.warnings)),
    )


def _read_plans(notebook: NotebookFolder, file_names: list[str]) -> list[Plan]:
    plans: dict[str, Plan] = {}
    for name in file_names:
        plan_id = plan_id_of(name)
        if plan_id is None:
            notebook.warn(
                "ignored_file", "A plan's name is like plan-0001-title.md", f"plans/{name}"
            )
        elif plan_id in plans:
            notebook.warn("ignored_file", f"Another file is {plan_id} already", f"plans/{name}")
        else:
            with notebook.tolerating_damage():
                plans[plan_id] = PlanFile(notebook, plan_id, name).as_plan()
    return list(plans.values())
