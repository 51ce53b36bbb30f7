"""`handoff.md`. Invariant: its text depends on the notebook's files alone, never on the time."""

import os
import re
from collections import Counter
from collections.abc import Iterable

from lifeloop.core.context import Context
from lifeloop.formats.javascript import WHITESPACE, collapse
from lifeloop.notebook.files.focus_md import NO_SESSION, NONE, Entry
from lifeloop.notebook.files.folder import Store
from lifeloop.notebook.handlers.focus import ARCHIVE, read_archive
from lifeloop.notebook.handlers.show import read_contents
from lifeloop.storage.files import unusable
from lifeloop_protocol.errors import printable
from lifeloop_protocol.notebook import views as wire
from lifeloop_protocol.notebook.common import Status
from lifeloop_protocol.notebook.focus import Attribution, Requirement
from lifeloop_protocol.notebook.goals import NotebookGoal
from lifeloop_protocol.notebook.plans import Plan, Step

NAME = "handoff.md"
MARKER = "<!-- crewhaus:handoff -->"
MAX_NEXT_ACTIONS = 5
# In order of urgency.
_ACTIONS = {
    "claimed": "Verify or redo: {} ({} step {} is claimed but unproven)",
    "in_progress": "Continue: {} ({} step {})",
    "open": "Do: {} ({} step {})",
}
_COULD_BE_STRUCTURE = re.compile(r"^ {0,3}(#|<|```|~~~|[=-]+$)", re.MULTILINE)


def write_handoff(context: Context, request: wire.WriteHandoff) -> wire.Handoff:
    store = Store(context, request)
    if request.dry_run:
        text = _render(store, request.last_session_id)
    else:
        with store.locked():
            existing = (store.read(NAME) or "").lstrip(WHITESPACE)
            if existing and not existing.startswith(MARKER):
                problem = f"It does not begin with {MARKER}, so it is not ours"
                raise unusable(store.path(NAME), problem, 1)
            text = _render(store, request.last_session_id)
            if text != existing:
                store.save({NAME: text})
    return wire.Handoff(text=text, path=printable(store.path(NAME)), warnings=store.warnings)


def _next_actions(plan: Plan) -> list[str]:
    return [
        wording.format(step.text, plan.plan_id, step.step)
        for status, wording in _ACTIONS.items()
        for step in plan.steps
        if step.status == status
    ][:MAX_NEXT_ACTIONS]


def _render(store: Store, last_session_id: str | None) -> str:
    contents = read_contents(store)
    active = next((p for p in contents.plans if p.plan_id == contents.focus.active_plan_id), None)
    others = [
        f"- {_summary(plan)}"
        for plan in contents.plans
        if plan is not active and any(step.status != "proven" for step in plan.steps)
    ]
    sections = {
        "Focus": [_contained(contents.focus.body) or "_no focus set_"],
        "Active plan": [_summary(active), "", *(list(map(_step, active.steps)) or [NONE])]
        if active
        else [NONE],
        "Other open plans": others,
        "Goals": [_goal(goal) for goal in contents.goals if goal.status != "proven"] or [NONE],
        "Unresolved requirements": _requirements(contents.requirements, "open") or [NONE],
        "Confirmed requirements": _requirements(contents.requirements, "confirmed"),
        "Evicted requirements": _evicted(store, contents),
        "Next actions": [
            f"{n}. {action}" for n, action in enumerate(_next_actions(active) if active else (), 1)
        ]
        or [NONE],
        "Warnings": [
            f"- {os.path.basename(each.path or '')}: {each.message.replace(store.root, '.')}"
            for each in store.warnings
            if each.warning != "lock_stolen"
        ],
        "Last session": [last_session_id or "_unknown_"],
    }
    parts = [
        f"\n## {heading}\n\n" + "\n".join(lines) + "\n"
        for heading, lines in sections.items()
        if lines
    ]
    return f"{MARKER}\n# Handoff\n" + "".join(parts)


def _contained(body: str) -> str:
    """As a quotation, if it holds anything that could pass for one of our sections."""
    return re.sub(r"(?m)^", "> ", body) if _COULD_BE_STRUCTURE.search(body) else body


def _summary(plan: Plan) -> str:
    proven = sum(step.status == "proven" for step in plan.steps)
    return f"{plan.plan_id} — {collapse(plan.title)} ({proven}/{len(plan.steps)} steps proven)"


def _status(status: Status) -> str:
    return "[claimed — unverified]" if status == "claimed" else f"[{status}]"


def _step(step: Step) -> str:
    line = f"{step.step}. {_status(step.status)} {step.text}"
    cited = ", ".join(f"{proof.tool_use_id} ({proof.session_id})" for proof in step.proofs)
    return f"{line} — proof: {collapse(cited)}" if step.status == "proven" else line


def _goal(goal: NotebookGoal) -> str:
    line = f"- {goal.goal_id} {_status(goal.status)} {goal.title}"
    if goal.target is not None:
        line += f" ({goal.current or 0}/{goal.target}{f' {goal.unit}' if goal.unit else ''})"
    return collapse(line)


def _requirements(requirements: Iterable[Requirement], status: str) -> list[str]:
    return [
        str(Entry(each.requirement_id, each.status, each.text, *_source(each.source)))
        for each in requirements
        if each.status == status
    ]


def _source(source: Attribution | None) -> tuple[str, int]:
    return (source.session_id, source.turn) if source else (NO_SESSION, 0)


def _evicted(store: Store, contents: wire.Contents) -> list[str]:
    archived = []
    with store.tolerating_damage():
        archived = read_archive(store).entries
    held = {each.requirement_id for each in contents.requirements}
    counts = Counter(entry.status for entry in archived if entry.requirement_id not in held)
    if counts["open"] or counts["confirmed"]:
        return [
            f"{counts['open']} open and {counts['confirmed']} confirmed requirement(s) were evicted"
            f" from the ledger, and still hold. Read {ARCHIVE}, or run"
            " `lifeloop notebook requirement list`."
        ]
    if contents.ledger_truncated and not archived:
        return ["Another program evicted some, which may have been open, and kept no copy."]
    return []
