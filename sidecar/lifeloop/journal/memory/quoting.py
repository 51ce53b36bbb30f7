"""Puts the user's words into a brief: pins, what was said earlier, and one session's own.

Invariant: whatever quotes the user goes through `Quoter`, which adds what has since revised it.
"""

import re
from bisect import bisect

from msgspec.structs import replace

from lifeloop.core.brief_contract import BriefDraft, Offer
from lifeloop.core.clock import iso_time
from lifeloop.formats.markdown import code_span
from lifeloop.formats.pastes import with_short_pastes
from lifeloop.journal import store
from lifeloop.journal.memory.choosing import GIST_CHARS, Chooser, best_of_a_session, within
from lifeloop.journal.memory.conversation import MAX_WORDS_READ, Conversation, Memory, Words
from lifeloop.journal.memory.pins import MAX_PINNED_CHARS
from lifeloop.journal.store import END_OF_TIME_MS, POSITION, Entry
from lifeloop.journal.wording import (
    FILLER,
    RULE,
    WITHDRAWS,
    gist_of,
    same_words,
    sentences_of,
    shortened,
    topic_of,
)
from lifeloop_protocol.errors import printable
from lifeloop_protocol.resume import Kind

_MAX_QUESTION_CHARS = 160
# Up to this length, words that follow a question are taken for its answer.
_MAX_SHORT_REPLY_CHARS = 40
_ESSENTIAL_CHARS = 600
# The name of an option in an answer, and that option in a reply.
_PICK = r"(?i)(?:^|option |do |with |and |, ?)([1-9]|[a-e](?![\w' ]))\b"
_OPTION = (
    r"(?im)(?:^[-#* (]*|[.:?] | \(?(?=\w\))|(?=option))"
    r"((?:%(name)s[.):]|option %(name)s\b)[* :.]*\S.*)"
)


def chosen_words(session: Conversation, max_chars: int) -> list[Words]:
    """The session's first request and its latest, and then the best of the rest that fit."""
    ends = list(session.requests)
    # What was said again stands where it was last said. But a bare "yes" may answer anything.
    lasts = {each.start: each for each in [*session.words, *ends]}
    rest = [each for each in session.words if each.weight == FILLER or lasts[each.start] is each]
    return ends + within(best_of_a_session([each for each in rest if each not in ends]), max_chars)


class Quoter:
    def __init__(self, draft: BriefDraft, memory: Memory, chooser: Chooser) -> None:
        self._draft, self._memory, self._chooser = draft, memory, chooser
        self._offers: dict[int, Offer] = {}
        self._quoted: list[tuple[Words, Offer]] = []
        self._times: dict[Offer, int] = {}

    def has(self, words: Words) -> bool:
        return words.number in self._offers

    def add_pins(self, pins: list[Words]) -> None:
        """They are given oldest first, and a long one yields until all have their place."""
        entries = {each: self._memory.entry(each.number) for each in pins}
        latest = {same_words(entry.text): words for words, entry in entries.items()}
        for words in sorted(latest.values(), key=pins.index):
            entry = entries[words]
            label = _dated(entry) + (", for all projects" * (entry.pinned > store.FOR_PROJECT))
            text = gist_of(entry.text, max(GIST_CHARS, MAX_PINNED_CHARS // len(latest) // 2))
            offer = self._draft.add("pin", label, text, rank=-3)
            offer.fuller = with_short_pastes(entry.text.strip()), entry.text.strip()
            self._note(words, offer)
        for words, entry in entries.items():
            self._offers[words.number] = self._offers[latest[same_words(entry.text)].number]

    def add_session(
        self, session: Conversation, chosen: list[Words], kind: Kind, when: str = ""
    ) -> None:
        """Add those of its words that are chosen, in order. `when` is for an earlier session."""
        rows = session.agents_rows("reply", MAX_WORDS_READ, f"{POSITION}, number")
        replies = {row[0]: row[1] for row in rows}
        prompts = [each.position for each in session.words if each.kind == "prompt"]
        talk = sorted({*replies, *prompts})
        ranks = {each: rank for rank, each in reversed(list(enumerate(chosen, 1)))}
        places = session.requests
        unread = session.count_words()
        for words in (each for each in session.words if each in ranks):
            unread -= words.weight != FILLER
            entry, at = self._memory.entry(words.number), bisect(talk, words.position)
            question = entry.output
            if entry.kind == "prompt" and at > 1 and (reply := replies.get(talk[at - 2])):
                question = _question_in(self._memory.entry(reply).text, entry.text)
            if self.has(words) or (words.weight == FILLER and not question):
                continue
            is_answered = at < len(talk) and talk[at] in replies
            label = _label_of(entry, places.get(words, "then"), question, is_answered=is_answered)
            is_essential = kind == "prompt" and (words in places or words is session.words[-1])
            whole, typed = entry.text.strip(), with_short_pastes(entry.text.strip())
            is_short = len(typed) <= (_ESSENTIAL_CHARS if is_essential else GIST_CHARS)
            text = typed if is_short else self._chooser.gist(words)
            offer = self._draft.add(kind, label, text, rank=-1 if is_essential else ranks[words])
            if when:
                offer.heading = f"What the user said, word for word, in an earlier session ({when})"
            # What another session pasted is of little use to this one.
            offer.fuller = [typed, whole][: (kind == "prompt") + (not when)]
            self._note(words, offer)
            self._times[offer] = END_OF_TIME_MS
        if kind == "prompt":
            self._draft.unread[kind] += unread

    def add_quotation(
        self, words: Words, rank: int, sessions: int = 1, about: Words | None = None
    ) -> Offer:
        if not self.has(words):
            entry = self._memory.entry(words.number)
            label = _dated(entry) + (f", said in {sessions} sessions" if sessions > 1 else "")
            if entry.kind == "answer" and entry.output:
                label += f", asked {code_span(shortened(entry.output, _MAX_QUESTION_CHARS // 2))}"
            gist = self._chooser.gist(words)
            if about and not topic_of(gist) & self._chooser.topic(about):
                gist = gist_of(entry.text, GIST_CHARS, self._chooser.topic(about))
            offer = self._draft.add("quotation", label, gist, rank=rank)
            if words.level == RULE and len(entry.text) <= GIST_CHARS:  # It may have exceptions.
                offer.fuller = [" ".join(entry.text.split())]
            self._times[offer] = entry.at_ms
            self._note(words, offer)
        return self._offers[words.number]

    def note_mention(self, words: Words, offer: Offer) -> None:
        """For another kind of item that repeats some of these words."""
        self._quoted.append((words, offer))

    def _note(self, words: Words, offer: Offer) -> None:
        self._offers[words.number] = offer
        self.note_mention(words, offer)

    def finish(self) -> None:
        """Tie each to its revisions, which may have their own, and put the quotations in order."""
        beside_pins: set[Offer] = set()
        for words, offer in self._quoted:  # It grows meanwhile.
            revisions = self._chooser.revisions(words)
            offer.needs = [self.add_quotation(each, offer.rank, about=words) for each in revisions]
            for each, later in zip(revisions, offer.needs, strict=True):
                if each.weight > WITHDRAWS and offer.item.kind == "pin" != later.item.kind:
                    self._put_beside(offer, each, later.item.text)
                    beside_pins.add(later)
        self._quote_no_more(beside_pins)
        self._draft.offers.sort(key=lambda offer: self._times.get(offer, 0))

    def _put_beside(self, pin: Offer, withdrawal: Words, text: str) -> None:
        """Among the quotations, it would seem to count for less than the pin."""
        said = code_span(printable(shortened(text, _ESSENTIAL_CHARS)), whole=True)
        note = f", perhaps withdrawn on {_dated(self._memory.entry(withdrawal.number))} by {said}"
        pin.item = replace(pin.item, label=pin.item.label + note)

    def _quote_no_more(self, shown: set[Offer]) -> None:
        """Drop the quotations among these, unless other quoted words would mislead without them."""
        offers = self._draft.offers
        quoted = (each for each in offers if each.item.kind in ("quotation", "prompt"))
        shown = shown.difference(*(each.needs for each in quoted))
        spare = {each for each in shown if each.item.kind == "quotation" and not each.needs}
        offers[:] = [each for each in offers if each not in spare]
        for offer in offers:
            offer.needs = [each for each in offer.needs if each not in spare]


def _dated(entry: Entry) -> str:
    whose = "" if entry.kind in (*store.USERS_KINDS, "pin") else f", the agent's {entry.kind}"
    return iso_time(entry.at_ms / 1000)[:10] + whose


def _label_of(entry: Entry, place: str, question: str, *, is_answered: bool) -> str:
    about = code_span(shortened(question, _MAX_QUESTION_CHARS + 80), whole=True)
    if entry.kind == "refusal":
        return f"refusing {code_span(shortened(question, 60)) if question else 'a call'}"
    if question:
        return f"asked {about}, answered"
    if entry.kind == "answer":
        return "in a dialog"
    notes = [place, "from a script" * entry.is_scripted, "answered" * is_answered]
    return ", ".join(filter(None, notes))


def _question_in(reply: str, answer: str) -> str:
    """What a reply ended by asking, with the options that a short answer picks. Else nothing."""
    if len(answer) > _MAX_SHORT_REPLY_CHARS or answer.startswith("/"):
        return ""
    options = (re.findall(_OPTION % {"name": pick}, reply) for pick in re.findall(_PICK, answer))
    parts = [found[-1] for found in options if found]
    ending = sentences_of(reply[-3000:])[-6:]
    asking = [each for each in ending if each.rstrip("*_)").endswith(("?", "\uff1f"))]
    parts += [each for each in asking[-1:] if each not in "".join(parts)]
    return " … ".join(shortened(part, _MAX_QUESTION_CHARS // len(parts) + 20) for part in parts)
