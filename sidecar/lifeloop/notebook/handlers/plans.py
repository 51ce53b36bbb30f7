"""Creating, reading and changing plans. A change reads and writes one plan, however many exist."""

import os
import re
from collections.abc import Iterable
from glob import escape, glob

from msgspec.structs import replace

from lifeloop.core.clock import iso_time
from lifeloop.core.context import Context
from lifeloop.evidence.proofs import require_command
from lifeloop.formats.javascript import collapse
from lifeloop.formats.yaml_text import YamlEditor
from lifeloop.notebook.files import focus_md as focus_file
from lifeloop.notebook.files.bindings_json import unseen
from lifeloop.notebook.files.focus_md import FocusFile
from lifeloop.notebook.files.folder import Store, one_line
from lifeloop.notebook.files.plan_md import PlanFile, StepLine, is_plan_name, new_plan_text, slug_of
from lifeloop.notebook.handlers.citing import cite
from lifeloop_protocol.errors import NotFound, check_limit
from lifeloop_protocol.notebook import plans as wire
from lifeloop_protocol.notebook.focus import Focus

MAX_PLAN_NUMBER = 9999


def _find(store: Store, plan_id: str | None) -> str | None:
    names = store.names("plans") if plan_id else []
    return next((name for name in names if name[:9] == plan_id and is_plan_name(name)), None)


def _open(store: Store, plan_id: str | None) -> PlanFile:
    if name := _find(store, plan_id):
        return PlanFile(store, name)
    raise NotFound(f"There is no {plan_id or 'active plan'}", field="plan_id")


def _save(
    store: Store, plan: PlanFile, texts: dict[str, str], pins: Iterable[str] = ()
) -> wire.Plan:
    store.save(texts, pins)
    # Read back, so that the reply is what the next reader will see.
    store.warnings[:] = [each for each in store.warnings if each.warning != "unreadable_line"]
    shown = PlanFile(store, os.path.basename(plan.name)).shown()
    return replace(shown, warnings=store.warnings)


def create_plan(context: Context, request: wire.CreatePlan) -> wire.Plan:
    title = one_line(request.title, "title")
    steps = [collapse(one_line(text, "steps")) for text in request.steps]
    store, editor = Store(context, request), YamlEditor()
    with store.locked():
        focus = FocusFile(store)
        plan_id = _next_id(store)
        text = new_plan_text(editor, plan_id, title, iso_time(context.clock()))
        plan = PlanFile(store, f"{plan_id}-{slug_of(title)}.md", text)
        for step in steps:
            plan.add_step(step, None)
        texts = plan.texts(editor)
        if not _find(store, focus.active_plan_id):
            focus.active_plan_id = plan_id
            texts[focus_file.NAME] = focus.text()
        return _save(store, plan, texts)


def _next_id(store: Store) -> str:
    """Past every plan in the trash too, so that restoring one never doubles an id."""
    trashed = glob(f"{escape(store.root)}/trash/*/{escape(store.relative)}/plans/plan-*")
    names = store.names("plans") + [os.path.basename(path) for path in trashed]
    numbers = [int(name[5:9]) for name in names if re.match(r"plan-[0-9]{4}\b", name)]
    number = max(numbers, default=0) + 1
    check_limit("max_plans", number, MAX_PLAN_NUMBER, "The next plan's number")
    return f"plan-{number:04}"


def get_plan(context: Context, request: wire.GetPlan) -> wire.Plan:
    store = Store(context, request)
    shown = _open(store, request.plan_id or FocusFile(store).active_plan_id).shown()
    return replace(shown, warnings=store.warnings)


def activate_plan(context: Context, request: wire.ActivatePlan) -> Focus:
    store = Store(context, request)
    with store.locked(must_exist=request.plan_id or ""):
        focus = FocusFile(store)
        focus.active_plan_id = request.plan_id and _open(store, request.plan_id).plan_id
        store.save({focus_file.NAME: focus.text()})
    return Focus(body=focus.body, active_plan_id=focus.active_plan_id, warnings=store.warnings)


def add_step(context: Context, request: wire.AddStep) -> wire.Plan:
    text = collapse(one_line(request.text, "text"))
    store, editor = Store(context, request), YamlEditor()
    with store.locked(must_exist=request.plan_id):
        plan = _open(store, request.plan_id)
        check_limit("max_steps", len(plan.steps) + 1, wire.MAX_STEPS, "The plan")
        plan.add_step(text, request.command and request.command.strip())
        return _save(store, plan, plan.texts(editor))


def _step(plan: PlanFile, number: int) -> StepLine:
    if number > len(plan.steps):
        raise NotFound(f"{plan.plan_id} has {len(plan.steps)} step(s)", field="step")
    return plan.steps[number - 1]


def update_step(context: Context, request: wire.UpdateStep) -> wire.Plan:
    text = None if request.text is None else collapse(one_line(request.text, "text"))
    store, editor = Store(context, request), YamlEditor()
    with store.locked(must_exist=request.plan_id):
        plan = _open(store, request.plan_id)
        step = _step(plan, request.step)
        if text and text != step.text:
            plan.reword(step, text)
        if request.command is not None:
            step.command = request.command.strip() or None
        if step.marked == "proven" and not plan.proofs(step):
            step.marked = "claimed"
        step.marked = request.status or step.marked
        return _save(store, plan, plan.texts(editor))


def prove_step(context: Context, request: wire.ProveStep) -> wire.Plan:
    store, editor = Store(context, request), YamlEditor()
    _step(_open(Store(context, request), request.plan_id), request.step)  # Before a long search.
    proofs, pins = cite(store, request.evidence)
    with store.locked():
        plan = _open(store, request.plan_id)
        step = _step(plan, request.step)
        for proof in proofs if step.command else ():
            require_command(proof, step.command or "")
        for proof in unseen(proofs, plan.proofs(step)):
            plan.add_proof(step, proof)
        step.marked = "proven"
        return _save(store, plan, plan.texts(editor), pins)
