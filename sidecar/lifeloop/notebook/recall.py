"""The family's part in `recall`. Its files may be edited by hand, so it keeps no index."""

import os
from collections.abc import Iterator

from lifeloop.core.clock import iso_time
from lifeloop.core.context import Context
from lifeloop.notebook.files.folder import NotebookFolder
from lifeloop.notebook.handlers.requirements import foreign_texts, project_requirements
from lifeloop.notebook.handlers.show import read_contents
from lifeloop.project.locate import Project
from lifeloop_protocol.errors import printable
from lifeloop_protocol.journal import Excerpt
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.notebook.common import InNotebook
from lifeloop_protocol.notebook.views import Contents


def passages(
    context: Context, project: Project, spec: str
) -> tuple[list[Excerpt], list[Diagnostic]]:
    """Every text in the notebooks of the project's checkouts, and what could not be read."""
    notebook = NotebookFolder(context, InNotebook(project=project.checkout, spec=spec))
    ledger_changed_at = _changed_at(notebook.in_checkout(project.main))
    requirements = project_requirements(notebook)
    foreign = foreign_texts(notebook, requirements)
    found = [
        Excerpt(
            kind="requirement",
            at=ledger_changed_at,
            label=f"{each.requirement_id}, {each.status}"
            + ", the repository's" * (each.text in foreign),
            text=each.text,
        )
        for each in requirements
    ]
    warnings = []
    # A committed notebook has a copy in each worktree, of which this checkout's is the one to show.
    seen = set()
    for checkout in dict.fromkeys([project, *project.every_checkout()]):
        there = notebook.in_checkout(checkout)
        where = "" if checkout == project else f" in {printable(checkout.checkout)}"
        others = list(_in_checkout(read_contents(there), _changed_at(there), where))
        found += [each for each in others if (each.kind, each.text) not in seen]
        seen |= {(each.kind, each.text) for each in others}
        warnings += [each for each in there.warnings if each.warning != "unproven"]
    return found, list(dict.fromkeys(warnings))


def _in_checkout(contents: Contents, changed_at: str, where: str) -> Iterator[Excerpt]:
    if contents.focus.body:
        yield Excerpt(kind="focus", at=changed_at, label=where.strip(), text=contents.focus.body)
    for plan in contents.plans:
        at = plan.updated_at
        yield Excerpt(kind="notebook_plan", at=at, label=plan.plan_id + where, text=plan.title)
        for step in plan.steps:
            label = f"{plan.plan_id} step {step.step}{where}, {step.status}"
            text = f"{step.text}\n{step.command}" if step.command else step.text
            yield Excerpt(kind="step", at=at, label=label, text=text)
    for goal in contents.goals:
        label = f"{goal.goal_id}{where}, {goal.status}"
        yield Excerpt(kind="goal", at=goal.updated_at, label=label, text=goal.title)


def _changed_at(notebook: NotebookFolder) -> str:
    """When the file of the focus and the requirements last changed. They have no dates."""
    try:
        return iso_time(os.stat(f"{notebook.folder}/focus.md").st_mtime)
    except OSError:
        return iso_time(notebook.context.clock())
