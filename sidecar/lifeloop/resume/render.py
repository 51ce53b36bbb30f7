"""Lays the brief out within its budget. An item is there whole, or counted as left out."""

from bisect import bisect_right
from collections import Counter
from typing import get_args

from lifeloop.core.brief_contract import BriefDraft
from lifeloop.formats.javascript import length
from lifeloop.formats.markdown_text import code_block
from lifeloop_protocol.resume import Brief, BriefItem, Kind, Omitted, Resume

# Each kind's heading, and the command that gives all of them.
_SECTIONS: dict[Kind, tuple[str, str]] = {
    "damage": ("Could not be read", "check"),
    "requirement": ("The user's requirements, word for word", "notebook requirement list{spec}"),
    "prompt": ("What the user said, word for word", "recall WORDS"),
    "focus": ("Focus", "notebook show{spec}"),
    "host_plan": ("The agent's own todo list", "recall WORDS"),
    "failure": ("Tests that failed last", "recall WORDS"),
    "turn": ("Unfinished turns", "work goal get{goal}"),
    "lease": (
        "Held todos (claim your own again for its lease)",
        "work todo list --state leased{goal}",
    ),
    "failing_step": ("Proven once, but its command has failed since", "notebook show{spec}"),
    "claimed_step": ("Claimed but unproven: verify or redo", "notebook show{spec}"),
    "next_action": ("Next actions", "notebook show{spec}"),
    "proven_step": ("Proven", "notebook show{spec}"),
    "ready_todo": ("Ready todos", "work todo ready{goal}"),
    "gate": ("Gates waiting on a person", "work todo list --state gate{goal}"),
    "key": ("Saved keys", "continuation list --thread {thread}"),
    "goal": ("Goals", "work goal list --project ."),
}


def render_brief(request: Resume, draft: BriefDraft) -> Brief:
    every = sorted(draft.items, key=lambda item: get_args(Kind).index(item.kind))
    room = request.max_chars - length(_text(request, draft, [], _omitted(request, draft, [])))
    # One that could never fit must not push out all that come after it.
    possible = [
        item for item in every if length(_line(item)) + len(_SECTIONS[item.kind][0]) + 8 <= room
    ]

    def size(items: list[BriefItem]) -> int:
        return length(_text(request, draft, items, _omitted(request, draft, items)))

    kept = every
    if size(every) > request.max_chars:
        count = bisect_right(
            range(1, len(possible) + 1), request.max_chars, key=lambda count: size(possible[:count])
        )
        kept = possible[:count]
    omitted = _omitted(request, draft, kept)
    text = _text(request, draft, kept, omitted)
    if length(text) > request.max_chars:
        left_out = sum(each.count for each in omitted)
        text = f"# Lifeloop brief\n\nLeft out all {left_out} items: raise max_chars.\n"
    return Brief(
        text=text,
        items=kept,
        omitted=omitted,
        notebook_revision=draft.notebook_revision,
        goal_revisions=draft.goal_revisions,
        thread=draft.thread,
    )


def _omitted(request: Resume, draft: BriefDraft, kept: list[BriefItem]) -> list[Omitted]:
    counts = (
        Counter(item.kind for item in draft.items)
        - Counter(item.kind for item in kept)
        + draft.unread
    )
    goal_ids = list(draft.goal_revisions)
    flags = {
        "spec": "" if request.spec == "default" else f" --spec {request.spec}",
        "goal": f" --goal-id {goal_ids[0] if len(goal_ids) == 1 else 'GOAL'}",
        "thread": draft.thread,
    }
    return [
        Omitted(kind=kind, count=counts[kind], command=f"lifeloop {command.format(**flags)}")
        for kind, (_, command) in _SECTIONS.items()
        if counts[kind]
    ]


def _line(item: BriefItem) -> str:
    if item.text.splitlines() in ([], [item.text]):
        return f"- {item.label}: {item.text}" if item.text else f"- {item.label}"
    return f"- {item.label}:\n{code_block(item.text)}"


def _text(
    request: Resume, draft: BriefDraft, items: list[BriefItem], omitted: list[Omitted]
) -> str:
    lines, kind = ["# Lifeloop brief"], None
    if request.session_id:
        lines += ["", f"Your session_id is {request.session_id}; give it to Lifeloop's tools."]
    if not (items or omitted):
        lines += ["", "Nothing is pending. Record the user's requirements word for word, and plan."]
    for item in items:
        if item.kind != kind:
            kind = item.kind
            lines += ["", f"## {_SECTIONS[kind][0]}", ""]
        lines.append(_line(item))
    if omitted:
        lines += ["", "## Left out", ""]
        lines += [
            f"- {each.count} {each.kind.replace('_', ' ')}(s): `{each.command}`" for each in omitted
        ]
    read = [f"notebook {draft.notebook_revision}"] if draft.notebook_revision else []
    read += [f"goal {goal_id} {revision}" for goal_id, revision in draft.goal_revisions.items()]
    if read:
        lines += ["", f"Revisions read: {', '.join(read)}."]
    return "\n".join(lines) + "\n"
