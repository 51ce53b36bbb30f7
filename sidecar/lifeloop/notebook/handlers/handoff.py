"""Writing `handoff.md`: the notebook as one page, for whoever takes up the work next.

Invariant: its text depends on the notebook's files alone, never on the time.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable

from lifeloop.core.context import Context
from lifeloop.formats.javascript import WHITESPACE, collapse
from lifeloop.formats.markdown import code_block, code_span, inline
from lifeloop.notebook.blanking import without_secrets
from lifeloop.notebook.files import archive_md
from lifeloop.notebook.files.folder import NotebookFolder
from lifeloop.notebook.files.ledger import NONE, RequirementLine
from lifeloop.notebook.handlers.requirements import project_requirements
from lifeloop.notebook.handlers.show import MAX_NEXT_ACTIONS, read_contents
from lifeloop.storage.files import read_text
from lifeloop_protocol.errors import printable
from lifeloop_protocol.evidence import Proof
from lifeloop_protocol.notebook import views as wire
from lifeloop_protocol.notebook.common import MAX_FILE_BYTES, Status
from lifeloop_protocol.notebook.focus import Requirement
from lifeloop_protocol.notebook.goals import NotebookGoal
from lifeloop_protocol.notebook.plans import Plan, Step

NAME = "handoff.md"
MARKER = "<!-- crewhaus:handoff -->"
# In order of urgency.
_ACTIONS = {
    "claimed": "Verify or redo: {text} ({plan_id} step {number} is claimed but unproven)",
    "in_progress": "Continue: {text} ({plan_id} step {number})",
    "open": "Do: {text} ({plan_id} step {number})",
}
_COULD_BE_STRUCTURE = re.compile(r"^ {0,3}(#|<|```|~~~|[=-]+$)", re.MULTILINE)
_HTML_OR_IMAGE = re.compile(r"<[A-Za-z/!?]|!\[")
_LINK_DEFINITION = re.compile(r"^[ \t>*+\d.)-]*+\[(?:[^\[\]\\]|\\[\s\S])*+\]:", re.MULTILINE)
_PLAIN_ID = re.compile(r"\w[\w.:/@-]*")


def write_handoff(context: Context, request: wire.WriteHandoff) -> wire.Handoff:
    notebook = NotebookFolder(context, request)
    if request.dry_run:
        text = _render(notebook, request.last_session_id)
    else:
        with notebook.locked():
            existing = read_text(notebook.path(NAME), MAX_FILE_BYTES) or ""
            existing = existing.lstrip(WHITESPACE + "\0")  # A wiped one is simply written again.
            if existing and not existing.startswith(MARKER):
                problem = f"It does not begin with {MARKER}, so it is not ours"
                raise notebook.unusable(NAME, problem, 1)
            text = _render(notebook, request.last_session_id)
            if text != existing:
                notebook.save({NAME: text})
    return wire.Handoff(text=text, path=printable(notebook.path(NAME)), warnings=notebook.warnings)


def _render(notebook: NotebookFolder, last_session_id: str | None) -> str:
    requirements = project_requirements(notebook)
    as_typed = read_contents(notebook, requirements)
    contents = without_secrets(as_typed)
    active_id = contents.focus.active_plan_id
    active = next((plan for plan in contents.plans if plan.plan_id == active_id), None)
    other_open_plans = [
        f"- {_summary(plan)}"
        for plan in contents.plans
        if plan is not active and any(step.status != "proven" for step in plan.steps)
    ]
    # A section with no lines is left out.
    sections = {
        "Focus": [_quoted_if_structured(contents.focus.body) or "_no focus set_"],
        "Active plan": _active_plan(active) if active else [NONE],
        "Other open plans": other_open_plans,
        "Goals": [_goal(goal) for goal in contents.goals if goal.status != "proven"] or [NONE],
        "Unresolved requirements": _requirements(contents.requirements, "open") or [NONE],
        "Confirmed requirements": _requirements(contents.requirements, "confirmed"),
        "Evicted requirements": _evicted(requirements, is_truncated=contents.ledger_truncated),
        "Next actions": (active and _next_actions(active)) or [NONE],
        "Warnings": _warnings(notebook),
        "Last session": [_session(last_session_id) if last_session_id else "_unknown_"],
    }
    if contents != as_typed:
        message = "What looks like a secret is left out of this, but stays in the notebook's files"
        notebook.warn("secret_blanked", message, NAME)
    parts = [
        f"\n## {heading}\n\n" + "\n".join(lines) + "\n"
        for heading, lines in sections.items()
        if lines
    ]
    return f"{MARKER}\n# Handoff\n" + "".join(parts)


def _quoted_if_structured(body: str) -> str:
    """The focus, made a quotation if anything in it could pass for one of our sections.

    If a renderer could hide any of it, or of what follows, it is quoted as code.
    """
    has_markup = any(inline(line) != line for line in body.split("\n"))
    if (has_markup and _HTML_OR_IMAGE.search(body)) or _LINK_DEFINITION.search(body):
        body = code_block(body)
    return re.sub(r"(?m)^", "> ", body) if _COULD_BE_STRUCTURE.search(body) else body


def _session(session_id: str) -> str:
    return session_id if _PLAIN_ID.fullmatch(session_id) else code_span(session_id, whole=True)


def _active_plan(plan: Plan) -> list[str]:
    return [_summary(plan), "", *([_step(step) for step in plan.steps] or [NONE])]


def _next_actions(plan: Plan) -> list[str]:
    actions = [
        wording.format(text=inline(step.text), plan_id=plan.plan_id, number=step.step)
        for status, wording in _ACTIONS.items()
        for step in plan.steps
        if step.status == status
    ]
    return [f"{number}. {action}" for number, action in enumerate(actions[:MAX_NEXT_ACTIONS], 1)]


def _warnings(notebook: NotebookFolder) -> list[str]:
    """What is wrong with the files, in words that are the same on any machine and at any time."""
    lines = [
        f"{os.path.basename(each.path or '')}: {each.message.replace(notebook.root, '.')}"
        for each in map(without_secrets, dict.fromkeys(notebook.warnings))
        if each.warning != "lock_stolen"
    ]
    return [f"- {inline(collapse(line))}" for line in lines]


def _summary(plan: Plan) -> str:
    proven = sum(step.status == "proven" for step in plan.steps)
    title = inline(collapse(plan.title))
    return f"{plan.plan_id} — {title} ({proven}/{len(plan.steps)} steps proven)"


def _status(status: Status) -> str:
    return "[claimed — unverified]" if status == "claimed" else f"[{status}]"


def _step(step: Step) -> str:
    line = f"{step.step}. {_status(step.status)} {inline(step.text)}"
    if step.status == "proven":
        line += " — proof: " + collapse(", ".join(map(_proof, step.proofs)))
    return line


def _proof(proof: Proof) -> str:
    call = inline(collapse(f"{proof.tool_use_id} ({proof.session_id})"))
    return f"{call} {code_span(proof.command)}" if proof.command else call


def _goal(goal: NotebookGoal) -> str:
    line = f"- {goal.goal_id} {_status(goal.status)} {goal.title}"
    if goal.target is not None:
        unit = f" {goal.unit}" if goal.unit else ""
        line += f" ({goal.current or 0}/{goal.target}{unit})"
    return inline(collapse(line))


def _requirements(requirements: Iterable[Requirement], status: str) -> list[str]:
    return [_requirement(each) for each in requirements if each.status == status]


def _requirement(requirement: Requirement) -> str:
    line = RequirementLine(requirement.requirement_id, requirement.status, requirement.text)
    if requirement.source:
        line.session_id, line.turn = requirement.source.session_id, requirement.source.turn
    return inline(str(line))


def _evicted(requirements: list[Requirement], *, is_truncated: bool) -> list[str]:
    """A notice of the requirements that still hold but have left the ledger, if there are any."""
    counts = Counter(each.status for each in requirements if each.evicted)
    if counts["open"] or counts["confirmed"]:
        return [
            f"{counts['open']} open and {counts['confirmed']} confirmed requirement(s) were evicted"
            f" from the ledger, and still hold. Read {archive_md.NAME}, or run"
            " `lifeloop notebook requirement list`."
        ]
    if is_truncated and not counts:
        return ["Another program evicted some, which may have been open, and kept no copy."]
    return []
