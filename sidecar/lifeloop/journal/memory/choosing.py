"""Chooses which of the user's words a brief quotes, and which later words must go with them.

No rule can tell a standing instruction from a passing one. So words are valued by their wording,
their age in sessions and how often they were repeated, and the best for their length are taken.
"""

import math
import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import chain, islice

from lifeloop.journal import store, wording
from lifeloop.journal.memory.conversation import Memory, Words
from lifeloop.journal.wording import PREFERENCE, REMARK, REQUEST, RULE, WITHDRAWS, subject_of

GIST_CHARS = 240
# For each level of wording: its value, and after how many sessions half of that is left.
_WORTH = {REQUEST: (0.12, 0.5), REMARK: (1, 4), PREFERENCE: (4, 5), RULE: (5, 20)}
_LEAST_WORTH = 0.3
# The last session's words are the likeliest to bear on the next.
_OF_THE_LATEST = 3
# What a line costs besides its words.
LINE_CHARS = 15
# A short request is a habit once it has been made in this many sessions, in nearly the same words.
_HABIT_SESSIONS, _MAX_HABIT_CHARS = 3, 150
# To be asked for these again and again sets no standard, and gives no standing leave.
_CHORES = wording.topic_of(
    "commit push pull merge rebase branch main create open draft pr changes fix run tests lint"
    " review comments conflicts latest update address ci failing"
)
# How much of the subject of some words later ones must share, to be taken as revising them.
_SHARED_WITH_A_CUE, _SHARED_WITHOUT = {RULE: 0.15, PREFERENCE: 0.3, REMARK: 0.45}, 0.3
_MAX_REVISIONS = 2
# A short remark that speaks of a rule, and does not say which.
_UNNAMED_RULE = (
    r"(?i).{0,60}\b(?:that|the|my|last|earlier|previous) (?:rule|restriction|ban|instruction)\b"
    r"(?! (?:about|against|for|in|of|on|that|to)\b).{0,60}"
)


def words_between(memory: Memory, start_ms: int, end_ms: int) -> list[Words]:
    """What was said in the project, newest first: the latest, and the firmest from before.

    Scripted runs count only where no person has spoken.
    """
    by_people = f"{store.IS_QUOTABLE} AND repository = ? AND is_scripted = 0 LIMIT 1"
    is_scripted = not memory.rows("1", "journal_quotable", by_people, memory.repository)
    between = "repository = ? AND is_scripted = ? AND at_ms >= ? AND at_ms < ?"
    arguments = memory.repository, is_scripted, start_ms, end_ms
    found = {
        *memory.words("journal_quotable", f"{store.IS_QUOTABLE} AND {between}", *arguments),
        *memory.words("journal_firm", f"{store.IS_FIRM} AND {between}", *arguments),
    }
    return sorted(found, key=lambda each: (each.at_ms, each.number), reverse=True)


def _cost_of(words: Words) -> int:
    return min(len(words.start), GIST_CHARS) + LINE_CHARS


def within(words: Iterable[Words], max_chars: int) -> list[Words]:
    """As many as fit, taken in order."""
    taken = []
    for each in words:
        if _cost_of(each) <= max_chars:
            max_chars -= _cost_of(each)
            taken.append(each)
    return taken


def best_of_a_session(words: list[Words]) -> list[Words]:
    """Those of one session, given in order, by how much they tell for their length."""

    def worth(at: int) -> float:
        recency = 2 / (len(words) - at)
        return (_WORTH[max(words[at].level, REQUEST)][0] + recency) / math.sqrt(_cost_of(words[at]))

    return [words[at] for at in sorted(range(len(words)), key=worth, reverse=True)]


class Chooser:
    """Chooses among what was said in a project. It reads a text whole only where it must."""

    def __init__(self, memory: Memory, known: Iterable[Words]) -> None:
        self._memory = memory
        self._known = sorted(set(known), key=lambda each: (each.position, each.number))
        self._places = {each: at for at, each in enumerate(self._known)}
        self.topic, self.gist = cache(self._topic), cache(self._gist)
        # The places of those that hold each word of a topic, and of those that withdraw something.
        self._holders: dict[str, list[int]] = defaultdict(list)
        self._cued = [at for at, each in enumerate(self._known) if each.weight > WITHDRAWS]
        self._with_start: dict[str, list[Words]] = defaultdict(list)
        # What follows each in its session.
        self._next_said: dict[Words | None, Words] = {}
        last_said: dict[str, Words] = {}
        # By the place of words that take back "that rule", the place of the last rule before them.
        self._rule_meant: dict[int, int | None] = {}
        last_rule = None
        for at, each in enumerate(self._known):
            if each.weight > WITHDRAWS and re.fullmatch(_UNNAMED_RULE, each.start.strip()):
                self._rule_meant[at] = last_rule
            elif each.level == RULE:
                last_rule = at
            self._with_start[each.start].append(each)
            self._next_said[last_said.get(each.session_id)] = each
            last_said[each.session_id] = each
            is_chore = each.weight == REQUEST and self.topic(each) <= _CHORES
            for word in () if is_chore else self.topic(each):  # A bare "commit" revises nothing.
                self._holders[word].append(at)

    def _topic(self, words: Words) -> frozenset[str]:
        return wording.topic_of(self.gist(words) if words.weight > WITHDRAWS else words.start)

    def _gist(self, words: Words) -> str:
        is_short = len(words.start) <= GIST_CHARS
        text = words.start if is_short else self._memory.entry(words.number).text
        return wording.gist_of(text, GIST_CHARS)

    def lasting(self, newest_first: list[Words], max_chars: int) -> dict[Words, int]:
        """The best to quote, best first, each with the number of sessions that it was said in."""
        ages: dict[str, int] = {}
        worths, counts = {}, {}
        repeats: set[Words] = set()
        pool = set(newest_first)
        for each in newest_first:
            age = ages.setdefault(each.session_id, len(ages))
            if each in repeats:
                continue
            same = [one for one in self._same_as(each) if one in pool]
            repeats.update(same)
            counts[each] = len({other.session_id for other in [each, *same]})
            is_habit = counts[each] >= _HABIT_SESSIONS and len(subject_of(each.start) - _CHORES) > 2
            value, half_life = _WORTH[max(each.level, PREFERENCE if is_habit else REQUEST)]
            worth = value / (1 + age / half_life) * (_OF_THE_LATEST if age == 0 else 1)
            # With fewer words about anything, they make no sense away from their place.
            is_firm = (each.level > REMARK or each.kind == "answer") and self.topic(each)
            if worth >= _LEAST_WORTH and (is_firm or len(subject_of(each.start)) > 2):
                worths[each] = worth / math.sqrt(_cost_of(each))
        taken: dict[str, Words] = {}
        for each in sorted(worths, key=worths.__getitem__, reverse=True):
            if max_chars < GIST_CHARS // 4:
                break
            cost = len(self.gist(each)) + LINE_CHARS
            if cost <= max_chars and taken.setdefault(self.gist(each), each) is each:
                max_chars -= cost
        return {each: counts[each] for each in taken.values()}

    def _same_as(self, words: Words) -> list[Words]:
        """Those with the same words, or if they are short and lay down no rule, nearly the same."""
        if words.weight >= RULE or len(words.start) > _MAX_HABIT_CHARS:
            return self._with_start[words.start]
        topic = self.topic(words)
        # Whatever shares most of the words must share one of the rarest third.
        rarest = sorted(topic, key=lambda word: len(self._holders[word]))[: len(topic) // 3 + 1]
        holders = {self._known[at] for word in rarest for at in self._holders[word]}
        equally_firm = (PREFERENCE,) if words.level == PREFERENCE else (REQUEST, REMARK)
        others = ((other, self.topic(other)) for other in holders if other.weight in equally_firm)
        return [other for other, its in others if len(topic & its) >= 0.7 * len(topic | its)]

    def revisions(self, words: Words) -> list[Words]:
        """The latest words that may have withdrawn or changed these."""
        if words.level < REMARK or words not in self._places:
            return []
        rarities = {
            word: math.log(2 + len(self._known) / (len(self._holders[word]) or 1))
            for word in sorted(wording.topic_of(self.gist(words)))
        }
        place, total = self._places[words], sum(rarities.values())
        shares: dict[int, float] = defaultdict(float)
        for word, rarity in rarities.items():
            holders, share = self._holders[word], rarity / total
            for at in holders[bisect(holders, place) :]:
                shares[at] += share
        cued = self._cued[bisect(self._cued, place) :]
        withdrawals = [at for at in cued if self._withdraws(at, place, shares[at])]
        alike = [at for at, share in shares.items() if share >= _SHARED_WITHOUT]
        restatements = set(alike).difference(cued) if words.level == RULE else ()
        tenths = {share: round(share, 1) for share in set(shares.values())}
        ranked = chain.from_iterable(
            sorted([(tenths[shares[at]], at) for at in found], reverse=True)
            for found in (withdrawals, restatements)
        )
        others = (self._known[at] for _, at in ranked)
        return [*islice((e for e in others if e.start != words.start), _MAX_REVISIONS)][::-1]

    def _withdraws(self, at: int, place: int, share: float) -> bool:
        """Whether the words at `at`, which withdraw something, mean the earlier ones at `place`."""
        words, other = self._known[place], self._known[at]
        if share >= _SHARED_WITH_A_CUE[words.level] or self._rule_meant.get(at) == place:
            return True
        # "Scratch that" names nothing, and means the last thing.
        is_next = self._next_said.get(words) is other
        return is_next and (words.level == RULE or len(self.topic(other)) <= 2)
