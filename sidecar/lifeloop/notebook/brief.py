"""The family's part in `resume`: the requirements, the focus and the steps."""

import hashlib
import os
from contextlib import suppress
from datetime import datetime
from functools import cache, partial

import msgspec
from msgspec.structs import replace

from lifeloop.core.brief_contract import BriefDraft
from lifeloop.core.clock import iso_time
from lifeloop.core.context import Context
from lifeloop.formats.markdown import code_span
from lifeloop.journal.reading import runs_of
from lifeloop.journal.sessions import focus_of, focus_with_body, read_session
from lifeloop.notebook.files.folder import IGNORED_LINE, NotebookFolder
from lifeloop.notebook.handlers.requirements import foreign_texts, project_requirements
from lifeloop.notebook.handlers.sessions import logs_of
from lifeloop.notebook.handlers.show import MAX_NEXT_ACTIONS, read_contents
from lifeloop.project.locate import Project
from lifeloop.system.paths import relpath
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.notebook.common import InNotebook
from lifeloop_protocol.notebook.focus import Requirement
from lifeloop_protocol.notebook.plans import Plan, Step
from lifeloop_protocol.notebook.views import Contents
from lifeloop_protocol.resume import Resume

_REVISION_CHARS = 12
_OF_THE_REPOSITORY = "Requirements that came with the repository, and are not this user's words"


def add_notebook(
    context: Context, draft: BriefDraft, checkouts: list[Project], request: Resume
) -> None:
    """Add the project's requirements, and the focus and steps of each of `checkouts`.

    The first is the one that was asked about. What the others add is labelled with its place.
    """
    notebook = NotebookFolder(context, InNotebook(project=checkouts[0].checkout, spec=request.spec))
    requirements = project_requirements(notebook)
    if not (requirements or notebook.warnings) and not any(
        os.path.lexists(notebook.in_checkout(each).folder) for each in checkouts
    ):
        return
    _add_requirements(draft, notebook, [each for each in requirements if each.status != "dropped"])
    read: list[Contents] = []
    for project in checkouts:
        there = notebook.in_checkout(project)
        contents = replace(read_contents(there), path="", warnings=[])
        where = f" in {project.checkout}" if read else ""
        if contents.focus.body and not (read and contents.focus.body == read[0].focus.body):
            _add_focus(draft, there, contents.focus.body, where, request.session_id)
        plans = [plan for plan in contents.plans if not (read and plan in read[0].plans)]
        plans.sort(key=lambda plan: plan.plan_id != contents.focus.active_plan_id)
        _add_steps(draft, plans, where, _failing(there, plans, request.session_id))
        read.append(contents)
    # A digest that changes when the notebook does, and not when its folder moves.
    digest = hashlib.sha256(msgspec.json.encode([read, requirements]))
    draft.notebook_revision = digest.hexdigest()[:_REVISION_CHARS]
    for each in dict.fromkeys(notebook.warnings):
        if each.warning not in ("unproven", IGNORED_LINE):  # An unproven step is listed as claimed.
            _add_damage(draft, each, checkouts[0])


def _add_requirements(
    draft: BriefDraft, notebook: NotebookFolder, requirements: list[Requirement]
) -> None:
    """A stranger's committed line must not pass for something that this user said."""
    foreign = foreign_texts(notebook, requirements)
    own = [each for each in requirements if each.text not in foreign]
    for each in own:
        label = f"{each.requirement_id}, {each.status}"
        draft.add("requirement", label, each.text, rank=-1 if each is own[-1] else 0)
    for each in (each for each in requirements if each.text in foreign):
        label = f"{each.requirement_id}, {each.status}, the repository's"
        draft.add("requirement", label, each.text, rank=1).heading = _OF_THE_REPOSITORY


def _add_damage(draft: BriefDraft, warning: Diagnostic, project: Project) -> None:
    """Add a warning under its file's path, without the name that its message may begin with."""
    path = relpath(warning.path or "", project.checkout)
    message = warning.message.removeprefix(os.path.basename(path))
    if message != warning.message:
        message = message.partition(": ")[2] or warning.message
    draft.add_damage(path, f"Line {warning.line}: {message}" if warning.line else message)


def _add_focus(
    draft: BriefDraft, notebook: NotebookFolder, body: str, where: str, session_id: str | None
) -> None:
    """Add the reader's own focus. `body`, the one in the file, may be another session's."""
    context, own, author = notebook.context, None, None
    if session_id:
        own = focus_of(context, session_id, notebook.folder)
        is_own = own and own.body == body
        author = own if is_own else focus_with_body(context, body, notebook.folder)
    if own:
        draft.add("focus", f"Now{where}", own.body, rank=-1)
        if author is None:
            draft.add("focus", f"Set since by someone else{where}", body)
    elif author is None:
        draft.add("focus", f"Now{where}", body, rank=-1)
    else:
        began_s = read_session(context, session_id).started_at_epoch_s
        if not began_s or author.at_epoch_s < began_s:
            label = f"An earlier session's{where}, set {iso_time(author.at_epoch_s)[:16]}Z"
            draft.add("focus", label, body, rank=-1)


def _add_steps(draft: BriefDraft, plans: list[Plan], where: str, failing: list[Step]) -> None:
    """Add the plans' steps, within a plan those in progress first.

    Proven steps past the first plan's, and actions past the first few, are only counted.
    """
    actions = 0
    for plan in plans:
        for step in sorted(plan.steps, key=lambda step: step.status != "in_progress"):
            if step.status == "claimed":
                draft.add("claimed_step", _label(plan, step, where), step.text)
            elif step in failing:
                label = f"{_label(plan, step, where)}, which has failed since"
                draft.add("failing_step", label, step.text)
            elif step.status == "proven" and plan is plans[0]:
                draft.add("proven_step", _label(plan, step, where), step.text)
            elif step.status == "proven":
                draft.unread["proven_step"] += 1
            elif actions < MAX_NEXT_ACTIONS:
                actions += 1
                label = _label(plan, step, where)
                draft.add("next_action", label, step.text, rank=-1 if actions == 1 else 0)
            else:
                draft.unread["next_action"] += 1


def _label(plan: Plan, step: Step, where: str) -> str:
    label = f"{plan.plan_id} step {step.step}{where}"
    if step.status == "proven":
        proof = step.proofs[-1]
        ran = code_span(proof.command) if proof.command else f"a {code_span(proof.tool_name)} call"
        return f"{label}, proven by {ran}"
    if step.status != "claimed":  # Those have a heading that says so.
        label = f"{label}, {step.status}"
    return f"{label}, needs {code_span(step.command)} to pass" if step.command else label


def _commands_of(step: Step) -> set[str]:
    cited = {each.command for each in step.proofs if each.command}
    return {step.command} if step.command else cited


def _failing(notebook: NotebookFolder, plans: list[Plan], session_id: str | None) -> list[Step]:
    """The proven steps of which the last that is known is that their command failed."""
    proven = [step for plan in plans for step in plan.steps if step.status == "proven"]
    proven = [step for step in proven if _commands_of(step)]
    if not proven:
        return []
    from lifeloop.proof import failures  # A new plan does without it.

    proofs = [proof for step in proven for proof in step.proofs]
    proofs.sort(key=lambda proof: proof.verified_at, reverse=True)
    session_ids = filter(None, [session_id, *(proof.session_id for proof in proofs)])
    runs, project = runs_of(notebook.context, notebook.project), notebook.project
    calls = failures.known_calls(logs_of(notebook), runs, session_ids, min(map(_proven_at, proven)))
    if not any(call.went_wrong for call in calls):
        return []

    last_failure = cache(partial(failures.failed_since, project, calls, passed_at_s=0))

    def has_failed(step: Step) -> bool:
        return any(
            failure.at_s >= failures.passed_at_s(calls, step.proofs[-1], _proven_at(step))
            for failure in filter(None, map(last_failure, _commands_of(step)))
        )

    return list(filter(has_failed, proven))


def _proven_at(step: Step) -> float:
    with suppress(ValueError):  # The time may have been edited by hand.
        return datetime.fromisoformat(max(each.verified_at for each in step.proofs)).timestamp()
    return 0
