"""The family's part in `resume`: the requirements, the focus and the steps."""

import hashlib
import os

import msgspec
from msgspec.structs import replace

from lifeloop.core.brief_contract import BriefDraft
from lifeloop.core.clock import iso_time
from lifeloop.core.context import Context
from lifeloop.evidence.neighbours import Neighbours
from lifeloop.formats.markdown_text import code_span
from lifeloop.notebook.files.folder import NotebookFolder
from lifeloop.notebook.handlers.citing import last_failures
from lifeloop.notebook.handlers.handoff import MAX_NEXT_ACTIONS
from lifeloop.notebook.handlers.requirements import project_requirements
from lifeloop.notebook.handlers.show import read_contents
from lifeloop.project.locate import Project
from lifeloop_protocol.evidence import RUNS_SESSION_ID, Proof
from lifeloop_protocol.notebook.common import InNotebook
from lifeloop_protocol.notebook.plans import Plan, Step
from lifeloop_protocol.notebook.views import Contents
from lifeloop_protocol.resume import Resume

_REVISION_CHARS = 12


def has_notebook(context: Context, project: Project, spec: str) -> bool:
    return os.path.isdir(_folder(context, project, spec).folder)


def add_notebook(
    neighbours: Neighbours,
    context: Context,
    draft: BriefDraft,
    checkouts: list[Project],
    request: Resume,
) -> None:
    """Add the project's requirements, and the focus and steps of each of `checkouts`.

    The first is the one that was asked about. What the others add is labelled with its place.
    """
    notebook = _folder(context, checkouts[0], request.spec)
    requirements = project_requirements(notebook)
    if not (requirements or notebook.warnings) and not any(
        os.path.lexists(notebook.in_checkout(each).folder) for each in checkouts
    ):
        return
    for requirement in requirements:
        if requirement.status != "dropped":
            label = f"{requirement.requirement_id}, {requirement.status}"
            draft.add("requirement", label, requirement.text)
    read: list[Contents] = []
    for project in checkouts:
        there = notebook.in_checkout(project)
        contents = replace(read_contents(there), path="", warnings=[])
        where = f" in {project.checkout}" if read else ""
        if contents.focus.body and not (read and contents.focus.body == read[0].focus.body):
            draft.add("focus", f"Now{where}", contents.focus.body)
        plans = [plan for plan in contents.plans if not (read and plan in read[0].plans)]
        plans.sort(key=lambda plan: plan.plan_id != contents.focus.active_plan_id)
        _add_steps(draft, plans, where, _failures(neighbours, there, plans, request.session_id))
        read.append(contents)
    # A digest that changes when the notebook does, and not when its folder moves.
    digest = hashlib.sha256(msgspec.json.encode([read, requirements]))
    draft.notebook_revision = digest.hexdigest()[:_REVISION_CHARS]
    for each in dict.fromkeys(notebook.warnings):
        if each.warning != "unproven":  # Such a step is listed as claimed.
            draft.add_damage(os.path.relpath(each.path or "", checkouts[0].checkout), each.message)


def _folder(context: Context, project: Project, spec: str) -> NotebookFolder:
    return NotebookFolder(context, InNotebook(project=project.checkout, spec=spec))


def _add_steps(
    draft: BriefDraft, plans: list[Plan], where: str, failures: dict[str, float]
) -> None:
    """Add the plans' steps, within a plan those in progress first.

    Proven steps past the first plan's, and actions past the first few, are only counted.
    """
    actions = 0
    for plan in plans:
        for step in sorted(plan.steps, key=lambda step: step.status != "in_progress"):
            label = f"{plan.plan_id} step {step.step}{where}"
            if step.status == "proven":
                label += f", proven by {_what_ran(step.proofs[-1])}"
            elif step.command:
                label += f", proven only by {code_span(step.command)}"
            if step.status == "claimed":
                draft.add("claimed_step", label, step.text)
            elif step.status == "proven" and _has_failed_since(step, failures):
                draft.add("failing_step", f"{label}, which has failed since", step.text)
            elif step.status == "proven" and plan is plans[0]:
                draft.add("proven_step", label, step.text)
            elif step.status == "proven":
                draft.unread["proven_step"] += 1
            elif actions < MAX_NEXT_ACTIONS:
                actions += 1
                draft.add("next_action", f"{label}, {step.status}", step.text)
            else:
                draft.unread["next_action"] += 1


def _what_ran(proof: Proof) -> str:
    return code_span(proof.command) if proof.command else f"a {code_span(proof.tool_name)} call"


def _commands_of(step: Step) -> set[str]:
    return (
        {step.command} if step.command else {each.command for each in step.proofs if each.command}
    )


def _failures(
    neighbours: Neighbours, notebook: NotebookFolder, plans: list[Plan], session_id: str | None
) -> dict[str, float]:
    """When each proven step's command failed, if that is the last that is known of it."""
    proven = [step for plan in plans for step in plan.steps if step.status == "proven"]
    commands = {command for step in proven for command in _commands_of(step)}
    if not commands:
        return {}
    proofs = [proof for step in proven for proof in step.proofs]
    proofs.sort(key=lambda proof: proof.verified_at, reverse=True)
    session_ids = [session_id, *(proof.session_id for proof in proofs)]
    logged = [each for each in session_ids if each and each != RUNS_SESSION_ID]
    return last_failures(neighbours, notebook, commands, logged)


def _has_failed_since(step: Step, failures: dict[str, float]) -> bool:
    times = [failures[command] for command in _commands_of(step) if command in failures]
    verified_at = max(proof.verified_at for proof in step.proofs)
    return any(iso_time(failed_at) >= verified_at for failed_at in times)
