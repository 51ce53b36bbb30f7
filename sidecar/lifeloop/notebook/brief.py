"""The family's part in `resume`: the requirements, the focus and the steps."""

import hashlib
import os

import msgspec
from msgspec.structs import replace

from lifeloop.core.brief_contract import BriefDraft
from lifeloop.core.context import Context
from lifeloop.notebook.files.archive_md import read_evicted
from lifeloop.notebook.files.focus_md import RequirementLine
from lifeloop.notebook.files.folder import NotebookFolder
from lifeloop.notebook.handlers.handoff import MAX_NEXT_ACTIONS
from lifeloop.notebook.handlers.show import read_contents
from lifeloop.project.locate import Project
from lifeloop_protocol.notebook.common import InNotebook
from lifeloop_protocol.notebook.focus import Requirement
from lifeloop_protocol.notebook.views import Contents

_REVISION_CHARS = 12


def has_notebook(context: Context, project: Project, spec: str) -> bool:
    return os.path.isdir(
        NotebookFolder(context, InNotebook(project=project.checkout, spec=spec)).folder
    )


def add_notebook(context: Context, draft: BriefDraft, project: Project, spec: str) -> None:
    """Add what a spec's notebook holds to the brief, and its damage. A missing one adds nothing."""
    notebook = NotebookFolder(context, InNotebook(project=project.checkout, spec=spec))
    if not os.path.lexists(notebook.folder):
        return
    contents = read_contents(notebook)
    evicted = []
    with notebook.tolerating_damage():
        evicted = read_evicted(notebook, {each.requirement_id for each in contents.requirements})
    draft.notebook_revision = _revision(contents, evicted)
    for each in notebook.warnings:
        if each.warning != "unproven":  # Such a step is listed as claimed.
            draft.add_damage(os.path.relpath(each.path or "", project.checkout), each.message)
    requirements: list[RequirementLine | Requirement] = [*evicted, *contents.requirements]
    for requirement in requirements:
        if requirement.status != "dropped":
            label = f"{requirement.requirement_id}, {requirement.status}"
            draft.add("requirement", label, requirement.text)
    if contents.focus.body:
        draft.add("focus", "Now", contents.focus.body)
    _add_steps(draft, contents)


def _revision(contents: Contents, evicted: list[RequirementLine]) -> str:
    """A short digest that changes when the notebook does, and not when its folder moves."""
    encoded = msgspec.json.encode([replace(contents, path="", warnings=[]), evicted])
    return hashlib.sha256(encoded).hexdigest()[:_REVISION_CHARS]


def _add_steps(draft: BriefDraft, contents: Contents) -> None:
    """Add the plans' steps: the active plan's first, and within a plan those in progress.

    Other plans' proven steps, and actions past the first few, are only counted.
    """
    active_id = contents.focus.active_plan_id
    plans = sorted(contents.plans, key=lambda plan: plan.plan_id != active_id)
    actions = 0
    for plan in plans:
        for step in sorted(plan.steps, key=lambda step: step.status != "in_progress"):
            label = f"{plan.plan_id} step {step.step}"
            if step.command:
                label += f", proven only by `{step.command}`"
            if step.status == "claimed":
                draft.add("claimed_step", label, step.text)
            elif step.status == "proven" and plan is plans[0]:
                draft.add("proven_step", label, step.text)
            elif step.status == "proven":
                draft.unread["proven_step"] += 1
            elif actions < MAX_NEXT_ACTIONS:
                actions += 1
                draft.add("next_action", f"{label}, {step.status}", step.text)
            else:
                draft.unread["next_action"] += 1
