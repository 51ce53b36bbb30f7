"""Puts all that a search found into one order.

People spread a subject over a prompt, its answer and the turns around them, so each text also earns
a share of the terms that lie near it. Invariant: nothing here reads a file or a clock.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence

from msgspec import Struct

from lifeloop.journal.store import ACTION_KINDS

# What a term counts for in an entry of each kind, where that is not 1.
_KIND_WEIGHTS = {
    "reply": 0.9,
    "approved_plan": 0.7,
    "summary": 0.5,
    **dict.fromkeys(("plan", "edit"), 0.6),
    **dict.fromkeys(("command", "run"), 0.5),
}
# The share that a text earns of a term in its own turn, in the turns before it and after it, and
# anywhere in its session.
_OF_TURN, _OF_BEFORE, _OF_AFTER, _OF_SESSION = 0.5, (0.6, 0.4, 0.3), (0.5, 0.3, 0.2), 0.25
# What is left of an action's score for each better one in its turn.
_OF_ANOTHER_ACTION = 0.8
# Which terms a text holds matters much more than how short it is.
_DENSITY_POWER = 0.5
_MAX_DENSITY = 2
_DAY_S = 86_400
TURNS_APART = len(_OF_BEFORE)

# By each term's place in the query, how strongly a text holds it.
Strengths = dict[int, float]


class Found(Struct):
    """A text that holds some terms."""

    # Texts with the same name are shown together, such as a prompt and its answer.
    name: Hashable
    kind: str
    terms: list[int]
    # How its length and its repeats of the terms compare with the usual, which is 1.
    density: float
    # Its session; and its turn, followed by those before it.
    session: Hashable
    turns: Sequence[Hashable]
    # Above 1 if it is from a time that the question names.
    timeliness: float = 1


def rarity(count: int, total: int) -> float:
    """BM25's weight of a term that `count` texts hold, in the form that is never negative."""
    return math.log(1 + (max(total - count, 0) + 0.5) / (count + 0.5))


def density(bm25: float, counts: Iterable[int], total: int) -> float:
    """FTS5's score of a text, over what it gives a usual one that holds the same terms once."""
    usual = (math.log((max(total - count, 0) + 0.5) / (count + 0.5)) for count in counts)
    if not bm25:  # It was found by its place, and never scored.
        return 1
    return bm25 / (sum(max(each, 1e-6) for each in usual) or 1)


def timeliness(at_s: float, period: tuple[float, float] | None) -> float:
    """People tell of a day for a week after it, and may be a day out."""
    if not (period and period[0] - _DAY_S <= at_s < period[1] + 7 * _DAY_S):
        return 1
    return 3 if period[0] <= at_s < period[1] else 2


def ranked(found: Sequence[Found], rarities: Sequence[float]) -> list[Hashable]:
    """The names, the best first. Equals stay in the order given."""
    own: dict[Hashable, Strengths] = defaultdict(dict)
    of_turn: dict[Hashable, Strengths] = defaultdict(dict)
    of_session: dict[Hashable, Strengths] = defaultdict(dict)
    later: dict[Hashable, dict[int, Hashable]] = defaultdict(dict)
    for each in found:
        # A path or a command is short by nature, which makes it no better an answer.
        most = 1 if each.kind in ACTION_KINDS else _MAX_DENSITY
        strength = _KIND_WEIGHTS.get(each.kind, 1) * min(each.density, most) ** _DENSITY_POWER
        held = dict.fromkeys(each.terms, strength)
        for place in (own[each.name], of_turn[each.turns[0]], of_session[each.session]):
            _raise(place, held, 1)
        for apart, turn in enumerate(each.turns[1:]):
            later[turn][apart] = each.turns[0]

    def total(strengths: Strengths) -> float:
        return sum(rarities[term] * strength for term, strength in strengths.items())

    def score(each: Found) -> float:
        near = dict(own[each.name])
        neighbours: Iterable[tuple[Hashable, float]] = [
            *zip(each.turns, (_OF_TURN, *_OF_BEFORE), strict=False),
            *((turn, _OF_AFTER[apart]) for apart, turn in later[each.turns[0]].items()),
        ]
        for turn, share in neighbours:
            _raise(near, of_turn[turn], share)
        return (total(near) + _OF_SESSION * total(of_session[each.session])) * each.timeliness

    scores = {name: score(each) for name, each in {each.name: each for each in found}.items()}
    # A turn that ran one command about something ran many, and the best of them tells enough.
    actions = {each.name: each.turns[0] for each in found if each.kind in ACTION_KINDS}
    counts: Counter[Hashable] = Counter()
    for name in sorted(actions, key=scores.__getitem__, reverse=True):
        scores[name] *= _OF_ANOTHER_ACTION ** counts[actions[name]]
        counts[actions[name]] += 1
    return sorted(scores, key=scores.__getitem__, reverse=True)


def _raise(strengths: Strengths, others: Strengths, share: float) -> None:
    for term, strength in others.items():
        strengths[term] = max(strengths.get(term, 0), strength * share)
