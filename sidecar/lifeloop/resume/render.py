"""Lays the brief out within its budget. An item is there whole, or counted as left out."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import get_args

from lifeloop.core.brief_contract import OF_EARLIER_SESSION, BriefDraft
from lifeloop.formats.javascript import length
from lifeloop.formats.markdown import code_block, inline, verbatim
from lifeloop_protocol.resume import Brief, BriefItem, Kind, Omitted, Resume

# Each kind's heading, and the command that gives all of them.
_SECTIONS: dict[Kind, tuple[str, str]] = {
    "damage": ("Could not be read", "check"),
    "requirement": ("The user's requirements, word for word", "notebook requirement list{spec}"),
    "prompt": ("What the user said, word for word", "journal list"),
    "focus": ("Focus", "notebook show{spec}"),
    "host_plan": ("The agent's own todo list", "journal list"),
    "failure": ("Tests that failed last", "journal list"),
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
# How many shares a kind gets, where that is not one.
_WEIGHTS: dict[Kind, float] = {
    "damage": 8,
    "requirement": 6,
    "prompt": 3,
    "proven_step": 0.5,
    "key": 0.5,
}
# The same among items of negative rank. What was noted on purpose must not yield to a pasted log.
_ESSENTIAL_WEIGHTS: dict[Kind, float] = {"requirement": 6, "focus": 6, "next_action": 6}


def render_brief(request: Resume, draft: BriefDraft) -> Brief:
    def share_of_budget(text: str) -> float:
        of_bytes = len(text.encode()) / request.max_bytes if request.max_bytes else 0
        return max(length(text) / request.max_chars, of_bytes)

    def text_with(items: list[BriefItem]) -> str:
        return _text(request, draft, items, _omitted(request, draft, items))

    kept = draft.items
    text = text_with(kept)
    if share_of_budget(text) > 1:
        kept = choose(
            draft.items,
            draft.ranks,
            room=1 - share_of_budget(text_with([])),
            cost_of_item=lambda item: share_of_budget(f"{_line(item)}\n"),
            cost_of_heading=lambda kind: share_of_budget(f"\n{_heading(draft, kind)}\n\n"),
        )
        text = text_with(kept)
    kept = _in_order(kept)
    omitted = _omitted(request, draft, kept)
    if share_of_budget(text) > 1:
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


def _in_order(items: list[BriefItem]) -> list[BriefItem]:
    return sorted(items, key=lambda item: get_args(Kind).index(item.kind))


def _heading(draft: BriefDraft, kind: Kind) -> str:
    title, _ = _SECTIONS[kind]
    are_earlier = [
        item.label.endswith(OF_EARLIER_SESSION) for item in draft.items if item.kind == kind
    ]
    if not (draft.earlier_session_at and any(are_earlier)):
        return f"## {title}"
    whose = "an earlier session" if all(are_earlier) else "this session and an earlier one"
    return f"## {title}, in {whose} ({draft.earlier_session_at})"


def _line(item: BriefItem) -> str:
    label = inline(" ".join(item.label.splitlines()))
    if item.text.splitlines() in ([], [item.text]):
        return f"- {label}: {verbatim(item.text)}" if item.text else f"- {label}"
    return f"- {label}:\n{code_block(item.text)}"


def _text(
    request: Resume, draft: BriefDraft, items: list[BriefItem], omitted: list[Omitted]
) -> str:
    lines, kind = ["# Lifeloop brief"], None
    if request.session_id:
        session_id = verbatim(request.session_id)
        lines += ["", f"Your session_id is {session_id}; give it to Lifeloop's tools."]
    if not (items or omitted):
        lines += ["", "Nothing is pending. Record the user's requirements word for word, and plan."]
    for item in _in_order(items):
        if item.kind != kind:
            kind = item.kind
            lines += ["", _heading(draft, kind), ""]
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


# Shares a budget out among the kinds of item, so that no kind pushes the others out.
#
# Items of negative rank go in first, the smallest first, though the notebook's may be several times
# the size of the journal's and still precede them. Then the kinds take turns: the next item is
# always of the kind that would have had least for its weight. An item is in whole or not at all,
# and one that does not fit is passed over for those that do.


def choose(
    items: Sequence[BriefItem],
    ranks: Mapping[int, int],
    room: float,
    cost_of_item: Callable[[BriefItem], float],
    cost_of_heading: Callable[[Kind], float],
) -> list[BriefItem]:
    """The items that fit into `room`, in their own order. `ranks` goes by an item's index."""
    costs = [cost_of_item(item) for item in items]
    turns: dict[int, tuple[bool, float]] = {}
    used: dict[Kind, float] = defaultdict(float)
    for index in sorted(range(len(items)), key=lambda index: ranks.get(index, 0)):
        kind = items[index].kind
        if costs[index] > room:
            continue
        used[kind] += costs[index]
        if ranks.get(index, 0) < 0:
            turns[index] = False, costs[index] / _ESSENTIAL_WEIGHTS.get(kind, 1)
        else:
            turns[index] = True, used[kind] / _WEIGHTS.get(kind, 1)
    chosen, headed = set(), set()
    for index in sorted(turns, key=lambda index: turns[index]):
        kind = items[index].kind
        cost = costs[index] + (0 if kind in headed else cost_of_heading(kind))
        if cost <= room:
            room -= cost
            chosen.add(index)
            headed.add(kind)
    return [item for index, item in enumerate(items) if index in chosen]
