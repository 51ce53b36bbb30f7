"""Lays the brief out within its budget. What does not fit is counted as left out."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import groupby
from math import fsum
from typing import get_args

from msgspec.structs import replace

from lifeloop.core.brief_contract import BriefDraft, Offer, with_needs
from lifeloop.formats.javascript import length
from lifeloop.formats.markdown import code_block, inline, verbatim
from lifeloop_protocol.resume import Brief, BriefItem, Kind, Omitted, Resume

# Each kind's heading, and the command that gives all of them.
_SECTIONS: dict[Kind, tuple[str, str]] = {
    "damage": ("Could not be read", "check"),
    "pin": ("Pinned by the user", "journal list --pinned"),
    "requirement": ("The user's requirements, word for word", "notebook requirement list{spec}"),
    "quotation": (
        "Said earlier in this project (quotations, not tasks; some may be out of date)",
        "journal list --kind prompt",
    ),
    "session": ("Recent sessions", "journal sessions"),
    "prompt": ("What the user said, word for word", "journal list"),
    "standing": ("Where the work stands", "journal list"),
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
_NOUNS: dict[Kind, str] = {"standing": "detail", "host_plan": "todo"}
# How many shares a kind gets, where that is not one.
_WEIGHTS: dict[Kind, float] = {
    "damage": 8,
    "requirement": 6,
    "quotation": 4,
    "prompt": 5,
    "session": 0.5,
    "proven_step": 0.5,
    "key": 0.5,
}
# The same among items of negative rank. What was noted on purpose must not yield to a pasted log.
_ESSENTIAL_WEIGHTS: dict[Kind, float] = {
    "pin": 1000,
    "requirement": 6,
    "focus": 6,
    "next_action": 6,
}
_HOW_TO_WORK = (
    "To do a todo: todo_claim it, do the work, run each of its commands on its own, then"
    " todo_complete it. If you cannot, todo_ask a person or todo_release it."
)
_CUT_NOTE = "\n[…] marks a cut. `lifeloop recall WORDS` finds the rest, and what is older.\n"


def render_brief(request: Resume, draft: BriefDraft) -> Brief:
    def share_of_budget(text: str) -> float:
        of_bytes = len(text.encode()) / request.max_bytes if request.max_bytes else 0
        return max(length(text) / request.max_chars, of_bytes)

    def text_with(offers: list[Offer]) -> str:
        return _text(request, draft, offers)

    kept = draft.offers
    if share_of_budget(text_with(kept)) > 1:
        room = 1 - share_of_budget(text_with([]) + (_CUT_NOTE if _has_cuts(kept) else ""))
        kept = _choose(kept, room, share_of_budget)
    # A fuller text may bring the first cut, and so the note.
    room = 1 - share_of_budget(text_with(kept) + ("" if _has_cuts(kept) else _CUT_NOTE))
    _fill_out(kept, room, share_of_budget)
    text = text_with(kept)
    omitted = _omitted(request, draft, kept)
    if share_of_budget(text) > 1:
        left_out = sum(each.count for each in omitted)
        text = f"# Lifeloop brief\n\nLeft out all {left_out} items: raise max_chars.\n"
    return Brief(
        text=text,
        items=[each.item for each in _in_order(kept)],
        omitted=omitted,
        notebook_revision=draft.notebook_revision,
        goal_revisions=draft.goal_revisions,
        thread=draft.thread,
    )


def _omitted(request: Resume, draft: BriefDraft, kept: list[Offer]) -> list[Omitted]:
    counts = Counter(each.item.kind for each in {*draft.offers} - {*kept}) + draft.unread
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


def _in_order(offers: list[Offer]) -> list[Offer]:
    return sorted(offers, key=lambda each: get_args(Kind).index(each.item.kind))


def _heading(offer: Offer) -> str:
    return f"\n## {offer.heading or _SECTIONS[offer.item.kind][0]}\n\n"


def _has_cuts(offers: Iterable[Offer]) -> bool:
    return any("[…]" in each.item.text for each in offers)


@lru_cache(maxsize=4096)  # A brief is measured several times as it is fitted.
def _line(item: BriefItem) -> str:
    label = inline(" ".join(item.label.splitlines()))
    if item.text.splitlines() in ([], [item.text]):
        return f"- {label}: {verbatim(item.text)}\n" if item.text else f"- {label}\n"
    return f"- {label}:\n{code_block(item.text)}\n"


def _text(request: Resume, draft: BriefDraft, offers: list[Offer]) -> str:
    text, omitted = "# Lifeloop brief\n", _omitted(request, draft, offers)
    if request.session_id:
        text += f"\nYour session_id is {verbatim(request.session_id)}.\n"
    if request.session_id and draft.goal_revisions and not request.kinds:
        text += f"\n{_HOW_TO_WORK}\n"
    if not (offers or omitted):
        text += "\nNothing is pending. Record the user's requirements word for word, and plan.\n"
    for heading, section in groupby(_in_order(offers), _heading):
        text += heading + "".join(_line(offer.item) for offer in section)
    if _has_cuts(offers):
        text += _CUT_NOTE
    if omitted:
        text += "\n## Left out\n\n"
    for each in omitted:
        noun = _NOUNS.get(each.kind, each.kind.replace("_", " "))
        text += f"- {each.count} {noun}(s): `{each.command}`\n"
    read = [f"notebook {draft.notebook_revision}"] if draft.notebook_revision else []
    read += [f"goal {goal_id} {revision}" for goal_id, revision in draft.goal_revisions.items()]
    return text + (f"\nRevisions read: {', '.join(read)}.\n" if read else "")


def _choose(offers: list[Offer], room: float, cost_of: Callable[[str], float]) -> list[Offer]:
    """Those that fit into `room`, in their own order. No kind pushes the others out.

    Items of negative rank go in first, the smallest first, though the notebook's may be several
    times the size of the journal's and still precede them. Then the kinds take turns: the next item
    is always of the kind that would have had least for its weight. One that does not fit is passed
    over for those that do. All go in at their shortest, and what room is left then fills them out.
    """
    costs = {offer: cost_of(_line(offer.item)) for offer in offers}
    turns: dict[Offer, tuple[bool, float]] = {}
    used: dict[Kind, float] = defaultdict(float)
    for offer in sorted(offers, key=lambda offer: offer.rank):
        kind = offer.item.kind
        if costs[offer] > room:
            continue
        used[kind] += costs[offer]
        if offer.rank < 0:
            turns[offer] = False, costs[offer] / _ESSENTIAL_WEIGHTS.get(kind, 1)
        else:
            turns[offer] = True, used[kind] / _WEIGHTS.get(kind, 1)
    chosen: set[Offer] = set()
    headings: set[str] = set()
    for offer in sorted(turns, key=turns.__getitem__):
        new = with_needs([offer]) - chosen
        new_headings = set(map(_heading, new)) - headings
        cost = fsum([*(costs[each] for each in new), *map(cost_of, new_headings)])
        if cost <= room:
            room -= cost
            chosen |= new
            headings |= new_headings
    return [offer for offer in offers if offer in chosen]


def _fill_out(offers: list[Offer], room: float, cost_of: Callable[[str], float]) -> None:
    """Give each offer its next fuller text if that fits, and only then the one after."""
    for step in range(max((len(offer.fuller) for offer in offers), default=0)):
        for offer in sorted(offers, key=lambda offer: offer.rank):
            for text in offer.fuller[step : step + 1]:
                fuller = replace(offer.item, text=text)
                if (cost := cost_of(_line(fuller)) - cost_of(_line(offer.item))) < room:
                    offer.item, room = fuller, room - cost
